import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge

from numgeom.analyses import measures
from numgeom.analyses.measures.permutation import shuffles
from tests.analyses.planted import line_code, noise, world


def folds(count):
    """(training rows, held-out rows)"""
    places = np.arange(count)
    fold = places if count <= 20 else (places + places // 10) % 10
    return [(fold != which, fold == which) for which in np.unique(fold)]


def centroids(count, width):
    numbers = np.arange(1.0, count + 1)
    grids = world("shifted", tasks=2, numbers=numbers, width=width).values()
    x, y = (grid.mean(axis=0) for grid in grids)
    return x, y, 1e-3 * x.var(axis=0).sum()


@pytest.mark.parametrize("count, width", [(9, 64), (35, 64), (20, 8)])
def test_transfer_matches_ridge_refitted_for_each_fold(count, width):
    x, y, penalty = centroids(count, width)
    mapped = shifted = total = 0
    for train, test in folds(count):
        dx, dy = x - x[train].mean(axis=0), y - y[train].mean(axis=0)
        mapped += ((Ridge(penalty).fit(x[train], y[train]).predict(x[test]) - y[test]) ** 2).sum()
        shifted += ((dx - dy)[test] ** 2).sum()
        total += (dy[test] ** 2).sum()
    found = measures.transfer(x, y)
    assert [found.map_r2, found.shift_r2] == pytest.approx(
        [1 - mapped / total, 1 - shifted / total]
    )


@pytest.mark.parametrize("count, width", [(9, 64), (35, 64), (20, 8)])
def test_probe_matches_ridge_refitted_for_each_fold(count, width):
    x, y, penalty = centroids(count, width)

    def r2(target):
        error = total = 0
        for train, test in folds(count):
            ridge = Ridge(penalty).fit(x[train] - x[train].mean(axis=0), target[train])
            error += ((ridge.predict(y[test] - y[train].mean(axis=0)) - target[test]) ** 2).sum()
            total += ((target[test] - target[train].mean()) ** 2).sum()
        return 1 - error / total

    target = np.log(np.arange(1, count + 1))
    found = measures.probe(x, y, target, draws=2, rng=0).r2
    assert found.value == pytest.approx(r2(target))
    assert found.null == pytest.approx([r2(target[order]) for order in shuffles(count, 2, 0)])


@pytest.mark.parametrize("count, k", [(9, 8), (30, 17)])
def test_heldout_overlap_matches_pca_on_item_centred_halves(count, k):
    x, y = world("shifted", tasks=2, numbers=np.arange(1.0, count + 1)).values()

    def half(grid, start):
        return (grid - grid.mean(axis=1, keepdims=True))[start::2].mean(axis=0)

    shares = [
        PCA(k, svd_solver="full").fit(half(x, i)).transform(half(y, 1 - i)).var(axis=0).sum()
        / half(y, 1 - i).var(axis=0).sum()
        for i in (0, 1)
    ]
    assert measures.heldout_overlap(x, y) == pytest.approx(np.mean(shares))


def test_variance_shares_match_nested_regressions_with_unequal_frames():
    rng = np.random.default_rng(0)
    grids = [rng.normal(size=(frames, 4, 3)) for frames in (2, 5, 3)]
    y = np.concatenate(grids).reshape(-1, 3)
    frame, number = np.divmod(np.arange(40), 4)
    task = np.repeat([0, 1, 2], [8, 20, 12])
    design, errors, ranks = np.ones((40, 1)), [], []
    for factor in (0 * task, number, task, frame, 4 * task + number):
        design = np.column_stack([design, factor[:, None] == np.unique(factor)])
        errors.append(((y - design @ np.linalg.lstsq(design, y)[0]) ** 2).sum())
        ranks.append(np.linalg.matrix_rank(design))
    sums = -np.diff([*errors, 0])
    f = (sums[3] / (ranks[4] - ranks[3])) / (sums[4] / (40 - ranks[4]))
    found = measures.variance_shares(grids)
    assert list(vars(found).values()) == pytest.approx([*sums / errors[0], f])


@pytest.mark.parametrize("count, period", [(100, 10), (100, 2.5), (100, 2), (37, 5), (42, 7)])
def test_a_planted_period_is_found_beside_a_strong_trend(count, period):
    rng, numbers = np.random.default_rng(0), np.arange(1.0, count + 1)
    phases = 2 * np.pi * numbers[:, None] / period
    wave = np.cos(phases) * noise(rng, 1) + np.sin(phases) * noise(rng, 1)
    found = measures.periodicity(line_code(rng, numbers) + 0.15 * wave, numbers, draws=99, rng=0)
    assert max(found, key=lambda p: found[p].value / found[p].null_mean) == period
    assert found[period].p == 0.01
    assert np.mean([share.p <= 0.05 for share in found.values()]) < 0.25


def test_period_shares_are_partial_r2_on_the_longest_run():
    rng = np.random.default_rng(0)
    numbers = rng.permutation(np.concatenate([np.arange(-5, 35), [2.5, 50, 51]]))
    rows = rng.normal(size=(len(numbers), 6))
    n = np.arange(-5, 35)
    y = np.array([rows[numbers == number][0] for number in n])
    trend = np.column_stack([np.vander(n, 4), np.log(n + 6)])

    def error(*more):
        design = np.column_stack([trend, *more])
        return ((y - design @ np.linalg.lstsq(design, y, rcond=1e-11)[0]) ** 2).sum()

    for period, share in measures.periodicity(rows, numbers).items():
        phases = 2 * np.pi * n / period
        assert share.value == pytest.approx(1 - error(np.cos(phases), np.sin(phases)) / error())
