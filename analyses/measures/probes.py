"""Ridge read-outs of a target from centroids, scored on numbers that they never saw."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .checks import Undefined, as_column, centred, energy, require_at_least
from .gram import folds_of, ridge
from .heldout import RIDGE, Across, NumberCode, codes_of, same_axes
from .permutation import Seed, Statistic, shuffles

Null = Callable[[NumberCode, Across], np.ndarray]


@dataclass(frozen=True, eq=False)
class Probe:
    r2: Statistic
    predictions: np.ndarray  # each from a read-out that never saw its number


class Scores(NamedTuple):
    """Errors as shares of the target's variance. The frozen R² is 1 - scatter - offset²."""

    misses: np.ndarray  # of the re-centred predictions, whose R² is 1 - misses
    scatter: np.ndarray  # of the frozen predictions' errors about their mean
    offset: np.ndarray  # that mean


class Folds:
    """The tested numbers in folds. Each fold has a fit, to the training numbers outside it."""

    def __init__(self, trained: np.ndarray, tested: np.ndarray) -> None:
        """Both are ascending. They may be the same, overlap or lie apart."""
        require_at_least(4, len(trained))
        self.of_tested = folds_of(len(tested), None, dealt=True)
        fits = np.arange(self.of_tested.max() + 1)[:, None]
        of_trained = len(fits) + np.arange(len(trained))  # each untested one has no fit of its own
        _, in_trained, in_tested = np.intersect1d(trained, tested, True, return_indices=True)
        of_trained[in_trained] = self.of_tested[in_tested]
        self.of_trained = np.unique(of_trained, return_inverse=True)[1]
        self.held = fits == of_trained  # [fit, training number]
        require_at_least(3, (~self.held).sum(axis=1).min(), "training numbers outside each fold")
        self._outside = fits != self.of_tested

    @cached_property
    def others(self) -> np.ndarray:
        """For each fold, weights that average the tested numbers outside it."""
        require_at_least(2, len(self.of_tested), "tested numbers")
        return self._outside / self._outside.sum(axis=1, keepdims=True)


@dataclass(frozen=True, eq=False)
class Fits:
    """One read-out for each fold. The arrays may be stacks."""

    folds: Folds
    weights: np.ndarray  # [fit, width]
    intercepts: np.ndarray  # [fit]

    def applied(self, centroids: np.ndarray, across: Across = same_axes) -> "Readings":
        """To the centroids of the tested numbers, or a stack of them."""
        return Readings(
            self.folds, across(self.weights) @ centroids.mT + self.intercepts[..., None]
        )


@dataclass(frozen=True, eq=False)
class Readings:
    folds: Folds
    values: np.ndarray  # [fit, tested number]

    @cached_property
    def frozen(self) -> np.ndarray:
        """Each number's prediction, from the fit without it, just as that was trained."""
        own = self.folds.of_tested
        return self.values[..., own, np.arange(len(own))]

    def recentred(self, truth: np.ndarray) -> np.ndarray:
        """The same, with each fit moved so that it is right on average for the other numbers."""
        errors = np.vecdot(self.values - truth, self.folds.others)
        return self.frozen - errors[..., self.folds.of_tested]

    def scores(self, truth: np.ndarray) -> Scores:
        """Against guessing the mean of the other tested numbers.

        Against that of the training numbers, any guess would look good on another range.
        """
        wanted = truth - (self.folds.others @ truth)[self.folds.of_tested]
        if (truth == truth[0]).all():
            raise Undefined("the tested numbers all have one value of the target")
        total, misses, errors = energy(wanted), self.recentred(truth) - truth, self.frozen - truth
        mean = errors.sum(axis=-1) / len(truth)
        errors -= mean[..., None]
        return Scores(
            np.vecdot(misses, misses) / total,
            np.vecdot(errors, errors) / total,
            mean * (len(truth) / total) ** 0.5,
        )


def fitted(centroids: np.ndarray, targets: Sequence[np.ndarray], folds: Folds) -> list[Fits]:
    """The read-outs of each target, which share the costly part. It takes stacks."""
    points = centred(centroids)
    inverse, errors = ridge(points @ points.mT, RIDGE, folds.of_trained)
    kept = ~folds.held / (~folds.held).sum(axis=1, keepdims=True)
    centres, found = kept @ centroids, []
    for target in targets:
        # Leaving a fold out takes its held-out errors' part out of the fit on all rows.
        weights = (target - folds.held * (errors @ target)[..., None, :]) @ inverse @ points
        found.append(Fits(folds, weights, kept @ target - np.vecdot(weights, centres)))
    return found


def require_varied(target: np.ndarray) -> None:
    if np.unique(target, return_counts=True)[1].max() > len(target) - 2:
        raise Undefined("the target needs at least 2 numbers that differ from the rest")


def shuffled_r2(code: NumberCode, target: np.ndarray, orders: np.ndarray) -> Null:
    """A function that gives, on any task, the re-centred R² with the target in each order."""
    if not len(orders):
        return lambda *_: np.empty(0)
    targets, (weights, errors) = target[orders].T, code.ridge
    wanted, held_out = targets - code.training_means(targets), errors @ targets
    totals = np.einsum("ij,ij->j", wanted, wanted)

    def scored(other: NumberCode, across: Across) -> np.ndarray:
        kernel = other.deviations @ across(weights).T
        misses = wanted - (kernel @ targets - (kernel * code.same_fold) @ held_out)
        return 1 - np.einsum("ij,ij->j", misses, misses) / totals

    return scored


def probe(
    x: ArrayLike, y: ArrayLike, target: ArrayLike, *, draws: int = 0, rng: Seed = None
) -> Probe:
    """Train a ridge read-out of `target` on x's centroids; score it on y's of held-out numbers.

    Folds, centring and R² are those of `transfer`. So the read-out is re-centred on y, and no shift
    between x and y lowers its R²; `readout` gives a frozen one. The null shuffles the target.
    """
    first, second = codes_of(x, y)
    values, places = as_column(target, "target", len(first.points)), np.arange(len(first.points))
    require_varied(values)
    readings = fitted(first.points, [values], Folds(places, places))[0].applied(second.points)
    null = shuffled_r2(first, values, shuffles(len(values), draws, rng))(second, same_axes)
    r2 = Statistic(1 - float(readings.scores(values).misses), null, "greater")
    return Probe(r2, readings.recentred(values))
