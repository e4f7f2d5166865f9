"""Whether two arrangements of numbers agree, apart from each number's distinctness.

Four numbers can be paired off in three ways. Each way's sum of squared distances holds every
number's distinctness once, so which sum is the greater does not depend on it. On any line, however
it is spaced, the least sum pairs the two smaller numbers and the two larger ones.
"""

from functools import lru_cache
from itertools import combinations
from math import comb

import numpy as np

from .checks import ROUNDING
from .permutation import Statistic

LEAST_NUMBERS = 6  # of five, two clusters account for most quartets
_MOST_QUARTETS = 1001  # all those of 14 numbers


@lru_cache(maxsize=4)
def quartets(count: int) -> np.ndarray:
    """Ascending places as [4, quartets]: all of them, or a fixed sample."""
    if comb(count, 4) <= _MOST_QUARTETS:
        return np.array(list(combinations(range(count), 4))).T
    keys = np.random.default_rng(0).random((_MOST_QUARTETS, count))
    return np.sort(keys.argpartition(4)[:, :4]).T


def pairings(distances: np.ndarray, orders: np.ndarray | None = None) -> np.ndarray:
    """[3, quartets]: for each two pairings, the sign of their difference. Orders give a stack."""
    count, places = len(distances), quartets(len(distances))
    a, b, c, d = places if orders is None else orders.T[places].transpose(0, 2, 1)

    def total(i: np.ndarray, j: np.ndarray, k: np.ndarray, m: np.ndarray) -> np.ndarray:
        return distances.take(i * count + j) + distances.take(k * count + m)

    near, crossed, nested = total(a, b, c, d), total(a, c, b, d), total(a, d, b, c)
    gaps = np.stack([crossed - near, nested - near, nested - crossed], axis=-2)
    tie = ROUNDING * np.abs(distances).max()
    return (gaps > tie).astype(np.int8) - (gaps < -tie)


def within_kinds(kinds: np.ndarray) -> np.ndarray:
    """[3, quartets]: whether two pairings differ only by two numbers of one kind changing places.

    A vector for each kind then cannot say which sum is the greater.
    """
    a, b, c, d = kinds[quartets(len(kinds))]
    return np.array([(b == c) | (a == d), (b == d) | (a == c), (c == d) | (a == b)])


def agreement(
    small: np.ndarray, expected: np.ndarray, found: np.ndarray, shuffled: np.ndarray
) -> Statistic:
    """The share of the expected `pairings` that are found, less the share that are reversed.

    `small` splits the numbers in two. Quartets with two on each side are left out, since two
    clusters would be enough for those.
    """
    weights = expected * (small[quartets(len(small))].sum(axis=0) != 2)
    weights = weights.ravel() / max(np.abs(weights).sum(), 1)
    null = shuffled.reshape(-1, weights.size) @ weights
    return Statistic(float(found.ravel() @ weights), null, "greater")
