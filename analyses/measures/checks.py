"""Validation and arithmetic that all measures share.

A *stack* is several matrices of one shape along the first axis, such as a task's centroids with
each frame left out in turn. A function that takes stacks gives one result for each matrix, and
raises `Undefined` if any has none.
"""

import numpy as np
from numpy.typing import ArrayLike

# Vectors come from float32 arithmetic, so relative differences below this are rounding.
ROUNDING = 3e-6


class Undefined(ValueError):
    """The input is well formed, but the measure has no value for it."""


class Inapplicable(Undefined):
    """The question makes no sense for this design, so more data of its kind would not help."""


def as_array(values: ArrayLike, name: str, dimensions: int) -> np.ndarray:
    try:
        array = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a rectangular array of numbers.") from error
    if array.ndim != dimensions or not array.size:
        raise ValueError(
            f"{name} must be a non-empty {dimensions}-dimensional array; got shape {array.shape}."
        )
    if not np.isfinite(array).all():
        raise ValueError(f"{name} holds NaN or infinity.")
    return array


def as_column(values: ArrayLike, name: str, rows: int) -> np.ndarray:
    column = as_array(values, name, 1)
    if len(column) != rows:
        raise ValueError(f"{name} must hold one value for each of {rows} rows; got {len(column)}.")
    return column


def as_numbers(values: ArrayLike, rows: int) -> np.ndarray:
    numbers = as_column(values, "numbers", rows)
    if len(np.unique(numbers)) < rows:
        raise ValueError("numbers must be distinct: average each number's rows first.")
    return numbers


def as_count(value: object, name: str, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < least:
        raise ValueError(f"{name} must be an integer of at least {least}; got {value!r}.")
    return int(value)


def require_same(what: str, first: object, second: object) -> None:
    if first != second:
        raise ValueError(f"Both inputs must have the same {what}; got {first} and {second}.")


def require_at_least(least: int, found: int, what: str = "numbers") -> None:
    if found < least:
        raise Undefined(f"needs at least {least} {what}, found {found}")


def energy(array: np.ndarray) -> float:
    """The sum of squares."""
    return float(np.vdot(array, array))


def inner(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The sum of the products of two matrices' cells. It takes stacks."""
    return np.add.reduce(np.vecdot(first, second), axis=-1)


def centred(rows: np.ndarray) -> np.ndarray:
    """Rows less their mean. Refused where nothing but rounding would be left. It takes stacks."""
    count = rows.shape[-2]
    deviations = rows - (mean := rows.sum(axis=-2, keepdims=True) / count)
    left = inner(deviations, deviations)
    if (left <= ROUNDING**2 * (left + count * inner(mean, mean))).any():
        raise Undefined("the vectors do not vary")
    return deviations


def normalized(matrix: np.ndarray) -> np.ndarray:
    """Scaled to a sum of squares of 1. It takes stacks."""
    return matrix / np.sqrt(inner(matrix, matrix))[..., None, None]


def unit(values: np.ndarray) -> np.ndarray:
    """Centre and scale along the last axis, so that a dot product is Pearson's r.

    Constant values become zeros.
    """
    deviations = values - values.sum(axis=-1, keepdims=True) / values.shape[-1]
    lengths = np.sqrt(np.vecdot(deviations, deviations))[..., None]
    deviations /= lengths + (lengths == 0)
    return deviations
