"""Regressions on features or a kernel, scored on held-out rows from a Gram matrix alone."""

import math
from functools import cached_property

import numpy as np
import scipy

from .checks import energy, inner
from .code_features import is_real, span_of
from .gram import errors_without_folds


class Regression:
    """All that depends only on the features and the folds, so that many tasks can share it.

    The held-out predictions of rows Y are `weights @ bases.T @ Y`, with a block of columns for each
    fold. The sum of their squared errors is the trace of M Y Y', where M = I + UV' + VU' for
    U = `bases` and V = `_partners`. M is never formed, as it has numbers² cells for each code.
    """

    def __init__(self, features: np.ndarray, folds: np.ndarray) -> None:
        count = len(features)
        self.span = span_of(features)
        training = (np.arange(folds.max() + 1)[:, None] != folds)[:, :, None]
        sizes = training.sum(axis=1, keepdims=True)
        deviations = features - (training * features).sum(axis=1, keepdims=True) / sizes
        left, values, right = np.linalg.svd(training * deviations, full_matrices=False)
        # What the training rows leave open, such as a digit that none has, gets no weight.
        inverse = np.divide(1, values, out=np.zeros_like(values), where=is_real(values))
        weights = ~training * (deviations @ right.mT) * inverse[:, None]
        bases = np.concatenate([training / np.sqrt(sizes), left], axis=2)
        weights = np.concatenate([~training / np.sqrt(sizes), weights], axis=2)
        used = weights.any(axis=1).ravel()
        self.bases, weights = (np.hstack(list(part))[:, used] for part in (bases, weights))
        self._partners = self.bases @ (weights.T @ weights) / 2 - weights
        # How many times a number's own noise is carried into the worst-placed prediction.
        self.leverage = float(np.vecdot(weights, weights).max())
        self.freedom = count - 1 - self.n_features
        self._products: dict[Regression, float] = {}

    @property
    def n_features(self) -> int:
        return self.span.shape[1]

    def error(self, gram: np.ndarray) -> np.ndarray:
        """The sum of the squared errors on held-out rows. It takes stacks."""
        return np.maximum(0, np.linalg.trace(gram) + 2 * inner(self._partners, gram @ self.bases))

    def holds(self, other: "Regression") -> bool:
        """Whether it can express all that the other can, and more."""
        beyond = other.span - self.span @ (self.span.T @ other.span)
        return self.n_features > other.n_features and bool(np.all(abs(beyond) < 1e-6))

    def form(self, columns: np.ndarray) -> np.ndarray:
        """(M - I) @ columns."""
        return self.bases @ (self._partners.T @ columns) + self._partners @ (self.bases.T @ columns)

    def product(self, other: "Regression | KernelRegression") -> float:
        """The trace of the product of the two M - I."""
        if isinstance(other, KernelRegression):
            return 2 * float(np.vdot(self.bases, other.form(self._partners)))
        if other not in self._products:
            (u, v), (x, y) = (self.bases, self._partners), (other.bases, other._partners)
            self._products[other] = 2 * float(np.vdot(u.T @ x, v.T @ y) + np.vdot(u.T @ y, v.T @ x))
        return self._products[other]


class KernelRegression:
    """The same for a kernel, given the inverse of the rows' covariance. Here M is formed."""

    def __init__(self, precision: np.ndarray, folds: np.ndarray) -> None:
        errors = errors_without_folds(precision, folds)
        self._form = errors.T @ errors - np.eye(len(folds))

    def error(self, gram: np.ndarray) -> np.ndarray:
        return np.maximum(0, np.linalg.trace(gram) + inner(self._form, gram))

    def form(self, columns: np.ndarray) -> np.ndarray:
        return self._form @ columns

    def product(self, other: "Regression | KernelRegression") -> float:
        if isinstance(other, Regression):
            return other.product(self)
        return float(np.vdot(self._form, other._form))


Predictor = Regression | KernelRegression


class Residuals:
    """What a regression leaves of some rows, taken as noise that each row draws for itself."""

    def __init__(self, gram: np.ndarray, regression: Regression) -> None:
        self._gram, self._span, self._freedom = gram, regression.span, regression.freedom
        along = gram @ self._span
        self._fitted = self._span.T @ along
        self._across = along - self._span @ self._fitted

    @cached_property
    def _squared_covariance(self) -> float:
        """The trace of the square of the noise's covariance, without bias (Srivastava's)."""
        squares = energy(self._gram) - energy(self._fitted) - 2 * energy(self._across)
        trace, freedom = self._gram.trace() - self._fitted.trace(), self._freedom
        return max(0.0, (squares - trace**2 / freedom) / (max(freedom - 1, 1) * (freedom + 2)))

    def margin(self, first: Predictor, second: Predictor) -> float:
        """Half the 95% interval of the difference of two regressions' errors, under new noise.

        The difference is a quadratic form in the rows, so its variance has a closed form: one
        term for noise against the fitted code, and one for noise against itself.
        """
        moved = first.form(self._span) - second.form(self._span)
        against_code = np.vdot(self._across.T @ self._across, moved.T @ moved) / self._freedom
        # The fitted code holds noise too, which the second term counts already.
        against_code = max(0, against_code - energy(moved) * self._squared_covariance)
        size = first.product(first) + second.product(second) - 2 * first.product(second)
        variance = 4 * against_code + 2 * max(size, 0) * self._squared_covariance
        return float(scipy.special.stdtrit(self._freedom, 0.975)) * math.sqrt(max(variance, 0))
