"""How far a property of numbers could be mistaken for their magnitude."""

import numpy as np

from .checks import unit

MOST_CONFOUND = 0.5


def _scales(numbers: np.ndarray) -> np.ndarray:
    """The numbers, their ranks and their logarithms, each centred and of length 1."""
    ranks = np.unique(numbers, return_inverse=True)[1]
    least = numbers.min()
    return unit(np.array([numbers, ranks, np.log(numbers if least > 0 else numbers - least + 1)]))


def with_magnitude(numbers: np.ndarray, values: np.ndarray) -> float:
    """The larger size of the values' correlations with the numbers and with their ranks."""
    return float(np.abs(_scales(numbers)[:2] @ unit(values.astype(float))).max())


def predicted_by_magnitude(numbers: np.ndarray, values: np.ndarray) -> float:
    """The best held-out R² of the values from a line in the numbers, their ranks or logarithms."""
    target, count, scales = unit(values.astype(float)), len(numbers), _scales(numbers)
    residuals = target - scales * (scales @ target)[:, None]
    errors = residuals / np.maximum(1 - 1 / count - scales**2, 1e-12)
    return float(1 - (errors**2).sum(axis=1).min() / (count / (count - 1)) ** 2)
