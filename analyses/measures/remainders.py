"""Whether a number's remainder can be read from its vector."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .checks import Inapplicable, as_array, as_count, as_numbers
from .confounds import MOST_CONFOUND, predicted_by_magnitude, with_magnitude
from .gram import ascending, folds_of, ridge
from .permutation import ALPHA, Seed, Statistic, in_batches, shuffles

MODULI = (2, 3, 5, 7, 10)
# Of recall over confusion. A flag for every second number of a residue gives a half.
LEAST_LEAD = 0.75

# How a read-out expects the residues to lie: each in a direction of its own, or in their order.
ONE_HOT, CIRCLE, LINE = "one_hot", "circle", "line"

_RIDGE = 0.01  # of the mean square; less overfits where there are as many numbers as dimensions
_LEAST_IN_CLASS = 3
_MOST_PREDICTED = 0.05
_MOST_OTHERWISE = 0.5


class Readings(NamedTuple):
    accuracy: Statistic
    counts: np.ndarray  # of the numbers with the row's residue that are given the column's
    null_recalls: np.ndarray  # NaN without draws


class Recall(NamedTuple):
    recall: float
    rival: int  # the other residue that is most often taken for this one
    confusion: float  # how often
    is_read: bool | None  # None if that may be luck


def residues(
    centroids: ArrayLike, numbers: ArrayLike, modulus: int, *, draws: int = 0, rng: Seed = None
) -> Statistic:
    """The accuracy of a linear read-out of number mod `modulus`, on held-out whole numbers.

    It is a ridge regression of one-hot residues, with a penalty of 0.01 times the mean square of
    the centred rows, and it answers with the residue that scores highest. Folds are those of
    `codes`, from seed 0 without `rng`. The null shuffles the residues. Each residue needs three
    numbers, and none may go with magnitude. One residue alone can lift the accuracy above its
    null; the table `residue_recalls` tells which are read.
    """
    rows = as_array(centroids, "centroids", 2)
    values = as_numbers(numbers, len(rows))
    whole = values % 1 == 0
    classes = residues_of(np.sort(values[whole]), as_count(modulus, "modulus", 2))
    gram, *_ = ascending(rows[whole], values[whole])
    read_out = held_out_read_out(gram, folds_of(len(gram), rng))
    return read_residues(read_out, classes, shuffles(len(gram), draws, rng)).accuracy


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


def _nearness(layout: str, modulus: int) -> np.ndarray:
    """Of each two residues, if they lie so."""
    apart = np.subtract.outer(*[np.arange(modulus)] * 2)
    angles = 2 * np.pi * apart / modulus
    return {ONE_HOT: apart == 0, CIRCLE: np.cos(angles), LINE: -(apart**2)}[layout]


def _guesses(read_out: np.ndarray, classes: np.ndarray, layout: str) -> tuple[np.ndarray, ...]:
    """[residue, draw, number]: which numbers have each residue, and for which it scores highest.

    That is the residue whose place in the layout is nearest to the predicted place.
    """
    members = classes == np.arange(classes.max() + 1)[:, None, None]
    scores = (members.reshape(-1, len(read_out)) @ read_out.T).reshape(members.shape)
    scores = np.tensordot(_nearness(layout, len(scores)), scores, 1)
    return members, scores >= scores.max(axis=0) - 1e-9


def read_residues(
    read_out: np.ndarray, classes: np.ndarray, orders: np.ndarray, layout: str = ONE_HOT
) -> Readings:
    """A tie counts as a guess among those tied, so that rounding decides nothing."""
    sizes = np.bincount(classes)

    def hits(some: np.ndarray) -> np.ndarray:
        members, best = _guesses(read_out, shuffled := classes[some], layout)
        shares = (best & members).any(axis=0) / best.sum(axis=0)
        cells = shuffled + len(sizes) * np.arange(len(some))[:, None]
        return np.bincount(cells.ravel(), shares.ravel()).reshape(len(some), -1)

    members, best = (part[:, 0] for part in _guesses(read_out, classes[None], layout))
    counts = members @ (best / best.sum(axis=0)).T
    null = in_batches(hits, orders, len(classes) * len(sizes)).reshape(-1, len(sizes))
    return Readings(
        Statistic(
            float(np.trace(counts)) / len(classes), null.sum(axis=1) / len(classes), "greater"
        ),
        counts,
        null.mean(axis=0) / sizes if len(null) else np.full(len(sizes), np.nan),
    )


def judge_residue(counts: np.ndarray, residue: int) -> Recall:
    """Whether the read-out tells this residue from every other.

    Recall above its null would not do. A code of n mod 5 alone recalls half of each residue mod 10,
    and a flag for multiples of ten half of the multiples of five.
    """
    sizes = counts.sum(axis=1).round().astype(int).tolist()
    given = counts[:, residue].round(9).tolist()
    shares = [count / size for count, size in zip(given, sizes, strict=True)]
    others = [other for other in range(len(sizes)) if other != residue]
    rival = max(others, key=shares.__getitem__)
    is_read: bool | None = shares[residue] - shares[rival] >= LEAST_LEAD - 1e-9
    own = math.floor(given[residue]), sizes[residue]
    if is_read and any(
        _fisher_p(*own, math.ceil(given[other]), sizes[other]) * len(sizes) > ALPHA
        for other in others
    ):
        is_read = None
    return Recall(shares[residue], rival, shares[rival], is_read)


@lru_cache(maxsize=4096)
def _fisher_p(hits: int, size: int, other_hits: int, other_size: int) -> float:
    """One-sided. SciPy's would take longer than the read-out itself."""
    given = hits + other_hits
    ways = (math.comb(size, k) * math.comb(other_size, given - k) for k in range(hits, given + 1))
    return sum(ways) / math.comb(size + other_size, given)


@lru_cache(maxsize=64)
def given_otherwise(whole: bytes, modulus: int) -> list[str | None]:
    """For each residue, why another code could give it on these numbers, if one could."""
    numbers = np.frombuffer(whole)
    gaps = np.diff(numbers, prepend=-np.inf, append=np.inf)
    nearest = np.eye(len(numbers), k=-1) * (gaps[:-1] <= gaps[1:])[:, None]
    nearest += np.eye(len(numbers), k=1) * (gaps[1:] <= gaps[:-1])[:, None]
    classes, no_draws = residues_of(numbers, modulus), shuffles(len(numbers), 0, None)

    def given_by(read_out: np.ndarray) -> list[bool]:
        counts = read_residues(read_out, classes, no_draws).counts
        recalls = [judge_residue(counts, residue) for residue in range(modulus)]
        return [found.recall - found.confusion >= _MOST_OTHERWISE - 1e-9 for found in recalls]

    for other in (other for other in MODULI if math.gcd(other, modulus) == 1):
        # One residue is enough: the others are then partly given too.
        if any(given_by(((numbers[:, None] - numbers) % other == 0) - np.eye(len(numbers)))):
            return [f"on these numbers it goes with n mod {other}"] * modulus
    together = "a residue's numbers lie together, so that any smooth code gives it"
    return [together if given else None for given in given_by(nearest)]
