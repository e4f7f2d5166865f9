"""What states and margins may share without one telling of the other.

Both may follow any curve of distance and ratio, and each number may stand out in both.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
import scipy

from ..measures.checks import Undefined, unit
from ..measures.pairs import rounded
from .margins import PairMargins, rest_of

_MOST_CURVES, _STEPS = 120, 6
_LEAST_MISSED = 0.002  # a curve that is none of these is missed by more than they are
_LEAST_FREE = 10  # degrees of freedom


@dataclass(frozen=True, eq=False)
class Controls:
    """Orthonormal columns, with a row for each pair."""

    of_numbers: np.ndarray  # a level for each number, and for each count of digits
    columns: np.ndarray  # those, and the curves
    missed: float  # the most that they leave of a curve's variance, as a share

    def share_left(self, values: np.ndarray) -> np.ndarray:
        """Of the variance that the numbers' levels leave."""
        return _share_left(values, self.of_numbers, self.columns)


def controls_for(pairs: PairMargins) -> Controls:
    (low, high), count = pairs.places, len(pairs.numbers)
    holds = (low[:, None] == np.arange(count)) | (high[:, None] == np.arange(count))
    lengths = np.array([len(np.format_float_positional(n, trim="-")) for n in pairs.numbers])
    kinds = 1000 * lengths[low] + lengths[high]
    levels = np.hstack([holds, kinds[:, None] == np.unique(kinds), pairs.part_columns])
    of_numbers = scipy.linalg.orth(levels.astype(float))
    plain = curves = _curves(pairs)
    # An end of the range, or a longer number, can make a pair easy whatever its distance.
    ends = holds[:, [0, -1]]
    easy = [ends[:, 0], ends[:, 1], ends.any(axis=1), lengths[low] != lengths[high]]
    few = curves[:, ::3]
    curves = np.hstack([curves, *(few * ~kind[:, None] for kind in easy if kind.any())])
    curves = rest_of(curves, of_numbers)
    sizes = np.linalg.norm(curves, axis=0)
    curves = curves[:, sizes > 1e-6] / sizes[sizes > 1e-6]
    room = min((len(low) - of_numbers.shape[1]) // 2, _MOST_CURVES)
    axes, sizes, _ = np.linalg.svd(curves, full_matrices=False)
    columns = np.hstack([of_numbers, axes[:, sizes > 1e-6][:, :room]])
    if len(low) - columns.shape[1] <= _LEAST_FREE:
        raise Undefined(
            f"{len(low)} pairs of {count} numbers leave too little beside distance, ratio and each "
            "number's own level (all pairs of nine numbers are enough)"
        )
    shapes = np.linalg.svd(unit(plain.T).T, full_matrices=False)[0][:, : min(room // 2, 30)]
    scaled = rest_of(_scaled_by_numbers(pairs.margins, holds, shapes), columns)
    if (size := np.linalg.norm(scaled)) > 1e-6 * np.std(pairs.margins):
        columns = np.column_stack([columns, scaled / size])
    missed = float(_share_left(curves, of_numbers, columns).max())
    return Controls(of_numbers, columns, max(missed, _LEAST_MISSED))


def _scaled_by_numbers(margins: np.ndarray, holds: np.ndarray, shapes: np.ndarray) -> np.ndarray:
    """The best fit by one curve times a factor for each number, in steps of Gauss and Newton."""
    ones = np.ones(len(margins))
    logs, shapes = np.zeros(holds.shape[1]), np.column_stack([ones, unit(shapes.T).T])
    for _ in range(_STEPS):
        curves = np.exp(holds @ logs)[:, None] * shapes
        fit = curves @ np.linalg.lstsq(curves, margins)[0]
        slopes = np.column_stack([fit[:, None] * holds, curves, ones])
        step = np.linalg.lstsq(slopes.T @ slopes, slopes.T @ margins, rcond=1e-10)[0][: len(logs)]
        logs += (step - step.mean()).clip(-0.3, 0.3)
    return margins - rest_of(
        margins, np.column_stack([np.exp(holds @ logs)[:, None] * shapes, ones])
    )


def _curves(pairs: PairMargins) -> np.ndarray:
    """Rising and saturating curves of the distance on several scales, and their products."""
    numbers = pairs.numbers
    if numbers[0] <= 0:
        numbers = numbers - numbers[0] + np.diff(numbers).min()
    low, high = (numbers / np.median(numbers))[pairs.places]
    scales = [(high**power - low**power) / power for power in (1, 0.5, -0.5)]
    scales += [np.log(high / low), high / low - 1]
    shaped = [
        [
            shape(rounded(scale) / knee)
            for knee in np.quantile(scale, [0.15, 0.3, 0.5, 0.7, 0.9])
            for shape in (np.tanh, np.log1p, lambda t: -np.expm1(-(t**2)), lambda t: t.clip(max=1))
        ]
        for scale in scales
    ]
    products = [a * b for a, b in product(shaped[0][::3], shaped[3][::3])]
    logs = map(np.log, scales)
    return np.column_stack([*scales, *logs, *(curve for own in shaped for curve in own), *products])


def _share_left(values: np.ndarray, of_numbers: np.ndarray, columns: np.ndarray) -> np.ndarray:
    whole, left = ((rest_of(values, axes) ** 2).sum(axis=0) for axes in (of_numbers, columns))
    # Rounding alone is left where the levels explain all.
    return np.where(whole > 1e-9 * (values**2).sum(axis=0), left / whole.clip(min=1e-300), 0)
