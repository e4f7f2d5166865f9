"""A small planted warehouse that grows, and what an analysis of it computes."""

import polars as pl
from polars.testing import assert_frame_equal

from numgeom.pipeline import Warehouse
from numgeom.pipeline.runs.analysis import steps
from numgeom.pipeline.store.analysis import table_files
from tests.analyses.planted import as_frame, world
from tests.support import vectors_warehouse


def add_model(folder, name, layers=(1, 2)):
    worlds = {i: world("shifted", [ord(name[-1]), i], tasks=2, frames=3, width=16) for i in layers}
    frames = [as_frame(tasks, model=name, layer=layer) for layer, tasks in worlds.items()]
    return vectors_warehouse(folder, pl.concat(frames).with_columns(n_layers=2)).path


def watch_work(monkeypatch):
    """A list that gains the name of each job's function, and its arguments, as it runs."""
    done, real = [], steps._call

    def watching(function, *arguments):
        done.append((function.__name__, *arguments))
        return real(function, *arguments)

    monkeypatch.setattr(steps, "_call", watching)
    return done


def computed(work):
    """Each model, layer and metric or record among the watched work."""
    jobs = [job for job in work if job[0] == "_layer_job"]
    return {(job[2], job[3], source.name) for job in jobs for source, _ in job[-1]}


def stored_tables(root):
    with Warehouse(root).connect() as con:
        return {name: con.sql(f"FROM {name}").pl() for name in table_files(root)}


def assert_same_tables(ours, theirs):
    assert ours.keys() == theirs.keys()
    for name, table in ours.items():
        assert_frame_equal(table, theirs[name], check_exact=True)
