"""The angle between a magnitude axis and a category axis."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .checks import ROUNDING, Undefined, as_array, as_column, centred, energy, require_at_least


@dataclass(frozen=True, eq=False)
class Axes:
    angle: float  # degrees, 0 to 180
    null_angle: float  # what a random vector for each number gives, in many dimensions
    magnitude: np.ndarray
    category: np.ndarray
    labels: tuple[str, str]  # the category axis is the first one's mean minus the second's


def category_axes(rows: ArrayLike, numbers: ArrayLike, labels: Sequence[str]) -> Axes:
    """The slope of the rows on number, the difference of two labels' means, and their angle.

    The difference is the alphabetically first label's mean minus the other's.
    """
    values = as_array(rows, "rows", 2)
    sizes = as_column(numbers, "numbers", len(values))
    if len(labels) != len(values) or not all(isinstance(label, str) for label in labels):
        raise ValueError(f"labels must hold one string for each of {len(values)} rows.")
    names = sorted(set(map(str, labels)), key=lambda name: (name.casefold(), name))
    if len(names) != 2:
        raise Undefined(f"needs exactly 2 labels, found {len(names)}")
    distinct, places = np.unique(sizes, return_inverse=True)
    require_at_least(3, len(distinct))
    deviations = centred(values)
    first = np.array([label == names[0] for label in labels])
    contrast = np.where(first, 1 / first.sum(), -1 / (~first).sum())
    slope = (sizes - sizes.mean()) / energy(sizes - sizes.mean())
    magnitude, category = slope @ deviations, contrast @ deviations
    for name, axis, weights in (("magnitude", magnitude, slope), ("category", category, contrast)):
        if energy(axis) <= ROUNDING**2 * energy(weights) * energy(deviations):
            raise Undefined(f"the {name} axis has no length")
    # Random codes are orthogonal, so the axes meet as their weights on the numbers do.
    by_number = np.bincount(places, contrast)
    balanced = energy(by_number) <= ROUNDING**2 * energy(contrast)
    null_angle = 90.0 if balanced else _angle(np.bincount(places, slope), by_number)
    return Axes(_angle(magnitude, category), null_angle, magnitude, category, (names[0], names[1]))


def _angle(first: np.ndarray, second: np.ndarray) -> float:
    cosine = float(first @ second) / math.sqrt(energy(first) * energy(second))
    return math.degrees(math.acos(max(-1.0, min(1.0, cosine))))
