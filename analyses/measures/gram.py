"""Centroids as their Gram matrix, and the folds in which their numbers are held out."""

import numpy as np
from numpy.typing import ArrayLike

from .checks import as_array, as_numbers, centred
from .permutation import Seed, shuffles

_MOST_SINGLE_FOLDS = 20
_FOLDS = 10


def gram_of(centroids: np.ndarray) -> np.ndarray:
    """The products of the centred rows. What is computed from it costs the same at any width."""
    points = centred(centroids)
    return points @ points.mT


def ridge(gram: np.ndarray, strength: float, folds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Ridge regression on centred rows, with a penalty of `strength` times their mean square.

    Gives two matrices that multiply any targets. The first gives the rows' weights in the fit to
    all rows. The second gives each row's error in the fit without its fold. It takes stacks.
    """
    count = gram.shape[-1]
    penalty = strength * np.linalg.trace(gram)[..., None, None] / count
    # Subtracting the constant direction leaves the intercept free.
    inverse = np.linalg.inv(gram + penalty * np.eye(count)) - 1 / (penalty * count)
    return inverse, errors_without_folds(inverse, folds)


def errors_without_folds(inverse: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """What turns targets into each row's held-out error, given the inverse of their covariance."""
    if folds.max() + 1 == len(folds):
        return inverse / np.linalg.diagonal(inverse)[..., None]
    errors = np.empty_like(inverse)
    for held in (np.flatnonzero(folds == fold) for fold in np.unique(folds)):
        own = inverse[..., held, :]
        errors[..., held, :] = np.linalg.solve(own[..., held], own)
    return errors


def ascending(centroids: ArrayLike, numbers: ArrayLike) -> tuple[np.ndarray, ...]:
    """The Gram matrix and the numbers in ascending order, and the rows that they came from."""
    rows = as_array(centroids, "centroids", 2)
    values = as_numbers(numbers, len(rows))
    order = np.argsort(values)
    return gram_of(rows[order]), values[order], order


def folds_of(count: int, rng: Seed, *, dealt: bool = False) -> np.ndarray:
    """Each place's fold: its own or, above 20 places, one of ten.

    Every tenth number ends in the same digit, so they must not share a fold. The folds are
    random or, if `dealt`, go round in turn, with each decade beginning one fold later.
    """
    places = np.arange(count)
    if count <= _MOST_SINGLE_FOLDS:
        return places
    order = places + places // 10 if dealt else shuffles(count, 1, 0 if rng is None else rng)[0]
    return order % _FOLDS
