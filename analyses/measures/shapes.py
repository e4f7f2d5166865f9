"""Comparing the shapes of two sets of points: Procrustes, RSA and CKA."""

from functools import cached_property

import numpy as np
import scipy
from numpy.typing import ArrayLike

from .checks import (
    ROUNDING,
    Undefined,
    as_array,
    centred,
    inner,
    normalized,
    require_at_least,
    require_same,
    unit,
)
from .pairs import upper_pairs
from .permutation import (
    Seed,
    Statistic,
    shuffled_pairs,
    shuffled_singular_sums,
    shuffles,
    singular_sum,
)

_MOST_COMPARED = 70  # values that are ranked by comparing each two


def in_own_span(rows: np.ndarray) -> np.ndarray:
    """The rows, rotated so that they need no more dimensions than there are rows."""
    if rows.shape[-2] > rows.shape[-1]:
        return rows
    return np.ascontiguousarray(np.asarray(np.linalg.qr(rows.mT, mode="r")).mT)


class Shape:
    """Points without their position, orientation and scale, in as few dimensions as they span.

    It may hold a stack of point sets, but then has no tests.
    """

    def __init__(self, points: np.ndarray) -> None:
        require_at_least(3, count := points.shape[-2])
        # Centred rows add up to 0, so the last adds no dimension to those of the others.
        self.coordinates = normalized(in_own_span(centred(points))[..., : count - 1])

    def __len__(self) -> int:
        return self.coordinates.shape[-2]

    def gram(self) -> np.ndarray:
        return self.coordinates @ self.coordinates.mT

    def distances(self) -> np.ndarray:
        """Euclidean, for `upper_pairs`. Those that are equal but for rounding come out equal."""
        gram, (i, j) = self.gram(), upper_pairs(len(self))
        distances = np.sqrt(np.maximum(gram[..., i, i] + gram[..., j, j] - 2 * gram[..., i, j], 0))
        distances /= distances.max(axis=-1, keepdims=True)
        if distances.min(axis=-1).max() >= 1 - ROUNDING:
            raise Undefined("all vectors are equally far apart")
        return np.round(distances, 11)

    @cached_property
    def ranks(self) -> np.ndarray:
        """Of the distances, scaled so that a dot product is Spearman's correlation."""
        return unit_ranks(self.distances())

    def disparity(self, other: "Shape") -> np.ndarray:
        return np.maximum(0, 1 - singular_sum(self.coordinates, other.coordinates) ** 2)

    def rank_correlation(self, other: "Shape") -> np.ndarray:
        return np.minimum(1, np.vecdot(self.ranks, other.ranks))

    def gram_cosine(self, other: "Shape") -> np.ndarray:
        return np.minimum(1, inner(normalized(self.gram()), normalized(other.gram())))

    def procrustes(self, other: "Shape", orders: np.ndarray) -> Statistic:
        null = shuffled_singular_sums(self.coordinates, other.coordinates, orders)
        return Statistic(float(self.disparity(other)), 1 - null**2, "less")

    def rsa(self, other: "Shape", orders: np.ndarray) -> Statistic:
        null = shuffled_products(self.ranks, other.ranks, orders)
        return Statistic(float(self.rank_correlation(other)), null, "greater")

    def cka(self, other: "Shape", orders: np.ndarray) -> Statistic:
        mine, theirs = normalized(self.gram()), normalized(other.gram())
        cells = upper_pairs(len(self))
        null = 2 * shuffled_products(mine[cells], theirs[cells], orders)
        null += theirs.diagonal()[orders] @ mine.diagonal()
        return Statistic(float(self.gram_cosine(other)), null, "greater")


def unit_ranks(values: np.ndarray) -> np.ndarray:
    """Centred ranks of length 1 along the last axis."""
    if values.shape[-1] > _MOST_COMPARED:
        return unit(scipy.stats.rankdata(values, axis=-1))
    # The same mean ranks, in a tenth of the time for short rows.
    return unit(np.sign(values[..., None] - values[..., None, :]).sum(axis=-1, dtype=float))


def shuffled_products(fixed: np.ndarray, moved: np.ndarray, orders: np.ndarray) -> np.ndarray:
    """The dot product of two sets of pair values, with the points of `moved` in each order."""
    if not len(orders):
        return np.empty(0)
    matrix = scipy.spatial.distance.squareform(moved, checks=False)
    return shuffled_pairs(lambda cells: cells @ fixed, matrix, upper_pairs(len(matrix)), orders)


def procrustes(x: ArrayLike, y: ArrayLike, *, draws: int = 0, rng: Seed = None) -> Statistic:
    """The disparity of `scipy.spatial.procrustes`: 0 for equal shapes, at most 1.

    Both sets are centred and scaled to a sum of squares of 1. The disparity is the squared error
    that the best rotation, reflection and scaling leaves. Rows pair up; widths may differ.
    """
    first, second = _shapes(x, y)
    return first.procrustes(second, shuffles(len(first), draws, rng))


def rsa(x: ArrayLike, y: ArrayLike, *, draws: int = 0, rng: Seed = None) -> Statistic:
    """Spearman's correlation of the Euclidean distances among x's rows with those among y's."""
    first, second = _shapes(x, y)
    return first.rsa(second, shuffles(len(first), draws, rng))


def linear_cka(x: ArrayLike, y: ArrayLike, *, draws: int = 0, rng: Seed = None) -> Statistic:
    """The cosine between the Gram matrices of the centred rows of x and of y."""
    first, second = _shapes(x, y)
    return first.cka(second, shuffles(len(first), draws, rng))


def _shapes(x: ArrayLike, y: ArrayLike) -> tuple[Shape, Shape]:
    first, second = as_array(x, "x", 2), as_array(y, "y", 2)
    require_same("number of rows", len(first), len(second))
    return Shape(first), Shape(second)
