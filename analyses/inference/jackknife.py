"""Intervals from leaving out one group of sentence frames at a time.

With the five frames of a typical task, a percentile bootstrap is far too narrow. The jackknife
with a t quantile is not, and it needs no random numbers.
"""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import scipy


@dataclass(frozen=True, eq=False)
class Estimate:
    """A value and, for each independent set of frames, its values with one group left out."""

    value: float
    replicates: Mapping[Hashable, np.ndarray] | None = None  # None: no interval

    def interval(self) -> tuple[float, float]:
        """95%; NaN without replicates."""
        if self.replicates is None:
            return math.nan, math.nan
        error, freedom = standard_error(self.replicates)
        margin = float(scipy.special.stdtrit(freedom, 0.975)) * error
        return self.value - margin, self.value + margin


def standard_error(replicates: Mapping[Hashable, np.ndarray]) -> tuple[float, float]:
    """With Welch and Satterthwaite's degrees of freedom."""
    parts = [(_variance(r.tolist()), len(r) - 1) for r in replicates.values()]
    if not (variance := sum(part for part, _ in parts)):
        return 0.0, 1.0
    return math.sqrt(variance), 1 / sum((part / variance) ** 2 / degrees for part, degrees in parts)


def _variance(replicates: list[float]) -> float:
    """Of the estimate. On ten values or fewer, lists are several times as fast as arrays."""
    mean = sum(replicates) / len(replicates)
    return sum([(value - mean) ** 2 for value in replicates]) * (1 - 1 / len(replicates))


def _propagated(value: float, terms: Sequence[tuple[float, Estimate]]) -> Estimate:
    """An estimate that moves by each slope times the movement of that slope's estimate."""
    replicates: dict[Hashable, np.ndarray] = {}
    for slope, estimate in terms:
        if estimate.replicates is None:
            return Estimate(value)
        for frames, values in estimate.replicates.items():
            replicates[frames] = replicates.get(frames, value) + slope * (values - estimate.value)
    return Estimate(value, replicates)


def mean_of(estimates: Sequence[Estimate]) -> Estimate:
    value = float(np.mean([estimate.value for estimate in estimates]))
    return _propagated(value, [(1 / len(estimates), estimate) for estimate in estimates])


def ratio_of(top: Estimate, bottom: Estimate) -> Estimate:
    value = top.value / bottom.value
    return _propagated(value, [(1 / bottom.value, top), (-value / bottom.value, bottom)])


def difference_of(first: Estimate, second: Estimate) -> Estimate:
    return _propagated(first.value - second.value, [(1, first), (-1, second)])


def r2_of(misses: Estimate, offset: Estimate | None = None) -> tuple[float, float, float]:
    """1 - misses - offset², and the ends of its interval, which are NaN without replicates.

    Squares vary the less the smaller they happen to come out, so their own jackknife is too narrow
    just where they look best. Each part's interval is therefore that of its root, squared, and the
    two parts' margins are added in quadrature.
    """
    size = math.sqrt(max(misses.value, 0))
    roots = [_propagated(size, [(0.5 / size if size else 0, misses)]), offset or constant(0)]
    value = 1 - misses.value - roots[1].value ** 2
    if any(root.replicates is None for root in roots):
        return value, math.nan, math.nan
    ends = [(root.value**2, *root.interval()) for root in roots]
    loss = math.hypot(*(max(-low, high) ** 2 - square for square, low, high in ends))
    gain = math.hypot(*(square - max(low, -high, 0) ** 2 for square, low, high in ends))
    return value, value - loss, min(1, value + gain)


def constant(value: float) -> Estimate:
    return Estimate(value, {})
