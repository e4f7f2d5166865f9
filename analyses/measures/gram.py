"""Centroids as their Gram matrix, and the folds in which their numbers are held out."""

import numpy as np
from numpy.typing import ArrayLike

from .checks import as_array, as_numbers, centred
from .permutation import Seed, shuffles

MOST_SINGLE_FOLDS = 20
_FOLDS = 10


def gram_of(centroids: np.ndarray) -> np.ndarray:
    """The products of the centred rows. What is computed from it costs the same at any width."""
    points = centred(centroids)
    return points @ points.T


def ridge_inverse(gram: np.ndarray, strength: float) -> np.ndarray:
    """Of centred rows' Gram matrix, plus a penalty of `strength` times their mean square."""
    count = len(gram)
    penalty = strength * gram.trace() / count
    # Subtracting the constant direction leaves the intercept free.
    return np.linalg.inv(gram + penalty * np.eye(count)) - 1 / (penalty * count)


def ascending(centroids: ArrayLike, numbers: ArrayLike) -> tuple[np.ndarray, ...]:
    """The Gram matrix and the numbers in ascending order, and the rows that they came from."""
    rows = as_array(centroids, "centroids", 2)
    values = as_numbers(numbers, len(rows))
    order = np.argsort(values)
    return gram_of(rows[order]), values[order], order


def folds_of(count: int, rng: Seed) -> np.ndarray:
    """Each place's fold. They are random, since every tenth number ends in the same digit."""
    if count <= MOST_SINGLE_FOLDS:
        return np.arange(count)
    return shuffles(count, 1, 0 if rng is None else rng)[0] % _FOLDS
