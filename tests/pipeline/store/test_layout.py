"""Names, paths and plain readers."""

import json
import resource
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow.parquet as pq
import pytest

from numgeom.pipeline import InputError, Warehouse, extract
from numgeom.pipeline.store.contents import stored_models
from numgeom.pipeline.store.records import Identity, write_model
from numgeom.pipeline.store.verification import verify
from tests.support import plain_rows, small_study, snapshot, vectors_warehouse

NAMES = ["a/b", "007", "größer", "..", "NULL", "it's", "50%", "x=1", "a b+c", "[*]?", ".hidden"]


def vectors(models=("m",), tasks=("t",), layers=(0,), width=4):
    rng = np.random.default_rng(0)
    return pl.DataFrame(
        {"model": m, "layer": layer, "task": t, "format": "digit", "number": n, "item": 0}
        | {"vector": rng.normal(size=width).tolist()}
        for m in models
        for layer in layers
        for t in tasks
        for n in (1, 2)
    )


def test_four_plain_readers_take_models_of_different_width(tmp_path):
    both = pl.concat([vectors(["narrow"], NAMES), vectors(["wide"], NAMES, width=6)])
    warehouse = vectors_warehouse(tmp_path, both)
    folder = warehouse.path / "embeddings"
    assert all(path.suffix == ".parquet" for path in folder.rglob("*") if path.is_file())
    expected = sorted(both.select("model", "task", pl.col("vector").list.len()).rows())
    for rows in (
        warehouse.sql("FROM embeddings").to_dicts(),
        plain_rows(warehouse.path).to_dicts(),
        pl.read_parquet(folder).to_dicts(),
        pq.read_table(folder).to_pylist(),
        pd.read_parquet(folder).to_dict("records"),
    ):
        assert sorted((r["model"], r["task"], len(r["vector"])) for r in rows) == expected


@pytest.mark.parametrize("name", NAMES)
def test_a_name_alone_round_trips(name, tmp_path):
    warehouse = vectors_warehouse(tmp_path, vectors([name], [name]))
    assert warehouse.sql("SELECT DISTINCT model, task FROM embeddings").rows() == [(name, name)]
    assert warehouse.matrix(name, 0, name, "digit").matrix.shape == (2, 4)


@pytest.mark.parametrize("names", [["A", "a"], ["__HIVE_DEFAULT_PARTITION__"], ["ö" * 60]])
def test_names_that_would_not_survive_are_refused(names, tmp_path):
    with pytest.raises(InputError, match=names[0]):
        vectors_warehouse(tmp_path, vectors(tasks=names))


@pytest.mark.parametrize("folder", ["run[1]", "it's here", "lr=0.1", "a*b?", "größer", "100%25"])
def test_a_moved_warehouse_reads_itself(folder, small, tmp_path):
    (tmp_path / folder).mkdir()
    moved = shutil.move(small, tmp_path / folder / "w")
    assert Warehouse(moved).sql("SELECT model, count(*) FROM embeddings GROUP BY 1").rows() == [
        ("qwen", 360)
    ]
    assert verify(Path(moved)) == []


@pytest.mark.parametrize("folder", ["model=old", "Format=x"])
def test_a_folder_that_reads_as_a_column_is_refused(folder, qwen, tmp_path):
    with pytest.raises(InputError, match=folder):
        extract(small_study(qwen), warehouse=tmp_path / folder / "w")


@pytest.mark.slow
def test_many_partitions_with_few_file_handles(tmp_path):
    frame = vectors(tasks=[f"t{i}" for i in range(13)], layers=range(29))
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, limits[1]))
    try:
        assert vectors_warehouse(tmp_path, frame).sql("FROM embeddings").height == frame.height
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def test_files_are_sorted_and_hold_no_partition_key(small_original):
    file = small_original / "embeddings/model=qwen/layer=2/task=adding/part-00000.parquet"
    rows = pl.read_parquet(file, hive_partitioning=False)
    assert not {"model", "layer", "task"} & set(rows.columns)
    assert rows.equals(rows.sort("format", "number", "item"))
    assert (
        "BYTE_STREAM_SPLIT" in pq.read_metadata(file).row_group(0).column(rows.width - 1).encodings
    )


def test_a_newer_format_is_refused(qwen, small):
    (small / "study.json").write_text(json.dumps({"format_version": 4}))
    before = snapshot(small)
    for action in (
        Warehouse,
        verify,
        lambda w: extract(small_study(qwen), warehouse=w, replace=True),
    ):
        with pytest.raises(InputError, match="format version 4.*Upgrade"):
            action(small)
    assert snapshot(small) == before


def test_every_checkpoint_lists_the_twins_of_its_source(tmp_path):
    models = {  # source, identity
        "a@1": ("lab/a", Identity("1", "mean")),
        "a@2": ("lab/a", Identity("2", "mean")),
        "a-last": ("lab/a", Identity("2", "last")),
        "a-random-0": ("lab/a", Identity("1", "mean", twin_seed=0)),
        "a-random-1": ("lab/a", Identity("1", "mean", twin_seed=1)),
        "b": ("lab/b", Identity("3", "mean")),
        "run": ("final", Identity("sha256:4", "mean")),
        "run-random-0": ("final", Identity("sha256:4", "mean", twin_seed=0)),
        "other-run": ("final", Identity("sha256:5", "mean")),
    }
    warehouse = vectors_warehouse(tmp_path, vectors(models))
    for record in stored_models(warehouse.path):
        record.source, record.identity = models[record.name]
        write_model(warehouse.path, record)
    assert dict(warehouse.sql("SELECT model, twins FROM models WHERE twins <> []").rows()) == {
        "a@1": ["a-random-0", "a-random-1"],
        "a@2": ["a-random-0", "a-random-1"],
        "run": ["run-random-0"],
    }
