"""Running the tables on a warehouse, or on planted rows that go in through `numgeom import`."""

import tempfile
from dataclasses import replace
from pathlib import Path

import polars as pl

from numgeom.analyses.settings import Settings
from numgeom.pipeline.runs.analysis.own_metrics import own_metrics
from numgeom.pipeline.runs.analysis.scene import scene_of
from numgeom.pipeline.runs.analysis.steps import Cache, Worker
from numgeom.pipeline.runs.analysis.tables import compute, finish
from numgeom.pipeline.store.catalog import read_catalog
from tests.support import vectors_warehouse


def with_tables(warehouse, settings, metrics=()):
    """A connection with the tables of `analyze`, and those tables. Nothing is drawn or stored."""
    scene = scene_of(read_catalog(warehouse.path), settings, own_metrics(metrics))
    with tempfile.TemporaryDirectory() as folder:
        worker = Worker(Cache(Path(folder)), warehouse.path, None)
        results = compute(
            replace(scene, records=[r for r in scene.records if not r.figures or r.of_answers]),
            worker,
        )
    finish(con := warehouse.connect(), scene, results)
    assert results.failures == results.lost_models == {}
    return con, results.tables


def tables_of(warehouse, metrics=(), **settings):
    return with_tables(warehouse, Settings(**settings), metrics)[1]


def imported_tables(folder, frames, **settings):
    frame = pl.concat(frames, how="diagonal_relaxed") if isinstance(frames, list) else frames
    return tables_of(vectors_warehouse(folder, frame), **settings)


def only(table, **keys):
    """The one row with these keys."""
    (row,) = table.filter(**keys).to_dicts() if keys else table.to_dicts()
    return row


def verdicts(tables, **keys):
    claims = tables["claims"].filter(**keys) if keys else tables["claims"]
    return dict(claims.select("claim", "verdict").rows())
