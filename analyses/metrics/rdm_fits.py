"""Which properties of number pairs predict the distances between centroids."""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import cast

import numpy as np
import polars as pl
import scipy

from ..charts.dot_rows import KEYS, OWN, dot_rows, stacked
from ..charts.dots import dot_panels
from ..charts.figure import NOISE_CEILING, Figure, Subject
from ..declaration import TASK, Metric
from ..inference.columns import TEST, count, real, text
from ..inference.resampling import LIGHT, RESAMPLING, Resampling
from ..inference.rows import Row
from ..inference.tasks import Task, note_counts, require_line
from ..measures import predictors
from ..measures.checks import Inapplicable, Undefined, require_at_least
from ..measures.shapes import unit_ranks
from ..settings import BUILT_IN_PREDICTORS, RANKS, numbers_key

CIRCULAR = "circular_distance"

# Every task and layer of a study writes its numbers the same way.
_edit_distances = lru_cache(maxsize=4)(predictors.edit_distances)


def _compute(common: Row, resampling: Resampling, task: Task) -> list[Row]:
    note_counts(common, task)
    settings = resampling.settings
    if taken := sorted(set(settings.predictors) & set(BUILT_IN_PREDICTORS)):
        raise ValueError(f"Predictor {taken[0]!r} has the name of a built-in one. Rename it.")
    tables = {
        name: table
        for name, table in sorted(settings.predictors.items())
        if is_for(task.name, task.format, settings.predictor_limits.get(name, {}))
    }
    # A study's own predictor may have this name, which release 0.1.0 left free.
    circular = [CIRCULAR] if task.cycle and CIRCULAR not in settings.predictors else []
    rows = {name: common.but(predictor=name) for name in (*BUILT_IN_PREDICTORS, *circular, *tables)}
    of_numbers = predictors.number_predictors(task.numbers)
    usable: dict[str, np.ndarray] = {}
    for name, row in rows.items():
        with row.attempt():
            require_at_least(3, len(task.numbers))
            if name in tables:
                values = _pair_values(task.numbers, tables[name])
            elif name == CIRCULAR and task.cycle:
                values = predictors.circular_distances(task.numbers, task.cycle)
            elif name == "edit_distance":
                values = _edit_distances(_written(task))
            else:
                if name != "distance":
                    require_line(task, name)
                values = of_numbers[name]
            predictors.require_usable(values)
            usable[name] = values
        if name in usable and name in settings.noise_ceilings:
            with row.attempt("ceiling"):
                ceilings = settings.noise_ceilings[name]
                put_ceiling(row, task.numbers, tables[name], ceilings)
                distances = task.shape.distances()[~np.isnan(usable[name])]
                put_person_rho(row, task.numbers, tables[name], ceilings, distances)
    for name in usable:
        row = rows[name]
        with row.attempt():
            draws = resampling.draws(LIGHT, len(task.numbers), row)
            fit = predictors.fit_predictor(task.shape, name, usable, draws, resampling.seed)
            row.put(n_pairs=fit.n_pairs, rho=fit.rho.value, unique_r2=fit.unique_r2)
            row.put_test(fit.rho, "null_rho")
            if math.isnan(fit.unique_r2):
                row.note("unique_r2: too few pairs for a joint fit")
    return list(rows.values())


def is_for(task: str, format: str, limits: Mapping[str, Sequence[str]]) -> bool:
    asked = ("tasks", task), ("formats", format)
    return all(name in limits.get(key, [name]) for key, name in asked)


def put_ceiling(
    row: Row,
    numbers: np.ndarray,
    table: Sequence[Sequence[float]],
    ceilings: Mapping[str, Sequence[float] | None],
) -> None:
    key = _shared_key(numbers, table)
    if key not in ceilings:
        raise Undefined("it was stored for other numbers, so run analyze with the study file")
    if (ceiling := ceilings[key]) is None:
        raise Undefined("needs two participants who share three pairs with the others")
    low, high, left_out = ceiling
    row.put(ceiling_low=low, ceiling_high=high)
    if left_out:
        row.note(f"the ceiling leaves out {left_out:g} with too few shared pairs or no variation")


def put_person_rho(
    row: Row,
    numbers: np.ndarray,
    table: Sequence[Sequence[float]],
    ceilings: Mapping[str, Sequence[float] | None],
    values: np.ndarray,
) -> None:
    """The ceiling is of single people, who are noisier than their mean: it bounds only this ρ.

    `values` has one for each of the table's pairs among these numbers, in ascending order.
    """
    if (key := _shared_key(numbers, table) + RANKS) not in ceilings:
        raise Undefined("for person_rho, which it bounds, run analyze with the study file")
    if (ranks := ceilings[key]) and np.ptp(values):
        row.put(person_rho=float(np.clip(unit_ranks(values) @ ranks, -1, 1)))


