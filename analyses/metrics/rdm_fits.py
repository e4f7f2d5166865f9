"""The table `rdm_fits`."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from scipy.spatial.distance import squareform

from ..inference.resampling import LIGHT, Resampling
from ..inference.rows import Row
from ..inference.tasks import Task
from ..measures import predictors
from ..measures.checks import Undefined, require_at_least
from ..settings import BUILT_IN_PREDICTORS
from .effects import task_row

# Every task and layer of a study writes its numbers the same way.
_edit_distances = lru_cache(maxsize=4)(predictors.edit_distances)


def rdm_rows(task: Task, resampling: Resampling) -> list[Row]:
    tables = resampling.settings.predictors
    if taken := sorted(set(tables) & set(BUILT_IN_PREDICTORS)):
        raise ValueError(f"Predictor {taken[0]!r} has the name of a built-in one. Rename it.")
    rows = {name: task_row(task) for name in (*BUILT_IN_PREDICTORS, *sorted(tables))}
    of_numbers = predictors.number_predictors(task.numbers)
    usable: dict[str, np.ndarray] = {}
    for name, row in rows.items():
        row.put(predictor=name)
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


def _pair_values(numbers: np.ndarray, table: Sequence[tuple[float, float, float]]) -> np.ndarray:
    places = {number: place for place, number in enumerate(numbers)}
    matrix = np.full((len(numbers), len(numbers)), np.nan)
    for a, b, value in table:
        if a in places and b in places:
            matrix[places[a], places[b]] = matrix[places[b], places[a]] = value
    return squareform(matrix, checks=False)


def _written(task: Task) -> tuple[str, ...]:
    """Each number as its first sentence writes it."""
    firsts = task.places[np.cumsum(task.counts) - task.counts]
    spans = task.layer.rows[firsts].select("text", "span_start", "span_stop").rows()
    if all(None not in span for span in spans):
        return tuple(text[start:stop] for text, start, stop in spans)
    if task.format == "digit":
        return tuple(np.format_float_positional(number, trim="-") for number in task.numbers)
    raise Undefined("the written numbers are not stored")
