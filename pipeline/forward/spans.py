"""The subspaces and directions that edits use. Each is fitted to states, never to answers.

torch does the decompositions. NumPy's give some axes the other sign, and the random controls,
which carry coordinates over to a random basis, would then differ from those already stored.
"""

import hashlib
import json
from collections.abc import Collection

import numpy as np
import torch
from numpy.typing import ArrayLike

from ...analyses.measures.heldout import MOST_COMPONENTS

# Relative to the states' length. Below it, a direction holds nothing but float32 rounding.
_NOISE = 1e-6


class Centroids:
    """Computes what `analyses.edits.declaration.Centroids` promises an edit."""

    def __init__(self, numbers: ArrayLike, states: ArrayLike) -> None:
        """`states` has a row for each of `numbers`, which may repeat."""
        self.numbers, index = np.unique(np.asarray(numbers, np.float64), return_inverse=True)
        states = np.asarray(states)
        means = np.stack(
            [states[index == i].mean(0, dtype=np.float64) for i in range(len(self.numbers))]
        )
        self.mean = means.mean(0)
        self.centred = means - self.mean
        self._floor = _NOISE * float(np.linalg.norm(means))
        self._products = self.centred @ self.centred.T
        self.span = self.span_without(())
        self.line = self._line()
        self.step = np.sqrt(np.square(self.centred @ self.line.T).mean(0)) @ self.line

    def span_without(self, numbers: Collection[float]) -> np.ndarray:
        """The leading principal axes of the other numbers' centroids, centred over them."""
        kept = ~np.isin(self.numbers, list(numbers))
        # From the products of the centroids, as `heldout` needs one span for every pair.
        products = self._products[kept][:, kept]
        products = products - products.mean(0) - products.mean(1, keepdims=True) + products.mean()
        variances, axes = (part.numpy() for part in torch.linalg.eigh(torch.from_numpy(products)))
        rank = min(MOST_COMPONENTS, len(products) - 1, int((variances > self._floor**2).sum()))
        if rank < 1:
            return self.centred[:0]
        rows = self.centred[kept] - self.centred[kept].mean(0)
        return (axes[:, -rank:] / np.sqrt(variances[-rank:])).T @ rows

    def _line(self) -> np.ndarray:
        """The direction of the slope on log n, or on n unless all numbers are positive."""
        scale = np.log(self.numbers) if self.numbers.min() > 0 else self.numbers
        scale = scale - scale.mean()
        slope = scale @ self.centred
        length = np.linalg.norm(slope)
        rises = length > self._floor * np.linalg.norm(scale)
        return slope[None] / length if rises else self.centred[:0]


def orthonormal(directions: ArrayLike) -> np.ndarray:
    """A basis of the span of the rows."""
    rows = torch.from_numpy(np.asarray(directions).astype(np.float64))
    _, sizes, axes = torch.linalg.svd(rows, full_matrices=False)
    return axes[sizes > _NOISE * sizes[0]].numpy()


def seed_of(*key: object) -> int:
    return int.from_bytes(hashlib.sha256(json.dumps(key).encode()).digest()[:7])


def random_basis(rank: int, width: int, *key: object) -> np.ndarray:
    """The same for the same key, whatever else is computed and in whichever order."""
    generator = torch.Generator().manual_seed(seed_of(*key))
    normal = torch.randn(width, rank, generator=generator, dtype=torch.float64)
    return torch.linalg.qr(normal).Q.T.numpy()
