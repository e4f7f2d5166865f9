"""Where numbers lie on the main axes of their centroids."""

from dataclasses import dataclass

import numpy as np
import scipy
from numpy.typing import ArrayLike

from .checks import ROUNDING, require_at_least, unit
from .gram import ascending


@dataclass(frozen=True, eq=False)
class NumberLine:
    places: np.ndarray  # [numbers, 2], in the units of the centroids
    shares: np.ndarray  # of the variance, on each axis


def number_line(centroids: ArrayLike, numbers: ArrayLike) -> NumberLine:
    """Each row's place on the first two axes of classical multidimensional scaling.

    Of Euclidean distances, these are the principal components. Each axis is signed to grow with
    the rank of the numbers or, if unrelated to it, to put the first number that is off it above 0.
    """
    gram, _, order = ascending(centroids, numbers)
    line = main_axes(gram)
    return NumberLine(line.places[np.argsort(order)], line.shares)


def main_axes(gram: np.ndarray) -> NumberLine:
    """For the Gram matrix of ascending numbers."""
    count = len(gram)
    require_at_least(3, count)
    squares, axes = scipy.linalg.eigh(gram, subset_by_index=[count - 2, count - 1])
    squares, axes = squares[::-1], axes[:, ::-1]
    squares = np.where(squares > ROUNDING**2 * squares[0], squares, 0)
    trends = unit(np.arange(count, dtype=float)) @ axes
    firsts = axes[(abs(axes) > ROUNDING).argmax(axis=0), [0, 1]]
    signs = np.sign(np.where(abs(trends) > ROUNDING, trends, firsts))
    return NumberLine(axes * signs * np.sqrt(squares) + 0.0, squares / gram.trace())
