"""Irregular designs analyse as far as they can, and say why they go no further."""

import tracemalloc

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
from scipy import spatial

from numgeom.analyses import measures
from numgeom.analyses.claims.claim import SUPPORTED, UNDETERMINED
from numgeom.analyses.registry import METRICS
from tests.analyses.metrics.running import imported_tables, only, verdicts
from tests.analyses.planted import NUMBERS, as_frame, world

number, item, task = pl.col("number"), pl.col("item"), pl.col("task")


def design(numbers=NUMBERS, kind="shifted", tasks=2, **options):
    numbers = np.array(numbers, dtype=float)
    return as_frame(world(kind, line="linear", numbers=numbers, tasks=tasks, **options), numbers)


def analysed(folder, frame, **settings):
    """The tables, after the checks that hold for any design."""
    tables = imported_tables(folder, frame, **settings)
    for name, table in tables.items():
        assert table.schema == METRICS[name].schema
        assert table.select(METRICS[name].key_names).is_unique().all()
        values = table.select(cs.float())
        assert values.select(cs.all().is_finite().all()).to_numpy().all(), name
        # These are NULL by their kind of row: accuracy of magnitude, and a claim's null or ceiling.
        optional = ["accuracy", "ceiling", "null_control"] + ["p", "q"] * (name == "claims")
        # Likewise the lead of a code that does not lead, and what needs participants.
        optional += ["lead", "lead_low", "lead_high", "ceiling_low", "ceiling_high", "person_rho"]
        unexplained = (
            table.filter(pl.col("note").is_null()).select(cs.float()).drop(optional, strict=False)
        )
        assert not unexplained.null_count().to_numpy().any(), name
        for column in (c.removesuffix("_low") for c in table.columns if c.endswith("_low")):
            if (name, column) == ("rdm_fits", "ceiling") or column == "without_one":  # no interval
                continue
            assert table.select(
                pl.col(column).is_between(f"{column}_low", f"{column}_high").all()
            ).item()
    return tables


def reasons(table):
    """The notes' first parts; the cautions follow them."""
    return set(table["note"].str.split("; ").list.first())


def unit_rows(frame):
    vectors = np.array(frame.sort("number", "item")["vector"].to_list())
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def centroids(frame):
    return [unit_rows(part).mean(axis=0) for part in frame.sort("number").partition_by("number")]


def test_one_task_in_one_format(tmp_path):
    tables = analysed(tmp_path, design(tasks=1))
    assert all(tables[name].is_empty() for name in ("procrustes", "svcca", "alignment", "axes"))
    assert only(tables["variance"])["interaction_f"] is None
    assert verdicts(tables)["ordered"] == SUPPORTED
    assert "two magnitude tasks" in only(tables["claims"], claim="shared_shape")["note"]


def test_one_sentence_a_number(tmp_path):
    tables = analysed(tmp_path, design(frames=1))
    assert tables["transfer"]["heldout_overlap"].is_null().all()
    assert tables["transfer"]["map_r2"].min() > 0.5
    assert tables["effects"]["distance_r_low"].is_null().all()
    assert tables["overlap"]["k"].unique().to_list() == [3]
    assert verdicts(tables)["ordered"] == SUPPORTED
    assert verdicts(tables)["distinct_subspaces"] == UNDETERMINED


@pytest.mark.slow
@pytest.mark.parametrize("numbers", [[4], [0, 1], [1, 2, 3], [-2, -1, 0, 1]])
@pytest.mark.parametrize("frames", [1, 2, 5])
def test_very_few_numbers(tmp_path, numbers, frames):
    whole = design([-2, -1, 0, 1, 2, 3, 4], frames=frames)
    tables = analysed(tmp_path, whole.filter(number.cast(int).is_in(numbers)))
    assert set(verdicts(tables).values()) == {UNDETERMINED}
    assert len(tables["sparseness"].drop_nulls("sparseness")) == len(numbers)
    assert tables["procrustes"]["disparity"].is_not_null().all() == (len(numbers) >= 3)


def test_unequal_counts_and_gaps(tmp_path):
    frame = design([1, 2, 3, 5, 8, 9, 12, 20]).filter(
        ~((task == "task0") & (number == 3)), ~((number > 8) & (item > 2))
    )
    tables = analysed(tmp_path, frame, rank=4)
    shared = frame.filter(number != 3).partition_by("task")
    pair = {"task": "task0", "other": "task1"}
    assert only(tables["procrustes"], **pair)["disparity"] == pytest.approx(
        spatial.procrustes(*map(centroids, shared))[2]
    )
    rows = list(map(unit_rows, shared))
    assert only(tables["overlap"], **pair)["overlap"] == pytest.approx(
        measures.subspace_overlap(*rows, 4)
    )
    assert only(tables["svcca"], **pair)["svcca"] == pytest.approx(measures.svcca(*rows, 4).value)
    spanning = [part.filter(item <= 2) for part in shared]
    assert only(tables["transfer"], **pair)["shift_r2"] == pytest.approx(
        measures.transfer(*map(centroids, spanning)).shift_r2
    )
    assert "unequal counts" in only(tables["claims"], claim="ordered")["note"]


