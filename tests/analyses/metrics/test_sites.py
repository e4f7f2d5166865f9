"""Vectors that one component writes, which are not analysed quite as states are."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from numgeom.analyses.claims.table import judgements
from numgeom.analyses.declaration import Layer
from numgeom.analyses.inference.layer import load_layer
from numgeom.analyses.inference.resampling import Resampling
from numgeom.analyses.metrics.overlap import OVERLAP
from numgeom.analyses.settings import Settings
from numgeom.pipeline.store.records import Identity, read_models, write_model
from tests.analyses.metrics.running import only, tables_of
from tests.analyses.planted import as_frame, world
from tests.support import vectors_warehouse

SETTINGS = Settings(draws=19, rank=8)


def with_sites(folder, frames, **sites):
    warehouse = vectors_warehouse(folder, pl.concat(frames))
    for record in read_models(warehouse.path).records:
        identity = Identity("c0ffee", site=sites.get(record.name))
        write_model(warehouse.path, replace(record, identity=identity))
    return warehouse


def in_bfloat16(values):
    fractions, exponents = np.frexp(values)
    return np.ldexp(np.round(fractions * 256) / 256, exponents)


def test_chance_overlap_is_that_of_the_heads_own_dimensions(tmp_path):
    # Each task has a random subspace of its own, but 12 dimensions leave no room to show it.
    tasks = world("unrelated", tasks=3, width=12)
    projection = np.linalg.qr(np.random.default_rng(0).normal(size=(256, 12)))[0].T
    written = {name: in_bfloat16(grid @ projection) for name, grid in tasks.items()}
    frames = [as_frame(written, model=name) for name in ("head", "state")]
    con = with_sites(tmp_path, frames, head="head 1").connect()
    head, state = (Layer(load_layer(con, name, 1), None) for name in ("head", "state"))

    def overlap(layer):
        rows = OVERLAP.frame(layer, Resampling(SETTINGS, True, OVERLAP.settings))
        return rows.filter(pl.col("task") != pl.col("other"))

    def distinct(layer):
        rows = judgements(layer, "digit", Resampling(SETTINGS, True))
        return next(row for row in rows if row.values["claim"] == "distinct_subspaces")

    rows = overlap(head)
    assert set(rows["null_overlap"]) == {8 / 12}
    assert rows["overlap"].mean() == pytest.approx(8 / 12, abs=0.1)
    assert rows["note"].str.contains("the 12 dimensions that the head spans").all()
    assert distinct(head).values["verdict"] == "undetermined"
    assert "the ceiling is too near the overlap of random subspaces" in distinct(head).notes
    assert set(overlap(state)["null_overlap"]) == {8 / 256}
    assert distinct(state).values["verdict"] == "not supported"


def test_frames_that_the_first_block_cannot_tell_apart_count_once(tmp_path):
    grid = world("shifted", tasks=1, width=32)["task0"][[0, 1, 2, 0, 0]]
    frames = [as_frame({"task": grid}, model=name, layer=0) for name in ("mlp", "state")]
    con = with_sites(tmp_path, frames, mlp="mlp").connect()
    mlp, state = (Layer(load_layer(con, name, 0), None) for name in ("mlp", "state"))
    assert (mlp.tasks[0].n_groups, state.tasks[0].n_groups) == (3, 5)
    assert ([caution.kind for caution in mlp.cautions], state.cautions) == (
        ["identical_frames"],
        [],
    )


def test_one_wording_gives_the_first_block_no_exact_contrast(tmp_path):
    grid = world("shifted", tasks=1, width=32)["task0"][[0, 0]]
    frames = [as_frame({"task": grid}, model=name, layer=0) for name in ("a", "b", "mlp")]
    tables = tables_of(with_sites(tmp_path, frames, mlp="mlp"), draws=19, draws_elsewhere=19)
    rows = tables["contrasts"].filter(claim="ordered", baseline="a")
    assert only(rows, model="b")["difference_low"] == 0
    assert only(rows, model="mlp")["difference_low"] is None
