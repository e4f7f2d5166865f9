"""Whether a part of a code stands out from its decoys: the same features, a little displaced.

A part's share of the variance can be borrowed from something that resembles it. A step at 50 lends
some to the tens, and a period of 9 to that of 10. Decoys would borrow as much, or more.
"""

from functools import cached_property

import numpy as np
import scipy

from .code_features import span_of, wave
from .components import without
from .permutation import ALPHA

_CLEARLY = 2  # times as strong
_MOST_CUTS = 0.75  # must stand out
_LEAST_JUMP = 0.25  # of the mean over the cuts
_DETUNED = np.array([-2, -1.5, -1, -0.5, 0.5, 1, 1.5, 2])  # cycles over the range


class Background:
    """The neighbourhood and the numbers' own vectors, against which a feature's strength is 1."""

    def __init__(self, gram: np.ndarray, precision: np.ndarray) -> None:
        self.gram, self.precision = gram, precision

    def beside(self, features: list[np.ndarray]) -> "Background":
        if not features:
            return self
        return Background(self.gram, without(self.precision, span_of(np.hstack(features))))

    @cached_property
    def steps(self) -> np.ndarray:
        """The strength of a step in each gap between neighbours."""
        return self.strengths(np.tri(len(self.gram))[:, 1:])

    def strengths(self, features: np.ndarray, together: int = 1) -> np.ndarray:
        """The variance along each feature, or each run of several, over that which is expected."""
        along = self.precision @ features
        found, expected = (
            np.vecdot(along.T, other.T).reshape(-1, together).sum(axis=1)
            for other in (self.gram @ along, features)
        )
        return found / np.maximum(expected, 1e-6 * self.precision.diagonal().mean())

    def dimensions(self, features: np.ndarray) -> float:
        """In how many dimensions random vectors would be as aligned as those of these features."""
        along = self.precision @ features[:, np.ptp(features, axis=0) > 0]
        products = along.T @ self.gram @ along
        sizes = np.maximum(products.diagonal(), 1e-30)
        squared_cosines = (products**2 / np.outer(sizes, sizes))[np.triu_indices(len(sizes), 1)]
        return float(scipy.special.chdtri(1, 0.5) / max(np.median(squared_cosines), 1e-6))


def period_stands_out(
    background: Background,
    others: list[np.ndarray],
    numbers: np.ndarray,
    period: float,
    span: float,
) -> bool:
    """Beside `others`, it is a peak of the spectrum, and above the harmonic only a digit has."""
    base = 10 if period <= 10 else 100
    frequencies = 1 / period, 3 / base, *(1 / period + _DETUNED / span)
    waves = np.hstack([wave(numbers, 1 / frequency) for frequency in frequencies])
    own, of_digit, *near = background.beside(others).strengths(waves, 2)
    if span_of(waves[:, :4]).shape[1] == span_of(waves[:, :2]).shape[1]:
        of_digit = 0  # on these numbers it is the same wave
    if own <= max(*near, _CLEARLY * max(1, of_digit, np.median(near))):
        return False
    # The fewer dimensions a digit's vectors have, the more its harmonics differ by chance.
    harmonics = np.hstack([wave(numbers, base / turns) for turns in range(1, 6)])
    freedom = background.dimensions(harmonics)
    by_chance = scipy.special.fdtri((1 if period == 2 else 2) * freedom, 2 * freedom, 1 - ALPHA / 4)
    return bool(own > by_chance * of_digit)


def beats_noise(background: Background, feature: np.ndarray) -> bool:
    return bool(background.strengths(feature)[0] > _CLEARLY)


def flag_stands_out(background: Background, flags: np.ndarray) -> bool:
    """The first flag is clearly stronger than all the others, and not just for having more rows."""
    strengths = background.strengths(flags)
    each = (strengths - 1) / np.maximum(flags.sum(axis=0), 1)
    return all(own > _CLEARLY * max(rest) for own, *rest in ([*strengths, 1], each))


def step_stands_out(background: Background, cut: int, rivals: np.ndarray) -> bool:
    """The step after the number at this place beats those round it, and `rivals`."""
    count = len(background.gram)
    near = [gap for gap in range(max(cut - 5, 0), min(cut + 6, count - 1)) if gap != cut]
    steps = background.steps
    usual = [np.median(steps[gaps]) for gaps in (near, rivals) if len(gaps)]
    return bool(steps[cut] > steps[near].max() and steps[cut] > _CLEARLY * max(1, *usual))


def cuts_stand_out(background: Background, cuts: dict[int, np.ndarray]) -> bool:
    """Most cuts, such as 19 | 20, are stronger steps than shifted ones, 14 | 15 to 24 | 25."""
    steps = background.steps
    least = _LEAST_JUMP * np.mean([steps[cut] - steps[near].mean() for cut, near in cuts.items()])
    wins = sum(
        steps[cut] > steps[near].max() and steps[cut] - steps[near[[0, -1]]].max() > least
        for cut, near in cuts.items()
    )
    return wins >= _MOST_CUTS * len(cuts) and beyond_chance(wins, cuts)


def beyond_chance(wins: int, cuts: dict[int, np.ndarray]) -> bool:
    """Whether so many cuts would seldom be the strongest of their kind by luck."""
    chances = [1 / (1 + len(near)) for near in cuts.values()]
    return wins > 0 and bool(scipy.special.bdtrc(wins - 1, len(cuts), np.mean(chances)) <= ALPHA)


def digits_stand_out(background: Background, one_hot: np.ndarray) -> bool:
    """Each digit has a vector that the others' do not add up to. A few periods give none."""
    features = span_of(one_hot)
    along = background.precision @ features
    found, expected = along.T @ background.gram @ along, along.T @ features
    rest = background.beside([features])
    noise = np.vdot(rest.precision, rest.gram) / (len(features) - 1 - features.shape[1])
    return bool(np.linalg.eigvalsh(found - _CLEARLY * max(1, noise) * expected)[0] > 0)
