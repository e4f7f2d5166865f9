"""Planted worlds and lines, brought in through `numgeom import`."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

from numgeom.analyses.claims.claim import NOT_SUPPORTED, SUPPORTED, UNDETERMINED, verdict
from numgeom.analyses.declaration import Layer
from numgeom.analyses.inference.layer import LayerRows
from numgeom.analyses.inference.resampling import Resampling
from numgeom.analyses.registry import METRICS
from numgeom.analyses.settings import Settings
from tests.analyses.metrics.running import imported_tables, only, verdicts
from tests.analyses.planted import as_frame, noise, world

YES, NO, OPEN = SUPPORTED, NOT_SUPPORTED, UNDETERMINED
WORLDS = {
    **{kind: world(kind) for kind in ("shifted", "rotated", "unrelated", "scrambled", "tokens")},
    "linear": world("shifted", line="linear"),
    "expanding": world("shifted", line="expanding"),
    "parity": world("shifted", parity=1),
}


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    frames = [as_frame(tasks, model=name) for name, tasks in WORLDS.items()]
    return imported_tables(tmp_path_factory.mktemp("worlds"), frames)


@pytest.mark.parametrize(
    "model, between, within, map_r2, shift_r2, interaction_f",
    [
        ("shifted", 0.95, 0.95, 0.75, 0.97, 1),
        ("rotated", 0.03, 0.96, 0.79, -1, 85),
        ("unrelated", 0.03, 0.93, 0, -1, 57),
    ],
)
def test_the_controls_tell_the_worlds_apart(
    tables, model, between, within, map_r2, shift_r2, interaction_f
):
    rows = tables["transfer"].filter(model=model)
    diagonal = pl.col("task") == pl.col("other")
    found = rows.filter(~diagonal).select("heldout_overlap", "map_r2", "shift_r2").mean().row(0)
    assert found == pytest.approx((between, map_r2, shift_r2), abs=0.05)
    assert rows.filter(diagonal)["heldout_overlap"].mean() == pytest.approx(within, abs=0.02)
    assert only(tables["variance"], model=model)["interaction_f"] == pytest.approx(
        interaction_f, rel=0.15
    )


@pytest.mark.parametrize(
    "model, expected",  # ordered, compressed, shape, subspaces, map, parity, formats
    [
        ("shifted", [YES, YES, YES, NO, YES, NO, OPEN]),
        ("rotated", [YES, YES, YES, YES, YES, NO, OPEN]),
        ("unrelated", [NO, NO, NO, YES, NO, NO, OPEN]),
        ("scrambled", [NO, NO, NO, YES, NO, NO, OPEN]),
        ("tokens", [NO, NO, YES, NO, OPEN, NO, OPEN]),
        ("linear", [YES, NO, YES, NO, YES, NO, OPEN]),
        ("expanding", [YES, NO, YES, NO, YES, NO, OPEN]),
        ("parity", [YES, YES, YES, NO, YES, YES, OPEN]),
    ],
)
def test_verdicts(tables, model, expected):
    assert list(verdicts(tables, model=model).values()) == expected


@pytest.mark.parametrize(
    "model, exponent, sign", [("shifted", 0, 1), ("linear", 1, 0), ("expanding", 1.5, -1)]
)
def test_lines_get_their_exponent_although_all_show_the_size_effect(tables, model, exponent, sign):
    rows = tables["compression"].filter(model=model)
    assert rows["exponent"].mean() == pytest.approx(exponent, abs=0.1)
    assert np.sign(round(rows["beta_size"].mean(), 1)) == sign
    effects = tables["effects"].filter(model=model)
    assert effects["size_r"].min() > 0 and effects["size_pearson_p"].max() < 0.05


def test_a_claim_repeats_the_tables_that_it_pools(tables):
    between = pl.col("task") != pl.col("other")
    rows = {name: table.filter(model="rotated") for name, table in tables.items()}
    claim = only(rows["claims"], claim="linear_map")
    assert [claim["statistic"], claim["control"], claim["ceiling"]] == pytest.approx(
        [
            rows["svcca"]["svcca"].mean(),
            rows["transfer"].filter(between)["map_r2"].mean(),
            rows["transfer"].filter(~between)["map_r2"].mean(),
        ]
    )
    assert claim["effect_size"] == pytest.approx(claim["control"] / claim["ceiling"])
    assert only(rows["claims"], claim="ordered")["control"] == pytest.approx(
        rows["rdm_fits"].filter(predictor="distance")["rho"].mean()
    )
    summary = only(rows["procrustes_summary"])
    assert summary["null_disparity"] == pytest.approx(
        rows["procrustes"]["null_disparity"].mean(), rel=0.08
    )


@pytest.mark.parametrize("kind, expected", [("shifted", YES), ("unrelated", NO)])
def test_formats_share_a_structure_only_where_one_was_planted(tmp_path, kind, expected):
    frames = [as_frame(world("shifted")), as_frame(world(kind, seed=1), format="word:de")]
    tables = imported_tables(tmp_path, frames)
    assert set(tables["claims"].filter(claim="shared_formats")["verdict"]) == {expected}
    across = tables["probes"].filter(format="digit", other_format="word:de", target="log_magnitude")
    assert len(across) == 6
    assert across["r2"].max() < 0.3  # each format has directions of its own


def test_a_planted_period_is_found(tmp_path):
    numbers = np.arange(1.0, 41)
    wave = 0.3 * np.cos(2 * np.pi * numbers / 5)[:, None] * noise(np.random.default_rng(0), 1)
    grid = world("shifted", tasks=1, numbers=numbers)["task0"] + wave
    rows = imported_tables(tmp_path, as_frame({"a": grid}, numbers), draws_elsewhere=999)
    assert rows["periodicity"].filter(pl.col("q") <= 0.05)["period"].to_list() == [5]


@pytest.mark.parametrize(
    "effect, interval, p, expected",
    [
        (0.6, (0.5, 0.7), 0.05, YES),
        (0.6, (0.5, 0.7), None, YES),
        (0.6, (0.5, 0.7), 0.06, OPEN),
        (0.6, (0.5, 0.7), np.nan, OPEN),
        (0.6, (0.4, 0.8), 0.001, OPEN),
        (0.4, (0.3, 0.49), 0.001, NO),
        (0.6, (np.nan, np.nan), 0.01, YES),
        (0.4, (np.nan, np.nan), 0.01, NO),
    ],
)
def test_the_rule(effect, interval, p, expected):
    assert verdict(effect, interval, 0.5, p) == expected


@pytest.mark.slow
@pytest.mark.parametrize(
    "kind, line, names",
    [
        ("noise", "log", ["ordered", "compressed", "shared_shape", "parity_direction"]),
        ("tokens", "log", ["ordered", "compressed", "parity_direction"]),
        ("shifted", "linear", ["compressed"]),
    ],
)
def test_pooled_tests_reject_at_the_nominal_rate(kind, line, names):
    """Also where tasks share their tokens, and so are far from independent."""
    rows = (
        as_frame(world(kind, tasks=3, frames=1, width=32))
        .select("format", "task", "number", "item", category=pl.lit(None, pl.String))
        .sort("task", "number")
    )
    rejected = dict.fromkeys(names, 0)
    for seed in range(300):
        grids = world(kind, seed, line=line, tasks=3, frames=1, width=32).values()
        vectors = np.concatenate([grid[0] for grid in grids])
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        layer = Layer(LayerRows(rows, vectors), None)
        resampling = Resampling(Settings(seed=seed, draws=39), at_paper_layer=True)
        for row in METRICS["claims"].frame(layer, resampling).to_dicts():
            if row["claim"] in names:
                rejected[row["claim"]] += row["p"] <= 0.05
    for name, count in rejected.items():
        side = "greater" if name == "compressed" else "two-sided"  # its test is not exact
        assert stats.binomtest(count, 300, 0.05, side).pvalue > 0.001, rejected
