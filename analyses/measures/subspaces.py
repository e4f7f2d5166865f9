"""Principal subspaces: their dimensionality, their overlap and SVCCA."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .checks import (
    ROUNDING,
    Undefined,
    as_array,
    as_column,
    as_count,
    centred,
    energy,
    normalized,
    require_at_least,
    require_same,
)
from .permutation import Seed, Statistic, shuffled_singular_sums, shuffles, singular_sum

# A component with less than this share of the variance is rounding.
_NEGLIGIBLE = 1e-9
_OF_HALF_PRECISION = 1e-6  # likewise of the sum of squares, in a model that ran in 16 bits


@dataclass(frozen=True)
class Dimensionality:
    k95: int
    k95_standardized: int
    participation_ratio: float


def dimensionality(rows: ArrayLike) -> Dimensionality:
    """How many principal components hold 95% of the variance, before and after z-scoring.

    The participation ratio is sum(variances)² / sum(variances²) over the raw components.
    """
    values = as_array(rows, "rows", 2)
    require_at_least(2, len(values), "sentences")
    deviations = centred(values)
    gram, scales = _smaller_gram(deviations), _inverse_spreads(values, deviations)
    if len(values) < values.shape[1]:
        of_scaled = _smaller_gram(np.multiply(deviations, scales, out=deviations))
    else:
        of_scaled = gram * np.outer(scales, scales)
    return Dimensionality(_k95(gram), _k95(of_scaled), float(gram.trace()) ** 2 / energy(gram))


def subspace_overlap(x: ArrayLike, y: ArrayLike, k: int) -> float:
    """The share of the variance of y's centred rows that lies in x's top k components."""
    first, second = as_array(x, "x", 2), as_array(y, "y", 2)
    require_same("width", first.shape[1], second.shape[1])
    directions = top_directions(centred(first), as_count(k, "k", 1))
    return min(1.0, energy(normalized(centred(second)) @ directions))


def svcca(
    x: ArrayLike,
    y: ArrayLike,
    k: int,
    *,
    numbers: ArrayLike | None = None,
    draws: int = 0,
    rng: Seed = None,
) -> Statistic:
    """The mean canonical correlation of the top k components of z-scored x and y.

    Rows pair up; widths may differ. The null shuffles rows. Give each row's number where rows
    share frames: whole numbers then change places, each one's rows in the order given.
    """
    first, second = as_array(x, "x", 2), as_array(y, "y", 2)
    require_same("number of rows", len(first), len(second))
    count = len(first)
    labels = np.arange(count) if numbers is None else as_column(numbers, "numbers", count)
    frames = np.empty(count, dtype=np.intp)
    for number in np.unique(labels):
        frames[labels == number] = np.arange(np.count_nonzero(labels == number))
    require_paired_rows(count, as_count(k, "k", 1))
    orders = number_shuffles(labels, frames, draws, rng)
    return svcca_of_scores(top_scores(first, k), top_scores(second, k), orders)


def canonical_correlation(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The mean cosine of the principal angles between two sets of orthonormal columns."""
    return np.minimum(1, singular_sum(first, second) / first.shape[-1])


def svcca_of_scores(first: np.ndarray, second: np.ndarray, orders: np.ndarray) -> Statistic:
    null = shuffled_singular_sums(first, second, orders) / first.shape[1]
    return Statistic(float(canonical_correlation(first, second)), null, "greater")


def number_shuffles(numbers: np.ndarray, frames: np.ndarray, draws: int, rng: Seed) -> np.ndarray:
    """Orders of rows in which numbers that have the same frames change places, in every frame."""
    alike: dict[bytes, list[np.ndarray]] = {}
    for number in np.unique(numbers):
        rows = np.flatnonzero(numbers == number)
        alike.setdefault(frames[rows].tobytes(), []).append(rows)
    if draws and all(len(group) == 1 for group in alike.values()):
        raise Undefined("no two numbers have the same frames, so none can be shuffled")
    orders = np.empty((as_count(draws, "draws", 0), len(numbers)), dtype=np.intp)
    generator = None if rng is None else np.random.default_rng(rng)
    for group in map(np.array, alike.values()):
        orders[:, group] = group[shuffles(len(group), draws, generator)]
    return orders


def standardized(rows: np.ndarray) -> np.ndarray:
    """Z-score each column. One that varies only by rounding becomes zeros."""
    deviations = centred(rows)
    deviations *= _inverse_spreads(rows, deviations)
    return deviations


def _inverse_spreads(rows: np.ndarray, deviations: np.ndarray) -> np.ndarray:
    squares, means = np.einsum("ij,ij->j", deviations, deviations), rows[0] - deviations[0]
    varies = squares > ROUNDING**2 * (squares + len(rows) * means**2)
    return np.sqrt(len(rows) / np.where(varies, squares, np.inf))


def top_directions(deviations: np.ndarray, k: int) -> np.ndarray:
    """The top k principal directions of centred rows, as orthonormal columns. It takes stacks."""
    count, width = deviations.shape[-2:]
    variances, vectors = np.linalg.eigh(_smaller_gram(deviations))
    real = variances > _NEGLIGIBLE * variances.sum(axis=-1, keepdims=True)
    if (ranks := np.atleast_1d(real.sum(axis=-1))).min() < k:
        raise Undefined(f"the vectors have rank {ranks[ranks < k][0]}, below k = {k}")
    top = np.ascontiguousarray(vectors[..., -k:])
    return top if width <= count else deviations.mT @ (top / np.sqrt(variances[..., None, -k:]))


def spanned(rows: np.ndarray) -> int:
    """The rank of the rows, without what rounding in any dtype adds to it."""
    squares = np.linalg.eigvalsh(_smaller_gram(rows))
    return int(np.count_nonzero(squares > _OF_HALF_PRECISION * squares.sum()))


def top_scores(rows: np.ndarray, k: int) -> np.ndarray:
    """The scores of z-scored rows on their top k components, as orthonormal columns."""
    return top_directions(standardized(rows).T, k)


def require_paired_rows(count: int, k: int) -> None:
    """With fewer rows, any two k-dimensional subspaces intersect and correlate perfectly."""
    require_at_least(2 * k + 2, count, f"paired sentences for k = {k}")


def _smaller_gram(rows: np.ndarray) -> np.ndarray:
    return rows.mT @ rows if rows.shape[-1] <= rows.shape[-2] else rows @ rows.mT


def _k95(gram: np.ndarray) -> int:
    variances = np.linalg.eigvalsh(gram)[::-1]
    return int(np.argmax(np.cumsum(variances / variances.sum()) >= 0.95 - 1e-12)) + 1
