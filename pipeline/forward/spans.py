"""The subspaces and directions that edits use. Each is fitted to states, never to answers."""

import hashlib
import json
from collections.abc import Collection, Sequence
from functools import cached_property

import torch

MAX_RANK = 17
# Relative to the states' length. Below it, a direction holds nothing but float32 rounding.
_NOISE = 1e-6


class Centroids:
    """The mean state of each number. Every basis has orthonormal rows, and may have none."""

    def __init__(self, numbers: Sequence[float], states: torch.Tensor) -> None:
        """`states` has a row for each of `numbers`, which may repeat."""
        self.numbers, index, counts = torch.tensor(numbers, dtype=torch.float64).unique(
            return_inverse=True, return_counts=True
        )
        sums = torch.zeros(len(counts), states.shape[1], dtype=torch.float64)
        means = sums.index_add_(0, index, states.double()) / counts[:, None]
        self.mean = means.mean(0)
        self.centred = means - self.mean
        self._floor = _NOISE * float(means.norm())

    @cached_property
    def _products(self) -> torch.Tensor:
        return self.centred @ self.centred.T

    @cached_property
    def span(self) -> torch.Tensor:
        return self.span_without(())

    def span_without(self, numbers: Collection[float]) -> torch.Tensor:
        """The leading principal axes of the other numbers' centroids, centred over them."""
        kept = ~torch.isin(self.numbers, torch.tensor(list(numbers), dtype=torch.float64))
        # From the products of the centroids, as `heldout` needs one span for every pair.
        products = self._products[kept][:, kept]
        products = products - products.mean(0) - products.mean(1, keepdim=True) + products.mean()
        variances, axes = torch.linalg.eigh(products)
        rank = min(MAX_RANK, len(products) - 1, int((variances > self._floor**2).sum()))
        if rank < 1:
            return self.centred[:0]
        rows = self.centred[kept] - self.centred[kept].mean(0)
        return (axes[:, -rank:] / variances[-rank:].sqrt()).T @ rows

    @cached_property
    def line(self) -> torch.Tensor:
        """The direction of the slope on log n, or on n unless all numbers are positive."""
        scale = self.numbers.log() if self.numbers.min() > 0 else self.numbers
        scale = scale - scale.mean()
        slope = scale @ self.centred
        rises = slope.norm() > self._floor * scale.norm()
        return slope[None] / slope.norm() if rises else self.centred[:0]

    @cached_property
    def step(self) -> torch.Tensor:
        """Along `line`, and as long as the standard deviation of the centroids on it."""
        return (self.centred @ self.line.T).square().mean(0).sqrt() @ self.line


def orthonormal(directions: torch.Tensor) -> torch.Tensor:
    """A basis of the span of the rows."""
    _, sizes, axes = torch.linalg.svd(directions.double(), full_matrices=False)
    return axes[sizes > _NOISE * sizes[0]]


def random_basis(rank: int, width: int, *key: object) -> torch.Tensor:
    """The same for the same key, whatever else is computed and in whichever order."""
    seed = int.from_bytes(hashlib.sha256(json.dumps(key).encode()).digest()[:7])
    generator = torch.Generator().manual_seed(seed)
    normal = torch.randn(width, rank, generator=generator, dtype=torch.float64)
    return torch.linalg.qr(normal).Q.T


def project(vectors: torch.Tensor, basis: torch.Tensor) -> torch.Tensor:
    return vectors @ basis.T @ basis
