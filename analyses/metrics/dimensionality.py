"""How many principal components a task's sentences use, and so the k of overlap and SVCCA."""

from contextlib import suppress
from dataclasses import asdict
from statistics import mean, median_low

from ..declaration import TASK, Metric
from ..inference.columns import count, real
from ..inference.resampling import Resampling
from ..inference.rows import Row
from ..inference.tasks import Task
from ..measures import subspaces
from ..measures.checks import Undefined


def _dimensionality(task: Task) -> subspaces.Dimensionality:
    return subspaces.dimensionality(task.vectors)


def _compute(row: Row, resampling: Resampling, task: Task) -> None:
    row.put(n_sentences=len(task.places))
    row.put(**asdict(task.derived(_dimensionality)))


def choose_k(tasks: list[Task], rank: int | None) -> int | None:
    """The rank that overlap and SVCCA use for these non-corpus tasks; None if there is none."""
    if rank is not None:
        return rank
    ranks, sizes = [], []
    for task in tasks:
        with suppress(Undefined):
            ranks.append(task.derived(_dimensionality).k95_standardized)
            sizes.append(len(task.places))
    if not ranks:
        return None
    # The typical task sets the limit, so that one tiny task does not lower k for all the others.
    return min(round(mean(ranks)), (median_low(sizes) - 2) // 2) or None


def require_k(k: int | None) -> int:
    if k is None:
        raise Undefined("k needs tasks of at least 4 sentences whose vectors vary")
    return k


DIMENSIONALITY = Metric(
    "dimensionality",
    TASK,
    count("n_sentences", "k95", "k95_standardized") | real("participation_ratio"),
    _compute,
    settings=(),
)
