"""The claims that rest on the ranks of distances: order, and a shape that is shared."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from ....sql.summaries import MAGNITUDE
from ...inference.resampling import Resampling
from ...inference.rows import CORRELATION
from ...inference.tasks import Task, note_cycle
from ...measures.pairs import pairs_of
from ...measures.predictors import circular_distances
from ...measures.shapes import shuffled_products, unit_ranks
from ..claim import (
    ACROSS_FORMATS,
    EACH_TASK,
    PAIRS,
    SHUFFLED,
    Claim,
    Group,
    Judgement,
    PaperStatistic,
)
from ..judging import (
    against_shuffles,
    samples,
)


@lru_cache(maxsize=4)
def _spacings(numbers: bytes, cycle: int | None) -> list[np.ndarray]:
    """The ranks of the pairs' numerical distances and, unless the same, of those in rank."""
    values = np.frombuffer(numbers)
    if cycle:
        return [unit_ranks(circular_distances(values, cycle))]
    scales = values, np.arange(len(values), dtype=float)
    found = [unit_ranks(pairs_of(scale).distance) for scale in scales]
    return found[:1] if np.array_equal(found[0], found[1]) else found


def _ordered(row: Judgement, groups: Sequence[Group], resampling: Resampling) -> None:
    """On uneven numbers a line may follow either spacing, so each draw too takes the better."""

    def measure(task: Task) -> np.ndarray:
        spacings = _spacings(task.numbers.tobytes(), task.cycle)
        return np.max([task.shape.ranks @ spacing for spacing in spacings], axis=0)

    def null(orders: np.ndarray, task: Task) -> np.ndarray:
        spacings = _spacings(task.numbers.tobytes(), task.cycle)
        return np.max([shuffled_products(s, task.shape.ranks, orders) for s in spacings], axis=0)

    note_cycle(row, *(task for (task,) in groups))
    against_shuffles(row, samples(row, groups), resampling, measure, null, CORRELATION)


def _shared(row: Judgement, groups: Sequence[Group], resampling: Resampling) -> None:
    def measure(task: Task, other: Task) -> np.ndarray:
        return task.shape.rank_correlation(other.shape)

    def null(orders: np.ndarray, task: Task, other: Task) -> np.ndarray:
        return task.shape.rsa(other.shape, orders).null

    against_shuffles(row, samples(row, groups), resampling, measure, null, CORRELATION)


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
    place=1,
    version=0,
)
SHARED_SHAPE = Claim(
    name="shared_shape",
    statement="Tasks share a shape",
    heading="Tasks|share a|shape",
    colour="#e680b9",
    holds="Numbers that lie close in one task tend to lie close in the others.",
    fails="The arrangement of the numbers in one task says too little about the others.",
    paper=PaperStatistic("Procrustes disparity between tasks", "disparity", MAGNITUDE),
    measure="rank correlation of distances between tasks",
    baseline=SHUFFLED,
    effect_size="rank correlation",
    threshold=0.3,
    evidence=PAIRS,
    judge=_shared,
    place=3,
    version=0,
)
SHARED_FORMATS = Claim(
    name="shared_formats",
    statement="Formats share a structure",
    heading="Formats|share a|shape",
    colour="#b8860b",
    holds="Numbers that lie close in this format tend to lie close in the others.",
    fails="The arrangement of the numbers in this format says too little about the others.",
    figure="alignment",
    paper=PaperStatistic("Procrustes disparity between formats", "format_disparity", MAGNITUDE),
    measure="rank correlation of distances between formats",
    baseline=SHUFFLED,
    effect_size="rank correlation",
    threshold=0.3,
    evidence=ACROSS_FORMATS,
    judge=_shared,
    place=7,
    version=0,
)
