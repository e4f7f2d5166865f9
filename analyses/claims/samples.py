"""The sentences that a claim may be judged on."""

import numpy as np

from ..inference.rows import Row
from ..inference.tasks import Task, on_shared_numbers, require_other_tokens
from ..measures.checks import Inapplicable, require_at_least
from .claim import Group

LEAST_NUMBERS = 5  # four numbers have too few orders to reach p = 0.05
_ENOUGH = 5  # sentences a number
_KEPT = 0.8  # of the numbers, when more frames can be had only without some


def distinct_tasks(tasks: list[Task]) -> list[Task]:
    """Without those whose vectors an earlier one holds. In layer 0 that happens by chance, and
    counts only if no two differ."""
    kept: list[Task] = []
    for task in sorted(tasks, key=lambda task: -len(task.places)):
        if not any(np.isin(task.seen_as, earlier.seen_as).all() for earlier in kept):
            kept.append(task)
    if len(kept) > 1 and not tasks[0].layer.contextual:
        return tasks
    return [task for task in tasks if task in kept]


def fair_sample(row: Row, group: Group) -> Group:
    """The tasks on shared numbers, with no vector in common and the same frames for each."""
    if len(group) == 2:
        group = on_shared_numbers(*_apart(*on_shared_numbers(*group)))
    even = tuple(task.derived(_balanced) for task in group)
    if even != group:
        row.note("numbers have unequal counts or frames, so only an even part of them is used")
    group = on_shared_numbers(*even) if len(even) == 2 else even
    require_at_least(LEAST_NUMBERS, len(group[0].numbers))
    return group


def _apart(task: Task, other: Task) -> tuple[Task, Task]:
    """A vector that both hold would make them look alike, whatever the model does."""
    require_other_tokens(task, other)
    mine, theirs = ~np.isin(task.seen_as, other.seen_as), ~np.isin(other.seen_as, task.seen_as)
    if mine.all() or (task.format == other.format and not task.layer.contextual):
        return task, other
    if not (mine.any() and theirs.any()):
        raise Inapplicable("one task holds all the vectors of the other")
    return task.derived(_part, mine.tobytes()), other.derived(_part, theirs.tobytes())


def _part(task: Task, keep: bytes) -> Task:
    return task.regrouped(np.frombuffer(keep, bool))


def _balanced(task: Task) -> Task:
    """Wording that only some numbers have would pass for a code, and so would the noisier
    centroids of numbers with fewer sentences."""
    if task.in_spanning_frame.all() or task.crossed is not task:
        return task.crossed
    _, frames, spans = np.unique(task.items, return_inverse=True, return_counts=True)
    numbers, alone = np.searchsorted(task.numbers, task.row_numbers), spans[frames] == 1
    if alone.mean() > 0.5:  # natural sentences: equal counts of those that no other number has
        counts = np.bincount(numbers[alone], minlength=len(task.numbers))
        ascending = np.sort(counts[counts > 0])
        each = max(ascending[0], min(_ENOUGH, ascending[int((1 - _KEPT) * len(ascending))]))
        place = np.cumsum(alone) - (np.cumsum(counts) - counts)[numbers]
        keep = alone & (counts[numbers] >= each) & (place <= each)
    else:  # a full grid: the widest frames, on the numbers that all of them have
        present = np.zeros((len(spans), len(task.numbers)), bool)
        present[frames, numbers] = True
        chosen, covered = [], present[spans.argmax()]
        least = max(_KEPT * spans.max(), min(LEAST_NUMBERS, spans.max()))
        for frame in np.argsort(-spans, kind="stable"):
            if np.count_nonzero(covered & present[frame]) >= least:
                chosen.append(frame)
                covered = covered & present[frame]
        keep = np.isin(frames, chosen) & covered[numbers]
    return task if keep.all() else task.regrouped(keep)
