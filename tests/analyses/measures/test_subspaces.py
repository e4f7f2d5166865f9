import numpy as np
import pytest
from scipy import linalg, stats
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression

from numgeom.analyses import measures
from numgeom.analyses.measures.subspaces import number_shuffles
from tests.analyses.planted import NUMBERS, world

SIZES = [(45, 120), (60, 12)]


def two_tasks(rows, width):
    return np.random.default_rng(rows).normal(size=(2, rows, width)) * np.geomspace(1, 9, width) + 5


@pytest.mark.parametrize("rows, width", SIZES)
def test_dimensionality_matches_pca(rows, width):
    x = two_tasks(rows, width)[0]
    found, variances = measures.dimensionality(x), PCA().fit(x).explained_variance_
    assert found.k95 == PCA(0.95).fit(x).n_components_
    assert found.k95_standardized == PCA(0.95).fit(stats.zscore(x)).n_components_
    assert found.participation_ratio == pytest.approx(variances.sum() ** 2 / (variances**2).sum())


def test_z_scoring_does_not_blow_up_a_dimension_that_is_constant_but_for_rounding():
    rng = np.random.default_rng(0)
    rows = np.column_stack(
        [rng.normal(size=30), 1 + 1e-8 * rng.normal(size=(30, 20)), np.zeros(30)]
    )
    assert measures.dimensionality(rows).k95_standardized == 1


@pytest.mark.parametrize("rows, width", SIZES)
def test_overlap_matches_pca(rows, width):
    x, y = two_tasks(rows, width)
    expected = PCA(5, svd_solver="full").fit(x).transform(y).var(axis=0).sum() / y.var(axis=0).sum()
    assert measures.subspace_overlap(x, y, 5) == pytest.approx(expected)


@pytest.mark.parametrize("rows, width", SIZES)
def test_svcca_and_its_null_match_scipys_principal_angles(rows, width):
    x, y = two_tasks(rows, width)
    numbers, frames = np.divmod(np.arange(rows), 5)
    a, b = (PCA(6, svd_solver="full").fit_transform(stats.zscore(z)) for z in (x, y))
    found = measures.svcca(x, y, 6, numbers=numbers, draws=3, rng=0)
    orders = [np.arange(rows), *number_shuffles(numbers, frames, 3, 0)]
    assert [found.value, *found.null] == pytest.approx(
        [np.cos(linalg.subspace_angles(a, b[order])).mean() for order in orders]
    )


def test_numbers_are_shuffled_alike_in_every_frame_and_only_with_their_like():
    numbers, frames = np.array([1, 1, 2, 2, 3, 4, 4, 5]), np.array([0, 1, 0, 1, 0, 0, 1, 0])
    orders = number_shuffles(numbers, frames, 200, 0)
    assert len(np.unique(orders, axis=0)) == 6 * 2
    for order in orders:
        assert list(frames[order]) == list(frames)
        assert len(set(zip(numbers, numbers[order], strict=True))) == 5


def test_unrelated_codes_have_a_high_svcca_that_its_null_explains():
    x, y = (grid.reshape(45, -1) for grid in world("unrelated", tasks=2).values())
    found = measures.svcca(x, y, 17, numbers=np.tile(NUMBERS, 5), draws=99, rng=0)
    assert [found.value, found.null_mean] == pytest.approx([0.8, 0.8], abs=0.04)


def test_axes_match_a_regression_and_a_difference_of_means():
    rows, numbers = two_tasks(45, 30)[0], np.repeat(NUMBERS, 5)
    odd = numbers % 2 == 1
    found = measures.category_axes(rows, numbers, ["odd" if is_odd else "even" for is_odd in odd])
    slope = LinearRegression().fit(numbers[:, None], rows).coef_[:, 0]
    difference = rows[~odd].mean(axis=0) - rows[odd].mean(axis=0)
    cosine = slope @ difference / np.linalg.norm(slope) / np.linalg.norm(difference)
    assert found.labels == ("even", "odd")
    assert found.magnitude == pytest.approx(slope)
    assert found.category == pytest.approx(difference)
    assert [found.angle, found.null_angle] == pytest.approx([np.degrees(np.arccos(cosine)), 90])


def test_the_null_angle_is_what_random_codes_give():
    labels = ["prime" if number in (2, 3, 5, 7) else "non-prime" for number in NUMBERS]
    codes = np.random.default_rng(0).normal(size=(50, 9, 768))
    found = [measures.category_axes(code, NUMBERS, labels) for code in codes]
    assert found[0].null_angle == pytest.approx(75, abs=0.1)
    assert np.mean([axes.angle for axes in found]) == pytest.approx(75, abs=1)


def test_sparseness_of_known_rows():
    rows = [[1, 1, 1, 1], [0, 5, 0, 0], [1, -1, 1, -1], [3, -4, 0, 0]]
    assert measures.sparseness(rows) == pytest.approx([1, 0.25, 1, 0.49])
    assert measures.sparseness(rows, rectified=True) == pytest.approx([1, 0.25, 0.5, 0.25])
