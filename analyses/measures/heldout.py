"""What carries over between two tasks, on numbers or sentences that were held out."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from .checks import as_array, centred, inner, normalized, require_at_least, require_same
from .gram import folds_of, ridge
from .shapes import in_own_span
from .subspaces import top_directions

RIDGE = 1e-3
MOST_COMPONENTS = 17  # of a span that is fitted to centroids, as in the paper

# Each of two tasks may have axes of its own. This takes rows on the first's to the second's.
Across = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Transfer:
    map_r2: float
    shift_r2: float


def same_axes(vectors: np.ndarray) -> np.ndarray:
    return vectors


def heldout_errors(gram: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """The matrix from a read-out's targets to its errors, with folds of one's own."""
    return ridge(gram, RIDGE, folds)[1]


class NumberCode:
    """One task's centroids, or a stack of them, with the ridge fits of all folds."""

    def __init__(self, centroids: np.ndarray) -> None:
        require_at_least(4, centroids.shape[-2])
        self.points = centred(centroids)
        self.folds = folds_of(centroids.shape[-2], None, dealt=True)
        self.same_fold = self.folds[:, None] == self.folds
        outside = np.arange(self.folds.max() + 1)[:, None] != self.folds
        self._outside = outside / outside.sum(axis=1, keepdims=True)
        self.deviations = self.points - self.training_means(self.points)
        self.total = inner(self.deviations, self.deviations)

    def training_means(self, values: np.ndarray) -> np.ndarray:
        """For each row, the mean of the rows outside its fold."""
        return (self._outside @ values).take(self.folds, axis=-2)

    @cached_property
    def ridge(self) -> tuple[np.ndarray, np.ndarray]:
        """Matrices from targets to the read-out fitted on all rows, and to held-out errors."""
        inverse, errors = ridge(self.points @ self.points.mT, RIDGE, self.folds)
        return inverse @ self.points, errors

    @cached_property
    def _coordinates(self) -> np.ndarray:
        return in_own_span(self.points)

    def map_misses(self, other: "NumberCode") -> np.ndarray:
        """The squared error for each held-out number."""
        misses = self.ridge[1] @ other._coordinates
        return np.vecdot(misses, misses)

    def map_r2(self, other: "NumberCode") -> np.ndarray:
        return 1 - self.map_misses(other).sum(axis=-1) / other.total

    def shift_r2(self, other: "NumberCode", across: Across = same_axes) -> np.ndarray:
        shared = inner(across(self.deviations), other.deviations)
        return np.minimum(1, (2 * shared - self.total) / other.total)


class Halves:
    """One task's centroids, or stacks of them, from each of two disjoint sets of frames."""

    def __init__(self, first: np.ndarray, second: np.ndarray) -> None:
        require_at_least(2, first.shape[-2])
        self.k = heldout_rank(first.shape[-2])
        self.points = normalized(centred(np.stack([first, second], axis=-3)))

    @cached_property
    def _directions(self) -> np.ndarray:
        """Each half's, in the place of the other half, which they are scored on."""
        return top_directions(self.points, self.k).mT[..., ::-1, :, :]

    def overlap(self, other: "Halves", across: Across = same_axes) -> np.ndarray:
        inside = other.points @ across(self._directions).mT
        return np.minimum(1, inner(inside, inside)).mean(axis=-1)

    def by_number(self, other: "Halves", across: Across) -> np.ndarray:
        """What each number adds to the overlap."""
        inside = other.points @ across(self._directions).mT
        return np.vecdot(inside, inside).mean(axis=-2)


def heldout_rank(n_numbers: int) -> int:
    return min(n_numbers - 1, MOST_COMPONENTS)


def transfer(x: ArrayLike, y: ArrayLike) -> Transfer:
    """Predict y's centroid of a held-out number from x's. Rows are the same numbers, ascending.

    `map_r2` finds the ridge weights that rebuild the number from the others in x and applies them
    in y. `shift_r2` uses x's vector as it is. Both sides are centred on the training numbers, and
    R² is against y's training mean. One number is held out at a time; above 20, a tenth.
    `transfer(y, y).map_r2` is the ceiling of `map_r2`.
    """
    first, second = codes_of(x, y)
    return Transfer(float(first.map_r2(second)), float(first.shift_r2(second)))


def heldout_overlap(x: ArrayLike, y: ArrayLike) -> float:
    """The overlap of centroids from disjoint frames, for two arrays [frames, numbers, width].

    The components of x's even frames are scored on y's odd frames, and the reverse, with
    k = numbers - 1, at most 17. `heldout_overlap(y, y)` is the ceiling.
    """
    first, second = as_array(x, "x", 3), as_array(y, "y", 3)
    require_same("count of numbers and width", first.shape[1:], second.shape[1:])
    require_at_least(2, min(len(first), len(second)), "frames")
    mine, theirs = (Halves(g[0::2].mean(axis=0), g[1::2].mean(axis=0)) for g in (first, second))
    return float(mine.overlap(theirs))


def codes_of(x: ArrayLike, y: ArrayLike) -> tuple[NumberCode, NumberCode]:
    first, second = as_array(x, "x", 2), as_array(y, "y", 2)
    require_same("shape", first.shape, second.shape)
    return NumberCode(first), NumberCode(second)
