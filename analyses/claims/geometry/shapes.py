"""The claims that rest on the ranks of distances: order, and a shape that is shared."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from statistics import median_low

import numpy as np
import scipy

from ....sql.summaries import MAGNITUDE
from ...inference.resampling import Resampling
from ...inference.rows import CORRELATION
from ...inference.tasks import Task, note_cycle
from ...measures import quartets
from ...measures.code_features import digit_counts
from ...measures.distinctness import apart, best_clusters
from ...measures.pairs import pairs_of
from ...measures.permutation import shuffles_in_step
from ...measures.predictors import circular_distances
from ...measures.shapes import Shape, shuffled_products, unit_ranks
from ...measures.without_one import (
    MOST_REFITTED,
    all_but_one,
    correlation_without_each,
)
from ..claim import (
    ACROSS_FORMATS,
    EACH_TASK,
    PAIRS,
    SHUFFLED,
    SUPPORTED,
    UNDETERMINED,
    Claim,
    Group,
    Judgement,
    PaperStatistic,
)
from ..judging import against_shuffles, mean_test, samples
from ..numbers import require_test
from ..numerals import beside
from ..reasons import Reason

_MOST_SHUFFLED = 40  # with more numbers, chance stays far below the threshold
_MOST_DRAWS = 199

_NOT_ARRANGED = Reason(
    "not_arranged",
    "apart from distinctness, counts of digits and two clusters, the agreement is {size}",
    "It may come from how distinct each number is, from how many digits it has, or from two "
    "clusters: apart from those, the agreement is only {size}.",
)
_TOO_FEW = Reason(
    "too_few",
    f"needs {quartets.LEAST_NUMBERS} numbers to rule out two clusters",
    f"It takes {quartets.LEAST_NUMBERS} numbers to rule out that two clusters give it.",
)


def _distances(numbers: np.ndarray, cycle: int | None) -> list[np.ndarray]:
    if cycle:
        return [circular_distances(numbers, cycle)]
    return [pairs_of(scale).distance for scale in (numbers, np.arange(len(numbers), dtype=float))]


@lru_cache(maxsize=4)
def _spacings(numbers: bytes, cycle: int | None) -> list[np.ndarray]:
    """The ranks of the pairs' numerical distances and, unless the same, of those in rank."""
    found = [unit_ranks(distances) for distances in _distances(np.frombuffer(numbers), cycle)]
    return found[:1] if np.array_equal(found[0], found[-1]) else found


@lru_cache(maxsize=4)
def _spacings_without_each(numbers: bytes, cycle: int | None) -> np.ndarray:
    """[numbers, spacings, pairs]"""
    values = np.frombuffer(numbers)
    return unit_ranks(np.array([_distances(v, cycle) for v in values[all_but_one(len(values))]]))


def _ranks_without_each(task: Task) -> np.ndarray:
    return Shape(task.points[all_but_one(len(task.numbers))]).ranks


def _square(pair_values: np.ndarray) -> np.ndarray:
    return scipy.spatial.distance.squareform(pair_values, checks=False)


def _square_ranks(task: Task) -> np.ndarray:
    return _square(task.shape.ranks)


def _best_cut(task: Task) -> float:
    """The least of the large numbers, in the split that two clusters fit best."""
    return task.numbers[best_clusters(apart(-task.gram), 2).argmax()]


def _within_lengths(task: Task) -> np.ndarray:
    """A cycle's numbers are written as names, or are too few to have three counts of digits."""
    return quartets.within_kinds(digit_counts(task.numbers) * (not task.cycle))


def _pairings(task: Task) -> np.ndarray:
    return quartets.pairings(-task.gram)  # the rest of a squared distance is distinctness


def _shuffled_pairings(task: Task, orders: bytes) -> np.ndarray:
    return quartets.pairings(-task.gram, np.frombuffer(orders, np.intp).reshape(-1, len(task.gram)))


def _require_arrangement(
    row: Judgement,
    groups: Sequence[Group],
    resampling: Resampling,
    expected: Callable[[Task], np.ndarray],
) -> None:
    """Support must outlast taking out each number's distinctness and digits, and two clusters.

    `expected` gives, from a group's first task, the pairings that its last task should have.
    """
    if row.values["verdict"] != SUPPORTED:
        return
    groups = [group for group in groups if len(group[0].numbers) >= quartets.LEAST_NUMBERS]
    if not groups:
        row.decide(UNDETERMINED, _TOO_FEW)
        return
    sets = [group[0].numbers for group in groups]
    draws = min(resampling.settings.draws, _MOST_DRAWS) * (max(map(len, sets)) <= _MOST_SHUFFLED)
    cut = median_low(task.derived(_best_cut) for group in groups for task in group)
    # As one more set, the small numbers change places only with each other.
    numbers = np.unique(np.concatenate(sets))
    *orders, _ = shuffles_in_step([*sets, numbers[numbers < cut]], draws, resampling.seed)
    tests = [
        quartets.agreement(
            group[0].numbers < cut,
            expected(group[0]) * group[0].derived(_within_lengths),
            group[-1].derived(_pairings),
            group[-1].derived(_shuffled_pairings, order.tobytes()),
        )
        for group, order in zip(groups, orders, strict=True)
    ]
    test = mean_test(tests)
    if test.value < (threshold := row.values["threshold"]):
        row.decide(UNDETERMINED, _NOT_ARRANGED, size=beside(test.value, threshold))
    if draws:
        require_test(row, "apart from distinctness", test)


