"""A comparison's margin for each pair of numbers, and how sure a statistic of those is.

A pair recurs over frames and orders, so it gets one value. A number recurs over pairs, so an
interval leaves out each number with all its pairs, as it does each frame.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
import scipy

from ..inference.jackknife import Estimate, standard_error
from ..inference.resampling import Resampling
from ..inference.rows import CORRELATION, Row
from ..measures.checks import Undefined, require_at_least, unit
from ..measures.pairs import rounded
from ..measures.permutation import Statistic, in_batches, shuffles
from ..measures.shapes import unit_ranks

ROUNDING = 1e-4  # margins that differ by less are equal
_MOST_GROUPS = 19  # a prime, so that no group is that of a last digit
_MOST_PAIRS = 5000

# Of each pair's margin, and the pairs that count. It may give several values at once.
Measure = Callable[[np.ndarray, np.ndarray], Any]


@dataclass(frozen=True, eq=False)
class PairMargins:
    low: np.ndarray
    high: np.ndarray
    margins: np.ndarray  # less what the wording and the order add
    without_frames: (
        np.ndarray
    )  # a row for each frame that is left out; NaN for pairs it takes along
    bias: np.ndarray  # half the difference between the two sides; NaN for a pair with one
    bias_without_frames: np.ndarray
    # Pairs that never meet in one wording and order, even through others, are different parts:
    # a difference between them may be a mere bias.
    parts: np.ndarray

    @cached_property
    def numbers(self) -> np.ndarray:
        return np.union1d(self.low, self.high)

    @cached_property
    def places(self) -> np.ndarray:
        """Of the lows and of the highs, among the numbers."""
        return np.searchsorted(self.numbers, [self.low, self.high])

    @cached_property
    def distance(self) -> np.ndarray:
        return rounded(self.high - self.low)

    @cached_property
    def is_standard(self) -> np.ndarray:
        """For each number, whether every pair holds it."""
        return np.bincount(self.places.ravel()) == len(self.low)

    @cached_property
    def part_columns(self) -> np.ndarray:
        return (self.parts[:, None] == np.unique(self.parts)).astype(float)

    def where(self, keep: np.ndarray) -> "PairMargins":
        return PairMargins(*(getattr(self, name)[..., keep] for name in self.__dataclass_fields__))

    def sampled(self, row: Row, seed: int) -> "PairMargins":
        if len(self.low) <= _MOST_PAIRS:
            return self
        row.note(f"from {_MOST_PAIRS:,} of its {len(self.low):,} pairs, drawn at random")
        return self.where(np.random.default_rng(seed).permutation(len(self.low)) < _MOST_PAIRS)

    def of_bias(self) -> "PairMargins":
        biases = replace(self, margins=self.bias, without_frames=self.bias_without_frames)
        return biases.where(~np.isnan(self.bias))

    def require(self, numbers: int, what: str = "") -> None:
        require_at_least(numbers, int((~self.is_standard).sum()), f"{what}numbers")

    def replicated(self, measure: Measure) -> tuple[Any, dict[str, np.ndarray]]:
        """The measure, and its values with each group of numbers and each frame left out."""
        groups = np.where(self.is_standard, -1, (np.cumsum(~self.is_standard) - 1) % _MOST_GROUPS)
        kept = [(groups[self.places] != group).all(axis=0) for group in range(groups.max() + 1)]
        replicates = {"numbers": np.array([measure(self.margins, keep) for keep in kept])}
        if len(self.without_frames):
            rest = [measure(margins, ~np.isnan(margins)) for margins in self.without_frames]
            replicates["frames"] = np.array(rest)
        return measure(self.margins, np.ones(len(self.low), bool)), replicates

    def estimate(self, measure: Measure) -> Estimate:
        value, replicates = self.replicated(measure)
        return Estimate(float(value), {**replicates})


def pair_margins(prompts: pl.DataFrame) -> PairMargins:
    """From the prompts of a `Comparison`."""
    ends, pairs = np.unique(prompts["low", "high"].to_numpy(), axis=0, return_inverse=True)
    pairs, cells = pairs.ravel(), prompts["cell"].to_numpy().astype(int)
    margins, side = prompts["margin"].to_numpy(), prompts["side"].to_numpy()
    count, ones = len(ends), np.ones(len(pairs))
    links = scipy.sparse.csr_array((ones, (pairs, cells)))
    graph = scipy.sparse.block_array([[None, links], [links.T, None]])
    parts = scipy.sparse.csgraph.connected_components(graph, directed=False)[1][:count]
    # Each cell's offset, fitted beside a value for each pair. In a full design it is its mean.
    sizes = np.bincount(pairs)
    within = margins - (np.bincount(pairs, margins) / sizes)[pairs]
    normal = scipy.sparse.diags_array(links.sum(axis=0)) - links.T @ (links / sizes[:, None])
    offsets = scipy.sparse.linalg.lsqr(normal, np.bincount(cells, within), atol=1e-12, btol=1e-12)
    levelled = margins - offsets[0][cells]

    def means(values: np.ndarray, keep: np.ndarray) -> np.ndarray:
        counts = np.bincount(pairs[keep], minlength=count)
        return np.bincount(pairs[keep], values[keep], count) / np.where(counts, counts, np.nan)

    def bias(keep: np.ndarray) -> np.ndarray:
        return (means(margins, keep & side) - means(margins, keep & ~side)) / 2

    frames = prompts["frame"].fill_null(0).to_numpy()
    rests = [frames != frame for frame in np.unique(frames)] if np.ptp(frames) else []
    # A frame that holds one side alone, as where each order has its own template, stays in.
    biases = [found for keep in rests if not np.isnan(found := bias(keep)).all()]
    return PairMargins(
        ends[:, 0],
        ends[:, 1],
        means(levelled, ones > 0),
        np.array([means(levelled, keep) for keep in rests]).reshape(-1, count),
        bias(ones > 0),
        np.array(biases if len(biases) > 1 else []).reshape(-1, count),
        parts,
    )


def rest_of(values: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """What a least-squares fit leaves. `values` may have a column for each of several fits."""
    inverse = np.linalg.pinv(columns.T @ columns, rcond=1e-10, hermitian=True)
    return values - columns @ (inverse @ (columns.T @ values))


def put_correlation(
    row: Row,
    prefix: str,
    pairs: PairMargins,
    predictor: Callable[[np.ndarray, np.ndarray], np.ndarray],
    beside: np.ndarray,
    resampling: Resampling,
) -> None:
    """Spearman's ρ of the margins, with the columns `beside` held fixed, and its test.

    `predictor` gives ranks for the places of the pairs' lows and highs, or for stacks of them.
    """
    own = predictor(*pairs.places)
    if np.std(rest_of(own, beside)) <= 0.02 * np.std(own) or not np.ptp(own):
        raise Undefined("the pairs do not differ in it")

    def ranked(margins: np.ndarray, columns: np.ndarray) -> np.ndarray:
        rest = rest_of(margins, columns)
        # What is left of a smooth curve is no noise, and in ranks it would count for much.
        if np.std(rest) <= max(ROUNDING, 0.02 * np.std(margins)):
            return np.zeros(len(rest))
        return unit(rest_of(unit_ranks(rest.round(8)), columns))

    def rho(margins: np.ndarray, keep: np.ndarray) -> float:
        rest = rest_of(predictor(*pairs.places[:, keep]), beside[keep]).round(8)
        return float(ranked(margins[keep], beside[keep]) @ unit(rest)) if keep.any() else 0

    if not (observed := ranked(pairs.margins, beside)).any():
        raise Undefined("the margins do not vary")
    axes = scipy.linalg.orth(beside)

    def shuffled(orders: np.ndarray) -> np.ndarray:
        values = predictor(*np.sort(orders[:, pairs.places], axis=1).swapaxes(0, 1))
        return unit((values - values @ axes @ axes.T).round(8)) @ observed

    # A standard keeps its place, or the shuffled pairs would be of another design.
    free = np.flatnonzero(~pairs.is_standard)
    orders = np.tile(np.arange(len(pairs.numbers)), (resampling.settings.draws, 1))
    orders[:, free] = free[shuffles(len(free), len(orders), resampling.seed)]
    estimate = pairs.estimate(rho)
    test = Statistic(estimate.value, in_batches(shuffled, orders, len(own)), "both")
    row.put_estimate(f"{prefix}rho", estimate, CORRELATION)
    put_test(row, test, estimate, f"null_{prefix}rho", f"{prefix}p")


def put_test(row: Row, test: Statistic, estimate: Estimate, null: str, p: str) -> None:
    """The larger of the p-values of the draws and of the jackknife.

    Shuffles alone pass a model that happens to like the larger numbers, as a liking raises some
    of a number's margins and lowers others. The jackknife alone is too sure of very few numbers.
    Frames add nothing to the doubt if each shows the effect: with three, no effect would pass
    that is merely much stronger in one.
    """
    row.put_test(test, null, p)
    replicates = dict(estimate.replicates or {})
    if (rest := replicates.get("frames")) is not None:
        of_each = len(rest) * estimate.value - (len(rest) - 1) * rest
        if (of_each * estimate.value > 0).all():
            del replicates["frames"]
    error, freedom = standard_error(replicates)
    if error:
        tail = scipy.special.stdtr(freedom, -abs(estimate.value) / error)
        row.put(**{p: max(test.p, 2 * float(tail))})
