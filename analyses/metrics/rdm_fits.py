"""Which properties of number pairs predict the distances between centroids."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import polars as pl
import scipy

from ..charts.dot_rows import dot_rows, stacked
from ..charts.dots import dot_panels
from ..charts.figure import Figure, Subject
from ..declaration import TASK, Metric
from ..inference.columns import TEST, count, real, text
from ..inference.resampling import LIGHT, RESAMPLING, Resampling
from ..inference.rows import Row
from ..inference.tasks import Task, note_counts
from ..measures import predictors
from ..measures.checks import Undefined, require_at_least
from ..settings import BUILT_IN_PREDICTORS

# Every task and layer of a study writes its numbers the same way.
_edit_distances = lru_cache(maxsize=4)(predictors.edit_distances)


def _compute(common: Row, resampling: Resampling, task: Task) -> list[Row]:
    note_counts(common, task)
    tables = resampling.settings.predictors
    if taken := sorted(set(tables) & set(BUILT_IN_PREDICTORS)):
        raise ValueError(f"Predictor {taken[0]!r} has the name of a built-in one. Rename it.")
    rows = {name: common.but(predictor=name) for name in (*BUILT_IN_PREDICTORS, *sorted(tables))}
    of_numbers = predictors.number_predictors(task.numbers)
    usable: dict[str, np.ndarray] = {}
    for name, row in rows.items():
        with row.attempt():
            require_at_least(3, len(task.numbers))
            if name in tables:
                values = _pair_values(task.numbers, tables[name])
            else:
                values = of_numbers[name] if name in of_numbers else _edit_distances(_written(task))
            predictors.require_usable(values)
            usable[name] = values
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


def _pair_values(numbers: np.ndarray, table: Sequence[Sequence[float]]) -> np.ndarray:
    places = {number: place for place, number in enumerate(numbers)}
    matrix = np.full((len(numbers), len(numbers)), np.nan)
    for a, b, value in table:
        if a in places and b in places:
            matrix[places[a], places[b]] = matrix[places[b], places[a]] = value
    return scipy.spatial.distance.squareform(matrix, checks=False)


def _written(task: Task) -> tuple[str, ...]:
    """Each number as its first sentence writes it."""
    firsts = task.places[task.starts]
    spans = task.layer.rows[firsts].select("text", "span_start", "span_stop").rows()
    if all(None not in span for span in spans):
        return tuple(text[start:stop] for text, start, stop in spans)
    if task.format == "digit":
        return tuple(np.format_float_positional(number, trim="-") for number in task.numbers)
    raise Undefined("the written numbers are not stored")


def _rows(subject: Subject) -> pl.DataFrame:
    rows = subject.beside("rdm_fits").sort(subject.outline.place(), maintain_order=True)
    panels = []
    for predictor in dict.fromkeys([*BUILT_IN_PREDICTORS, *rows["predictor"].unique().sort()]):
        fits = rows.filter(predictor=predictor)
        panels.append(dot_rows(fits, f"{predictor}: ρ", "rho", q="q"))
        panels.append(dot_rows(fits, f"{predictor}: unique R²", "unique_r2"))
    return stacked(*panels)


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
            reads=("rdm_fits",),
            rows=_rows,
            draw=lambda _: dot_panels(4),
            place=70,
        )
    ],
    keys=text("predictor"),
    settings=(*RESAMPLING, "predictors"),
)
