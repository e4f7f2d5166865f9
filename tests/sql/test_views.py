"""Each view against NumPy."""

import json
import shutil
from itertools import product

import numpy as np
import polars as pl
import pytest
from scipy.spatial.distance import pdist

from numgeom.pipeline import InputError, Warehouse
from numgeom.pipeline.store.stimulus_set import read_stimuli, write_stimuli
from numgeom.sql import VIEWS
from tests.support import vectors_warehouse

NUMBERS = [-1, 0, *(n / 10 for n in range(1, 10))]
RAW = np.random.default_rng(0).normal(size=(len(NUMBERS), 3, 6)).astype(np.float32)
UNIT = RAW / np.linalg.norm(RAW.astype(float), axis=2, keepdims=True)
ONE = "WHERE model = 'm' AND layer = 1 AND task = 't'"


@pytest.fixture(scope="module")
def warehouse(tmp_path_factory):
    rows = pl.DataFrame(
        {"model": model, "layer": layer, "task": task, "format": format, "number": float(number)}
        | {"item": item, "vector": (RAW[index, item] + (layer != 1 or model != "m")).tolist()}
        for model in ("m", "n")
        for layer in (0, 1)
        for task, format in [("t", "digit"), ("both", "digit"), ("both", "word")]
        for index, number in enumerate(NUMBERS)
        for item in range(3)
    )
    return vectors_warehouse(
        tmp_path_factory.mktemp("views"), rows.sample(fraction=1, shuffle=True, seed=0)
    )


def column(warehouse, name, view, order):
    return np.array(
        warehouse.sql(f"SELECT {name} FROM {view} {ONE} ORDER BY {order}")[name].to_list()
    )


def test_rows_and_values(warehouse):
    assert (column(warehouse, "vector", "embeddings", "number, item") == RAW.reshape(-1, 6)).all()
    assert (
        column(warehouse, "value", "embedding_values", "number, item, dim") == RAW.ravel()
    ).all()
    assert warehouse.sql("SELECT min(dim), max(dim) FROM embedding_values").row(0) == (0, 5)
    units = column(warehouse, "vector", "unit_embeddings", "number, item")
    np.testing.assert_allclose(units, UNIT.reshape(-1, 6), rtol=1e-14)


def test_centroids_are_not_rescaled(warehouse):
    np.testing.assert_allclose(
        column(warehouse, "vector", "centroids", "number"), UNIT.mean(1), atol=1e-15
    )


def test_task_matrices_are_ordered_by_number_then_item(warehouse):
    matrix, rows = warehouse.matrix("m", 1, "t", "digit")
    np.testing.assert_allclose(matrix, UNIT.reshape(-1, 6), rtol=1e-14)
    assert rows.select("number", "item").rows() == [(n, i) for n in NUMBERS for i in range(3)]
    with pytest.raises(InputError, match="No layer 7 .* 0, 1"):
        warehouse.matrix("m", 7, "t", "digit")


def test_similarities(warehouse):
    pairs = warehouse.sql(f"FROM similarities {ONE} ORDER BY a, b")
    np.testing.assert_allclose(pairs["cosine"], 1 - pdist(UNIT.mean(1), "cosine"), atol=1e-14)
    assert (pairs["size"] == pairs["a"]).all()
    assert (pairs["ratio"].is_null() == (pairs["a"] <= 0)).all()
    positive = pairs.filter(pl.col("a") > 0)
    assert (positive["ratio"] == positive["b"] / positive["a"]).all()
    assert positive["distance"].n_unique() == 8


def test_distances_go_round_in_a_cyclic_format(tmp_path):
    rows = pl.DataFrame(
        {"model": "m", "layer": 1, "task": "t", "format": format, "number": n, "vector": [1.0, n]}
        for format in ("digit", "month")
        for n in (1, 4, 12)
    )
    root = vectors_warehouse(tmp_path, rows.with_columns(item=0)).path
    cycle = pl.when(format="month").then(pl.lit(12, pl.Int32))
    write_stimuli(root, read_stimuli(root).with_columns(cycle=cycle), None)
    found = Warehouse(root).sql(
        "SELECT distance, size, ratio FROM similarities ORDER BY format, a, b"
    )
    assert found.rows()[:3] == [(3, 1, 4), (11, 1, 12), (8, 4, 3)]
    assert found.rows()[3:] == [(3, None, None), (1, None, None), (4, None, None)]


WITHOUT_VECTORS = {"models", "stimuli", "answers", "responses", "interventions", "traces"}


@pytest.mark.parametrize("view", sorted(set(VIEWS) - WITHOUT_VECTORS))
def test_filters_on_the_keys_reach_the_scan(view, warehouse, tmp_path):
    folder = shutil.copytree(warehouse.path, tmp_path / "copy")
    connection = Warehouse(folder).connect()
    # The first file gives the schema. A scan that opened another one would fail.
    for part in json.loads((folder / "models/n.json").read_text())["parts"]:
        (folder / part["path"]).write_bytes(b"broken")
    assert connection.sql(
        f"FROM {view} WHERE model = 'm' AND layer = 1 AND task = 'both'"
    ).fetchall()
    with pytest.raises(Exception, match="(?i)parquet"):
        connection.sql(f"FROM {view}").fetchall()


def test_a_query_over_every_vector_gets_a_hint_and_a_bound(warehouse, capsys, monkeypatch):
    monkeypatch.setattr("numgeom.pipeline.store.warehouse._MANY_BYTES", 0)
    query = "SELECT current_setting('memory_limit') FROM similarities {} LIMIT 1"
    assert warehouse.sql(query.format(ONE)).item() != "953.6 MiB"
    assert capsys.readouterr().err == ""
    assert warehouse.sql(query.format("")).item() == "953.6 MiB"
    assert "A filter such as WHERE" in capsys.readouterr().err
    with pytest.raises(InputError, match="(?s)Out of Memory.*A filter such as"):
        warehouse.sql("SET memory_limit = '10kB'; FROM task_matrices")


@pytest.mark.slow
def test_similarities_do_not_hold_each_sides_unit_vectors(tmp_path):
    keys = {"layer": range(8), "task": "abcdefgh", "number": range(10), "item": range(40)}
    rows = pl.DataFrame(list(product(*keys.values())), list(keys), orient="row")
    vectors = np.random.default_rng(0).random((rows.height, 1024), np.float32)  # 210 MB in float64
    rows = rows.with_columns(model=pl.lit("m"), format=pl.lit("digit"), vector=pl.Series(vectors))
    query = "SET memory_limit = '400MB'; SELECT count(cosine) FROM similarities"
    assert vectors_warehouse(tmp_path, rows).sql(query).item() == 64 * 45
