"""Paired differences, against SciPy's tests on jackknife pseudo-values."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy import spatial, stats

from numgeom.analyses import contrast, metric, probe, rsa
from numgeom.analyses.inference.layer import load_layer
from numgeom.analyses.settings import Settings
from numgeom.pipeline.store.records import Identity, read_models, write_model
from tests.analyses.metrics.running import only, with_tables
from tests.analyses.planted import NUMBERS, as_frame, world
from tests.support import few_figures, vectors_warehouse  # noqa: F401

KINDS = {"a": "shifted", "b": "scrambled", "t0": "tokens", "t1": "tokens", "t2": "tokens"}


@pytest.fixture(scope="module")
def warehouse(tmp_path_factory):
    frames = [
        as_frame(world(kind, [seed, layer], tasks=2, width=64), model=name, layer=layer)
        for seed, (name, kind) in enumerate(KINDS.items())
        for layer in ((0, 1) if name == "a" else (1,))
    ]
    found = vectors_warehouse(tmp_path_factory.mktemp("contrasts"), pl.concat(frames))
    for record in read_models(found.path).records:
        if record.name != "b":
            seed = None if record.name == "a" else int(record.name[1])
            write_model(found.path, replace(record, identity=Identity("c0ffee", twin_seed=seed)))
    return found


@pytest.fixture(scope="module")
def con(warehouse):
    return with_tables(warehouse, Settings(draws_elsewhere=19))[0]


def grids(con, model, layer=1):
    """[task, number, frame, width]"""
    return load_layer(con, model, layer).vectors.reshape(2, 9, 5, -1)


def ordered(grid):
    pairs = map(spatial.distance.pdist, (grid.mean(axis=1), NUMBERS[:, None]))
    return stats.spearmanr(*pairs).statistic


def pseudo_values(statistic, *sides):
    return [-4 * statistic(*(np.delete(side, i, axis=1) for side in sides)) for i in range(5)]


def half_width(*samples):
    test = (
        stats.ttest_ind(*samples, equal_var=False)
        if len(samples) == 2
        else stats.ttest_1samp(*samples, 0)
    )
    low, high = test.confidence_interval()
    return (high - low) / 2


@pytest.mark.slow
@pytest.mark.parametrize("baseline, other", [("b", ("b", 1)), ("layer 0", ("a", 0))])
def test_both_sides_lose_the_same_frames(con, baseline, other):
    row = only(con.table("contrasts").pl(), model="a", layer=1, claim="ordered", baseline=baseline)
    pairs = list(zip(grids(con, "a"), grids(con, *other), strict=True))
    assert row["difference"] == pytest.approx(np.mean([ordered(x) - ordered(y) for x, y in pairs]))
    samples = [pseudo_values(lambda x, y: (ordered(x) - ordered(y)) / 2, *pair) for pair in pairs]
    assert row["difference_high"] - row["difference"] == pytest.approx(half_width(*samples))
    keys = {"model": "a", "layer": 1, "claim": "ordered"}
    again = contrast(
        con, "claims", "effect_size", keys, dict(zip(("model", "layer"), other, strict=True))
    )
    assert [again.difference, again.low] == pytest.approx(
        [row["difference"], row["difference_low"]]
    )


def test_the_twins_spread_widens_the_interval(con):
    rows = con.table("contrasts").pl().filter(model="a", layer=1, claim="ordered")
    row, singly = only(rows, baseline="twin"), rows.filter(pl.col("baseline").str.contains(r"t\d"))
    assert row["difference"] == pytest.approx(singly["difference"].mean())
    spread = 1.96 * stats.sem(singly["baseline_effect_size"])
    assert row["difference_high"] - row["difference"] > spread > 0.02
    assert row["difference_low"] > 0
    assert "twin" not in con.table("contrasts").pl().filter(model="b")["baseline"]


def test_any_column_between_two_tasks_or_models(con):
    keys = {"model": "a", "layer": 1, "task": "task0", "predictor": "distance"}
    found, (x, y) = contrast(con, "rdm_fits", "rho", keys, {"task": "task1"}), grids(con, "a")
    assert [found.first, found.second] == pytest.approx([ordered(x), ordered(y)])
    assert found.high - found.difference == pytest.approx(
        half_width(*(pseudo_values(ordered, g) for g in (x, y)))
    )
    found = contrast(con, "overlap", "overlap", {"model": "a", "layer": 1}, {"model": "b"})
    means = con.table("summaries").pl().filter(layer=1, measure="overlap", among="magnitude tasks")
    assert [found.first, found.second] == pytest.approx(means["value"].to_list()[:2])
    assert found.low > 0

    @metric()
    def length(centroids, numbers):
        return np.linalg.norm(centroids)

    same = contrast(con, length, "value", {"model": "a"}, {})
    assert (same.low, same.difference, same.high) == (0, 0, 0)


@pytest.mark.parametrize(
    "table, column, keys, message",
    [
        ("efects", "distance_r", {}, "table must be"),
        ("effects", "distance_p", {}, "column must be one of"),
        ("effects", "distance_r", {}, "model must be one of"),
        ("effects", "distance_r", {"model": "a", "other": "x"}, "and no 'other'"),
        ("effects", "distance_r", {"model": "a", "task": "x"}, "has no distance_r for a"),
        ("probes", "r2", {"model": "a"}, "Choose one target"),
    ],
)
def test_a_wrong_choice_is_named(con, table, column, keys, message):
    with pytest.raises(ValueError, match=message):
        contrast(con, table, column, keys, {})


def test_alignment_and_probes_have_intervals(con):
    x, y = grids(con, "a")[0], grids(con, "b")[0]
    row = only(con.table("alignment").pl(), model="a", layer=1, other_model="b", task="task0")
    values = pseudo_values(lambda a, b: rsa(a.mean(axis=1), b.mean(axis=1)).value, x, y)
    assert row["rsa_high"] - row["rsa"] == pytest.approx(half_width(values))
    keys = {"task": "task0", "other": "task0", "target": "log_magnitude"}
    row = only(con.table("probes").pl(), model="a", layer=1, **keys)
    values = pseudo_values(lambda a: probe(*[a.mean(axis=1)] * 2, np.log(NUMBERS)).r2.value, x)
    root = np.sqrt(1 - row["r2"])  # the interval is even on that scale
    assert np.sqrt(1 - row["r2_low"]) - root == pytest.approx(half_width(values) / (2 * root))


@pytest.mark.slow
def test_the_headline_and_the_report_lead_with_what_training_adds(
    warehouse, con, numgeom, tmp_path
):
    said = numgeom("analyze", "--warehouse", warehouse.path, "--output", tmp_path / "out").out
    row = only(con.table("contrasts").pl(), model="a", layer=1, claim="ordered", baseline="twin")
    assert said.strip().startswith("What training adds")
    cells = next(line.split() for line in said.splitlines() if line.split()[:1] == ["a"])
    assert cells[2:4] == [f"{row['difference']:+.2f}", "above"]
    assert "does not apply" in said and "cannot tell" in said and "undetermined" not in said
    page = (tmp_path / "out/report.html").read_text()
    assert page.index("What training adds.") < page.index('class="verdicts"')
