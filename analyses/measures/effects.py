"""The distance, size and ratio effects."""

import math
from dataclasses import dataclass

import numpy as np
import scipy
from numpy.typing import ArrayLike

from .checks import ROUNDING, Undefined, as_count, energy, require_at_least, unit
from .pairs import Groups, similarity_pairs
from .permutation import Seed, Statistic, shuffled_pairs, shuffles
from .predictors import circular_distances
from .search import best_parameter


@dataclass(frozen=True)
class Effect:
    """Pearson's r with a two-sided permutation test, and the least-squares line."""

    r: Statistic
    slope: float
    intercept: float
    pearson_p: float  # the textbook p-value, which takes the points to be independent


@dataclass(frozen=True)
class RatioCurve:
    """The curve a * exp(-b * ratio) + c. `a` is infinite where it is too large for a float."""

    r2: float
    a: float
    b: float
    c: float


def distance_effect(
    similarities: ArrayLike,
    numbers: ArrayLike,
    *,
    draws: int = 0,
    rng: Seed = None,
    cycle: int | None = None,
) -> Effect:
    """Correlate the mean similarity at each numerical distance with that distance.

    `similarities` is square, with a row for each of `numbers`. Distances are grouped at
    12 significant digits. With a `cycle`, such as 12 for months, they go the shorter way round.
    """
    matrix, pairs = similarity_pairs(similarities, numbers, least=3)
    groups = pairs.by_distance
    if cycle is not None:
        groups = Groups(pairs.cells, circular_distances(pairs.numbers, as_count(cycle, "cycle", 2)))
    return _effect(matrix, groups, "distances", shuffles(len(matrix), draws, rng))


def size_effect(
    similarities: ArrayLike, numbers: ArrayLike, *, draws: int = 0, rng: Seed = None
) -> Effect:
    """Correlate the mean min-max scaled similarity at each smaller number with that number.

    Size is confounded with distance here, so an even line scores 1. See `compression`.
    """
    matrix, pairs = similarity_pairs(similarities, numbers, least=4)
    cells = matrix[pairs.cells]
    scaled = (matrix - cells.min()) / np.ptp(cells)
    return _effect(scaled, pairs.by_size, "sizes", shuffles(len(matrix), draws, rng))


def ratio_effect(
    similarities: ArrayLike, numbers: ArrayLike, *, draws: int = 0, rng: Seed = None
) -> Effect:
    """Correlate each pair's similarity with log(larger / smaller), over positive numbers."""
    matrix, pairs = similarity_pairs(similarities, numbers, least=3, positive=True)
    ratios = np.log(pairs.larger / pairs.smaller)
    across = unit(ratios)
    orders = shuffles(len(matrix), draws, rng)
    null = shuffled_pairs(lambda cells: unit(cells) @ across, matrix, pairs.cells, orders)
    return _line(ratios, matrix[pairs.cells], null)


def ratio_curve(similarities: ArrayLike, numbers: ArrayLike) -> RatioCurve:
    """Fit a * exp(-b * larger / smaller) + c to every pair of positive numbers."""
    matrix, pairs = similarity_pairs(similarities, numbers, least=4, positive=True)
    ratios, cells = pairs.larger / pairs.smaller, matrix[pairs.cells]
    lowest, highest, target = ratios.min(), ratios.max(), unit(cells)

    def rates(steps: np.ndarray) -> np.ndarray:
        # Even in b near 0 and in log b far from it. At b = 0 itself the curve is flat.
        return np.sinh(np.where(abs(steps) < 1e-4, 1e-4, steps)) / (highest - lowest)

    def curves(b: np.ndarray) -> np.ndarray:
        return np.exp(-b[:, None] * (ratios - np.where(b > 0, lowest, highest)[:, None]))

    steepest = math.asinh(1e3 * (highest - lowest) / (np.median(ratios) - lowest))
    grid = np.linspace(-6, steepest, 40)
    step = best_parameter(lambda s: (unit(curves(rates(s))) @ target) ** 2, grid, len(cells))
    b = rates(np.array([step]))
    line = _line(curves(b)[0], cells, np.empty(0))
    with np.errstate(over="ignore"):
        a = line.slope * np.exp(b[0] * (lowest if b[0] > 0 else highest))
    return RatioCurve(line.r.value**2, float(a), float(b[0]), line.intercept)


def _effect(matrix: np.ndarray, groups: Groups, what: str, orders: np.ndarray) -> Effect:
    require_at_least(3, len(groups.levels), f"distinct {what}")
    cells, across = matrix[groups.cells], unit(groups.levels)
    means = groups.means(cells)
    if np.ptp(means) <= ROUNDING * np.ptp(cells):
        raise Undefined(f"the mean similarity is the same at all {what}")
    null = shuffled_pairs(lambda c: unit(groups.means(c)) @ across, matrix, groups.cells, orders)
    return _line(groups.levels, means, null)


def _line(x: np.ndarray, y: np.ndarray, null: np.ndarray) -> Effect:
    # scipy.stats.linregress gives the same, at ten times the cost of a call.
    dx, dy = x - x.mean(), y - y.mean()
    slope = float(dx @ dy) / energy(dx)
    r = max(-1.0, min(1.0, slope * math.sqrt(energy(dx) / energy(dy))))
    pearson_p = float(scipy.special.betainc((len(x) - 2) / 2, 0.5, 1 - r * r))
    return Effect(Statistic(r, null, "both"), slope, float(y.mean() - slope * x.mean()), pearson_p)
