"""Splitting variance between number, task and wording."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .checks import ROUNDING, Undefined, as_array, energy, require_at_least, require_same

_LEAST_CODE = 0.1  # of the variance over numbers in one frame; less is no sound divisor


@dataclass(frozen=True)
class VarianceShares:
    """Five shares that add up to 1."""

    number_share: float
    task_share: float
    frame_share: float
    interaction_share: float
    residual_share: float
    interaction_f: float  # NaN with one task, or with no residual to compare against


def variance_shares(tasks: Sequence[ArrayLike]) -> VarianceShares:
    """An analysis of variance, summed over dimensions, of arrays [frames, numbers, width].

    Frames are nested in tasks, which may have unequal counts of them, and crossed with numbers.
    `interaction_f` is the mean square of number x task over that of the residual.
    """
    grids = [as_array(task, "each task", 3) for task in tasks]
    require_at_least(1, len(grids), "task")
    for grid in grids:
        require_same("count of numbers and width", grids[0].shape[1:], grid.shape[1:])
    count = grids[0].shape[1]
    require_at_least(2, count)
    frames = sum(len(grid) for grid in grids)
    by_number = np.sum([grid.sum(axis=0) for grid in grids], axis=0) / frames
    grand = by_number.mean(axis=0)
    number, task, frame, interaction, residual = frames * energy(by_number - grand), 0, 0, 0, 0
    for grid in grids:
        cells, wordings = grid.mean(axis=0), grid.mean(axis=1)
        mean = cells.mean(axis=0)
        task += len(grid) * count * energy(mean - grand)
        frame += count * energy(wordings - mean)
        interaction += len(grid) * energy(cells - mean - by_number + grand)
        residual += energy(grid - cells - wordings[:, None] + mean)
    parts = number, task, frame, interaction, residual
    rounding = ROUNDING**2 * sum(energy(grid) for grid in grids)
    if sum(parts) <= rounding:
        raise Undefined("the vectors do not vary")
    f = math.nan
    if len(grids) > 1 and residual > rounding:
        f = (interaction / (len(grids) - 1)) / (residual / (frames - len(grids)))
    return VarianceShares(*(part / sum(parts) for part in parts), interaction_f=f)


def private_part(
    between: np.ndarray, within: Sequence[np.ndarray], kept: Sequence[np.ndarray]
) -> np.ndarray:
    """1 less the correlation that two tasks' number codes would have without noise.

    The matrices hold the products of the codes in each two groups of frames, and `kept` says which
    groups of each task count, perhaps as a stack. Noise adds only to a group's product with itself,
    which is not used. A code that is merely stronger in one task has no private part.
    """

    def mean(products: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.vecdot(first @ products, second)

    strengths = []
    for products, groups in zip(within, kept, strict=True):
        others = 1 - np.eye(len(products))
        strengths.append(mean(products * others, groups, groups) / mean(others, groups, groups))
        if strengths[-1].min() <= _LEAST_CODE * products.diagonal().mean():
            raise Undefined("a task's frames share too little of a number code")
    shared = mean(between, *kept) / (kept[0].sum(axis=-1) * kept[1].sum(axis=-1))
    return 1 - shared / np.sqrt(strengths[0] * strengths[1])
