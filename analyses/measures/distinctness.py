"""The number line, apart from how far each number lies from all the others.

A vector that only number i has adds the same amount, u[i], to its squared distance from every
other number. Sizes that follow frequency or noise can thus pass for compression. So can clusters
of numbers. This module takes both out.
"""

from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

import numpy as np
import scipy

from .checks import ROUNDING, Undefined, inner, require_at_least
from .code_features import digit_counts
from .line_shape import EXPONENT_RANGE

LEAST_FOR_A_LINE = 7  # with one of six numbers left out, the fit has as many weights as data
_MOST_FOR_A_LINE = 120
_LEAST_OF_THREE = 4  # numbers in each of three clusters; smaller ones would mimic any bend
_LEAST_FOR_NEIGHBOURS = 14  # fewer numbers cannot spare the weight
_NARROW = 4  # steps
_EXPONENTS = np.linspace(*EXPONENT_RANGE, 29)
_LINE_WEIGHTS = 4  # three for the curve of distance, and the exponent
_RIDGE = 1e-9  # for predictors of length 1, some of which repeat others


def apart(matrix: np.ndarray) -> np.ndarray:
    """What the best fit of u[i] + u[j] leaves of the cells off the diagonal. It takes stacks."""
    count = matrix.shape[-1]
    off = ~np.eye(count, dtype=bool)
    sums = (matrix * off).sum(axis=-1)
    own = (sums - sums.sum(axis=-1, keepdims=True) / (2 * count - 2)) / (count - 2)
    return (matrix - own[..., None] - own[..., None, :]) * off


def arrangement(gram: np.ndarray) -> np.ndarray:
    """The squared distances `apart`, with a sum of squares of 1. It takes stacks."""
    left = apart(-gram)  # the rest of a squared distance is of the form u[i] + u[j]
    energies = inner(left, left)
    if (energies <= ROUNDING**2 * inner(gram, gram)).any():
        raise Undefined("the numbers differ only in how distinct they are")
    return left / np.sqrt(energies)[..., None, None]


def _whole_and_without_each(by_number: np.ndarray) -> np.ndarray:
    """From the row sums of the product of two matrices that are `apart`, along the first axis:
    their inner product, and then what it would be had each number been left out beforehand."""
    count, whole = len(by_number), by_number.sum(axis=0, keepdims=True)
    return np.concatenate([whole, whole - 2 * (count - 2) / (count - 3) * by_number])


def best_clusters(matrix: np.ndarray, most: int) -> np.ndarray:
    """Each number's cluster, of the two or three runs of numbers that fit a matrix best.

    The matrix is `apart`. One number alone is a matter of distinctness, and makes no cluster.
    """
    count = len(matrix)
    edges = _edges(count, most)
    sums = np.pad(matrix.cumsum(axis=0).cumsum(axis=1), (1, 0))
    first, last, sizes = edges[:, :-1], edges[:, 1:], np.diff(edges)
    within = (sums[last, last] - 2 * sums[first, last] + sums[first, first]).sum(axis=1)
    # The sum of squares that `apart` leaves of the matrix that is 1 within each cluster.
    cells, rows = np.vecdot(sizes, sizes - 1.0), np.vecdot(sizes, (sizes - 1.0) ** 2)
    squares = cells - (2 * rows - cells**2 / (count - 1)) / (count - 2)
    return np.repeat(np.arange(3), sizes[(within / np.sqrt(squares)).argmin()])


@lru_cache(maxsize=4)
def _edges(count: int, most: int) -> np.ndarray:
    """Where three clusters may begin and end. The last may be empty."""
    edges = [(0, cut, count, count) for cut in range(2, count - 1)]
    if most > 2:
        cuts = combinations(range(_LEAST_OF_THREE, count - _LEAST_OF_THREE + 1), 2)
        edges += [(0, a, b, count) for a, b in cuts if b - a >= _LEAST_OF_THREE]
    return np.array(edges)


class Line(NamedTuple):
    """Each holds the value for all numbers and then without each, along its last axis."""

    exponent: np.ndarray  # 0 is a logarithmic line, 1 an even one
    r2: np.ndarray  # of what distinctness, digits, parity and clusters leave; adjusted
    bend: np.ndarray  # the share of the line that the lower half of the range takes, less the rest


def numbers_for_a_line(numbers: np.ndarray) -> np.ndarray:
    """A hundred or so fix one exponent. Most are small ones, where a line bends most."""
    if len(numbers) <= _MOST_FOR_A_LINE:
        return numbers
    places = (len(numbers) - 1) * np.linspace(0, 1, _MOST_FOR_A_LINE) ** 2
    return numbers[np.unique(places.round().astype(int))]


def origin_of(numbers: np.ndarray) -> float:
    """0, unless a logarithm would be undefined or nearly straight, as it is on years."""
    if 0 < 3 * numbers[0] <= numbers[-1]:
        return 0.0
    return float(numbers[0] - np.median(np.diff(numbers)))


