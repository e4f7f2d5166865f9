"""How far a property of numbers could be mistaken for their magnitude."""

import numpy as np

from .checks import unit

MOST_CONFOUND = 0.5
_LARGEST_FACTOR = 1000  # finds the primes up to a million


def _scales(numbers: np.ndarray) -> np.ndarray:
    """The numbers, their ranks and their logarithms, each centred and of length 1."""
    ranks = np.unique(numbers, return_inverse=True)[1]
    least = numbers.min()
    return unit(np.array([numbers, ranks, np.log(numbers if least > 0 else numbers - least + 1)]))


def with_magnitude(numbers: np.ndarray, values: np.ndarray) -> float:
    """The larger size of the values' correlations with the numbers and with their ranks."""
    return float(np.abs(_scales(numbers)[:2] @ unit(values.astype(float))).max())


def beyond_magnitude(numbers: np.ndarray, values: np.ndarray) -> np.ndarray:
    """What a line in the numbers' logarithms leaves of the values, at length 1."""
    target, scale = unit(values.astype(float)), _scales(numbers)[2]
    return unit(target - scale * (scale @ target))


def predicted_by_magnitude(numbers: np.ndarray, values: np.ndarray) -> float:
    """The best held-out R² of the values from a line in the numbers, their ranks or logarithms."""
    target, count, scales = unit(values.astype(float)), len(numbers), _scales(numbers)
    residuals = target - scales * (scales @ target)[:, None]
    errors = residuals / np.maximum(1 - 1 / count - scales**2, 1e-12)
    return float(1 - (errors**2).sum(axis=1).min() / (count / (count - 1)) ** 2)


def divisor_counts(numbers: np.ndarray) -> np.ndarray:
    """Exact up to a million. Even numbers tend to have more."""
    sizes = np.abs(numbers)[:, None]
    factors = np.arange(1, min(int(sizes.max() ** 0.5), _LARGEST_FACTOR) + 1)
    found = (sizes % factors == 0) * (1 + np.sign(sizes - factors**2))
    return np.maximum(found.sum(axis=1), 1)


def kinds_like_parity(numbers: np.ndarray) -> dict[str, np.ndarray]:
    """Kinds of whole numbers that are mostly odd or mostly even, and which numbers are of each.

    A kind that is just the odd or the even ones among these numbers is left out.
    """
    sizes = np.abs(numbers)
    powers = np.frexp(sizes)[0] == 0.5
    primes = sizes > 1
    for factor in range(2, min(int(sizes.max() ** 0.5), _LARGEST_FACTOR) + 1):
        primes &= (sizes % factor != 0) | (sizes == factor)
    kinds = {f"multiples of {factor}": sizes % factor == 0 for factor in (4, 6, 10)}
    kinds |= {
        "powers of two": powers,
        "powers of two from 2": powers & (sizes > 1),
        "primes": primes,
    }
    return {name: of for name, of in kinds.items() if np.ptp((of + sizes) % 2)}
