"""The tables of BERT and GPT-2, through the warehouse's views."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import stats

from numgeom.analyses.inference.layer import load_layer
from numgeom.analyses.inference.tasks import split_tasks
from numgeom.analyses.measures.pairs import cosine_similarities, pairs_of
from tests.analyses.metrics.running import only, tables_of

EXPECTED = pl.read_csv(
    Path(__file__).parents[2] / "data" / "expected.csv", infer_schema_length=None
)


@pytest.fixture(scope="module")
def tables(reference_warehouse):
    return tables_of(reference_warehouse, draws=39, draws_elsewhere=19)


@pytest.mark.parametrize(
    "table, column", sorted(EXPECTED.select("table", "column").unique().rows())
)
def test_every_expected_value_is_reproduced(tables, table, column):
    expected = EXPECTED.filter(table=table, column=column)
    keys = [key for key in ("model", "layer", "format", "task", "other") if key in tables[table]]
    found = expected.join(tables[table].cast({"layer": pl.Int64}), on=keys, validate="1:1")
    assert len(found) == len(expected)
    errors = (found[column] - found["value"]).to_numpy()
    if column == "ratio_exp_r2":  # a better fit than the reference's is fine
        assert errors.min() > -2e-3
    else:
        assert abs(errors).max() < (0.01 if column == "angle" else 1e-4)


def test_only_the_paper_layer_gets_the_full_draws(tables):
    for name in ("effects", "procrustes", "svcca", "compression", "probes", "alignment"):
        assert set(tables[name].select("layer", "draws").rows()) == {(6, 19), (10, 39), (12, 19)}


def test_q_adjusts_the_p_values_of_one_table_model_and_layer(tables):
    for name, tests in (("probes", [""]), ("effects", ["distance_", "size_", "ratio_"])):
        rows = tables[name].filter(model="gpt2", layer=10)
        p, q = (np.concatenate([rows[test + kind] for test in tests]) for kind in "pq")
        assert q == pytest.approx(stats.false_discovery_control(p))


def test_edit_distance_reads_the_written_numbers(tables):
    keys = {"model": "gpt2", "layer": 10, "task": "quantity", "predictor": "edit_distance"}
    assert "same for all pairs" in only(tables["rdm_fits"], format="digit", **keys)["note"]
    assert only(tables["rdm_fits"], format="word", **keys)["n_pairs"] == 36


def test_numpy_and_the_views_agree(reference_warehouse):
    with reference_warehouse.connect() as con:
        task = split_tasks(load_layer(con, "gpt2", 10))["word"][3]

        def view(name, columns, order):
            where = "model = 'gpt2' AND layer = 10 AND format = 'word' AND task = ?"
            query = f"SELECT {columns} FROM {name} WHERE {where} ORDER BY {order}"
            return np.array(con.execute(query, [task.name]).fetchall()).squeeze()

        assert view("unit_embeddings", "vector", "number, item") == pytest.approx(task.vectors)
        assert view("task_matrices", "matrix", "task") == pytest.approx(task.vectors, abs=1e-15)
        assert view("centroids", "vector", "number") == pytest.approx(task.centroids)
        pairs = pairs_of(task.numbers)
        assert (
            pytest.approx(
                np.array([pairs.distance, cosine_similarities(task.centroids)[pairs.cells]]),
                abs=1e-12,
            )
            == view("similarities", "distance, cosine", "a, b").T
        )
