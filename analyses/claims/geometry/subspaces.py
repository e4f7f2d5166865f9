"""The claims on the directions that tasks use, each held against what a task gives with itself."""

from collections.abc import Sequence
from contextlib import suppress
from statistics import fmean

import numpy as np

from ....sql.summaries import MAGNITUDE
from ...inference.jackknife import constant, difference_of
from ...inference.resampling import Resampling
from ...inference.rows import R2, SHARE, UNBOUNDED, Row
from ...inference.tasks import Task, item_centred, of_pair
from ...measures.checks import Undefined
from ...measures.heldout import Halves, NumberCode, heldout_rank
from ...measures.without_one import MOST_REFITTED, WithoutOne, all_but_one, over_numbers
from ...metrics.transfer import (
    code_without_each,
    halves,
    heldout_overlap,
    map_misses,
    map_r2,
    number_code,
    shift_r2,
)
from ...metrics.variance import private_share
from ..claim import (
    NOT_SUPPORTED,
    ORDERED_PAIRS,
    SUPPORTED,
    UNDETERMINED,
    Claim,
    Group,
    Judgement,
    PaperStatistic,
)
from ..judging import LEAST_CEILING, judge, samples, share_of_ceiling, share_without_one
from ..numbers import leave_out_numbers, require_test
from ..numerals import beside
from ..reasons import UNMEASURED, Reason

MOST_CHANCE_OVERLAP = 0.25
LEAST_PRIVATE = 0.05  # scaling vectors to length 1 alone can make a per cent or two private
_LEAST_WITHOUT_TWO = 6
_OVER_NUMBERS = "over numbers"

_PRIVATE = Reason(
    "private",
    "{share:.0%} [{low:.0%}, {high:.0%}] of the number code differs between tasks",
    "Part of the code depends on the task: {share:.0%} of its variance "
    "[{low:.0%},\u00a0{high:.0%}] differs between two tasks, on average.",
)
_ONLY_NOISE = Reason(
    "only_noise",
    "without noise, only {share:.0%} of the number code differs between tasks",
    "Each task may only have noise in directions of its own: without noise, just {share:.0%} of "
    "the number code differs between two tasks.",
)
_NOT_TYPICAL = Reason(
    "not_typical",
    "allowing for each task's noise, the median number loses only {size}",
    "It may come from a noisy task or from a few numbers: allowing for noise, the median number "
    "loses only {size} of its overlap.",
)
_RESTS_ON_TWO = Reason(
    "rests_on_two",
    "without the two numbers that lie furthest out, the effect size is {size}",
    "It rests on the two numbers that lie furthest out: without them, the effect size is {size}.",
)
_SHIFT_SERVES = Reason(
    "shift_serves",
    "a plain shift does {how} the map (shift_r2 {r2:.2f})",
    "But no map is needed: a plain shift, which adds one vector to all numbers, does at least as "
    "well.",
)
_UNPREDICTABLE = Reason(
    "unpredictable",
    "neither a map nor a shift predicts held-out numbers",
    "Neither a map nor a shift predicts held-out numbers.",
)


@of_pair
def _overlaps(task: Task, other: Task) -> np.ndarray:
    return task.derived(halves).by_number(other.derived(halves), task.space.across(other.space))


def _halves_without_each(task: Task) -> Halves:
    return Halves(*task.derived(halves).points[:, all_but_one(len(task.numbers))])


def _overlap_without_each(task: Task, other: Task) -> np.ndarray:
    if len(task.numbers) > MOST_REFITTED:
        inside, points = _overlaps(task, other), other.derived(halves).points
        return (inside.sum() - inside) / (1 - np.vecdot(points, points).mean(axis=0))
    mine, theirs = (side.derived(_halves_without_each) for side in (task, other))
    return mine.overlap(theirs, task.space.across(other.space))


def _lost_by_the_median_number(task: Task, other: Task) -> float:
    """Noise in either task lowers both products alike."""
    between = _overlaps(task, other) * _overlaps(other, task)
    within = _overlaps(task, task) * _overlaps(other, other)
    return 1 - float(np.median(np.sqrt(between / np.maximum(within, 1e-30))))


def _distinct(row: Judgement, groups: Sequence[Group], resampling: Resampling) -> None:
    groups = samples(row, groups)
    kept, of_pairs, pairs = share_of_ceiling(row, groups, resampling, heldout_overlap, SHARE)
    with suppress(Undefined):
        private = private_share(pairs)
        low, high = private.interval()
        if low >= LEAST_PRIVATE:
            row.remark(_PRIVATE, share=min(private.value, 1), low=min(low, 1), high=min(high, 1))
    k = max(heldout_rank(len(task.numbers)) for task, _ in groups)
    least = k / groups[0][0].layer.dimensions / MOST_CHANCE_OVERLAP
    if row.values["ceiling"] < least:
        raise Undefined("the ceiling is too near the overlap of random subspaces")
    lost, *parts = (difference_of(constant(1), share) for share in (kept, *of_pairs))
    judge(row, lost, parts, R2, None)

    def lost_without_one() -> WithoutOne:
        numbers, whole, values = share_without_one(pairs, heldout_overlap, _overlap_without_each)
        return WithoutOne(numbers, 1 - whole, 1 - values)

    if found := leave_out_numbers(row, lost_without_one):
        require_test(row, _OVER_NUMBERS, over_numbers(found, resampling.seed))
    if row.values["verdict"] == SUPPORTED:
        _require_typical(row, pairs, max(least, LEAST_CEILING))
    if row.values["verdict"] == SUPPORTED:
        _require_private(row, pairs)


