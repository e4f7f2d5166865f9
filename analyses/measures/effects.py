"""The distance, size and ratio effects."""

import math
from dataclasses import dataclass

import numpy as np
import scipy
from numpy.typing import ArrayLike

from .checks import ROUNDING, Undefined, as_count, energy, require_at_least, unit
from .pairs import Groups, Ungrouped, similarity_pairs, with_pairs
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
    cycle = None if cycle is None else as_count(cycle, "cycle", 2)
    return by_distance(matrix, pairs.numbers, cycle).effect(draws, rng)


def size_effect(
    similarities: ArrayLike, numbers: ArrayLike, *, draws: int = 0, rng: Seed = None
) -> Effect:
    """Correlate the mean min-max scaled similarity at each smaller number with that number.

    Size is confounded with distance here, so an even line scores 1. See `compression`.
    """
    matrix, pairs = similarity_pairs(similarities, numbers, least=4)
    return by_size(matrix, pairs.numbers).effect(draws, rng)


def ratio_effect(
    similarities: ArrayLike, numbers: ArrayLike, *, draws: int = 0, rng: Seed = None
) -> Effect:
    """Correlate each pair's similarity with log(larger / smaller), over positive numbers."""
    matrix, pairs = similarity_pairs(similarities, numbers, least=3, positive=True)
    return by_ratio(matrix, pairs.numbers).effect(draws, rng)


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


class Trend:
    """Similarities, or a stack of them, against a property of the pairs."""

    def __init__(self, matrix: np.ndarray, groups: Groups) -> None:
        self.matrix, self.groups, self.across = matrix, groups, unit(groups.levels)
        self.cells = matrix[..., *groups.cells]
        self.means = groups.means(self.cells)

    def checked(self, what: str) -> "Trend":
        require_at_least(3, len(self.groups.levels), f"distinct {what}")
        if (np.ptp(self.means, axis=-1) <= ROUNDING * np.ptp(self.cells, axis=-1)).any():
            raise Undefined(f"the mean similarity is the same at all {what}")
        return self

    @property
    def r(self) -> np.ndarray:
        return np.clip(unit(self.means) @ self.across, -1, 1)

    def effect(self, draws: int, rng: Seed) -> Effect:
        def r(cells: np.ndarray) -> np.ndarray:
            return unit(self.groups.means(cells)) @ self.across

        orders = shuffles(len(self.matrix), draws, rng)
        null = shuffled_pairs(r, self.matrix, self.groups.cells, orders)
        return _line(self.groups.levels, self.means, null)


def by_distance(similarities: np.ndarray, numbers: np.ndarray, cycle: int | None) -> Trend:
    matrix, pairs = with_pairs(similarities, numbers, least=3)
    groups = Groups(pairs.cells, circular_distances(numbers, cycle)) if cycle else pairs.by_distance
    return Trend(matrix, groups).checked("distances")


def by_size(similarities: np.ndarray, numbers: np.ndarray) -> Trend:
    matrix, pairs = with_pairs(similarities, numbers, least=4)
    cells = matrix[..., *pairs.cells][..., None, None, :]
    scaled = (matrix - cells.min(axis=-1)) / np.ptp(cells, axis=-1)
    return Trend(scaled, pairs.by_size).checked("sizes")


def by_ratio(similarities: np.ndarray, numbers: np.ndarray) -> Trend:
    matrix, pairs = with_pairs(similarities, numbers, least=3, positive=True)
    return Trend(matrix, Ungrouped(pairs.cells, np.log(pairs.larger / pairs.smaller)))


def _line(x: np.ndarray, y: np.ndarray, null: np.ndarray) -> Effect:
    # scipy.stats.linregress gives the same, at ten times the cost of a call.
    dx, dy = x - x.mean(), y - y.mean()
    slope = float(dx @ dy) / energy(dx)
    r = max(-1.0, min(1.0, slope * math.sqrt(energy(dx) / energy(dy))))
    pearson_p = float(scipy.special.betainc((len(x) - 2) / 2, 0.5, 1 - r * r))
    return Effect(Statistic(r, null, "both"), slope, float(y.mean() - slope * x.mean()), pearson_p)
