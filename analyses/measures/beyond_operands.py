"""The share of a code for a number such as n + b, beyond all that its operands' codes could give.

A *cell* is one combination of the operands. Their separate effects and their smoothest interactions
are projected out of the cells' means. What is left splits in two: the directions in which cells
with the same number agree, and the rest. The rest shows how strong each rival kernel is, and so how
much variance the number's directions would have without a code. Its share is the excess.
"""

import math
from collections.abc import Iterator
from functools import lru_cache, partial
from itertools import combinations, combinations_with_replacement

import numpy as np
import scipy

from .checks import Undefined, energy, inner
from .code_features import one_hot, span_of, wave
from .components import same

_DEGREE = 4  # of the polynomials in the operands that count as their interactions
_WIDTHS = (0.8, 1.2, 1.8, 2.7)  # of the smooth kernels, in steps between an operand's values
_PERIODS = (2.5, 10 / 3, 5, 10, 100)  # that an operand's own code may have
_LEAST_SPAN = 14  # over less, too few last digits recur to measure their rival
_LEAST_DIRECTIONS = 3
_ALWAYS = 3  # the first rivals, which any model has, and which must be measured
_FLAT = 1e-9


class Cells:
    """All that depends only on the design. `operands` has a column for each, as numbers."""

    def __init__(
        self, operands: np.ndarray, numbers: np.ndarray, counts: np.ndarray, others: np.ndarray
    ) -> None:
        separate = span_of(
            np.column_stack([*map(one_hot, operands.T), others, *_parities(operands)])
        )
        smooth = span_of(np.column_stack([separate, *_polynomials(operands)]))
        self._members = members = one_hot(numbers)
        own = span_of(_beyond(smooth, members))
        known = np.hstack([smooth, own])
        if min(own.shape[1], len(numbers) - 1 - known.shape[1]) < _LEAST_DIRECTIONS:
            raise Undefined("too few cells share a number to tell its code from one for each cell")
        self._rest = np.eye(len(numbers)) - 1 / len(numbers) - known @ known.T
        self._kernels = partial(_rival_kernels, operands, counts)  # too large to keep
        rivals, expected, self._used = [], [], []
        for place, kernel in enumerate(self._kernels()):
            # Where the number is the difference, say, that kernel is its code and no rival.
            if energy(rest := self._rest @ kernel @ self._rest) > _FLAT or place < _ALWAYS:
                self._used.append(place)
                rivals.append(rest.ravel())
                expected.append(np.vdot(own, kernel @ own))
        self._rivals = _span_of_rows(np.array(rivals))
        # Any two ways to weigh the rivals that agree on the rest must agree on the number too.
        self._along = along = np.array(rivals) @ self._rivals.T
        weights = np.linalg.lstsq(along, expected)[0]
        if not np.allclose(along[:_ALWAYS] @ weights, expected[:_ALWAYS], rtol=1e-4):
            raise Undefined("too few cells share a number to tell its code from one for each pair")
        self._excess = own @ own.T - (weights @ self._rivals).reshape(self._rest.shape)
        self._own = own
        # Some of any code for the number lies in what was projected out. These restore it.
        rough, bent = (energy(_beyond(basis, members)) for basis in (smooth, separate))
        self._bends = span_of(_beyond(separate, smooth @ (smooth.T @ members)))
        self._bent_over_rough = bent / rough - 1
        self._whole_over_bent = energy(members - members.mean(axis=0)) / bent

    def variance(self, means: np.ndarray) -> tuple[float, float]:
        """That of the number's code, for one cell, and half its 95% interval."""
        points = means - means.mean(axis=0)
        gram = points @ points.T
        # In a small design the rivals' fit can come out below 0, which no variance does.
        excess = float(min(np.vdot(self._excess, gram), np.vdot(self._own, gram @ self._own)))
        bent = min(self._bent_over_rough * excess, float(np.vdot(self._bends, gram @ self._bends)))
        scale = self._whole_over_bent / len(means)
        # Two errors: what the rivals leave unexplained, and how unevenly the numbers contribute.
        found = np.vecdot(self._own, self._own @ (self._own.T @ gram @ self._own)) @ self._members
        room = np.vecdot(self._own, self._own) @ self._members
        uneven = energy(found - room * found.sum() / room.sum()) * room.sum() / (room.sum() - 1)
        error = math.sqrt(max(self._by_chance(gram), uneven)) * (1 + self._bent_over_rough)
        quantile = float(scipy.special.stdtrit(self._own.shape[1], 0.975))
        return scale * (excess + bent), scale * quantile * error

    def _by_chance(self, gram: np.ndarray) -> float:
        """The variance of the excess, for Gaussian cells with the fitted rivals' covariance.

        The fewer dimensions they have, the larger are both this and the misfit on the rest.
        """
        rest = (self._rest @ gram @ self._rest).ravel()
        fitted = self._rivals @ rest
        found = scipy.optimize.nnls(self._along.T, fitted, maxiter=1000)[0]
        weights = dict(zip(self._used, found, strict=True))
        kernels = np.zeros((2, *gram.shape))
        for place, kernel in enumerate(self._kernels()):
            kernels[int(place >= _ALWAYS)] += weights.get(place, 0) * kernel
        # The misfit may all be due to the rivals that every model has, or all to the others.
        on_rest, moved = self._rest @ kernels, self._excess @ kernels
        expected = np.linalg.trace(on_rest) ** 2 + inner(on_rest, on_rest.mT)
        ratios = inner(moved, moved.mT) / np.where(expected > 0, expected, np.inf)
        return 2 * max(energy(rest) - energy(fitted), 0) * ratios.max()


