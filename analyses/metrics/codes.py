"""The contest of codes: which predicts the centroids of held-out numbers best."""

import math
from contextlib import suppress
from functools import partial

import numpy as np
import polars as pl

from ..charts.contests import CODES_FIGURE, NO_GAIN, WINNERS_FIGURE
from ..declaration import TASK, Layer, Metric, Record
from ..inference.balance import even_part
from ..inference.columns import NUMBERS, count, real, text, with_interval
from ..inference.jackknife import constant, difference_of
from ..inference.resampling import LIGHT, Resampling
from ..inference.rows import R2, Row
from ..inference.tasks import Task, note_counts
from ..measures.checks import Undefined
from ..measures.contest import (
    ENTRANTS,
    LEAST_LEAD,
    MEAN,
    MOST_NUMBERS,
    NO_CODE,
    OF_VARIABLES,
    SMOOTH_CODES,
    TOO_FEW,
    Entrants,
    Field,
    entrants_of,
    field_of,
    judged_places,
)
from ..measures.factors import NUMBER
from .variable_effects import effect_of

_MOST_LEVERAGE = 100


def sample_of(row: Row, task: Task) -> Task:
    """A sum has no frame that spans its numbers, and a few frames would leave out most sums."""
    if not task.is_mixed:
        return even_part(row, task)
    note_counts(row, task)
    return task


def judged_sample(row: Row, whole: Task, seed: int) -> Task:
    task = sample_of(row, whole)
    if len(task.numbers) > MOST_NUMBERS:
        row.note(f"a random {MOST_NUMBERS:,} of the numbers are used")
    return task.on(task.numbers[judged_places(len(task.numbers), seed)])


def entrants(task: Task, seed: int) -> Entrants:
    return entrants_of(task.gram, *_design(task), seed)


def has_own_code(task: Task, seed: int) -> bool:
    """Whether a number that is made of variables clearly has a code beyond theirs."""
    return effect_of(task, NUMBER, seed).unique_r2_low > LEAST_LEAD


def _compute(common: Row, resampling: Resampling, whole: Task) -> list[Row]:
    task = judged_sample(common, whole, resampling.seed)
    common.put(n_numbers=len(task.numbers))
    with common.attempt():
        return _contest(common, resampling, task)
    return [common.but(code=code) for code in ENTRANTS]


def _contest(common: Row, resampling: Resampling, task: Task) -> list[Row]:
    entered = task.derived(entrants, resampling.seed)
    rows = {code: common.but(code=code) for code in ENTRANTS}
    estimates = {MEAN: constant(0)} | {
        code: resampling.estimate(LIGHT, rows[code], partial(_r2_of, entered, code), task)
        for code in entered.codes
    }

    def over_frames(code: str, other: str) -> float:
        low, high = difference_of(estimates[code], estimates[other]).interval()
        return 0 if math.isnan(low) else (high - low) / 2

    found = entered.contest(over_frames)
    for code, reason in found.left_out.items():
        rows[code].note(f"{code}: {reason}")
    for code, fit in found.fits.items():
        rows[code].put(n_features=fit.n_features, gain=fit.gain)
        rows[code].put_estimate("r2", estimates[code], R2)
        if math.isnan(fit.gain):
            rows[code].note(NO_GAIN)
        if fit.unconfirmed:
            rows[code].note(f"{code} cannot win: {fit.unconfirmed}")
    for code, regression in entered.field.codes.items():
        if regression.leverage > _MOST_LEVERAGE:
            rows[code].note(f"{code} must extrapolate far to some number, which lowers its R²")
    outcome = found.outcome
    # Near sums share operands, so no smooth code of theirs can be told from a mix of those.
    if outcome not in (NO_CODE, TOO_FEW) and task.is_mixed:
        is_own = found.leader not in SMOOTH_CODES and task.derived(has_own_code, resampling.seed)
        outcome = outcome if is_own else OF_VARIABLES
    rows[found.leader].put(outcome=outcome, rival=found.rival, lead=found.lead)
    rows[found.leader].put(lead_low=found.lead_low, lead_high=found.lead_high)
    return list(rows.values())


def _design(task: Task) -> tuple[np.ndarray, int | None, np.ndarray | None, bool]:
    return task.numbers, task.cycle, _token_counts(task), any(task.names) or bool(task.cycle)


def _field(task: Task, seed: int) -> Field:
    return field_of(*_design(task), seed)


def _untried(layer: Layer, resampling: Resampling) -> pl.DataFrame:
    """For the report: the codes that some task of a format is too small for, and none can try."""
    rows = []
    for format, tasks in layer.formats.items():
        fields = []
        for task in tasks:
            with suppress(Undefined):
                fields.append(_field(judged_sample(Row(), task, resampling.seed), resampling.seed))
        untried = {code for field in fields for code in field.too_large}
        rows += [(format, c) for c in sorted(untried) if all(c in f.left_out for f in fields)]
    return pl.DataFrame(rows, text("format", "code"), orient="row")


def _r2_of(entered: Entrants, code: str, task: Task) -> np.ndarray:
    return task.derived(_r2, entered)[code]


def _r2(task: Task, entered: Entrants) -> dict[str, np.ndarray]:
    return entered.r2(task.gram)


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
    version=4,
    settings=("seed", "nulls_everywhere"),
)
UNTRIED = Record("untried_codes", _untried, version=2, settings=("seed",))
