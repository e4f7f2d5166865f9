"""Fitting the one non-linear parameter of a curve."""

from collections.abc import Callable

import numpy as np

from .permutation import in_batches


def best_parameter(
    score: Callable[[np.ndarray], np.ndarray], grid: np.ndarray, values_each: int
) -> float:
    """Where `score` is highest: on an even grid, then on finer ones around the best point.

    Unlike a local optimiser this needs no starting guess, and it scores many points in one call.
    """
    low, high = grid[0], grid[-1]
    best = low
    for _ in range(6):
        best = grid[np.argmax(in_batches(score, grid, values_each))]
        step = grid[1] - grid[0]
        grid = np.linspace(max(low, best - step), min(high, best + step), 9)
    return float(best)
