"""A measure with each number left out in turn, and a test that takes numbers as the samples."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from .checks import ROUNDING, Undefined
from .permutation import Statistic

# Above this, a number is left out of the score but stays in the ranks and the fits, which it
# hardly moves. Doing those anew would cost as many times more as there are numbers.
MOST_REFITTED = 20
_MOST_ENUMERATED = 9


class WithoutOne(NamedTuple):
    numbers: np.ndarray
    whole: float
    values: np.ndarray  # without each of the numbers


def mean_without_one(parts: Sequence[WithoutOne]) -> WithoutOne:
    """A part that lacks a number stays whole when that is left out."""
    numbers = np.unique(np.concatenate([part.numbers for part in parts]))
    whole = sum(part.whole for part in parts) / len(parts)
    values = np.full(len(numbers), whole)
    for part in parts:
        values[numbers.searchsorted(part.numbers)] += (part.values - part.whole) / len(parts)
    return WithoutOne(numbers, whole, values)


@lru_cache(maxsize=4)
def all_but_one(count: int) -> np.ndarray:
    """Row k holds every place but k. As an index, it turns rows into a stack."""
    return np.nonzero(~np.eye(count, dtype=bool))[1].reshape(count, -1)


def correlation_without_each(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Pearson's r over the pairs of the other numbers. The matrices have a diagonal of 0."""
    cells = (len(first) - 1) * (len(first) - 2)

    def left(by_number: np.ndarray) -> np.ndarray:
        return by_number.sum() - 2 * by_number

    a, b = left(first.sum(axis=1)), left(second.sum(axis=1))
    spreads = (left(np.vecdot(first, first)) - a * a / cells) * (
        left(np.vecdot(second, second)) - b * b / cells
    )
    if spreads.min() <= ROUNDING**2 * spreads.max():
        raise Undefined("all vectors are equally far apart")
    return (left(np.vecdot(first, second)) - a * b / cells) / np.sqrt(spreads)


def over_numbers(found: WithoutOne, seed: int) -> Statistic:
    """Whether a measure is above 0 for numbers like these, and not by the luck of a few.

    Each number's share in it is its jackknife pseudo-value, and the null flips their signs.
    """
    count = len(found.numbers)
    shares = found.whole + (count - 1) * (found.values.mean() - found.values)
    shares /= np.sqrt(count * (shares @ shares)) or 1
    return Statistic(float(shares.sum()), _signs(count, seed) @ shares, "greater")


@lru_cache(maxsize=4)
def _signs(count: int, seed: int) -> np.ndarray:
    """Every way to flip some of a few numbers, or as many random ways as nine numbers have."""
    if count <= _MOST_ENUMERATED:
        return 1.0 - 2 * (np.arange(1, 2**count)[:, None] >> np.arange(count) & 1)
    return np.random.default_rng(seed).choice([-1.0, 1.0], (2**_MOST_ENUMERATED - 1, count))
