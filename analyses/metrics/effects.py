"""The paper's distance, size and ratio effects. `effect_points` draws them."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ..declaration import TASK, Metric
from ..inference.columns import NUMBERS, Columns, count, real, with_interval
from ..inference.resampling import LIGHT, Resampling
from ..inference.rows import CORRELATION, Row
from ..inference.tasks import Task, note_counts, note_cycle, require_line
from ..measures import effects


def _compute(row: Row, resampling: Resampling, task: Task) -> None:
    note_counts(row, task)
    row.put(n_numbers=len(task.numbers))
    note_cycle(row, task)
    _put_effect(row, "distance", partial(effects.by_distance, cycle=task.cycle), task, resampling)
    require_line(task, "an effect of size or ratio")
    _put_effect(row, "size", effects.by_size, task, resampling)
    _put_effect(row, "ratio", effects.by_ratio, task, resampling)
    with row.attempt("ratio curve"):
        curve = effects.ratio_curve(task.cosines, task.numbers)
        row.put(
            ratio_exp_r2=curve.r2, ratio_exp_a=curve.a, ratio_exp_b=curve.b, ratio_exp_c=curve.c
        )
        if not np.isfinite(curve.a):
            row.note("ratio curve: a is too large to store")


def _put_effect(
    row: Row, name: str, trend: Callable[..., effects.Trend], task: Task, resampling: Resampling
) -> None:
    def r(sample: Task) -> np.ndarray:
        return trend(sample.cosines, sample.numbers).r

    with row.attempt(name):
        draws = resampling.draws(LIGHT, len(task.numbers), row)
        found = trend(task.cosines, task.numbers).effect(draws, resampling.seed)
        row.put_estimate(f"{name}_r", resampling.estimate(LIGHT, row, r, task), CORRELATION)
        row.put_test(found.r, f"null_{name}_r", f"{name}_p")
        for column in ("slope", "intercept", "pearson_p"):
            row.values[f"{name}_{column}"] = getattr(found, column)


def _columns(name: str) -> Columns:
    return (
        with_interval(f"{name}_r")
        | real(f"{name}_slope", f"{name}_intercept")  # of the line through the correlated points
        | real(f"{name}_pearson_p")  # the paper's p-value, which takes points to be independent
        | real(f"null_{name}_r", f"{name}_p", f"{name}_q")
    )


EFFECTS = Metric(
    "effects",
    TASK,
    NUMBERS
    | _columns("distance")
    | _columns("size")
    | _columns("ratio")
    | real("ratio_exp_r2", "ratio_exp_a", "ratio_exp_b", "ratio_exp_c")  # a * exp(-b * ratio) + c
    | count("draws"),
    _compute,
)