def _places(numbers: np.ndarray, values: np.ndarray, exponents: np.ndarray) -> np.ndarray:
    """Where values lie on the Box-Cox line that runs from 0 to 1 over these numbers."""
    ends = numbers[[0, -1]] - (origin := origin_of(numbers))
    # Scaling leaves the line's shape as it is, and keeps large powers from overflowing.
    scale = np.where(exponents > 0, ends[1], ends[0])
    low, high, at = (scipy.special.boxcox(x / scale, exponents) for x in (*ends, values - origin))
    return (at - low) / (high - low)


@lru_cache(maxsize=2)
def _predictors(key: bytes) -> tuple[np.ndarray, np.ndarray]:
    """As [numbers, exponents, predictors, numbers], and the inverses of their products.

    After the last exponent comes a fit with no line at all.
    """
    numbers = np.frombuffer(key)
    places = _places(numbers, numbers, _EXPONENTS[:, None])
    gaps = np.abs(places[:, :, None] - places[:, None, :])
    curves = np.stack([gaps, gaps**2, np.exp(-8 * gaps)], axis=1)  # distance may level off
    curves = np.concatenate([curves, np.zeros_like(curves[:1])])
    digits = digit_counts(numbers)
    kinds = [*(digits == count for count in np.unique(digits)), numbers % 2 == 1]
    alike = [np.outer(kind, kind) for kind in kinds]
    # Where some numbers lie much denser than the rest, a narrow neighbourhood links only those.
    step = np.diff(numbers).min()
    if len(numbers) >= _LEAST_FOR_NEIGHBOURS and np.ptp(numbers) > 2 * step * len(numbers):
        alike.append(np.exp(-abs(numbers[:, None] - numbers) / (_NARROW * step)))
    alike = np.broadcast_to(alike, (len(curves), *np.shape(alike)))
    columns = apart(np.concatenate([curves, alike], axis=1))
    columns /= np.maximum(np.sqrt(inner(columns, columns)), ROUNDING)[..., None, None]
    rows = np.ascontiguousarray(np.moveaxis(columns, 2, 0))
    products = _whole_and_without_each(rows @ rows.mT)
    return rows, np.linalg.inv(products + _RIDGE * np.eye(rows.shape[2]))


def line_apart(gram: np.ndarray, numbers: np.ndarray) -> Line:
    """Fit squared distances as u[i] + u[j] + g(|f(i) - f(j)|), where f is a Box-Cox line.

    Numbers of one count of digits may lie closer together, and so may those in the two or three
    clusters that an even line explains least. Either would pass for a bend. Parity, which would
    hide one, is taken out too. It takes stacks.
    """
    require_at_least(LEAST_FOR_A_LINE, count := len(numbers))
    rows, inverses = _predictors(numbers.tobytes())
    targets = arrangement(gram).reshape(-1, count, count)
    even, mean = int(_EXPONENTS.searchsorted(1)), targets.mean(axis=0)
    weights = inverses[0, even] @ np.einsum("ipj,ij->p", rows[:, even], mean)
    clusters = best_clusters(mean - weights @ rows[:, even], 3)
    split = arrangement(1.0 * (clusters[:, None] == clusters))

    # The split goes last among the targets, so that it can be taken out of what the line leaves.
    both = np.concatenate([targets, split[None]])
    products = rows.reshape(count, -1, count) @ both.transpose(1, 2, 0)
    products = _whole_and_without_each(products.reshape(*rows.shape[:3], -1))
    fits = inverses @ products
    squares, with_split = (
        _whole_and_without_each(np.vecdot(both, other).T)[:, None] - (fits * fitted).sum(axis=2)
        for other, fitted in ((both, products), (split, products[..., -1:]))
    )
    errors = squares[..., :-1] - with_split[..., :-1] ** 2 / (np.abs(squares[..., -1:]) + ROUNDING)
    errors = np.moveaxis(errors, -1, 0).reshape(*gram.shape[:-2], count + 1, -1)

    exponent = _lowest(errors[..., :-1])
    sizes = np.append(count, np.full(count, count - 1))
    freedom = sizes * (sizes - 3) / 2 - 2  # the clusters and parity take one each
    unexplained = (errors[..., :-1].min(axis=-1) + _RIDGE) / (errors[..., -1] + _RIDGE)
    r2 = np.clip(1 - unexplained * freedom / (freedom - _LINE_WEIGHTS), 0, 1)
    return Line(exponent, r2, 2 * _places(numbers, numbers[[0, -1]].mean(), exponent) - 1)


def _lowest(errors: np.ndarray) -> np.ndarray:
    """The exponent at the foot of a parabola through the least error and its neighbours."""
    best = errors.argmin(axis=-1)
    middle = best.clip(1, len(_EXPONENTS) - 2)
    around = np.take_along_axis(errors, middle[..., None] + np.arange(-1, 2), axis=-1)
    steps = (around @ [0.5, 0, -0.5]) / np.maximum(around @ [1, -2, 1], _RIDGE)
    return _EXPONENTS[best] + (best == middle) * steps * (_EXPONENTS[1] - _EXPONENTS[0])
