"""How evenly activity is spread over dimensions."""

import numpy as np
from numpy.typing import ArrayLike

from .checks import Undefined, as_array


def sparseness(rows: ArrayLike, *, rectified: bool = False) -> np.ndarray:
    """Rolls and Tovee's mean(r)² / mean(r²) for each row: 1 is even, 1 / width is one-hot.

    r is the absolute activity or, if `rectified`, the activity clipped at 0.
    """
    values = as_array(rows, "rows", 2)
    activity = np.maximum(values, 0) if rectified else np.abs(values)
    squares = np.einsum("ij,ij->i", activity, activity)
    if not squares.all():
        raise Undefined(f"a vector has no {'positive ' if rectified else ''}activity")
    return activity.sum(axis=1) ** 2 / (activity.shape[1] * squares)
