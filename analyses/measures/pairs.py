"""Pairs of numbers, and the similarities of their vectors."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import ArrayLike

from .checks import ROUNDING, Undefined, as_array, as_numbers, require_at_least


def cosine_similarities(centroids: ArrayLike) -> np.ndarray:
    """The square matrix of the cosines between rows."""
    return cosines_of(as_array(centroids, "centroids", 2))


def cosines_of(rows: np.ndarray) -> np.ndarray:
    """It takes stacks."""
    products = rows @ rows.mT
    lengths = np.sqrt(np.linalg.diagonal(products))
    if not lengths.all():
        raise Undefined("a vector of zeros has no direction")
    return products / (lengths[..., None] * lengths[..., None, :])


@lru_cache(maxsize=4)
def upper_pairs(count: int) -> tuple[np.ndarray, np.ndarray]:
    first, second = np.triu_indices(count, 1)
    return first, second


def rounded(values: np.ndarray) -> np.ndarray:
    """To 12 significant digits, as in SQL, so that 0.3 - 0.2 equals 0.2 - 0.1."""
    distinct, places = np.unique(values, return_inverse=True)
    return np.array([float(f"{value:.12g}") for value in distinct])[places]


class Groups:
    """Pairs of numbers, grouped by a value."""

    def __init__(self, cells: tuple[np.ndarray, np.ndarray], values: np.ndarray) -> None:
        order = np.argsort(values, kind="stable")
        self.cells = cells[0][order], cells[1][order]
        self.levels, self._starts, self._counts = np.unique(
            values[order], return_index=True, return_counts=True
        )

    def means(self, values: np.ndarray) -> np.ndarray:
        """Of values whose last axis is in the order of `cells`."""
        return np.add.reduceat(values, self._starts, axis=-1) / self._counts


class Ungrouped(Groups):
    """Each pair is a group of its own, even where two have the same value."""

    def __init__(self, cells: tuple[np.ndarray, np.ndarray], values: np.ndarray) -> None:
        self.cells, self.levels = cells, values

    def means(self, values: np.ndarray) -> np.ndarray:
        return values


@dataclass(frozen=True, eq=False)
class Pairs:
    """Every two of some ascending numbers."""

    numbers: np.ndarray

    @property
    def cells(self) -> tuple[np.ndarray, np.ndarray]:
        return upper_pairs(len(self.numbers))

    @property
    def smaller(self) -> np.ndarray:
        return self.numbers[self.cells[0]]

    @property
    def larger(self) -> np.ndarray:
        return self.numbers[self.cells[1]]

    @cached_property
    def distance(self) -> np.ndarray:
        return rounded(self.larger - self.smaller)

    @cached_property
    def by_distance(self) -> Groups:
        return Groups(self.cells, self.distance)

    @cached_property
    def by_size(self) -> Groups:
        return Groups(self.cells, self.smaller)


def pairs_of(numbers: np.ndarray) -> Pairs:
    return _pairs_of(numbers.tobytes())


@lru_cache(maxsize=4)
def _pairs_of(numbers: bytes) -> Pairs:
    return Pairs(np.frombuffer(numbers))


def similarity_pairs(
    similarities: ArrayLike, numbers: ArrayLike, *, least: int, positive: bool = False
) -> tuple[np.ndarray, Pairs]:
    """A checked similarity matrix in ascending order of number, and its pairs."""
    matrix = as_array(similarities, "similarities", 2)
    if matrix.shape != matrix.T.shape or np.abs(matrix - matrix.T).max() > 1e-6 * abs(matrix).max():
        raise ValueError(
            "similarities must be a symmetric square matrix, such as cosine_similarities gives; "
            f"got another of shape {matrix.shape}."
        )
    values = as_numbers(numbers, len(matrix))
    order = np.argsort(values)
    return with_pairs(matrix[np.ix_(order, order)], values[order], least=least, positive=positive)


def with_pairs(
    matrix: np.ndarray, numbers: np.ndarray, *, least: int, positive: bool = False
) -> tuple[np.ndarray, Pairs]:
    """The same for similarities, or a stack of them, whose numbers ascend already."""
    first = int((numbers <= 0).sum()) if positive else 0
    require_at_least(least, len(numbers) - first, "positive numbers" if positive else "numbers")
    matrix, pairs = matrix[..., first:, first:], pairs_of(numbers[first:])
    cells, own = matrix[..., *pairs.cells], np.linalg.diagonal(matrix).mean(axis=-1)
    low, high = cells.min(axis=-1), cells.max(axis=-1)
    # Cosines lie close to 1, so their spread is judged against how far they fall short of it.
    shortfall = np.maximum(own - low, high - own)
    if (high - low <= ROUNDING * shortfall + ROUNDING**2 * abs(own)).any():
        raise Undefined("the similarities do not vary")
    return matrix, pairs
