from functools import cache
from itertools import combinations

import numpy as np
import pytest
from scipy import spatial, stats
from scipy.spatial.distance import pdist
from sklearn.linear_model import LinearRegression

from numgeom.analyses import measures
from numgeom.analyses.measures.permutation import shuffles
from numgeom.analyses.measures.predictors import edit_distances, number_predictors
from tests.analyses.planted import NUMBERS, line_code


def scipy_procrustes(x, y):
    width = max(x.shape[1], y.shape[1])
    return spatial.procrustes(*(np.pad(z, [(0, 0), (0, width - z.shape[1])]) for z in (x, y)))[2]


def scipy_rsa(x, y):
    return stats.spearmanr(pdist(x), pdist(y)).statistic


def feature_space_cka(x, y):
    x, y = x - x.mean(axis=0), y - y.mean(axis=0)
    return np.linalg.norm(y.T @ x) ** 2 / (np.linalg.norm(x.T @ x) * np.linalg.norm(y.T @ y))


@pytest.mark.parametrize("rows, widths", [(9, (40, 40)), (9, (30, 4)), (25, (3, 6)), (4, (4, 5))])
@pytest.mark.parametrize(
    "measure, oracle",
    [
        (measures.procrustes, scipy_procrustes),
        (measures.rsa, scipy_rsa),
        (measures.linear_cka, feature_space_cka),
    ],
)
def test_values_and_nulls_match_the_oracle(measure, oracle, rows, widths):
    rng = np.random.default_rng(rows)
    x, y = (rng.normal(size=(rows, width)) + 3 for width in widths)
    found = measure(x, y, draws=5, rng=1)
    assert found.value == pytest.approx(oracle(x, y), abs=1e-12)
    assert found.null == pytest.approx([oracle(x, y[o]) for o in shuffles(rows, 5, 1)], abs=1e-7)


def test_noise_has_a_tiny_disparity_that_its_null_explains():
    x, y = np.random.default_rng(0).normal(size=(2, 9, 768))
    found = measures.procrustes(x, y, draws=199, rng=0)
    assert [found.value, found.null_mean] == pytest.approx([0.006, 0.006], abs=0.002)


def test_a_draw_that_changes_nothing_counts_as_extreme():
    x = np.random.default_rng(0).normal(size=(3, 50))
    unchanged = (shuffles(3, 99, 0) == np.arange(3)).all(axis=1).sum()
    assert measures.procrustes(x, x, draws=99, rng=0).p == (1 + unchanged) / 100


def test_rdm_fits_match_scipy_and_scikit_learn():
    rng = np.random.default_rng(0)
    centroids = line_code(rng)
    distances, predictors = pdist(centroids), number_predictors(NUMBERS)
    predictors["ratings"] = np.where(np.arange(36) % 4, distances + rng.normal(size=36), np.nan)
    found = measures.rdm_fits(centroids, predictors, draws=4, rng=0)
    covered = ~np.isnan(predictors["ratings"])

    def r2(names):
        design = np.column_stack([predictors[name][covered] for name in names])
        return LinearRegression().fit(design, distances[covered]).score(design, distances[covered])

    for name, values in predictors.items():
        known = ~np.isnan(values)
        rho = [
            stats.spearmanr(values[known], pdist(centroids[order])[known]).statistic
            for order in [np.arange(9), *shuffles(9, 4, 0)]
        ]
        assert [found[name].rho.value, *found[name].rho.null] == pytest.approx(rho)
        assert found[name].n_pairs == known.sum()
        assert found[name].unique_r2 == pytest.approx(r2(predictors) - r2(set(predictors) - {name}))
    assert max(found, key=lambda name: found[name].unique_r2) == "log_distance"


def test_a_predictor_is_judged_on_the_numbers_that_it_covers():
    centroids = np.random.default_rng(0).normal(size=(7, 10))
    numbers = np.array([-2, 0, 0.5, 1, 2, 3, 7])
    predictors = number_predictors(numbers)
    found = measures.rdm_fits(centroids, predictors)
    for name, keep, places in (
        ("log_distance", numbers > 0, np.log(numbers[2:])),
        ("parity", numbers != 0.5, np.array([0, 0, 1, 0, 1, 1])),
    ):
        expected = stats.spearmanr(pdist(centroids[keep]), pdist(places[:, None]).round(9))
        assert found[name].rho.value == pytest.approx(expected.statistic)


def test_small_distances_keep_their_ranks_beside_huge_ones():
    numbers = np.array([1, 2, 4, 8, 1e15])
    centroids = np.array([1, 2, 4, 8, 1e3])[:, None]
    predictor = number_predictors(numbers)["distance"]
    expected = stats.spearmanr(pdist(centroids), predictor).statistic
    assert measures.rdm_fits(centroids, {"d": predictor})["d"].rho.value == pytest.approx(expected)


def test_edit_distances_follow_the_recursive_definition():
    @cache
    def levenshtein(a, b):
        if not a or not b:
            return len(a) + len(b)
        replaced = levenshtein(a[1:], b[1:]) + (a[0] != b[0])
        return min(replaced, levenshtein(a[1:], b) + 1, levenshtein(a, b[1:]) + 1)

    words = ["7", "17", "seven", "seventeen", "one hundred", "fünf", "twenty-one", "neves", "一"]
    assert list(edit_distances(words)) == [levenshtein(*pair) for pair in combinations(words, 2)]
