"""Axes of a task's own, which make the cost of its measures independent of the model's width.

45 sentences span at most 45 dimensions, however wide the model. Their coordinates in that span
have the same lengths and angles as their vectors. Two tasks meet through the products of their
axes, which are one block of the layer's Gram matrix. Only the blocks that are used are computed:
the whole matrix would take 24 GB for 999 numbers in the built-in tasks.
"""

from functools import cached_property

import numpy as np

from ..measures.heldout import Across, same_axes

_LEAST_SAVING = 4  # the width over the sentences, below which the model's own axes are quicker
_NEGLIGIBLE = 1e-14  # of the variance: far below what float32 vectors can tell


def rows_at(vectors: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Read-only. A run of rows, such as a whole task, is not copied."""
    is_run = (np.diff(places) == 1).all()
    rows = vectors[places[0] : places[-1] + 1] if is_run else vectors[places]
    rows.flags.writeable = False
    return rows


class Space:
    def __init__(self, vectors: np.ndarray, places: np.ndarray) -> None:
        """Of these places among a layer's vectors."""
        self._vectors, self._places = vectors, np.sort(places)
        self._is_narrow = _LEAST_SAVING * len(places) <= vectors.shape[1]
        self._products: dict[Space, np.ndarray] = {}

    @cached_property
    def _axes(self) -> tuple[np.ndarray, np.ndarray]:
        """The axes as columns, and each sentence's coordinates as a row."""
        rows = rows_at(self._vectors, self._places)
        # Sentences may differ far less than they are long. So that their Gram matrix loses no
        # digits, their mean is set apart, and each part is scaled to length 1.
        parts = np.vstack([rows, rows.mean(axis=0)])
        parts[:-1] -= parts[-1]
        lengths = np.sqrt(np.vecdot(parts, parts))[:, None]
        parts /= np.where(lengths > 0, lengths, 1)
        squares, weights = np.linalg.eigh(parts @ parts.T)
        real = squares > _NEGLIGIBLE * squares[-1]
        sizes, weights = np.sqrt(squares[real]), weights[:, real]
        coordinates = lengths * weights * sizes
        return parts.T @ (weights / sizes), coordinates[:-1] + coordinates[-1]

    def coordinates(self, places: np.ndarray) -> np.ndarray:
        if self._is_narrow:
            return self._axes[1][self._places.searchsorted(places)]
        return rows_at(self._vectors, places)

    def across(self, other: "Space") -> Across:
        """Projects rows of coordinates in this space on the other space."""
        if other is self or not (self._is_narrow or other._is_narrow):
            return same_axes
        if other not in self._products:
            if self._is_narrow and other._is_narrow:
                products = self._axes[0].T @ other._axes[0]
            else:
                products = self._axes[0].T if self._is_narrow else other._axes[0]
            self._products[other], other._products[self] = products, products.T
        return self._products[other].__rmatmul__
