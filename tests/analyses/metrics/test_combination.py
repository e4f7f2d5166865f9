"""How the layers' results become whole tables."""

import re
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import stats

from numgeom.analyses import measures
from numgeom.analyses.claims.geometry import CLAIMS
from numgeom.analyses.inference.layer import load_layer
from numgeom.analyses.inference.outline import Model, figure_layer, task_categories
from numgeom.analyses.inference.pairing import model_pairs
from numgeom.analyses.inference.tasks import split_tasks
from numgeom.analyses.registry import METRICS
from numgeom.analyses.settings import Settings
from tests.analyses.metrics.running import imported_tables, only, tables_of, with_tables
from tests.analyses.planted import as_frame, world
from tests.support import vectors_warehouse

DOCS = Path(__file__).parents[3] / "docs"
NUMBERS = np.arange(1.0, 31)
SETTINGS = {
    "draws_elsewhere": 19,
    "nulls_everywhere": True,
    "predictors": {"ratings": [(1, 2, 9), (1, 3, 5), (2, 3, 7), (1, 9, 1), (50, 60, 3)]},
}
STACKS = {"it's deep": (0, 2, 4), "shallow": (1, 2)}


def rows_of(model, layer):
    width = 40 + len(model)
    return pl.concat(
        as_frame(
            world("shifted", [layer, len(name)], tasks=2, numbers=NUMBERS, frames=4, width=width),
            NUMBERS,
            model=model,
            layer=layer,
            format=name,
        )
        for name in ("digit", "word")
    ).with_columns(
        label=pl.when(pl.col("number") % 2 == 0).then(pl.lit("even")).otherwise(pl.lit("odd"))
    )


@pytest.fixture(scope="module")
def warehouse(tmp_path_factory):
    frames = [rows_of(model, layer) for model, layers in STACKS.items() for layer in layers]
    return vectors_warehouse(tmp_path_factory.mktemp("models"), pl.concat(frames))


@pytest.fixture(scope="module")
def tables(warehouse):
    return tables_of(warehouse, **SETTINGS)


def test_every_column_gets_values(tables):
    # These need named numbers, variables or participants, and have tests of their own.
    elsewhere = ["note", "number_name", "ceiling_low", "ceiling_high", "person_rho"]
    for name in tables.keys() - {"cautions", "variable_effects"}:
        table = tables[name].drop(elsewhere, strict=False)
        assert [column.name for column in table if column.is_null().all()] == [], name


def test_a_layer_depends_neither_on_other_layers_nor_on_the_order_of_rows(tmp_path, tables):
    rows = rows_of("shallow", 2).sample(fraction=1, shuffle=True, seed=0)
    alone = imported_tables(tmp_path, rows, **SETTINGS)
    for name in tables.keys() - {"alignment", "contrasts"}:
        own, among = alone[name], tables[name].filter(model="shallow", layer=2)
        if "p_layers" in own:  # the one column that other layers may raise
            assert (own["p_layers"] <= among["p_layers"]).all()
            own, among = own.drop("p_layers"), among.drop("p_layers")
        assert_frame_equal(own, among)


def test_a_layer_that_is_not_stored_is_refused(warehouse):
    with pytest.raises(ValueError, match="No vectors are stored for layer 7"):
        load_layer(warehouse.connect(), "shallow", 7)


@pytest.mark.parametrize(
    "setting, expected",
    [
        ("neighbours", ["m@step900 m@step1000", "m@step1000 m", "m@step900 twin"]),
        ("m", ["m m@step1000", "m m@step900", "m twin", "m@step900 twin"]),
    ],
)
def test_a_setting_chooses_the_pairs_of_models(setting, expected):
    models = [Model(name, [1], 1, 1, None, []) for name in ("m", "m@step1000", "m@step900")]
    models.append(Model("twin", [1], 1, 1, "m@step900", []))
    assert [f"{a.name} {b.name}" for a, b in model_pairs(models, setting)] == expected
    assert len(model_pairs(models, "all")) == 6


def test_summaries_are_the_means_of_their_tables(tmp_path):
    categories = {"task0": "corpus", "task1": "property", "task2": None, "task3": "ordinal"}
    frame = as_frame(world("rotated", tasks=4, width=32))
    frame = frame.with_columns(category=pl.col("task").replace_strict(categories))
    con, tables = with_tables(vectors_warehouse(tmp_path, frame), Settings(draws_elsewhere=19))
    kinds = {"magnitude tasks": ["task2", "task3"], "all but corpus": ["task1", "task2", "task3"]}
    columns = {"effects": "size_r", "overlap": "overlap", "svcca": "svcca"}
    for (among, tasks), (table, column) in product(kinds.items(), columns.items()):
        rows = tables[table].filter(pl.col("task").is_in(tasks))
        if "other" in rows:
            rows = rows.filter(pl.col("other").is_in(tasks), pl.col("other") != pl.col("task"))
        row, values = only(con.table("summaries").pl(), measure=column, among=among), rows[column]
        assert [row[name] for name in ("value", "null_value", "lowest", "highest", "n")] == (
            pytest.approx(
                [
                    values.mean(),
                    rows[f"null_{column}"].mean(),
                    values.min(),
                    values.max(),
                    len(rows),
                ]
            )
        )