def _shared_key(numbers: np.ndarray, table: Sequence[Sequence[float]]) -> str:
    return numbers_key({n for a, b, _ in table for n in (a, b)}.intersection(numbers))


def _pair_values(numbers: np.ndarray, table: Sequence[Sequence[float]]) -> np.ndarray:
    places = {number: place for place, number in enumerate(numbers)}
    matrix = np.full((len(numbers), len(numbers)), np.nan)
    for a, b, value in table:
        if a in places and b in places:
            matrix[places[a], places[b]] = matrix[places[b], places[a]] = value
    return scipy.spatial.distance.squareform(matrix, checks=False)


def _written(task: Task) -> tuple[str, ...]:
    """Each number as its first sentence writes it."""
    rows = task.columns("text", "span_start", "span_stop").rows()
    marks = [None if None in row else row[0][row[1] : row[2]] for row in rows]
    if None not in (firsts := tuple(marks[start] for start in task.starts)):
        written = {
            pair for pair in zip(marks, task.row_numbers, strict=True) if pair[0] is not None
        }
        if len({mark for mark, _ in written}) < len(written):
            raise Inapplicable("the mark is not the number")
        return cast(tuple[str, ...], firsts)
    if task.format == "digit":
        return tuple(np.format_float_positional(number, trim="-") for number in task.numbers)
    raise Undefined("the written numbers are not stored")


def _rows(subject: Subject) -> pl.DataFrame:
    rows = subject.beside("rdm_fits").sort(subject.outline.place(), maintain_order=True)
    panels = []
    names = [*BUILT_IN_PREDICTORS, CIRCULAR, *rows["predictor"].unique().sort()]
    for predictor in dict.fromkeys(names):
        fits = rows.filter(predictor=predictor)
        panels.append(dot_rows(fits, f"{predictor}: ρ", "rho", q="q"))
        if "person_rho" in fits and fits["person_rho"].count():  # earlier releases have none
            measure = f"{predictor}: ρ with one person"
            panels += [dot_rows(fits, measure, "person_rho"), _ceilings(fits, measure)]
        panels.append(dot_rows(fits, f"{predictor}: unique R²", "unique_r2"))
    return stacked(*panels)


def _ceilings(fits: pl.DataFrame, measure: str) -> pl.DataFrame:
    """On the side of the model's ρ, as similarities and reaction times agree by a negative one."""
    sign = pl.when(pl.col("person_rho") < 0).then(-1).otherwise(1)
    own = fits.filter(OWN).drop_nulls(["person_rho", "ceiling_low"])
    low, high = sign * pl.col("ceiling_low"), sign * pl.col("ceiling_high")
    return own.with_columns(series=pl.lit(NOISE_CEILING)).select(
        *KEYS,
        "task",
        measure=pl.lit(measure),
        value=low,
        low=pl.min_horizontal(low, high),
        high=pl.max_horizontal(low, high),
    )


RDM_FITS = Metric(
    "rdm_fits",
    TASK,
    count("n_pairs")
    | real("rho", "null_rho")  # Spearman's; the test is two-sided
    | TEST
    | real("unique_r2"),  # the R² that is lost when this predictor leaves the joint fit
    _compute,
    [
        Figure(
            "rdm_fits",
            title="What predicts the distances",
            reading="ρ is the rank correlation of the distances between centroids with one "
            "predictor. Unique R² is what a joint fit loses without that predictor, so it is "
            "small for predictors that resemble each other.",
            hints=[
                (
                    pl.col("series") == NOISE_CEILING,
                    "The noise ceiling is how well one person agrees with the rest, drawn on the "
                    "side of the model's ρ. It bounds the ρ with one person, but not that with "
                    "their mean, which is less noisy.",
                )
            ],
            reads=("rdm_fits",),
            rows=_rows,
            draw=lambda _: dot_panels(4, band=NOISE_CEILING),
            place=70,
            follows_task=True,
        )
    ],
    keys=text("predictor"),
    added=real("ceiling_low", "ceiling_high", "person_rho"),
    version=3,
    settings=(*RESAMPLING, "predictors", "predictor_limits", "noise_ceilings"),
)