def _ordered(row: Judgement, groups: Sequence[Group], resampling: Resampling) -> None:
    """On uneven numbers a line may follow either spacing, so each draw too takes the better."""

    def spacings(task: Task) -> list[np.ndarray]:
        return _spacings(task.numbers.tobytes(), task.cycle)

    def measure(task: Task) -> np.ndarray:
        return np.max([task.shape.ranks @ spacing for spacing in spacings(task)], axis=0)

    def null(orders: np.ndarray, task: Task) -> np.ndarray:
        ranks = task.shape.ranks
        return np.max([shuffled_products(s, ranks, orders) for s in spacings(task)], axis=0)

    def without(task: Task) -> np.ndarray:
        if len(task.numbers) > MOST_REFITTED:
            ranks = task.derived(_square_ranks)
            return np.max([correlation_without_each(ranks, _square(s)) for s in spacings(task)], 0)
        each = _spacings_without_each(task.numbers.tobytes(), task.cycle)
        return np.vecdot(each, task.derived(_ranks_without_each)[:, None]).max(axis=1)

    def on_a_line(task: Task) -> np.ndarray:
        return quartets.pairings(_square(_distances(task.numbers, task.cycle)[-1]))

    note_cycle(row, *(task for (task,) in groups))
    groups = samples(row, groups)
    groups = against_shuffles(row, groups, resampling, measure, null, CORRELATION, without)
    _require_arrangement(row, groups, resampling, on_a_line)


def _shared(row: Judgement, groups: Sequence[Group], resampling: Resampling) -> None:
    def measure(task: Task, other: Task) -> np.ndarray:
        return task.shape.rank_correlation(other.shape)

    def null(orders: np.ndarray, task: Task, other: Task) -> np.ndarray:
        return task.shape.rsa(other.shape, orders).null

    def without(*pair: Task) -> np.ndarray:
        if len(pair[0].numbers) > MOST_REFITTED:
            return correlation_without_each(*(task.derived(_square_ranks) for task in pair))
        return np.vecdot(*(task.derived(_ranks_without_each) for task in pair))

    groups = samples(row, groups)
    groups = against_shuffles(row, groups, resampling, measure, null, CORRELATION, without)
    _require_arrangement(row, groups, resampling, lambda task: task.derived(_pairings))


ORDERED = Claim(
    name="ordered",
    statement="Numbers are ordered by distance",
    heading="Numbers|are|ordered",
    colour="#16297a",
    holds="Near numbers tend to have nearer vectors than far ones.",
    fails="How near two vectors lie says too little about how near their numbers are.",
    figure="rdm_fits",
    paper=PaperStatistic("distance effect r", "distance_r", MAGNITUDE),
    measure="rank correlation of vector distance with numerical or rank distance",
    baseline=SHUFFLED,
    effect_size="rank correlation",
    threshold=0.3,
    evidence=EACH_TASK,
    judge=_ordered,
    reasons=(_NOT_ARRANGED, _TOO_FEW),
    place=1,
    version=2,
)
SHARED_SHAPE = Claim(
    name="shared_shape",
    statement="Tasks share a shape",
    heading="Tasks|share a|shape",
    colour="#e680b9",
    holds="Numbers that lie close in one task tend to lie close in the others. A fixed vector for "
    "each token is enough for that.",
    fails="The arrangement of the numbers in one task says too little about the others.",
    paper=PaperStatistic("Procrustes disparity between tasks", "disparity", MAGNITUDE),
    measure="rank correlation of distances between tasks",
    baseline=SHUFFLED,
    effect_size="rank correlation",
    threshold=0.3,
    evidence=PAIRS,
    judge=_shared,
    reasons=(_NOT_ARRANGED, _TOO_FEW),
    place=3,
    version=2,
)
SHARED_FORMATS = Claim(
    name="shared_formats",
    statement="Formats share a structure",
    heading="Formats|share a|shape",
    colour="#b8860b",
    holds="Numbers that lie close in this format tend to lie close in the others, taken together.",
    fails="The arrangement of the numbers in this format says too little about the others.",
    figure="alignment",
    paper=PaperStatistic("Procrustes disparity between formats", "format_disparity", MAGNITUDE),
    measure="rank correlation of distances between formats",
    baseline=SHUFFLED,
    effect_size="rank correlation",
    threshold=0.3,
    evidence=ACROSS_FORMATS,
    judge=_shared,
    reasons=(_NOT_ARRANGED, _TOO_FEW),
    place=7,
    version=2,
)
