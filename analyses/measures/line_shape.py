"""Whether the number line is compressed, with distance held fixed."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import scipy
from numpy.typing import ArrayLike

from .checks import ROUNDING, Undefined, energy, unit
from .pairs import Pairs, similarity_pairs
from .permutation import Seed, Statistic, shuffled_pairs, shuffles
from .search import best_parameter

EXPONENT_RANGE = (-3.0, 4.0)


@dataclass(frozen=True)
class Compression:
    beta_distance: float
    beta_size: float  # above 0: large numbers lie closer together than small ones
    null_beta_size: float  # what distance alone gives: 0 for evenly spaced numbers
    partial_r: Statistic  # of similarity with size, given distance; it carries the test


@dataclass(frozen=True)
class LineExponent:
    exponent: float  # 0 is a logarithmic line, 1 a linear one
    r2: float


def compression(
    similarities: ArrayLike, numbers: ArrayLike, *, draws: int = 0, rng: Seed = None
) -> Compression:
    """Regress z-scored pair similarities on z-scored distance and pair mean together.

    The two-sided test shuffles what distance and its square leave unexplained (Freedman and
    Lane's method), so its null is an even line, not the absence of any line.
    """
    matrix, pairs = similarity_pairs(similarities, numbers, least=4)
    orders = shuffles(len(matrix), draws, rng)
    curve, size_left, distance_weights, size_weights = _predictors(pairs)
    target = unit(matrix[pairs.cells])
    fitted = curve @ (target @ curve)
    residual = target - fitted
    # An exact line leaves only rounding, which must not be read as a pattern.
    if energy(residual) < ROUNDING**2:
        residual = np.zeros_like(residual)

    def partial_r(values: np.ndarray) -> np.ndarray:
        return unit(values - (values @ curve) @ curve.T) @ size_left

    null = (
        shuffled_pairs(partial_r, scipy.spatial.distance.squareform(residual), pairs.cells, orders)
        if len(orders)
        else np.empty(0)
    )
    return Compression(
        beta_distance=float(target @ distance_weights),
        beta_size=float(target @ size_weights),
        null_beta_size=float(fitted @ size_weights),
        partial_r=Statistic(float(partial_r(residual)), null, "both"),
    )


@lru_cache(maxsize=2)
def _predictors(pairs: Pairs) -> tuple[np.ndarray, ...]:
    """A basis of distance and its square; what that leaves of size; and the weights on the pairs
    that give the coefficients of distance and of size."""
    distance, size = unit(pairs.distance), unit(pairs.smaller + pairs.larger)
    curve = np.linalg.qr(np.column_stack([distance, unit(distance**2)]))[0]
    size_left = size - curve @ (size @ curve)
    if energy(size_left) < ROUNDING:
        raise Undefined("size and distance cannot be told apart for these numbers")
    shared = distance @ size
    weights = [(a - shared * b) / (1 - shared**2) for a, b in ((distance, size), (size, distance))]
    return curve, unit(size_left), *weights


def weight_of_size(matrix: np.ndarray, pairs: Pairs) -> np.ndarray:
    """`beta_size` alone. It takes stacks."""
    return unit(matrix[..., *pairs.cells]) @ _predictors(pairs)[-1]


def line_exponent(similarities: ArrayLike, numbers: ArrayLike) -> LineExponent:
    """The exponent, from -3 to 4, of the Box-Cox line that best explains the similarities.

    Positive numbers only. Similarity is fitted as a quadratic in the distance along the line,
    because the cosine of points on a straight line falls with the square of their distance.
    """
    matrix, pairs = similarity_pairs(similarities, numbers, least=5, positive=True)
    target, (first, second) = unit(matrix[pairs.cells]), pairs.cells

    def r2(exponents: np.ndarray) -> np.ndarray:
        # Scaling leaves the line's shape as it is, and keeps large powers from overflowing.
        scales = np.where(exponents > 0, pairs.numbers[-1], pairs.numbers[0])
        places = scipy.special.boxcox(pairs.numbers / scales[:, None], exponents[:, None])
        gaps = unit(places[:, second] - places[:, first])
        squares = unit(gaps**2)
        bends = squares - gaps * np.vecdot(squares, gaps)[:, None]
        # Where the gaps take only two values, their squares add nothing but rounding.
        lengths = np.maximum(np.vecdot(bends, bends), ROUNDING**2)
        return (gaps @ target) ** 2 + (bends @ target) ** 2 / lengths

    exponent = best_parameter(r2, np.linspace(*EXPONENT_RANGE, 29), len(target))
    return LineExponent(exponent, min(1.0, float(r2(np.array([exponent]))[0])))