def _require_private(row: Judgement, pairs: Sequence[Group]) -> None:
    """Noise that keeps to a few directions overlaps with itself, and so raises the ceiling."""
    share = private_share(pairs).value
    # Two codes overlap by at least the square of their correlation.
    if (1 - share) ** 2 > 1 - row.values["threshold"]:
        row.decide(UNDETERMINED, _ONLY_NOISE, share=max(share, 0))


def _require_typical(row: Judgement, pairs: Sequence[Group], least_ceiling: float) -> None:
    """A task with no code overlaps with nothing, and yet has no subspace of its own."""
    coded = [p for p in pairs if min(heldout_overlap(task, task) for task in p) >= least_ceiling]
    if not coded:
        row.decide(UNDETERMINED, UNMEASURED, why="only one task has a code that its frames share")
        return
    typical = fmean(_lost_by_the_median_number(*pair) for pair in coded)
    if typical < row.values["threshold"]:
        row.decide(UNDETERMINED, _NOT_TYPICAL, size=beside(typical, row.values["threshold"]))


def _map_r2_without_each(task: Task, other: Task) -> np.ndarray:
    if len(task.numbers) > MOST_REFITTED:
        misses, code = map_misses(task, other), other.derived(number_code)
        totals = code.total - np.vecdot(code.deviations, code.deviations)
        return 1 - (misses.sum() - misses) / totals
    return task.derived(code_without_each).map_r2(other.derived(code_without_each))


def _require_more_than_a_flag(row: Judgement, pairs: Sequence[Group]) -> None:
    """Two numbers that lie far out together predict each other, in any task that has them."""
    found = []
    for task, other in pairs:
        if len(task.numbers) >= _LEAST_WITHOUT_TWO:
            rest = np.sort(other.gram.diagonal().argsort()[:-2]).tobytes()
            mine, theirs = (side.derived(_code_of, rest) for side in (task, other))
            found.append((mine.map_r2(theirs), theirs.map_r2(theirs)))
    if not found:
        why = f"it takes {_LEAST_WITHOUT_TWO} numbers to rule out a direction that sets two apart"
        row.decide(UNDETERMINED, UNMEASURED, why=why)
        return
    between, within = np.mean(found, axis=0)
    if (share := between / max(within, LEAST_CEILING)) < row.values["threshold"]:
        row.decide(UNDETERMINED, _RESTS_ON_TWO, size=beside(share, row.values["threshold"]))


def _code_of(task: Task, places: bytes) -> NumberCode:
    return NumberCode(task.points[np.frombuffer(places, np.intp)])


def _linear_map(row: Judgement, groups: Sequence[Group], resampling: Resampling) -> None:
    groups = samples(row, groups)
    try:
        kept, parts, pairs = share_of_ceiling(row, groups, resampling, map_r2, R2)
    except Undefined as error:
        row.decide(UNDETERMINED, UNMEASURED, why=str(error))
    else:
        judge(row, kept, parts, UNBOUNDED, None)
        found = leave_out_numbers(
            row, lambda: share_without_one(pairs, map_r2, _map_r2_without_each)
        )
        if found:
            require_test(row, _OVER_NUMBERS, over_numbers(found, resampling.seed))
        if row.values["verdict"] == SUPPORTED:
            _require_more_than_a_flag(row, pairs)
    # A shift is a linear map too, and it can work where no number is predictable from others.
    shifts = []
    for pair in groups:
        with suppress(Undefined):
            shifts.append(shift_r2(*item_centred(Row(), *pair)))
    if "control" not in row.values or not shifts:
        return
    shift, mapped = fmean(shifts), row.values["control"]
    if shift >= max(mapped, LEAST_CEILING):
        clearly = shift > row.values.get("control_high", mapped + 0.05)
        how = "better than" if clearly else "at least as well as"
        row.doubt(_SHIFT_SERVES, how=how, r2=shift)
    elif max(row.values.get("control_high", mapped), shift) < LEAST_CEILING:
        row.decide(NOT_SUPPORTED, _UNPREDICTABLE)


DISTINCT_SUBSPACES = Claim(
    name="distinct_subspaces",
    statement="Tasks use distinct subspaces",
    heading="Distinct|sub-|spaces",
    wide_heading="Tasks use|distinct|subspaces",
    colour="#7e7372",
    holds="Two tasks overlap at most half as much as a task overlaps with itself.",
    fails="Two tasks overlap more than half as much as a task overlaps with itself.",
    figure="transfer",
    paper=PaperStatistic("mean subspace overlap between magnitude tasks", "overlap", MAGNITUDE),
    measure="overlap between tasks on held-out sentences",
    baseline="within a task",
    effect_size="share of the within-task overlap that is lost between tasks",
    threshold=0.5,
    evidence=ORDERED_PAIRS,
    judge=_distinct,
    reasons=(_PRIVATE, _NOT_TYPICAL, _ONLY_NOISE),
    place=4,
    version=2,
)
LINEAR_MAP = Claim(
    name="linear_map",
    statement="Task subspaces map linearly onto each other",
    heading="They|map|linearly",
    wide_heading="Subspaces|map|linearly",
    colour="#abd1fe",
    holds="A map from another task predicts at least half as well as a task predicts itself. One "
    "shared feature, such as the count of digits, can be enough for that.",
    fails="A map from another task predicts less than half as well as a task predicts itself.",
    figure="transfer",
    paper=PaperStatistic("mean SVCCA between magnitude tasks", "svcca", MAGNITUDE),
    measure="R² of a linear map between tasks on held-out numbers",
    baseline="within a task",
    effect_size="share of the within-task R² that is kept between tasks",
    threshold=0.5,
    evidence=ORDERED_PAIRS,
    judge=_linear_map,
    reasons=(_RESTS_ON_TWO, _SHIFT_SERVES, _UNPREDICTABLE),
    place=5,
)
