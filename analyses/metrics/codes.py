"""The contest of codes: which predicts the centroids of held-out numbers best."""

import math
from contextlib import suppress
from functools import partial

import numpy as np
import polars as pl

from ..charts.contests import CODES_FIGURE, EMPTY_GAIN, NO_GAIN, WINNERS_FIGURE
from ..declaration import TASK, Layer, Metric, Record
from ..inference.balance import even_part
from ..inference.columns import NUMBERS, count, real, text, with_interval
from ..inference.jackknife import constant, difference_of
from ..inference.resampling import LIGHT, Resampling
from ..inference.rows import R2, Row
from ..inference.tasks import Task, note_counts
from ..measures.checks import Undefined
from ..measures.code_features import CODES
from ..measures.contest import LEAST_LEAD, MEAN, OF_VARIABLES, TIED, WINS, Field, field_of
from ..measures.factors import NUMBER
from .variable_effects import effect_of

_MOST_LEVERAGE = 100


def sample_of(row: Row, task: Task) -> Task:
    """A sum has no frame that spans its numbers, and a few frames would leave out most sums."""
    if not task.is_mixed:
        return even_part(row, task)
    note_counts(row, task)
    return task


def _compute(common: Row, resampling: Resampling, whole: Task) -> list[Row]:
    task = sample_of(common, whole)
    common.put(n_numbers=len(task.numbers))
    with common.attempt():
        return _contest(common, resampling, task)
    return [common.but(code=code) for code in CODES]


def _contest(common: Row, resampling: Resampling, task: Task) -> list[Row]:
    field = task.derived(_field, resampling.seed)
    rows = {code: common.but(code=code) for code in CODES}
    estimates = {MEAN: constant(0)} | {
        code: resampling.estimate(LIGHT, rows[code], partial(_r2_of, field, code), task)
        for code in field.codes
    }

    def over_frames(code: str, other: str) -> float:
        low, high = difference_of(estimates[code], estimates[other]).interval()
        return 0 if math.isnan(low) else (high - low) / 2

    found = field.contest(task.gram, over_frames)
    for code, reason in found.left_out.items():
        rows[code].note(f"{code}: {reason}")
    for code, fit in found.fits.items():
        rows[code].put(n_features=fit.n_features, gain=fit.gain)
        rows[code].put_estimate("r2", estimates[code], R2)
        if math.isnan(fit.gain):
            rows[code].note(NO_GAIN)
        elif fit.gain and found.fits["smooth"].r2 < 0:
            rows[code].note(EMPTY_GAIN)
        if field.codes[code].leverage > _MOST_LEVERAGE:
            rows[code].note(f"{code} must extrapolate far to some number, which lowers its R²")
    outcome = found.outcome
    if outcome in (WINS, TIED) and task.is_mixed:
        unique = effect_of(task, NUMBER, resampling.seed).unique_r2_low
        outcome = outcome if unique > LEAST_LEAD else OF_VARIABLES
    rows[found.leader].put(outcome=outcome, rival=found.rival, lead=found.lead)
    rows[found.leader].put(lead_low=found.lead_low, lead_high=found.lead_high)
    return list(rows.values())


def _field(task: Task, seed: int) -> Field:
    named = any(task.names) or bool(task.cycle)
    return field_of(task.numbers, task.cycle, _token_counts(task), named, seed)


def _untried(layer: Layer, resampling: Resampling) -> pl.DataFrame:
    """For the report: the codes that some task of a format is too small for, and none can try."""
    rows = []
    for format, tasks in layer.formats.items():
        fields = []
        for task in tasks:
            with suppress(Undefined):
                fields.append(sample_of(Row(), task).derived(_field, resampling.seed))
        untried = {code for field in fields for code in field.too_large}
        rows += [(format, code) for code in sorted(untried.difference(*(f.codes for f in fields)))]
    return pl.DataFrame(rows, text("format", "code"), orient="row")


def _r2_of(field: Field, code: str, task: Task) -> np.ndarray:
    return task.derived(_r2, field)[code]


def _r2(task: Task, field: Field) -> dict[str, np.ndarray]:
    return field.r2(task.gram)


def _token_counts(task: Task) -> np.ndarray | None:
    """The mean for each number; None for vectors that were imported without their tokens."""
    counts = task.layer.rows.get_column("n_tokens", default=None)
    if counts is None or (counts := counts[task.places]).has_nulls():
        return None
    return np.add.reduceat(counts.to_numpy(), task.starts) / task.counts


CODES_TABLE = Metric(
    "codes",
    TASK,
    NUMBERS
    | count("n_features")
    | with_interval("r2")
    | real("gain")
    | text("outcome", "rival")  # these and the lead are in the leading code's row only
    | with_interval("lead"),
    _compute,
    [CODES_FIGURE, WINNERS_FIGURE],
    keys=text("code"),
    version=2,
    settings=("seed", "nulls_everywhere"),
)
UNTRIED = Record("untried_codes", _untried, settings=("seed",))
