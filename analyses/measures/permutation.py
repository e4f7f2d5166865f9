"""Permutation nulls."""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal

import numpy as np

from .checks import as_count

Seed = int | np.random.Generator | None
Tail = Literal["greater", "less", "both"]

ALPHA = 0.05

# A draw that equals the observed value but for rounding is as extreme as it.
_TIE = 1e-7
_BATCH_VALUES = 2**18
LEAST_BOUNDED = 24  # columns; see `shuffled_singular_sums`
_LEAST_DECOMPOSED = 24


@dataclass(frozen=True, eq=False)
class Statistic:
    """A value, and the values that it takes with the numbers shuffled (none without draws)."""

    value: float
    null: np.ndarray = field(repr=False)
    tail: Tail

    @property
    def null_mean(self) -> float:
        """NaN without draws."""
        return float(self.null.sum()) / len(self.null) if len(self.null) else math.nan

    @property
    def p(self) -> float:
        """(1 + draws at least as extreme) / (1 + draws); NaN without draws."""
        if not len(self.null):
            return math.nan
        extremity = {"greater": operator.pos, "less": operator.neg, "both": abs}[self.tail]
        extreme = np.count_nonzero(extremity(self.null) >= extremity(self.value) - _TIE)
        return float((1 + extreme) / (1 + len(self.null)))


def shuffles(count: int, draws: int, rng: Seed) -> np.ndarray:
    """One random order of range(count) in each row.

    An integer seed gives the same orders every time, so that tasks can be shuffled in step.
    """
    if not as_count(draws, "draws", 0):
        return np.empty((0, count), dtype=np.intp)
    if rng is None:
        raise ValueError("rng must be a seed or a numpy.random.Generator when draws is above 0.")
    draw = _draw if isinstance(rng, np.random.Generator) else _draw_once
    return draw(count, draws, rng)


def shuffles_in_step(sets: Sequence[np.ndarray], draws: int, seed: int) -> list[np.ndarray]:
    """For each ascending set of numbers, its orders under one shuffle of them all.

    Tasks share their tokens, so a number must take the same place in each. That is possible only
    among numbers that occur in the same sets.
    """
    distinct = list({numbers.tobytes(): numbers for numbers in sets}.values())
    everything = np.unique(np.concatenate(distinct))
    if len(distinct) == 1:
        return [shuffles(len(everything), draws, seed)] * len(sets)
    member = np.array([np.isin(everything, numbers) for numbers in distinct])
    blocks = np.unique(member, axis=1, return_inverse=True)[1].ravel()
    orders, rng = np.empty((draws, len(everything)), np.intp), np.random.default_rng(seed)
    for places in (np.flatnonzero(blocks == block) for block in np.unique(blocks)):
        orders[:, places] = places[shuffles(len(places), draws, rng)]
    own = {
        numbers.tobytes(): (np.cumsum(inside) - 1)[orders[:, inside]]
        for numbers, inside in zip(distinct, member, strict=True)
    }
    return [own[numbers.tobytes()] for numbers in sets]


def _draw(count: int, draws: int, rng: int | np.random.Generator) -> np.ndarray:
    orders = np.random.default_rng(rng).permuted(np.tile(np.arange(count), (draws, 1)), axis=1)
    orders.flags.writeable = False
    return orders


_draw_once = lru_cache(maxsize=8)(_draw)


def in_batches(
    compute: Callable[[np.ndarray], np.ndarray], orders: np.ndarray, values_each: int
) -> np.ndarray:
    """Apply `compute` to as many orders at a time as fit in the processor's cache."""
    if not len(orders):
        return np.empty(0)
    step = max(1, _BATCH_VALUES // values_each)
    return np.concatenate([compute(orders[i : i + step]) for i in range(0, len(orders), step)])


def shuffled_pairs(
    compute: Callable[[np.ndarray], np.ndarray],
    matrix: np.ndarray,
    pairs: tuple[np.ndarray, np.ndarray],
    orders: np.ndarray,
) -> np.ndarray:
    """Apply `compute` to the cells `pairs` of a matrix with rows and columns in each order."""
    first, second = pairs

    def batch(some: np.ndarray) -> np.ndarray:
        cells = (some * len(matrix)).take(first, axis=1) + some.take(second, axis=1)
        return compute(matrix.take(cells))

    return in_batches(batch, orders, len(first))


def shuffled_singular_sums(first: np.ndarray, second: np.ndarray, orders: np.ndarray) -> np.ndarray:
    """The sum of the singular values of first.T @ second[order], for each order.

    With many columns, most draws are not decomposed. The lengths of a product's rows add up to at
    least that sum, so a draw whose bound stays below the unshuffled sum cannot change a p-value.
    Its sum is estimated from its bound, with enough decomposed draws to know their mean to 0.05%.
    """
    if first.shape[1] < LEAST_BOUNDED or len(orders) <= _LEAST_DECOMPOSED:
        return _singular_sums(first, second, orders)
    # The bound is tightest along the principal axes. Orthonormal columns have none, and rounding
    # would choose them. float32 halves the cost.
    squares, rotation = np.linalg.eigh(first.T @ first)
    axes = (first if np.allclose(squares, 1) else first @ rotation).T.astype(np.float32)
    rough = second.astype(np.float32)

    def bound(some: np.ndarray) -> np.ndarray:
        products = axes @ rough.take(some, axis=0)
        return np.sqrt(np.einsum("dij,dij->di", products, products)).sum(axis=1, dtype=np.float64)

    bounds = in_batches(bound, orders, second.size)
    sample = _singular_sums(first, second, orders[:_LEAST_DECOMPOSED])
    spread = np.std(sample / np.maximum(bounds[:_LEAST_DECOMPOSED], 1e-30), ddof=1)
    more = orders[_LEAST_DECOMPOSED : math.ceil((spread / 5e-4) ** 2)]
    sample = np.append(sample, _singular_sums(first, second, more))
    sums = bounds * min(1.0, sample.sum() / max(bounds[: len(sample)].sum(), 1e-30))
    sums[: len(sample)] = sample
    close = np.flatnonzero(bounds >= 0.999 * singular_sum(first, second))
    close = close[close >= len(sample)]
    sums[close] = _singular_sums(first, second, orders[close])
    return sums


def _singular_sums(first: np.ndarray, second: np.ndarray, orders: np.ndarray) -> np.ndarray:
    def batch(some: np.ndarray) -> np.ndarray:
        products = first.T @ second.take(some, axis=0)
        # Faster than an SVD, and exact to about 1e-8.
        squares = np.linalg.eigvalsh(products.mT @ products)
        return np.sqrt(np.where(squares > 1e-15 * squares[:, -1:], squares, 0)).sum(axis=1)

    return in_batches(batch, orders, second.size)


def singular_sum(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The sum of the singular values of first.T @ second. It takes stacks."""
    return np.linalg.svd(first.mT @ second, compute_uv=False).sum(axis=-1)
