"""Edits that write the state which a code predicts for the donor's number, without seeing it."""

from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np

from ..measures.checks import Undefined
from ..measures.code_features import features_of, span_of
from ..measures.local import LEAST_NUMBERS, predict_locally
from .declaration import Edit, Mark, Needs, NumberStates, Subspaces

# From the numbers' states and the donor's place among them: the state that is written, or None
# where the code cannot be tried.
Predict = Callable[[NumberStates, int], np.ndarray | None]

_NEEDS = Needs.DONOR | Needs.OTHER_FRAMES | Needs.NUMBER_STATES
_LINES = ("linear", "log")
_CODES = (*_LINES, "circle", "neighbours", "local", "helix", "digits")  # the narrowest first
_FLAT = 1e-8
# On fewer evenly spaced numbers, a fitted kernel has little to go by but the two neighbours.
_LEAST_EVEN = 10
# Beyond the nearest few it has no weight, and a fit to all would cost more than the model's pass.
_MOST_LOCAL = 33


def _written(predict: Predict, base: Mark, donor: Mark, subspaces: Subspaces) -> np.ndarray | None:
    known = subspaces.by_number
    places = np.searchsorted(known.numbers, [base.number, donor.number])
    if not np.array_equal(known.numbers.take(places, mode="clip"), [base.number, donor.number]):
        return None
    own, wanted = places.tolist()
    if wanted in (0, len(known.numbers) - 1) and not _goes_round(known):
        return None  # it would be extrapolated
    if (found := predict(known, wanted)) is None:
        return None
    return found - known.states[own]


def _goes_round(known: NumberStates) -> bool:
    """A part of a cycle, such as March to June, has ends as a line has."""
    numbers = known.numbers
    if not known.cycle or len(numbers) < 3:
        return False
    return 0 < numbers[0] + known.cycle - numbers[-1] <= np.diff(numbers).max()


def _itself(known: NumberStates, place: int) -> np.ndarray:
    return known.states[place]


def _between_neighbours(known: NumberStates, place: int) -> np.ndarray:
    sides, weights = _sides(known, place)
    return np.tensordot(weights, known.states[sides], 1)


def _between_strangers(known: NumberStates, place: int) -> np.ndarray:
    """The other numbers trade their states, so the donor's own is still unseen."""
    sides, weights = _sides(known, place)
    traded = np.insert(known.order[known.order != place], place, place)
    return np.tensordot(weights, known.states[traded[sides]], 1)


def _sides(known: NumberStates, place: int) -> tuple[list[int], np.ndarray]:
    """The places of the two neighbours, and their weights in a linear interpolation."""
    sides = [place - 1, (place + 1) % len(known.numbers)]
    gaps = np.diff(known.numbers[[sides[0], place, sides[1]]])
    gaps[gaps < 0] += known.cycle or 0
    return sides, gaps[::-1] / gaps.sum()


def _locally(known: NumberStates, place: int) -> np.ndarray | None:
    count, gaps = len(known.numbers), np.diff(known.numbers)
    if count < (_LEAST_EVEN if np.allclose(gaps, gaps[0]) else LEAST_NUMBERS):
        return None
    apart = abs(np.arange(count) - place)
    apart = np.minimum(apart, count - apart) if _goes_round(known) else apart
    near = np.sort(np.argsort(apart, kind="stable")[1:_MOST_LOCAL])
    states, number = known.states[near].reshape(len(near), -1), float(known.numbers[place])
    if not np.ptp(states, axis=0).any():  # as at layer 0, where every number has the same mark
        return known.states[near[0]]
    found = predict_locally(known.numbers[near], states, number, known.cycle)
    return found.reshape(known.states.shape[1:])


def _from_features(code: str, known: NumberStates, place: int) -> np.ndarray | None:
    weights = _least_squares(code, known.numbers.tobytes(), known.cycle, place)
    return None if weights is None else np.tensordot(weights, known.states, 1)


@lru_cache(maxsize=2048)
def _least_squares(code: str, numbers: bytes, cycle: int | None, place: int) -> np.ndarray | None:
    """The weight of each number's state in the prediction."""
    if (features := _features(code, numbers, cycle)) is None:
        return None
    others = np.delete(features, place, axis=0)
    mean = others.mean(axis=0)
    slopes = (features[place] - mean) @ np.linalg.pinv(others - mean, _FLAT)
    return np.insert(slopes + 1 / len(others), place, 0)


@lru_cache(maxsize=32)
def _features(code: str, numbers: bytes, cycle: int | None) -> np.ndarray | None:
    """As in the contest, a code needs twice as many numbers as it has features."""
    try:
        features = features_of(code, np.frombuffer(numbers), cycle, None, named=bool(cycle))
    except Undefined:
        return None
    return features if 0 < 2 * span_of(features).shape[1] <= len(features) else None


def _code(code: str, what: str, predict: Predict | None = None) -> Edit:
    """A claim takes the best of several codes, so each brings its rivals."""
    return Edit(
        f"as_{code}",
        f"Does a state that is predicted from {what} drive the answer?",
        partial(_written, predict or partial(_from_features, code)),
        needs=_NEEDS,
        control="as_shuffled",
        ceiling="centroid",
        brings=tuple(f"as_{rival}" for rival in (_LINES if code in _LINES else _CODES)),
        code=code,
        place=251 + _CODES.index(code),
    )


CENTROID = Edit(
    "centroid",
    "Does the donor's centroid in the other frames drive the answer?",
    partial(_written, _itself),
    needs=_NEEDS,
    place=250,
)
AS_LINEAR = _code("linear", "an evenly spaced line")
AS_LOG = _code("log", "a log line")
AS_CIRCLE = _code("circle", "the cycle's circle")
AS_NEIGHBOURS = _code("neighbours", "the two neighbours", _between_neighbours)
AS_LOCAL = _code("local", "the numbers near it", _locally)
AS_HELIX = _code("helix", "a helix")
AS_DIGITS = _code("digits", "the digits")
AS_SHUFFLED = Edit(
    "as_shuffled",
    "What does a state that is predicted from two random numbers do?",
    partial(_written, _between_strangers),
    needs=_NEEDS,
    place=299,
)
