"""The part of a task in which every number has the same frames."""

import numpy as np

from .rows import Row
from .tasks import Task

LEAST_NUMBERS = 5  # four numbers have too few orders to reach p = 0.05
_ENOUGH = 5  # sentences a number
_KEPT = 0.8  # of the numbers, when more frames can be had only without some


def even_part(row: Row, task: Task) -> Task:
    even = task.derived(_balanced)
    if even is not task:
        row.note("numbers have unequal counts or frames, so only a balanced subset is used")
    return even


def _balanced(task: Task) -> Task:
    """Wording that only some numbers have would pass for a code, and so would the noisier
    centroids of numbers with fewer sentences."""
    if task.is_crossed or task.crossed is not task:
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
