import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import pdist
from sklearn.decomposition import PCA
from sklearn.neighbors import KNeighborsClassifier

from numgeom.analyses.measures import planes as geometry


def winding(rings, points):
    """How often the rings go round each point, with sign: the rule by which SVG fills."""
    total = np.zeros(len(points))
    for ring in rings:
        arrows = (ring @ [1, 1j])[None, :] - (points @ [1, 1j])[:, None]
        total += np.angle(arrows[:, 1:] / arrows[:, :-1]).sum(axis=1)
    return np.round(total / (2 * np.pi))


def slanted_cloud(count, seed=0):
    return np.random.default_rng(seed).normal(size=(count, 2)) @ [[3, 1], [0, 0.05]] + [5, -2]


@pytest.mark.parametrize("shape", [(40, 7), (7, 40)])
def test_principal_plane_is_scikit_learns(shape):
    rows = np.random.default_rng(0).normal(size=shape) + 3
    scores, shares = geometry.principal_plane(rows)
    oracle = PCA(2, svd_solver="full").fit(rows)
    np.testing.assert_allclose(scores, oracle.transform(rows), atol=1e-9)
    np.testing.assert_allclose(shares, oracle.explained_variance_ratio_)


def test_points_on_a_line_have_no_second_component():
    scores, shares = geometry.principal_plane(np.outer([0.0, 1, 2, 5], np.arange(9.0)))
    assert not scores[:, 1].any()
    np.testing.assert_allclose(shares, [1, 0], atol=1e-12)


def test_the_plane_of_two_directions_keeps_their_angle():
    first, second = np.random.default_rng(0).normal(size=(2, 30))
    plane = geometry.plane_of(first, second)
    np.testing.assert_allclose(first @ plane, [np.linalg.norm(first), 0], atol=1e-12)
    x, y = second @ plane
    cosine = first @ second / np.linalg.norm(first) / np.linalg.norm(second)
    assert np.arctan2(y, x) == pytest.approx(np.arccos(cosine))
    assert not geometry.plane_of(first, -2 * first)[:, 1].any()


def test_an_ellipse_holds_95_percent_of_a_gaussian():
    points = slanted_cloud(20_000)
    outline = geometry.ellipse(points)
    offsets = outline - points.mean(axis=0)
    squared = np.sum(offsets @ np.linalg.inv(np.cov(points.T)) * offsets, axis=1)
    np.testing.assert_allclose(squared, stats.chi2.ppf(0.95, 2))
    assert np.mean(winding([outline], points) != 0) == pytest.approx(0.95, abs=0.005)


@pytest.mark.parametrize("shift", [[0, 0], [10, 6]], ids=["one cloud", "two clouds"])
def test_a_region_is_the_densest_80_percent_of_scipys_kde(shift):
    points = np.vstack([slanted_cloud(60), slanted_cloud(40, seed=1) + shift])
    rings = geometry.density_region(points)
    kde = stats.gaussian_kde(points.T)
    inside = winding(rings, kde.resample(20_000, seed=0).T) != 0
    assert inside.mean() == pytest.approx(0.8, abs=0.01)
    on_the_edge = kde(np.vstack(rings).T)
    np.testing.assert_allclose(on_the_edge, on_the_edge.mean(), rtol=0.05)


def test_a_region_keeps_its_hole():
    turn = np.linspace(0, 2 * np.pi, 600, endpoint=False)
    rings = geometry.density_region(np.column_stack([np.cos(turn), np.sin(turn)]))
    assert np.abs(winding(rings, np.array([[0.0, 0], [1, 0], [3, 0]]))).tolist() == [0, 1, 0]


@pytest.mark.parametrize("points", [np.eye(2), np.ones((5, 2)), np.outer(range(5), [1.0, 2])])
def test_flat_points_have_no_ellipse_and_no_region(points):
    assert geometry.ellipse(points) is None
    assert geometry.density_region(points) == []


def test_tsne_keeps_clusters_and_repeats_itself():
    rng = np.random.default_rng(0)
    labels = np.repeat(range(3), 8)
    points = 6 * rng.normal(size=(3, 20))[labels] + rng.normal(size=(24, 20))
    flat = geometry.tsne(points, seed=0)
    assert KNeighborsClassifier(5).fit(flat, labels).score(flat, labels) == 1
    np.testing.assert_array_equal(flat, geometry.tsne(points, seed=0))


def test_labels_keep_their_distance_and_leave_no_gaps():
    points = np.random.default_rng(0).random((200, 2))
    chosen = geometry.uncrowded(points, 0.1, np.arange(200)[::-1])
    assert chosen[-1]
    assert pdist(points[chosen]).min() >= 0.1
    assert np.linalg.norm(points[:, None] - points[chosen], axis=2).min(axis=1).max() < 0.1
