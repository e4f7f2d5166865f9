"""Variance components: a Gram matrix as a sum of kernels, with weights of 0 or more.

A kernel says how alike each two rows would be if one part made up the whole code.
"""

from collections.abc import Sequence

import numpy as np
import scipy

_RIDGE = 1e-9  # only settles what the kernels leave open
_ALIASED = 1e-6  # of a kernel's sum of squares


class Components:
    """All that depends only on the kernels, so that many tasks can share it.

    The fit is least squares on the pairs of different rows, with a free term for each row. So a
    vector that a row has to itself, of whatever length, is given to no kernel. Fit 0 uses all rows,
    and with `groups`, each further fit leaves out one group.
    """

    def __init__(self, kernels: Sequence[np.ndarray], groups: np.ndarray | None = None) -> None:
        groups = np.zeros(len(kernels[0]), np.intp) if groups is None else groups
        count, size = groups.max() + 1, np.bincount(groups).max()
        kept = np.vstack([np.ones(count), *(1 - np.eye(count) if count > 1 else ())])
        self._rows = kept[:, groups].T
        self._sizes = self._rows.sum(axis=0)
        # Pairs are laid out in a block for each two groups, so that all fits share one product.
        first, second = np.triu_indices(count)
        self._pairs = kept[:, first] * kept[:, second] * np.where(first < second, 2, 1)
        block = np.empty((count, count), np.intp)
        block[first, second] = block[second, first] = np.arange(len(first))
        within = np.empty_like(groups)
        for group in range(count):
            within[groups == group] = np.arange(np.count_nonzero(groups == group))
        cell = within[:, None] * size + within
        self._cells = block[groups][:, groups], np.where(groups[:, None] > groups, cell.T, cell)
        self._blocks = np.zeros((len(first), len(kernels), size**2))
        for place, kernel in enumerate(kernels):
            self._blocks[:, place][self._cells] = _hollow(kernel)
        self._diagonals = np.array([kernel.diagonal() for kernel in kernels])
        self._sums = np.stack([self._row_sums(kernel) for kernel in kernels], axis=1)
        self._variances = np.stack([self._variance(kernel) for kernel in kernels], axis=1)
        normal = self._products(self._blocks, self._sums)
        squares = np.linalg.diagonal(normal)
        # A kernel that sets only one row apart is that row's own term.
        real = squares > _RIDGE * (self._variances * self._sizes[:, None]) ** 2 + _RIDGE**2
        self._scales = real / np.sqrt(np.where(real, squares, 1))
        normal *= self._scales[:, :, None] * self._scales[:, None]
        self._roots = _root(normal, real)
        self._inverse_roots = np.linalg.inv(self._roots)

    def aliased(self) -> np.ndarray:
        """For each kernel, whether the earlier ones add up to it."""
        return (self._roots[0].diagonal() ** 2 < _ALIASED) | (self._scales[0] == 0)

    def weights(
        self, gram: np.ndarray, first: int | None = None, fits: int | None = None
    ) -> np.ndarray:
        """A row for each fit, or for the first `fits`, from all kernels or from the `first`."""
        blocks = np.zeros_like(self._blocks[:, :1])
        blocks[:, 0][self._cells] = _hollow(gram)
        products = self._products(blocks, self._row_sums(gram)[:, None])[:, :, 0] * self._scales
        targets = np.matvec(self._inverse_roots, products)[:fits, :first]
        found = [
            scipy.optimize.nnls(root[:first, :first].T, target, maxiter=1000)[0]
            for root, target in zip(self._roots, targets, strict=False)
        ]
        return np.array(found) * self._scales[:fits, :first]

    def shares(self, gram: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Of the variance, in each fit. They add up to 1 at most."""
        parts = weights * self._variances
        whole = np.maximum(self._variance(gram), parts.sum(axis=1))
        return parts / np.where(whole > 0, whole, 1)[:, None]

    def combined(self, weights: np.ndarray) -> np.ndarray:
        """The sum of the first kernels with these weights."""
        kernel = (weights @ self._blocks[:, : len(weights)])[self._cells]
        np.fill_diagonal(kernel, weights @ self._diagonals[: len(weights)])
        return kernel

    def _row_sums(self, matrix: np.ndarray) -> np.ndarray:
        return (self._rows * (matrix @ self._rows - matrix.diagonal()[:, None])).T

    def _variance(self, matrix: np.ndarray) -> np.ndarray:
        mean = np.vecdot(self._rows.T, self._rows.T @ matrix) / self._sizes
        return (matrix.diagonal() @ self._rows - mean) / (self._sizes - 1)

    def _products(self, blocks: np.ndarray, sums: np.ndarray) -> np.ndarray:
        """With each kernel, once the rows' terms are out (Székely and Rizzo's U-centring)."""
        sizes = self._sizes[:, None, None]
        plain = np.tensordot(self._pairs, self._blocks @ blocks.mT, 1)
        totals = self._sums.sum(axis=2)[:, :, None] * sums.sum(axis=2)[:, None]
        return plain + (totals / (sizes - 1) - 2 * self._sums @ sums.mT) / (sizes - 2)


def same(values: np.ndarray) -> np.ndarray:
    """The kernel of a vector for each value."""
    return (values[:, None] == values).astype(float)


def without(precision: np.ndarray, features: np.ndarray) -> np.ndarray:
    """The inverse of a covariance, once any amount of these features is allowed beside it."""
    along = precision @ features
    normal = features.T @ along
    normal[np.diag_indices_from(normal)] += _RIDGE * normal.trace()
    return precision - along @ np.linalg.solve(normal, along.T)


def _hollow(matrix: np.ndarray) -> np.ndarray:
    return matrix - np.diag(matrix.diagonal())


def _root(normal: np.ndarray, real: np.ndarray) -> np.ndarray:
    """Cholesky's, with a ridge that outweighs any rounding below zero."""
    ridge = _RIDGE - 2 * np.minimum(np.linalg.eigvalsh(normal)[:, :1], 0) + ~real
    return np.linalg.cholesky(normal + ridge[:, :, None] * np.eye(normal.shape[1]))