def cells_of(
    operands: np.ndarray, numbers: np.ndarray, counts: np.ndarray, others: np.ndarray
) -> Cells:
    """`others` has the cells' means of further features to project out."""
    table = np.column_stack([numbers, counts, operands, others]).astype(float)
    return _cells_of(table.tobytes(), len(table), operands.shape[1])


@lru_cache(maxsize=2)
def _cells_of(packed: bytes, count: int, n_operands: int) -> Cells:
    table = np.frombuffer(packed).reshape(count, -1)
    return Cells(table[:, 2 : 2 + n_operands], table[:, 0], table[:, 1], table[:, 2 + n_operands :])


def _span_of_rows(rows: np.ndarray) -> np.ndarray:
    """Orthonormal rows for all that some very long ones can express."""
    sizes, axes = np.linalg.eigh(rows @ rows.T)
    real = sizes > _FLAT * max(sizes[-1], 1)
    return (axes[:, real] / np.sqrt(sizes[real])).T @ rows


def _beyond(basis: np.ndarray, columns: np.ndarray) -> np.ndarray:
    columns = columns - columns.mean(axis=0)
    return columns - basis @ (basis.T @ columns)


def _polynomials(operands: np.ndarray) -> Iterator[np.ndarray]:
    scaled = (operands - operands.mean(axis=0)) / np.maximum(np.ptp(operands, axis=0), _FLAT) * 2
    for degree in range(2, _DEGREE + 1):
        for chosen in combinations_with_replacement(range(operands.shape[1]), degree):
            yield scaled[:, chosen].prod(axis=1)


def _parities(operands: np.ndarray) -> Iterator[np.ndarray]:
    """The product of two parities is the sum's parity, with no addition."""
    whole = operands[:, (operands % 1 == 0).all(axis=0)]
    yield from (first * second for first, second in combinations((-1) ** whole.T, 2))


def _rival_kernels(operands: np.ndarray, counts: np.ndarray) -> Iterator[np.ndarray]:
    """What else makes cells alike: being one cell or one pair, lying near, or another relation."""

    def agreeing(columns: np.ndarray) -> np.ndarray:
        return same(np.unique(columns, axis=0, return_inverse=True)[1].ravel())

    unordered = np.sort(operands, axis=1)
    yield from (np.eye(len(counts)), np.diag(counts.min() / counts), agreeing(unordered))
    for places in (operands, unordered):
        ranks = np.column_stack([np.unique(c, return_inverse=True)[1] for c in places.T])
        apart = scipy.spatial.distance.cdist(ranks, ranks, "sqeuclidean")
        yield from (np.exp(-apart / (2 * width**2)) for width in _WIDTHS)
    yield from (same(unordered[:, 0]), same(unordered[:, -1]))
    for first, second in combinations(operands.T, 2):
        gaps = (first - second).round(9)
        yield from (same(gaps), same(abs(gaps)), same(np.sign(gaps)), same(gaps == 0))
        yield same((first * second).round(9))
        if (span := min(np.ptp(first), np.ptp(second))) >= _LEAST_SPAN:
            yield agreeing(np.column_stack([first, second]) % 10)
        # The product of two circles is half a circle of the sum and half one of the difference.
        for period in _PERIODS:
            if span >= period / 2:
                mine, theirs = wave(first, period), wave(second, period)
                yield (mine @ mine.T) * (theirs @ theirs.T)
        if operands.shape[1] > 2:
            yield agreeing(np.column_stack([first, second]))
