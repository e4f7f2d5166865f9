"""The codes that might underlie the vectors of numbers, each as a matrix of features."""

import numpy as np

from .checks import Inapplicable, Undefined

CODES = ("linear", "log", "smooth", "helix", "digits", "circle", "surface")
HELIX_PERIODS = (2, 5, 10, 100)

_MOST_DECIMALS = 6
_FLAT = 1e-8  # a direction this much weaker than the strongest is rounding


def features_of(
    code: str, numbers: np.ndarray, cycle: int | None, tokens: np.ndarray | None, named: bool
) -> np.ndarray:
    """A row for each ascending number. `named` numbers, such as months, show no digits."""
    line = (numbers - numbers.mean()) / np.ptp(numbers)
    # The logarithm less its least value, which stays exact for large numbers that lie close.
    log = np.log1p((numbers - numbers[0]) / (numbers[0] if numbers[0] > 0 else 1))
    match code:
        case "linear":
            return line[:, None]
        case "log":
            return _standardized(log[:, None])
        case "smooth":
            return _standardized(np.column_stack([line, line**2, line**3, log]))
        case "helix":
            helix = np.column_stack([line, *(wave(numbers, period) for period in HELIX_PERIODS)])
            if span_of(helix).shape[1] == 1:
                raise Inapplicable("these numbers are all at the same phase of each period")
            return helix
        case "digits":
            places = np.array([list(digits) for digits in written(numbers)]).T
            return np.hstack([one_hot(place) for place in places])
        case "circle":
            if not cycle:
                raise Inapplicable("needs a format whose numbers go round a cycle")
            return wave(numbers, cycle)
        case _:
            return _surface(numbers, tokens, named)


def wave(numbers: np.ndarray, period: float) -> np.ndarray:
    """The cosine and the sine. Rounding makes the sine of a half turn exactly 0."""
    turns = 2 * np.pi * (numbers % period) / period
    return np.column_stack([np.cos(turns), np.sin(turns)]).round(14)


def digit_counts(numbers: np.ndarray) -> np.ndarray:
    """Before the point."""
    return 1 + np.floor(np.log10(np.maximum(abs(numbers), 1)))


def one_hot(values: np.ndarray) -> np.ndarray:
    return (values[:, None] == np.unique(values)).astype(float)


def span_of(features: np.ndarray) -> np.ndarray:
    """Orthonormal columns for all that the centred features can express."""
    left, sizes, _ = np.linalg.svd(features - features.mean(axis=0), full_matrices=False)
    return left[:, is_real(sizes)]


def is_real(singular_values: np.ndarray) -> np.ndarray:
    """Features are of order 1, so the floor also catches a set that is all rounding."""
    return singular_values > _FLAT * np.maximum(singular_values[..., :1], 1)


def _standardized(columns: np.ndarray) -> np.ndarray:
    spread = columns.std(axis=0)
    return (columns - columns.mean(axis=0)) / np.where(spread > 0, spread, 1)


def written(numbers: np.ndarray) -> list[str]:
    """A sign and the digits, padded with zeros so that places line up."""
    shortest = [np.format_float_positional(abs(n), 12, fractional=False) for n in numbers]
    decimals = max(len(text.partition(".")[2]) for text in shortest)
    if decimals > _MOST_DECIMALS:
        raise Undefined(f"some numbers have over {_MOST_DECIMALS} decimals")
    width = len(f"{abs(numbers).max():+.{decimals}f}")
    return [f"{number:+z0{width}.{decimals}f}" for number in numbers]


def _surface(numbers: np.ndarray, tokens: np.ndarray | None, named: bool) -> np.ndarray:
    columns = [] if tokens is None else [tokens]
    if not named:
        texts = [f"{abs(number):.15g}" for number in numbers]
        texts = [np.format_float_positional(float(text), trim="-") for text in texts]
        columns.append(np.array([len(text.replace(".", "")) for text in texts]))
        columns.append(np.array([len(text[1:]) - len(text[1:].rstrip("0")) for text in texts]))
    if not any(np.ptp(column) > _FLAT for column in columns):
        raise Inapplicable("these numbers are all written at the same length")
    return _standardized(np.column_stack([c for c in columns if np.ptp(c) > _FLAT]))
