"""Whether a number's remainder can be read from its vector."""

from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from .checks import Inapplicable, as_array, as_count, as_numbers
from .confounds import MOST_CONFOUND, predicted_by_magnitude, with_magnitude
from .gram import ascending, folds_of, ridge
from .permutation import Seed, Statistic, in_batches, shuffles

MODULI = (2, 3, 5, 7, 10)

_RIDGE = 0.01  # of the mean square; less overfits where there are as many numbers as dimensions
_LEAST_IN_CLASS = 3
_MOST_PREDICTED = 0.05


def residues(
    centroids: ArrayLike, numbers: ArrayLike, modulus: int, *, draws: int = 0, rng: Seed = None
) -> Statistic:
    """The accuracy of a linear read-out of number mod `modulus`, on held-out whole numbers.

    It is a ridge regression of one-hot residues, with a penalty of 0.01 times the mean square of
    the centred rows, and it answers with the residue that scores highest. Folds are those of
    `codes`, from seed 0 without `rng`. The null shuffles the residues. Each residue needs three
    numbers, and none may go with magnitude.
    """
    rows = as_array(centroids, "centroids", 2)
    values = as_numbers(numbers, len(rows))
    whole = values % 1 == 0
    classes = residues_of(np.sort(values[whole]), as_count(modulus, "modulus", 2))
    gram, *_ = ascending(rows[whole], values[whole])
    read_out = held_out_read_out(gram, folds_of(len(gram), rng))
    return accuracy(read_out, classes, shuffles(len(gram), draws, rng))


def residues_of(numbers: np.ndarray, modulus: int) -> np.ndarray:
    """Of whole numbers. Refused where a plain number line could pass for a code of them."""
    if reason := _obstacle(numbers.tobytes(), modulus):
        raise Inapplicable(reason)
    return (numbers % modulus).astype(np.intp)


@lru_cache(maxsize=64)
def _obstacle(whole: bytes, modulus: int) -> str | None:
    numbers = np.frombuffer(whole)
    found, counts = np.unique(numbers % modulus, return_counts=True)
    if len(found) < modulus or counts.min() < _LEAST_IN_CLASS:
        return f"needs at least {_LEAST_IN_CLASS} whole numbers with each residue"
    for members in numbers % modulus == found[:, None]:
        if (
            with_magnitude(numbers, members) > MOST_CONFOUND
            or predicted_by_magnitude(numbers, members) > _MOST_PREDICTED
        ):
            return "the residue goes with magnitude among these numbers"
    return None


def held_out_read_out(gram: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """The matrix from any targets to their predictions, each by a fit without its own fold."""
    return np.eye(len(gram)) - ridge(gram, _RIDGE, folds)[1]


def accuracy(read_out: np.ndarray, classes: np.ndarray, orders: np.ndarray) -> Statistic:
    count, modulus = len(classes), classes.max() + 1

    def shares(some: np.ndarray) -> np.ndarray:
        shuffled = classes[some]
        members = shuffled == np.arange(modulus)[:, None, None]
        scores = (members.reshape(-1, count) @ read_out.T).reshape(members.shape)
        best = scores >= scores.max(axis=0) - 1e-9
        # A tie counts as a guess among those tied, so that rounding decides nothing.
        return ((best & members).any(axis=0) / best.sum(axis=0)).mean(axis=1)

    value = float(shares(np.arange(count)[None])[0])
    return Statistic(value, in_batches(shares, orders, count * modulus), "greater")
