"""Pooling a control over groups of tasks, and judging it against shuffles or a ceiling."""

import math
from collections.abc import Callable, Sequence
from statistics import fmean

import numpy as np

from ..inference.jackknife import Estimate, mean_of, ratio_of
from ..inference.resampling import LIGHT, Resampling
from ..inference.rows import Row
from ..inference.tasks import Task, item_centred, note_counts, on_shared_numbers
from ..measures.checks import Undefined, require_at_least
from ..measures.permutation import ALPHA, Statistic
from .claim import UNDETERMINED, Group, verdict

LEAST_NUMBERS = 5  # four numbers have too few orders to reach p = 0.05
LEAST_CEILING = 0.1


def each(row: Row, groups: Sequence[Group], measure: Callable[..., tuple]) -> list[list]:
    """The columns of `measure`'s results over the groups for which it is defined."""
    results, reason = [], None
    for group in groups:
        try:
            tasks = on_shared_numbers(*group) if len(group) == 2 else group
            require_at_least(LEAST_NUMBERS, len(tasks[0].numbers))
            results.append(measure(*tasks))
        except Undefined as error:
            reason = str(error)
    if not results:
        raise Undefined(reason)
    if reason:
        row.note(f"{len(groups) - len(results)} of {len(groups)} comparisons left out ({reason})")
    return [list(column) for column in zip(*results, strict=True)]


def pooled_test(row: Row, tests: Sequence[Statistic], null: str | None) -> float:
    """Test the mean over tasks. They were shuffled in step, since they share their tokens."""
    if not all(len(test.null) for test in tests):
        return math.nan
    value, draws = fmean(t.value for t in tests), np.mean([t.null for t in tests], axis=0)
    row.put_test(Statistic(value, draws, "greater"), null)
    return row.values["p"]


def judge(row: Row, effect: Estimate, bounds: tuple[float, float], p: float | None) -> None:
    row.put_estimate("effect_size", effect, bounds)
    row.put(verdict=verdict(effect.value, effect.interval(), row.values["threshold"], p))
    if row.values["verdict"] == UNDETERMINED and p is not None and p > ALPHA:
        row.note(f"p is above {ALPHA}")
    elif row.values["verdict"] == UNDETERMINED and effect.interval()[0] < row.values["threshold"]:
        row.note("the interval spans the threshold")
    if effect.replicates is None:
        row.note("judged without an interval")


def against_shuffles(
    row: Row,
    groups: Sequence[Group],
    resampling: Resampling,
    control: Callable[..., Statistic],
    bounds: tuple[float, float],
) -> None:
    """`control(draws, *tasks)` is its own effect size."""

    def measure(*tasks: Task) -> tuple[Estimate, Statistic]:
        note_counts(row, *tasks)
        estimate = resampling.estimate(LIGHT, row, lambda *t: control(0, *t).value, *tasks)
        return estimate, control(resampling.draws(LIGHT, len(tasks[0].numbers), row), *tasks)

    estimates, tests = each(row, groups, measure)
    row.put_estimate("control", mean_of(estimates), bounds)
    judge(row, mean_of(estimates), bounds, pooled_test(row, tests, "null_control"))


def share_of_ceiling(
    row: Row,
    groups: Sequence[Group],
    resampling: Resampling,
    control: Callable[[Task, Task], float],
    bounds: tuple[float, float],
) -> Estimate:
    def measure(task: Task, other: Task) -> tuple[Estimate, Estimate]:
        task, other = item_centred(row, task, other)
        between = resampling.estimate(LIGHT, row, control, task, other)
        return between, resampling.estimate(LIGHT, row, control, other, other)

    between, within = map(mean_of, each(row, groups, measure))
    row.put_estimate("control", between, bounds)
    row.put(ceiling=within.value)
    if within.value < LEAST_CEILING:
        raise Undefined(f"the ceiling is below {LEAST_CEILING}")
    return ratio_of(between, within)
