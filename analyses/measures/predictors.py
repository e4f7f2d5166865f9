"""Which properties of number pairs predict the distances between their vectors."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import scipy
from numpy.typing import ArrayLike

from .checks import Undefined, as_array, require_at_least, unit
from .pairs import pairs_of, rounded, upper_pairs
from .permutation import Seed, Statistic, shuffled_pairs, shuffles
from .shapes import Shape, shuffled_products, unit_ranks


@dataclass(frozen=True)
class RdmFit:
    rho: Statistic  # Spearman's, with a two-sided test
    unique_r2: float  # NaN where the joint fit has too few pairs
    n_pairs: int


def rdm_fits(
    centroids: ArrayLike, predictors: Mapping[str, ArrayLike], *, draws: int = 0, rng: Seed = None
) -> dict[str, RdmFit]:
    """Compare the Euclidean distances between rows with each predictor.

    A predictor has a value for each pair of rows, in the order of `scipy.spatial.distance.pdist`,
    and NaN for a pair that it does not cover. `unique_r2` is the R² that a linear fit loses without
    it, among the predictors that cover at least half of its pairs, on the pairs that all cover.
    """
    shape = Shape(as_array(centroids, "centroids", 2))
    expected = (math.comb(len(shape), 2),)
    columns = {name: np.asarray(values, dtype=np.float64) for name, values in predictors.items()}
    for name, values in columns.items():
        if values.shape != expected or np.isinf(values).any():
            raise ValueError(f"Predictor {name!r} must hold {expected[0]} finite values or NaN.")
        try:
            require_usable(values)
        except Undefined as error:
            raise Undefined(f"Predictor {name!r}: {error}") from None
    return {name: fit_predictor(shape, name, columns, draws, rng) for name in columns}


def require_usable(predictor: np.ndarray) -> None:
    known = predictor[~np.isnan(predictor)]
    require_at_least(3, len(known), "pairs with a value")
    if not np.ptp(known):
        raise Undefined("the predictor is the same for all pairs")


def fit_predictor(
    shape: Shape, name: str, predictors: Mapping[str, np.ndarray], draws: int, rng: Seed
) -> RdmFit:
    own = predictors[name]
    covered = ~np.isnan(own)
    rivals = [
        values
        for other, values in predictors.items()
        if other != name and 2 * np.count_nonzero(covered & ~np.isnan(values)) >= covered.sum()
    ]
    rho = _rank_correlation(shape, own, draws, rng)
    return RdmFit(rho, _unique_r2(shape.distances(), np.array([own, *rivals])), int(covered.sum()))


def _rank_correlation(shape: Shape, predictor: np.ndarray, draws: int, rng: Seed) -> Statistic:
    covered = ~np.isnan(predictor)
    first, second = (side[covered] for side in upper_pairs(len(shape)))
    # Only the numbers that the predictor knows change places.
    known = np.union1d(first, second)
    if len(known) < len(shape):
        shape = Shape(shape.coordinates[known])
        first, second = np.searchsorted(known, first), np.searchsorted(known, second)
    ranks, orders = unit_ranks(predictor[covered]), shuffles(len(known), draws, rng)
    if len(ranks) == len(shape.ranks):
        null = shuffled_products(ranks, shape.ranks, orders)
        return Statistic(float(np.clip(ranks @ shape.ranks, -1, 1)), null, "both")
    # With pairs missing, every shuffle brings other distances in, which need ranking anew.
    distances = scipy.spatial.distance.squareform(shape.distances())
    observed = unit_ranks(distances[first, second])
    if not observed.any():
        raise Undefined("the pairs that the predictor covers are all equally far apart")
    null = shuffled_pairs(lambda d: unit_ranks(d) @ ranks, distances, (first, second), orders)
    return Statistic(float(np.clip(observed @ ranks, -1, 1)), null, "both")


def _unique_r2(distances: np.ndarray, predictors: np.ndarray) -> float:
    """Of the first predictor."""
    covered = ~np.isnan(predictors).any(axis=0)
    if covered.sum() < len(predictors) + 2:
        return math.nan
    # Scaled first, as the square of a p-value such as 1e-200 is 0.
    scales = np.abs(predictors[:, covered]).max(axis=1, keepdims=True)
    columns = unit(predictors[:, covered] / np.where(scales > 0, scales, 1))
    target = unit(distances[covered])
    gram, products = columns @ columns.T, columns @ target

    def r2(start: int) -> float:
        weights = np.linalg.lstsq(gram[start:, start:], products[start:], rcond=1e-12)[0]
        return float(weights @ products[start:])

    return max(0.0, r2(0) - r2(1))


def number_predictors(numbers: np.ndarray) -> dict[str, np.ndarray]:
    """For the pairs of ascending numbers. Logs need positive numbers, and parity whole ones."""
    pairs = pairs_of(numbers)
    first, second = pairs.cells
    parity = np.where(numbers % 1 == 0, numbers % 2, np.nan)
    positive = np.where(numbers > 0, numbers, np.nan)
    return {
        "distance": pairs.distance,
        "log_distance": np.log(rounded(positive[second] / positive[first])),
        "parity": np.abs(parity[second] - parity[first]),
    }


def circular_distances(numbers: np.ndarray, cycle: int) -> np.ndarray:
    """For the pairs of ascending numbers, the shorter way round."""
    onward = pairs_of(numbers).distance % cycle
    return rounded(np.minimum(onward, cycle - onward))


def noise_ceiling(
    participants: np.ndarray, pairs: np.ndarray, values: np.ndarray
) -> tuple[float, float, int]:
    """The ρ that a true model could reach on noisy people, from one value a person and pair.

    Each person is correlated with the mean of the others (the lower bound) and of all (the upper),
    on the pairs that both have, and the results are averaged. The third value counts the people
    left out for sharing fewer than three pairs with the others, or for values that do not vary.
    """
    require_at_least(6, len(values), "values")
    people, pairs = (np.unique(keys, return_inverse=True)[1] for keys in (participants, pairs))
    totals, counts = np.bincount(pairs, values)[pairs], np.bincount(pairs)[pairs]
    of_all = rounded(totals / counts)
    of_others = rounded((totals - values) / np.maximum(counts - 1, 1))
    bounds = []
    for own in np.split(np.argsort(people), np.cumsum(np.bincount(people))[:-1]):
        shared = own[counts[own] > 1]
        if len(shared) >= 3 and np.ptp(values[shared]):
            low = unit_ranks(values[shared]) @ unit_ranks(of_others[shared])
            bounds.append((low, unit_ranks(values[own]) @ unit_ranks(of_all[own])))
    require_at_least(2, len(bounds), "participants who share three pairs with the others")
    low, high = np.clip(np.mean(bounds, axis=0), -1, 1)
    return float(low), float(high), int(people.max()) + 1 - len(bounds)


def edit_distances(words: Sequence[str]) -> np.ndarray:
    """Levenshtein's distance for `upper_pairs`, one word against all later ones at a time."""
    lengths = np.array([len(word) for word in words])
    letters = np.array([[ord(c) for c in word.ljust(lengths.max())] for word in words]).T
    steps = np.arange(lengths.max() + 1, dtype=np.int32)[:, None]
    found = []
    for place, word in enumerate(words[:-1], start=1):
        others = letters[:, place:]
        costs = np.repeat(steps, others.shape[1], axis=1)
        for letter in word:
            replaced = costs[:-1] + (others != ord(letter))
            costs += 1
            np.minimum(costs[1:], replaced, out=costs[1:])
            costs = np.minimum.accumulate(costs - steps, axis=0) + steps  # insertions
        found.append(costs[lengths[place:], np.arange(others.shape[1])])
    return np.concatenate(found).astype(np.float64)