def test_layers_are_aligned_by_relative_depth(warehouse, tables):
    between = tables["alignment"].filter(pl.col("model") != pl.col("other_model"))
    assert between.select("model", "layer", "other_layer").unique(maintain_order=True).rows() == [
        ("it's deep", 0, 1),
        ("it's deep", 2, 1),
        ("it's deep", 4, 2),
        ("shallow", 1, 2),
        ("shallow", 2, 4),
    ]
    assert between.filter(pl.col("note").is_not_null())["layer"].unique().to_list() == [0]
    with warehouse.connect() as con:
        x, y = (
            split_tasks(load_layer(con, *key))["word"][1].centroids
            for key in (("shallow", 1), ("it's deep", 2))
        )
    row = only(between, model="shallow", layer=1, format="word", task="task1")
    assert [row["rsa"], row["cka"], row["disparity"]] == pytest.approx(
        [
            measure(x, y).value
            for measure in (measures.rsa, measures.linear_cka, measures.procrustes)
        ]
    )


def test_a_users_predictor_is_matched_by_number(warehouse, tables):
    with warehouse.connect() as con:
        x = split_tasks(load_layer(con, "shallow", 1))["digit"][0].centroids
    distances = [np.linalg.norm(x[a] - x[b]) for a, b in ((0, 1), (0, 2), (1, 2), (0, 8))]
    keys = {"model": "shallow", "layer": 1, "format": "digit", "task": "task0"}
    row = only(tables["rdm_fits"], predictor="ratings", **keys)
    assert row["n_pairs"] == 4
    assert row["rho"] == pytest.approx(stats.spearmanr(distances, [9, 5, 7, 1]).statistic)


def test_an_interval_leaves_out_each_frame_of_each_task(warehouse, tables):
    with warehouse.connect() as con:
        tasks = split_tasks(load_layer(con, "shallow", 1))["digit"]
    x, y = (task.vectors.reshape(30, 4, -1) for task in tasks)

    def disparity(a, b):
        return measures.procrustes(a.mean(axis=1), b.mean(axis=1)).value

    pseudo_values = [
        [-3 * disparity(np.delete(a, frame, axis=1), b) for frame in range(4)]
        for a, b in ((x, y), (y, x))
    ]
    low, high = stats.ttest_ind(*pseudo_values, equal_var=False).confidence_interval()
    row = only(tables["procrustes"], model="shallow", layer=1, format="digit", task="task0")
    assert row["disparity_high"] - row["disparity"] == pytest.approx((high - low) / 2)


@pytest.mark.parametrize(
    "stored, paper_layer, expected",
    [
        ([0, 10, 12], 10, 10),
        ([0, 6], 10, 6),
        ([9, 11], 10, 11),
        (range(13), None, 10),
        ([0], None, 0),
    ],
)
def test_figure_layer(stored, paper_layer, expected):
    assert figure_layer(stored, paper_layer) == expected


def test_tasks_come_in_category_order(tmp_path):
    categories = {"task0": "corpus", "task1": None, "task2": "ordinal", "task3": "quantity"}
    frame = as_frame(world("noise", tasks=4, frames=1, width=4))
    frame = frame.with_columns(category=pl.col("task").replace_strict(categories))
    with vectors_warehouse(tmp_path, frame).connect() as con:
        assert list(task_categories(con)) == ["task3", "task2", "task1", "task0"]


def test_the_manual_lists_every_column():
    sections = re.findall(
        r"^## `(\w+)`\n(.*?)(?=^## |\Z)", (DOCS / "tables.md").read_text(), re.S | re.M
    )
    listed = {
        name: re.findall(r"`(\w+)`", " ".join(re.findall(r"^\| ([^|]*)\|", text, re.M)))
        for name, text in sections
    }
    assert listed == {
        name: [
            c
            for c in metric.schema
            if c not in ("model", "note") and (c != "layer" or metric.of_answers)
        ]
        for name, metric in METRICS.items()
    }


def test_the_manual_gives_each_claims_threshold():
    rows = re.findall(r"^\| `(\w+)` \|.*\| ([\d.]+) \|$", (DOCS / "controls.md").read_text(), re.M)
    assert {key: float(value) for key, value in rows} == {k: c.threshold for k, c in CLAIMS.items()}
