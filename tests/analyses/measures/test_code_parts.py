"""Variance components and the local code, against SciPy, scikit-learn and planted codes."""

import numpy as np
import pytest
from scipy import optimize
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel

from numgeom.analyses import codes
from numgeom.analyses.measures import contest
from numgeom.analyses.measures.code_parts import place_in_list
from numgeom.analyses.measures.components import Components, same, without
from numgeom.analyses.measures.gram import folds_of, gram_of
from numgeom.analyses.measures.regression import KernelRegression
from tests.calibration.contest_worlds import apart, bumps, centroids, digits, table, unit, waves

HUNDRED = np.arange(100.0)


def parts_of(points, numbers=HUNDRED):
    return contest.entrants_of(gram_of(points), numbers, None, None, False, 0).parts


def test_weights_are_least_squares_on_pairs_with_a_term_for_each_row():
    rng, n = np.random.default_rng(0), np.arange(23.0)
    kernels = [same(n % 3), np.exp(-apart(n) / 4), np.outer(n, n), same(n % 2), same(n // 5)]
    gram = gram_of(table(rng, n % 3) + bumps(rng, n, 3) + table(rng, n) / (1 + n[:, None]))
    groups = folds_of(len(n), 0)
    found = Components(kernels, groups).weights(gram)
    assert found.shape == (11, 5) and (found == 0).any()
    for left_out, weights in enumerate(found, -1):
        rows = np.flatnonzero(groups != left_out)
        i, j = rows[np.array(np.triu_indices(len(rows), 1))]
        design = np.column_stack(
            [*(k[i, j] for k in kernels), (np.eye(23)[i] + np.eye(23)[j])[:, rows]]
        )
        least = [0] * 5 + [-np.inf] * len(rows)
        oracle = optimize.lsq_linear(design, gram[i, j], (least, np.inf), "bvls", tol=1e-14)
        assert weights == pytest.approx(oracle.x[:5], abs=1e-6)


def test_kernel_regression_is_a_gaussian_process_refitted_for_each_fold():
    rng, n = np.random.default_rng(0), np.arange(30.0)[:, None]
    y, folds, errors = rng.normal(size=(30, 4)), folds_of(30, 0), 0
    for held in folds == np.arange(10)[:, None]:
        process = GaussianProcessRegressor(RBF(3) + ConstantKernel(1e7), alpha=0.2, optimizer=None)
        errors += ((y[held] - process.fit(n[~held], y[~held]).predict(n[held])) ** 2).sum()
    precision = without(np.linalg.inv(RBF(3)(n) + 0.2 * np.eye(30)), np.ones((30, 1)))
    assert KernelRegression(precision, folds).error(gram_of(y)) == pytest.approx(errors, rel=1e-5)


def test_shares_are_the_planted_ones_and_their_intervals_cover_them():
    planted = {"local": 0.3, "units digit": 0.15, "tens digit": 0.2, "period 5": 0.15, "own": 0.2}
    shares, covered = [], []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        own = unit(table(rng, HUNDRED) / (1 + HUNDRED[:, None]) ** 0.25)
        pieces = bumps(rng, HUNDRED, 4), table(rng, HUNDRED % 10), table(rng, HUNDRED // 10)
        pieces = zip(planted.values(), [*pieces, waves(rng, HUNDRED, 5), own], strict=True)
        parts = parts_of(sum(np.sqrt(share) * piece for share, piece in pieces))
        assert sum(part.share for part in parts.values()) == pytest.approx(1)
        shares.append([parts[name].share for name in planted])
        covered += [parts[name].low <= planted[name] <= parts[name].high for name in planted]
    assert np.mean(shares, axis=0) == pytest.approx(list(planted.values()), abs=0.025)
    assert np.mean(covered) >= 0.85


def test_a_wide_neighbourhood_leaves_each_number_its_own_share():
    found = [parts_of(centroids("bumps of width 8", "0–99", seed))["own"] for seed in range(6)]
    assert np.mean([own.share for own in found]) == pytest.approx(0.2, abs=0.02)


def test_a_place_with_one_cut_cannot_be_confirmed():
    numbers = np.arange(40.0, 60)
    tens = parts_of(digits(np.random.default_rng(0), numbers), numbers)["tens digit"]
    assert tens.share == pytest.approx(0.5, abs=0.1)
    assert tens.present is None and "too seldom" in tens.note


def test_parts_are_listed_from_the_neighbourhood_to_the_own_vectors():
    names = ["local", "period 2.5", "period 10", "1e-3 digit", "units digit", "1e4 digit", "own"]
    assert sorted(sorted(names), key=place_in_list) == names


def test_a_part_that_others_add_up_to_has_no_share():
    evens = 2 * HUNDRED[:50]
    parts = parts_of(digits(np.random.default_rng(0), evens), evens)
    assert np.isnan(parts["units digit"].share) and "cannot tell it" in parts["units digit"].note
    assert parts["tens digit"].present


def test_very_many_numbers_are_sampled(monkeypatch):
    monkeypatch.setattr(contest, "MOST_NUMBERS", 80)
    points, kept = digits(np.random.default_rng(0), HUNDRED), contest.judged_places(100, 0)
    assert len(kept) == 80
    assert codes(points[::-1], HUNDRED[::-1]).fits == codes(points[kept], HUNDRED[kept]).fits
