"""The fits apart from distinctness, against plain least squares and planted answers."""

from itertools import product

import numpy as np
import pytest
from scipy import spatial, stats

from numgeom.analyses.measures import distinctness, quartets
from numgeom.analyses.measures.checks import Undefined
from numgeom.analyses.measures.confounds import kinds_like_parity
from numgeom.analyses.measures.gram import gram_of
from numgeom.analyses.measures.permutation import shuffles
from numgeom.analyses.measures.without_one import (
    WithoutOne,
    correlation_without_each,
    mean_without_one,
    over_numbers,
)

NINE = np.arange(1.0, 10)


def residual(points):
    """Of the squared distances, after least squares with a weight for each number."""
    first, second = np.triu_indices(len(points), 1)
    members = np.eye(len(points))[first] + np.eye(len(points))[second]
    squares = spatial.distance.pdist(points, "sqeuclidean")
    return squares - members @ np.linalg.lstsq(members, squares)[0]


def test_a_correlation_without_each_number_is_that_of_the_other_pairs():
    x, y = np.random.default_rng(0).normal(size=(2, 8, 5))
    kept = [np.arange(8) != k for k in range(8)]
    plain = [stats.pearsonr(*(spatial.distance.pdist(p[k]) for p in (x, y)))[0] for k in kept]
    matrices = (spatial.distance.cdist(p, p) for p in (x, y))
    assert correlation_without_each(*matrices) == pytest.approx(plain)


@pytest.mark.parametrize("seed", range(4))
def test_the_best_clusters_are_those_of_least_squares(seed):
    rng, places = np.random.default_rng(seed), np.arange(14)
    points = rng.normal(size=(14, 6)) + seed % 2 * np.eye(6)[places // 5] * 2
    cuts = [(a, 14) for a in range(2, 13)] + [(a, b) for a in (4, 5, 6) for b in range(a + 4, 11)]
    labels = [1 * (places >= a) + (places >= b) for a, b in cuts]
    fits = [stats.pearsonr(residual(points), residual(np.eye(3)[each]))[0] for each in labels]
    found = distinctness.best_clusters(distinctness.arrangement(gram_of(points)), 3)
    assert found.tolist() == labels[np.argmax(fits)].tolist()


def test_a_line_has_all_its_pairings_whatever_its_spacing_and_own_vectors():
    rng = np.random.default_rng(0)
    points = np.column_stack([np.log(NINE), np.diag(rng.uniform(0, 5, 9))])
    expected, orders = quartets.pairings(abs(NINE[:, None] - NINE)), shuffles(9, 5, 0)
    found, shuffled = (quartets.pairings(-gram_of(points), o) for o in (None, orders))
    test = quartets.agreement(NINE < 5, expected, found, shuffled)
    assert test.value == pytest.approx(1) and test.null.max() < 0.9
    for order, signs in zip(orders, shuffled, strict=True):
        assert (signs == quartets.pairings(-gram_of(points[order]))).all()


def test_two_clusters_and_own_vectors_have_no_agreement_with_a_line():
    points = np.column_stack([NINE < 5, np.diag(NINE)])
    expected, found = (
        quartets.pairings(abs(NINE[:, None] - NINE)),
        quartets.pairings(-gram_of(points)),
    )
    assert (expected * found).sum() > 0
    assert quartets.agreement(NINE < 5, expected, found, np.empty(0)).value == 0


def test_vectors_that_differ_only_in_size_have_no_arrangement():
    with pytest.raises(Undefined, match="only in how distinct"):
        distinctness.arrangement(gram_of(np.diag(NINE)))


@pytest.mark.parametrize("numbers", [NINE, np.arange(1.0, 61), 2**NINE])
@pytest.mark.parametrize("exponent", [0, 0.6, 1])
def test_the_exponent_ignores_own_vectors_and_digits(numbers, exponent):
    places = stats.boxcox(numbers, exponent)
    points = np.column_stack([places / places.std(), np.diag(3 * numbers**-0.25), numbers > 9])
    line = distinctness.line_apart(gram_of(points), numbers)
    assert line.exponent == pytest.approx(exponent, abs=0.25 / 3)  # of the grid's step
    assert line.r2[0] > 0.97
    low, middle, high = stats.boxcox(np.linspace(*numbers[[0, -1]], 3), line.exponent[0])
    assert line.bend[0] == pytest.approx(((middle - low) - (high - middle)) / (high - low))


def test_leaving_a_number_out_is_fitting_without_it():
    numbers, rng = np.arange(1.0, 15), np.random.default_rng(0)
    points = np.column_stack([np.log(numbers), numbers > 5, 0.05 * rng.normal(size=(14, 20))])
    whole = distinctness.line_apart(gram_of(points), numbers)
    for place in (1, 7, 12):  # the ends would move the range too
        alone = distinctness.line_apart(
            gram_of(np.delete(points, place, 0)), np.delete(numbers, place)
        )
        assert np.array(whole)[:, place + 1] == pytest.approx(np.array(alone)[:, 0], abs=1e-5)


@pytest.mark.parametrize(("first", "origin"), [(1, 0), (10, 0), (0, -1), (-4, -5), (1900, 1899)])
def test_a_line_counts_from_below_its_numbers_where_a_logarithm_needs_that(first, origin):
    assert distinctness.origin_of(first + np.arange(40.0)) == origin


def test_a_thousand_numbers_are_thinned_without_favouring_a_last_digit():
    kept = distinctness.numbers_for_a_line(np.arange(1.0, 1000))
    assert len(kept) <= 120 and (kept[0], kept[-1]) == (1, 999)
    assert stats.chisquare(np.bincount(kept.astype(int) % 10)).pvalue > 0.05


def test_the_test_over_numbers_of_a_mean_is_the_exact_sign_flip_test():
    values = np.array([0.9, -0.4, 1.3, 0.2, 0.7, -0.1, 0.5])
    found = WithoutOne(NINE[:7], values.mean(), (values.sum() - values) / 6)
    sums = np.array(list(product([-1, 1], repeat=7))) @ values
    assert over_numbers(found, 0).p == np.mean(sums >= values.sum() - 1e-9)


def test_a_part_stays_whole_without_a_number_that_it_lacks():
    first = WithoutOne(NINE[:2], 1, np.array([0.0, 2]))
    second = WithoutOne(NINE[1:3], 5, np.array([4.0, 9]))
    assert mean_without_one([first, second]).values.tolist() == [2.5, 3, 5]


def test_a_kind_that_is_parity_itself_is_no_rival():
    kinds = kinds_like_parity(np.arange(12.0))
    assert np.flatnonzero(kinds["primes"]).tolist() == [2, 3, 5, 7, 11]
    assert np.flatnonzero(kinds["powers of two"]).tolist() == [1, 2, 4, 8]
    assert "multiples of 4" not in kinds_like_parity(np.array([1.0, 3, 4, 5, 8, 12]))
