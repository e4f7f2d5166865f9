"""Pooling a claim's measure over groups of tasks, and judging it against shuffles or a ceiling."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from statistics import fmean
from typing import Any

import numpy as np

from ..inference.jackknife import Estimate, mean_of, ratio_of
from ..inference.resampling import LIGHT, Resampling
from ..inference.rows import Row
from ..inference.tasks import Task, item_centred
from ..measures.checks import Inapplicable, Undefined
from ..measures.permutation import ALPHA, Statistic, shuffles_in_step
from ..measures.without_one import WithoutOne, mean_without_one
from .claim import UNDETERMINED, Group, Judgement, verdict
from .numbers import leave_out_numbers, refitted
from .samples import fair_sample

LEAST_CEILING = 0.1


def each(row: Row, cases: Iterable[Any], measure: Callable[[Any], Any]) -> list[Any]:
    """`measure`'s results for the cases where it is defined."""
    results, reasons = [], []
    for case in cases:
        try:
            results.append(measure(case))
        except Undefined as reason:
            reasons.append(reason)
    if not results:  # it does not apply only if it applies to no case
        raise min(reversed(reasons), key=lambda reason: isinstance(reason, Inapplicable))
    if reasons:
        row.note(f"{len(reasons)} of {len(reasons + results)} comparisons left out ({reasons[-1]})")
    return results


def in_step(
    row: Row, groups: Sequence[Group], resampling: Resampling, measure: Callable[..., Any]
) -> list[Any]:
    """`measure(orders, *tasks)` for each group, under one shuffle of the numbers for all."""
    sets = [group[0].numbers for group in groups]
    draws = resampling.draws(LIGHT, max(map(len, sets)), row)
    orders = shuffles_in_step(sets, draws, resampling.seed)
    differ = len({numbers.tobytes() for numbers in sets}) > 1
    if differ and len(np.unique(np.hstack(orders), axis=0)) < min(draws / 2, 2 / ALPHA):
        row.note("the tasks' numbers differ too much to be shuffled in step, so p is weak")
    cases = zip(orders, groups, strict=True)
    return each(row, cases, lambda case: measure(case[0], *case[1]))


def mean_test(tests: Sequence[Statistic]) -> Statistic:
    """Of tests whose draws are in step."""
    draws = np.mean([test.null for test in tests], axis=0)
    return Statistic(fmean(test.value for test in tests), draws, "greater")


def pooled_test(row: Judgement, tests: Sequence[Statistic], null: str | None) -> float:
    """Test the mean over tasks."""
    if not all(len(test.null) for test in tests):
        return math.nan
    row.tests["p"] = mean_test(tests)
    row.put_test(row.tests["p"], null)
    return row.values["p"]


def judge(
    row: Judgement,
    effect: Estimate,
    parts: Sequence[Estimate],
    bounds: tuple[float, float],
    p: float | None,
) -> None:
    """`parts` are the effect sizes of the single groups."""
    threshold, row.effect = row.values["threshold"], effect
    row.put_estimate("effect_size", effect, bounds)
    row.put(verdict=verdict(effect.value, effect.interval(), threshold, p))
    if row.values["verdict"] == UNDETERMINED and p is not None and p > ALPHA:
        row.note(f"p is above {ALPHA}")
    elif row.values["verdict"] == UNDETERMINED and effect.interval()[0] < threshold:
        row.note("the interval spans the threshold")
    if effect.replicates is None:
        row.note("judged without an interval")
    if not parts:
        return
    low, high = min(parts, key=lambda e: e.value), max(parts, key=lambda e: e.value)
    sides = {verdict(e.value, e.interval(), threshold, None) for e in (low, high)}
    disagree = (
        len(sides) == 2 and UNDETERMINED not in sides
    ) or low.value <= 0 < threshold <= effect.value
    row.put(effect_size_min=low.value, effect_size_max=high.value, tasks_disagree=disagree)
    if disagree:
        row.note(f"the tasks disagree, from {low.value:z.2f} to {high.value:z.2f}")


def samples(row: Row, groups: Sequence[Group]) -> list[Group]:
    return each(row, groups, lambda group: fair_sample(row, group))


def against_shuffles(
    row: Judgement,
    groups: Sequence[Group],
    resampling: Resampling,
    measure: Callable[..., np.ndarray],
    null: Callable[..., np.ndarray],
    bounds: tuple[float, float],
    without: Callable[..., np.ndarray] | None = None,
) -> Sequence[Group]:
    """`measure(*tasks)` is its own effect size, and `null(orders, *tasks)` that in each order.

    `without(*tasks)` is a quick way to it with each number left out. Gives the groups that count.
    """

    def of_group(orders: np.ndarray, *tasks: Task) -> tuple[Group, Estimate, Statistic]:
        estimate = resampling.estimate(LIGHT, row, measure, *tasks)
        return tasks, estimate, Statistic(estimate.value, null(orders, *tasks), "greater")

    def without_one() -> WithoutOne:
        values = without or partial(refitted, measure)
        cases = zip(groups, estimates, strict=True)
        return mean_without_one([WithoutOne(g[0].numbers, e.value, values(*g)) for g, e in cases])

    groups, estimates, tests = zip(*in_step(row, groups, resampling, of_group), strict=True)
    row.put_estimate("control", mean_of(estimates), bounds)
    judge(row, mean_of(estimates), estimates, bounds, pooled_test(row, tests, "null_control"))
    leave_out_numbers(row, without_one)
    return groups


def share_of_ceiling(
    row: Row,
    groups: Sequence[Group],
    resampling: Resampling,
    measure: Callable[[Task, Task], np.ndarray],
    bounds: tuple[float, float],
) -> tuple[Estimate, list[Estimate], Sequence[Group]]:
    """Pooled, and for each pair of tasks that has a ceiling; then the pairs that count."""

    estimate = cache(partial(resampling.estimate, LIGHT, row, measure))

    def of_group(pair: Group) -> tuple[Group, tuple[Estimate, Estimate]]:
        task, other = item_centred(row, *pair)
        return (task, other), (estimate(task, other), estimate(other, other))

    pairs, found = zip(*each(row, groups, of_group), strict=True)
    between, within = map(mean_of, zip(*found, strict=True))
    row.put_estimate("control", between, bounds)
    row.put(ceiling=within.value)
    if within.value < LEAST_CEILING:
        raise Undefined(f"the ceiling is below {LEAST_CEILING}")
    shares = [ratio_of(*sides) for sides in found if sides[1].value >= LEAST_CEILING]
    return ratio_of(between, within), shares, pairs


def share_without_one(
    pairs: Sequence[Group],
    measure: Callable[[Task, Task], np.ndarray],
    without: Callable[[Task, Task], np.ndarray],
) -> WithoutOne:
    """The pooled share of the ceiling. A ceiling that vanishes counts as the least that serves."""

    @cache
    def of_tasks(task: Task, other: Task) -> WithoutOne:
        return WithoutOne(task.numbers, float(measure(task, other)), without(task, other))

    between = mean_without_one([of_tasks(task, other) for task, other in pairs])
    within = mean_without_one([of_tasks(other, other) for _, other in pairs])
    shares = between.values / np.maximum(within.values, LEAST_CEILING)
    return WithoutOne(between.numbers, between.whole / within.whole, shares)
