"""A sum is told from a mix of its operands, and nothing leaks into the held-out cells."""

from itertools import product

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

from numgeom.analyses import variable_effects
from numgeom.analyses.measures.factors import held_out_errors
from tests.analyses.planted import noise

FRAME, N, B = np.array(list(product(range(3), range(1, 10), range(1, 10)))).T


def coded(rng, values):
    """A random vector for each distinct value."""
    levels = np.unique(values, return_inverse=True)[1]
    return noise(rng, levels.max() + 1, width=48)[levels]


def effects(*parts, seed=0, blur=0.3, **more):
    rng = np.random.default_rng(seed)
    vectors = sum(coded(rng, part) for part in parts) + blur * noise(rng, len(N), width=48)
    return variable_effects(vectors, N + B, {"n": N, "b": B} | more)


def test_errors_are_those_of_refitting_each_fold():
    rng = np.random.default_rng(0)
    factors = [rng.permutation(np.arange(200) % levels) for levels in (4, 11, 7)]
    y, folds = rng.normal(size=(200, 5)), np.arange(200) % 10
    x = np.hstack([np.eye(levels.max() + 1)[levels] for levels in factors])
    errors = held_out_errors(y, factors, folds)
    for held in folds == np.arange(10)[:, None]:
        left = y[held] - LinearRegression().fit(x[~held], y[~held]).predict(x[held])
        assert errors[held] == pytest.approx((left**2).sum(axis=1), rel=1e-5)


def test_r2_is_that_of_the_other_cells_means():
    n, b = np.array(list(product(range(4), range(4), range(2)))).T[:2]
    y = coded(rng := np.random.default_rng(0), n) + noise(rng, 32, width=48)
    others = (n[:, None] != n) | (b[:, None] != b)
    errors = [
        ((y - rows @ y / rows.sum(axis=1, keepdims=True)) ** 2).sum()
        for rows in (others & (n[:, None] == n), others)
    ]
    found = variable_effects(y, n, {"n": n, "b": b})
    assert found["n"].r2 == found["number"].r2 == pytest.approx(1 - errors[0] / errors[1], rel=1e-5)
    assert found["number"].note == "unique_r2: it follows from n alone"
    assert found["n"].unique_r2_low > 0 > found["b"].unique_r2


@pytest.mark.parametrize("seed", range(3))
def test_a_sum_is_told_from_a_mix_of_its_operands(seed):
    total, mix = effects(N, B, N + B, FRAME, seed=seed), effects(N, B, FRAME, seed=seed)
    assert total["number"].unique_r2_low > 0.1
    assert mix["number"].unique_r2 == pytest.approx(0, abs=0.003)
    assert min(mix["n"].unique_r2_low, mix["b"].unique_r2_low) > 0.1


def test_a_factor_adds_no_more_than_all_the_variance():
    found = variable_effects(coded(np.random.default_rng(0), N), N, {"n": N, "b": B})
    assert found["b"].r2 < -0.05
    assert found["n"].unique_r2 == pytest.approx(1, abs=1e-6)


def test_two_number_lines_look_like_a_sum_but_add_nothing():
    rng = np.random.default_rng(0)
    vectors = (N + B)[:, None] * noise(rng, 1) + 0.3 * noise(rng, len(N))
    found = variable_effects(vectors, N + B, {"n": N, "b": B})["number"]
    assert found.r2 > 0.9 and found.unique_r2 < 0.001


@pytest.mark.parametrize(
    "more",
    [{}, {"noun": FRAME}, {"id": np.arange(len(N))}, {"result": N + B}, {"big": N + B > 9}],
    ids="".join,
)
@pytest.mark.parametrize(
    "cells", [10 * N + B, 10 * np.minimum(N, B) + np.maximum(N, B)], ids=["ordered", "unordered"]
)
def test_a_code_for_each_cell_is_no_code_for_the_sum(cells, more):
    found = effects(cells, blur=0, **more)["number"]
    assert found.r2 < 0 and not found.unique_r2_low > 0


def test_a_column_that_groups_frames_or_numbers_is_scored_on_new_ones():
    frame, number = np.array(list(product(range(8), range(12)))).T
    rng, columns = np.random.default_rng(0), {"tone": frame % 2, "rare": number > 5}
    vectors = coded(rng, frame) + coded(rng, number)
    found = variable_effects(vectors, number, columns, frames=frame)
    assert found["tone"].r2 < 0 and found["rare"].r2 < 0 and found["number"].r2 > 0.3
    found = variable_effects(vectors + 2 * coded(rng, frame % 2), number, columns, frames=frame)
    assert found["tone"].unique_r2_low > 0.2


def test_what_is_no_factor_says_why():
    found = effects(N, same=np.zeros(len(N)), id=np.arange(len(N)))
    assert [found[name].note for name in ("same", "id")] == [
        "it has only one value",
        "its values seldom recur, so it is no factor",
    ]
    tiny = variable_effects(np.eye(4), [2, 3, 3, 4], {"n": [1, 1, 2, 2], "b": [1, 2, 1, 2]})
    assert all(np.isnan(effect.r2) and "4 cells" in effect.note for effect in tiny.values())
    with pytest.raises(ValueError, match="b must hold one value for each of 4 rows"):
        variable_effects(np.eye(4), range(4), {"b": [1]})
