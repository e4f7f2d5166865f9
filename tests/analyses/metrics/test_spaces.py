"""A task's own axes and its stack of replicates change no value."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.spatial.distance import pdist

from numgeom.analyses.inference import resampling, spaces
from numgeom.analyses.inference.spaces import Space
from numgeom.analyses.inference.tasks import Task
from numgeom.analyses.registry import METRICS
from numgeom.analyses.settings import Settings
from tests.analyses.claims.test_designs import layer_of
from tests.analyses.planted import as_frame, world

STACKED = ["effects", "compression", "codes", "procrustes", "overlap", "transfer", "probes"]


@pytest.mark.parametrize("spread", [1, 1e-3, 1e-6])
@pytest.mark.parametrize("rank", [1, 4, 64])
def test_coordinates_keep_distances_and_products(spread, rank):
    rng = np.random.default_rng(rank)
    vectors = rng.normal(size=64) + spread * rng.normal(size=(50, rank)) @ rng.normal(
        size=(rank, 64)
    )
    vectors[1] = vectors[0]
    places = [np.arange(12), np.arange(12, 22), np.arange(22, 50)]  # the last is too large
    tasks = [(Space(vectors, own), own) for own in places]
    assert [space.coordinates(own).shape[1] < 64 for space, own in tasks] == [True, True, False]
    for space, own in tasks:
        mine = space.coordinates(own)
        assert pdist(mine) == pytest.approx(pdist(vectors[own]), abs=1e-8 * spread)
        for other, theirs in tasks:
            products = space.across(other)(mine) @ other.coordinates(theirs).T
            assert products == pytest.approx(vectors[own] @ vectors[theirs].T, abs=1e-10)


def tables(frame, names):
    layer = layer_of(frame)
    return {
        name: METRICS[name].frame(
            layer,
            resampling.Resampling(Settings(draws_elsewhere=19), False, METRICS[name].settings),
        )
        for name in names
    }


def assert_same(ours, theirs):
    for name, table in ours.items():
        assert table.height
        assert_frame_equal(table, theirs[name], rel_tol=1e-7, abs_tol=1e-9)


@pytest.fixture(params=["full", "ragged"])
def frame(request):
    rows = as_frame(world("shifted", tasks=3, width=256))
    lost = (pl.col("task") == "task1") & (pl.col("item") == 2) & (pl.col("number") > 6)
    lost |= (pl.col("task") == "task2") & (pl.col("number") == 1)
    return rows.filter(~lost) if request.param == "ragged" else rows


def test_the_models_own_axes_give_the_same_tables(frame, monkeypatch):
    names = [*STACKED, "svcca", "claims", "residues"]
    narrow = tables(frame, names)
    assert layer_of(frame).tasks[0].points.shape[1] < 50
    monkeypatch.setattr(spaces, "_LEAST_SAVING", 1000)
    assert layer_of(frame).tasks[0].points.shape[1] == 256
    assert_same(narrow, tables(frame, names))


def test_one_replicate_at_a_time_gives_the_same_intervals(frame, monkeypatch):
    def each(measure, samples):
        found = {}
        for key, leader in {task.frames_key: task for task in samples}.items():
            found[key] = np.array(
                [
                    measure(*(without(t, group) if t.frames_key == key else t for t in samples))
                    for group in range(leader.n_groups)
                ]
            )
        return found

    def without(task: Task, group):
        return task.where(task.groups != group)

    stacked = tables(frame, [*STACKED, "claims"])
    assert stacked["transfer"]["heldout_overlap_low"].null_count() == 0
    monkeypatch.setattr(resampling, "leave_out", each)
    assert_same(stacked, tables(frame, [*STACKED, "claims"]))
