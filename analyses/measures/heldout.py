"""What carries over between two tasks, on numbers or sentences that were held out."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from .checks import (
    Undefined,
    as_array,
    as_column,
    centred,
    energy,
    normalized,
    require_at_least,
    require_same,
)
from .gram import MOST_SINGLE_FOLDS, ridge_inverse
from .permutation import Seed, Statistic, shuffles
from .shapes import in_own_span
from .subspaces import share_within, top_directions

_RIDGE = 1e-3
MOST_COMPONENTS = 17  # of a span that is fitted to centroids, as in the paper


@dataclass(frozen=True)
class Transfer:
    map_r2: float
    shift_r2: float


@dataclass(frozen=True, eq=False)
class Probe:
    r2: Statistic
    predictions: np.ndarray  # each from a read-out that never saw its number


class NumberCode:
    """One task's centroids, with the ridge fits of all folds worked out from one inverse."""

    def __init__(self, centroids: np.ndarray) -> None:
        count = len(centroids)
        require_at_least(4, count)
        self.points = centred(centroids)
        places = np.arange(count)
        # Plain `places % 10` would hold out all the numbers that end in one digit together.
        folds = places if count <= MOST_SINGLE_FOLDS else (places + places // 10) % 10
        self.folds, self.same_fold = folds, folds[:, None] == folds
        self.deviations = self.points - self.training_means(self.points)
        self.total = energy(self.deviations)

    def training_means(self, values: np.ndarray) -> np.ndarray:
        """For each row, the mean of the rows outside its fold."""
        outside = np.arange(self.folds.max() + 1)[:, None] != self.folds
        return (outside / outside.sum(axis=1, keepdims=True) @ values)[self.folds]

    @cached_property
    def _ridge(self) -> tuple[np.ndarray, np.ndarray]:
        """Operators from targets to the read-out fitted on all rows, and to held-out errors."""
        inverse = ridge_inverse(self.points @ self.points.T, _RIDGE)
        return inverse @ self.points, np.linalg.solve(inverse * self.same_fold, inverse)

    @cached_property
    def _coordinates(self) -> np.ndarray:
        return in_own_span(self.points)

    def map_r2(self, other: "NumberCode") -> float:
        return 1 - energy(self._ridge[1] @ other._coordinates) / other.total

    def shift_r2(self, other: "NumberCode") -> float:
        return 1 - energy(other.deviations - self.deviations) / other.total

    def read_out(self, target: np.ndarray) -> Callable[["NumberCode"], float]:
        """The R² of `probe` alone, at a small part of its cost for each further task."""
        _require_varied(target)
        weights, errors = self._ridge
        directions = (target - self.same_fold * (errors @ target)) @ weights
        wanted = target - self.training_means(target)
        total = energy(wanted)
        return lambda other: 1 - energy(wanted - np.vecdot(other.deviations, directions)) / total

    def probes(self, target: np.ndarray, orders: np.ndarray) -> Callable[["NumberCode"], Probe]:
        """Read-outs of the target and of its shuffles, to be scored on any task."""
        _require_varied(target)
        targets = np.column_stack([target, target[orders].T])
        weights, errors = self._ridge
        means, held_out = self.training_means(targets), errors @ targets
        wanted = targets - means
        totals = np.einsum("ij,ij->j", wanted, wanted)

        def scored(other: NumberCode) -> Probe:
            kernel = other.deviations @ weights.T
            # Leaving a fold out takes its held-out errors' part out of the fit on all rows.
            found = kernel @ targets - (kernel * self.same_fold) @ held_out
            misses = wanted - found
            r2 = 1 - np.einsum("ij,ij->j", misses, misses) / totals
            return Probe(Statistic(float(r2[0]), r2[1:], "greater"), means[:, 0] + found[:, 0])

        return scored


def _require_varied(target: np.ndarray) -> None:
    if np.unique(target, return_counts=True)[1].max() > len(target) - 2:
        raise Undefined("the target needs at least 2 numbers that differ from the rest")


class Halves:
    """One task's centroids from each of two disjoint sets of frames."""

    def __init__(self, first: np.ndarray, second: np.ndarray) -> None:
        require_at_least(2, len(first))
        self.k = heldout_rank(len(first))
        self.points = normalized(centred(first)), normalized(centred(second))

    @cached_property
    def _directions(self) -> list[np.ndarray]:
        return [top_directions(half, self.k) for half in self.points]

    def overlap(self, other: "Halves") -> float:
        return sum(map(share_within, self._directions, reversed(other.points))) / 2


def heldout_rank(n_numbers: int) -> int:
    return min(n_numbers - 1, MOST_COMPONENTS)


def transfer(x: ArrayLike, y: ArrayLike) -> Transfer:
    """Predict y's centroid of a held-out number from x's. Rows are the same numbers, ascending.

    `map_r2` finds the ridge weights that rebuild the number from the others in x and applies them
    in y. `shift_r2` uses x's vector as it is. Both sides are centred on the training numbers, and
    R² is against y's training mean. One number is held out at a time; above 20, a tenth.
    `transfer(y, y).map_r2` is the ceiling of `map_r2`.
    """
    first, second = _codes(x, y)
    return Transfer(first.map_r2(second), first.shift_r2(second))


def probe(
    x: ArrayLike, y: ArrayLike, target: ArrayLike, *, draws: int = 0, rng: Seed = None
) -> Probe:
    """Train a ridge read-out of `target` on x's centroids; score it on y's of held-out numbers.

    Folds, centring and R² are those of `transfer`. The null shuffles the target.
    """
    first, second = _codes(x, y)
    values = as_column(target, "target", len(first.points))
    return first.probes(values, shuffles(len(values), draws, rng))(second)


def heldout_overlap(x: ArrayLike, y: ArrayLike) -> float:
    """The overlap of centroids from disjoint frames, for two arrays [frames, numbers, width].

    The components of x's even frames are scored on y's odd frames, and the reverse, with
    k = numbers - 1, at most 17. `heldout_overlap(y, y)` is the ceiling.
    """
    first, second = as_array(x, "x", 3), as_array(y, "y", 3)
    require_same("count of numbers and width", first.shape[1:], second.shape[1:])
    require_at_least(2, min(len(first), len(second)), "frames")
    mine, theirs = (Halves(g[0::2].mean(axis=0), g[1::2].mean(axis=0)) for g in (first, second))
    return mine.overlap(theirs)


def _codes(x: ArrayLike, y: ArrayLike) -> tuple[NumberCode, NumberCode]:
    first, second = as_array(x, "x", 2), as_array(y, "y", 2)
    require_same("shape", first.shape, second.shape)
    return NumberCode(first), NumberCode(second)