def test_tasks_without_a_number_in_common(tmp_path):
    frame = design(np.arange(12)).filter((task == "task0") == (number < 6))
    tables = analysed(tmp_path, frame)
    assert set(tables["procrustes"]["note"]) == {"the two share no number"}
    assert tables["effects"]["distance_r"].max() < -0.9


def test_items_that_do_not_line_up(tmp_path):
    frame = design()
    apart = frame.with_columns(item=7 * item + pl.when(task == "task0").then(1000).otherwise(0))
    tables, regular = analysed(tmp_path / "a", apart), analysed(tmp_path / "b", frame)
    assert set(tables["svcca"]["note"]) == {"no rows pair by number and item"}
    assert all(tables[name].equals(regular[name]) for name in ("transfer", "overlap", "variance"))


def test_frames_that_belong_to_one_number_each(tmp_path):
    frame = design(frames=12).with_columns(
        item=(item + 20 * number).cast(int),
        category=pl.when(task == "task1").then(pl.lit("corpus")),
    )
    tables = analysed(tmp_path, frame)
    assert tables["effects"]["distance_r_low"].is_not_null().all()
    assert "means are not subtracted" in only(tables["transfer"])["note"]
    assert only(tables["overlap"])["task"] == "task0"


def test_zero_negative_and_fractional_numbers(tmp_path):
    numbers = [-3, -1.5, -1, 0, 0.25, 0.5, 1, 2, 3, 4]
    frame = design(numbers, tasks=1)
    tables = analysed(tmp_path, frame)
    positive = measures.cosine_similarities(centroids(frame.filter(number > 0)))
    assert only(tables["effects"])["ratio_r"] == pytest.approx(
        measures.ratio_effect(positive, numbers[4:]).r.value
    )
    assert dict(tables["probes"].select("target", "n_numbers").rows()) == {
        "log_magnitude": 6,
        "parity": 7,
    }


def test_tenths_have_the_distances_of_whole_numbers(tmp_path):
    frame = design(tasks=1)
    whole = analysed(tmp_path / "a", frame)
    tenths = analysed(tmp_path / "b", frame.with_columns(number / 10))
    for column in ("distance_r", "distance_pearson_p", "distance_p"):
        assert only(tenths["effects"])[column] == pytest.approx(only(whole["effects"])[column])
    assert only(tenths["claims"], claim="parity_direction")["verdict"] == UNDETERMINED


def test_a_layer_that_ignores_context(tmp_path):
    frame = design().with_columns(pl.col("vector").first().over("number"))
    derived, fixed = analysed(tmp_path / "a", frame), analysed(tmp_path / "b", frame, rank=17)
    assert derived["svcca"]["svcca"].to_list() == pytest.approx([1, 1])
    assert reasons(fixed["overlap"]) == {"the vectors have rank 8, below k = 17"}


def test_a_layer_whose_vectors_are_all_the_same(tmp_path):
    frame = design().with_columns(pl.col("vector").first(), label=(number % 2).cast(str))
    tables = analysed(tmp_path, frame)
    assert set(verdicts(tables).values()) == {UNDETERMINED}
    assert reasons(tables["dimensionality"]) == {"the vectors do not vary"}


def test_narrow_vectors_cannot_show_distinct_subspaces(tmp_path):
    tables = analysed(tmp_path, design(kind="unrelated", width=10))
    assert verdicts(tables)["distinct_subspaces"] == UNDETERMINED


def test_parity_that_goes_with_magnitude_is_not_judged(tmp_path):
    tables = analysed(tmp_path, design([1, 3, 5, 7, 20, 22, 24, 26]))
    assert verdicts(tables)["parity_direction"] == UNDETERMINED


@pytest.mark.slow
def test_costly_nulls_of_many_numbers_wait_for_the_setting(tmp_path):
    frame = design(np.arange(100), frames=2, width=64)
    default = analysed(tmp_path / "a", frame, draws_elsewhere=19)
    asked = analysed(tmp_path / "b", frame, draws_elsewhere=19, nulls_everywhere=True)
    for name, column in (("procrustes", "disparity"), ("svcca", "svcca")):
        assert default[name]["p"].is_null().all()
        assert default[name]["note"].str.contains("nulls_everywhere").all()
        assert asked[name]["p"].to_list() == [0.05, 0.05]
        assert asked[name][column].equals(default[name][column])
    assert verdicts(default)["ordered"] == SUPPORTED


@pytest.mark.slow
def test_two_thousand_numbers_fit_in_memory(tmp_path):
    frame = design(np.arange(2000), frames=2, width=64)
    tracemalloc.start()
    try:
        tables = analysed(tmp_path, frame)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 2**30
    assert tables["effects"]["distance_r"].max() < -0.9
