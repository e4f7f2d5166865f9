"""Periodic structure along the number axis."""

from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from .checks import ROUNDING, Undefined, as_array, as_numbers, centred, energy, require_at_least
from .pairs import rounded
from .permutation import Seed, Statistic, in_batches, shuffles
from .shapes import in_own_span

LEAST_RUN = 30
_LITERATURE_PERIODS = (2, 2.5, 5, 10)


def periodicity(
    centroids: ArrayLike, numbers: ArrayLike, *, draws: int = 0, rng: Seed = None
) -> dict[float, Statistic]:
    """Period -> the share of detrended variance that a sine and cosine of that period explain.

    It uses the longest run of consecutive integers, which must hold at least 30. The trend is a
    cubic plus a logarithm. Periods are count / 3, count / 4 ... down to 2, with 2.5, 5 and 10.
    """
    rows = as_array(centroids, "centroids", 2)
    run = longest_run(as_numbers(numbers, len(rows)))
    require_at_least(LEAST_RUN, len(run), "consecutive integers")
    periods, off_trend, waves = _waves(len(run))
    points = centred(rows[run])
    # Residuals are correlated with each other. These coordinates of them are not, so shuffling
    # them gives a test of the right size (Huh and Jhun's method).
    residuals = off_trend.T @ points
    if energy(residuals) <= ROUNDING**2 * energy(rows[run]):
        raise Undefined("nothing is left after the smooth trend")
    residuals = in_own_span(residuals)

    def shares(orders: np.ndarray) -> np.ndarray:
        projections = waves @ residuals[orders]
        power = np.einsum("dwi,dwi->dw", projections, projections)
        return power.reshape(len(orders), -1, 2).sum(axis=2) / energy(residuals)

    orders = np.vstack([np.arange(len(residuals)), shuffles(len(residuals), draws, rng)])
    found = in_batches(shares, orders, residuals.size)
    return {
        float(period): Statistic(float(column[0]), column[1:], "greater")
        for period, column in zip(periods, found.T, strict=True)
    }


def longest_run(numbers: np.ndarray) -> np.ndarray:
    """The places of the longest run of consecutive integers, ascending; the lowest of equals."""
    order = np.argsort(numbers)
    order = order[numbers[order] % 1 == 0]
    return max(np.split(order, np.flatnonzero(np.diff(numbers[order]) != 1) + 1), key=len)


@lru_cache(maxsize=2)
def _waves(count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The periods, a basis of what the trend leaves, and two orthonormal waves a period in it."""
    steps = np.arange(count)
    trend = np.column_stack([np.vander(np.linspace(-1, 1, count), 4), np.log1p(steps)])
    off_trend = np.linalg.qr(trend, mode="complete")[0][:, trend.shape[1] :]
    # One or two cycles over the whole run cannot be told from the trend.
    cycles = np.arange(3, count // 2 + 1)
    periods = np.unique(rounded(np.concatenate([count / cycles, _LITERATURE_PERIODS])))
    phases = 2 * np.pi * steps / periods[:, None]
    waves = np.stack([np.cos(phases) @ off_trend, np.sin(phases) @ off_trend], axis=2)
    waves = np.linalg.qr(waves)[0]
    waves[periods == 2, :, 1] = 0  # this sine is zero at every integer
    return periods, off_trend, waves.mT.reshape(2 * len(periods), -1)
