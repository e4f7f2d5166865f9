"""Nulls of wide matrices decompose few draws, and still give the p of decomposing all."""

import numpy as np
import pytest

from numgeom.analyses.measures import permutation


@pytest.mark.parametrize("shared", [0, 0.15, 0.5, 3])
@pytest.mark.parametrize("decay", [0, 1])
def test_p_is_exact_and_the_mean_close(shared, decay, monkeypatch):
    rng = np.random.default_rng(0)
    common, *own = rng.normal(size=(3, 110, 50))
    scales = np.arange(1, 51) ** -float(decay)
    first, second = (np.linalg.qr(shared * common + part)[0] * scales for part in own)
    orders, observed = permutation.shuffles(110, 299, 0), permutation.singular_sum(first, second)
    exact = np.linalg.svd(first.T @ second[orders], compute_uv=False).sum(axis=1)
    real, decomposed = permutation._singular_sums, []
    monkeypatch.setattr(
        permutation, "_singular_sums", lambda *a: decomposed.append(len(a[2])) or real(*a)
    )
    found = permutation.shuffled_singular_sums(first, second, orders)
    assert np.array_equal(found >= observed, exact >= observed)
    assert found.mean() == pytest.approx(exact.mean(), rel=2e-3)
    if (shared, decay) == (3, 0):
        assert sum(decomposed) < 150


def test_rounding_in_orthonormal_scores_does_not_move_the_mean():
    rng = np.random.default_rng(0)
    first, second, noise = rng.normal(size=(3, 110, 50))
    orders, other = permutation.shuffles(110, 299, 0), np.linalg.qr(second)[0]
    means = [
        permutation.shuffled_singular_sums(np.linalg.qr(scores)[0], other, orders).mean()
        for scores in (first, first + 1e-14 * noise)
    ]
    assert means[0] == pytest.approx(means[1], rel=1e-6)
