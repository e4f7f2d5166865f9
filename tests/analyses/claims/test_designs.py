"""Designs on which a verdict can mislead, each with what it must say."""

import numpy as np
import polars as pl
import pytest
from scipy import spatial, stats

from numgeom.analyses.claims.table import judgements
from numgeom.analyses.declaration import Layer
from numgeom.analyses.inference.layer import LayerRows
from numgeom.analyses.inference.resampling import Resampling
from numgeom.analyses.measures.confounds import predicted_by_magnitude
from numgeom.analyses.measures.distinctness import line_apart
from numgeom.analyses.measures.permutation import shuffles, shuffles_in_step
from numgeom.analyses.settings import Settings
from tests.analyses.metrics.running import imported_tables, only
from tests.analyses.planted import as_frame, line_code, noise, sentences, world
from tests.calibration.designs import HALF_DECADES

number, item, task = pl.col("number"), pl.col("item"), pl.col("task")


def layer_of(frame, contextual=True):
    frame = frame.sort("format", "task", "number", "item")
    vectors = np.array(frame["vector"].to_list())
    rows = frame.drop("vector").with_columns(category=pl.lit(None, pl.String))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return Layer(LayerRows(rows, vectors, contextual), None)


def claims(frame, seed=0, draws=199, **options):
    resampling = Resampling(Settings(seed=seed, draws=draws), True)
    rows = judgements(layer_of(frame, **options), "digit", resampling)
    return {row.values["claim"]: row.values | {"note": "; ".join(row.notes)} for row in rows}


def test_a_log_line_on_log_spaced_numbers_is_ordered_and_has_no_parity():
    frame = as_frame(world("shifted", numbers=HALF_DECADES, tasks=1), HALF_DECADES)
    found = claims(frame)
    assert [found[name]["verdict"] for name in ("ordered", "compressed")] == ["supported"] * 2
    parity = found["parity_direction"]
    assert (parity["verdict"], parity["applicable"]) == ("undetermined", False)
    distances = spatial.distance.pdist(layer_of(frame).tasks[0].centroids)
    rho = [
        stats.spearmanr(distances, spatial.distance.pdist(scale[:, None])).statistic
        for scale in (HALF_DECADES, np.arange(13.0))
    ]
    assert rho[0] < rho[1] == pytest.approx(found["ordered"]["effect_size"])


def test_parity_that_a_line_predicts_weakly_does_not_apply():
    rng = np.random.default_rng(0)
    numbers = 2 * np.arange(1.0, 81) + (rng.random(80) < np.linspace(0.85, 0.15, 80))
    assert abs(stats.pearsonr(numbers, numbers % 2).statistic) < 0.5
    odd, errors = numbers % 2, []
    for scale in (numbers, np.arange(80.0), np.log(numbers)):
        fits = [np.polyfit(np.delete(scale, i), np.delete(odd, i), 1) for i in range(80)]
        errors.append(sum((odd[i] - np.polyval(fit, scale[i])) ** 2 for i, fit in enumerate(fits)))
    baseline = sum((odd[i] - np.delete(odd, i).mean()) ** 2 for i in range(80))
    assert predicted_by_magnitude(numbers, odd) == pytest.approx(1 - min(errors) / baseline)
    frame = as_frame(world("shifted", numbers=numbers, tasks=1, frames=2), numbers)
    assert claims(frame, draws=19)["parity_direction"]["applicable"] is False


@pytest.mark.parametrize("seed", range(5))
def test_one_shuffle_serves_all_sets_of_numbers(seed):
    rng = np.random.default_rng(seed)
    sets = [np.flatnonzero(rng.random(30) < 0.7) / 2 for _ in range(3)]
    orders, moves = shuffles_in_step(sets, 50, seed), {}
    for numbers, order in zip(sets, orders, strict=True):
        assert (np.sort(order) == np.arange(len(numbers))).all()
        for place, value in enumerate(numbers):
            moved = numbers[order[:, place]]
            assert (moves.setdefault(value, moved) == moved).all()
    assert len(np.unique(orders[0], axis=0)) == 50
    assert (shuffles_in_step(sets[:1] * 2, 50, seed)[1] == shuffles(len(sets[0]), 50, seed)).all()


@pytest.mark.slow
def test_tasks_on_different_numbers_reject_at_the_nominal_rate():
    numbers, rejected = np.arange(12.0), 0
    spans = {"task0": (1, 9), "task1": (2, 9), "task2": (0, 9), "task3": (1, 11)}
    inside = pl.any_horizontal((task == name) & number.is_between(*s) for name, s in spans.items())
    for seed in range(300):
        tasks = world("tokens", seed, line="linear", numbers=numbers, tasks=4, frames=1, width=32)
        rejected += (
            claims(as_frame(tasks, numbers).filter(inside), seed, 39)["ordered"]["p"] <= 0.05
        )
    assert stats.binomtest(rejected, 300, 0.05).pvalue > 0.001


def test_identical_frames_count_once(tmp_path):
    grids = world("shifted", tasks=2, frames=3)
    plain = imported_tables(tmp_path / "a", as_frame(grids))
    grids = {
        name: grid[[0, 1, 0, 2, 0, 1]] * (1 + 1e-7 * noise(np.random.default_rng(0), 6, 9))
        for name, grid in grids.items()
    }
    padded = imported_tables(tmp_path / "b", as_frame(grids))
    for name, column in (("effects", "distance_r_low"), ("claims", "effect_size_high")):
        assert padded[name][column].to_list() == pytest.approx(
            plain[name][column].to_list(), abs=1e-4
        )
        assert padded[name]["note"].str.contains("identical vectors count once").all()
    assert only(padded["cautions"], task="task0")["detail"] == "27 of 54 sentences"
    assert plain["cautions"].is_empty()


@pytest.mark.parametrize("layer", [0, 1])
def test_eight_identical_vectors_give_no_interval_and_no_shared_shape(tmp_path, layer):
    grid = world("shifted", tasks=1, frames=1)["task0"].repeat(8, axis=0)
    tables = imported_tables(tmp_path, as_frame({"a": grid, "b": grid}, layer=layer))
    assert tables["effects"]["distance_r_low"].is_null().all()
    assert "no interval: only one sentence a number" in tables["effects"]["note"][0]
    shared = only(tables["claims"], claim="shared_shape")
    assert (shared["verdict"], shared["applicable"], shared["effect_size"]) == (
        "undetermined",
        False,
        None,
    )
    assert "tasks that give identical vectors" in shared["note"]


def test_chance_repeats_stay_in_layer_0():
    frame = as_frame({name: grid[[0, 0, 1]] for name, grid in world("shifted", tasks=1).items()})
    assert [len(layer_of(frame, kind).tasks[0].places) for kind in (True, False)] == [18, 27]


def test_frames_that_two_tasks_share_cannot_make_them_alike():
    sizes = []
    for seed in range(12):
        grids = world("noise", seed, tasks=2, frames=8, width=64)
        grids["task1"][1:] = grids["task0"][1:]
        sizes.append(claims(as_frame(grids), draws=19)["shared_shape"]["effect_size"])
    assert np.mean(sizes) < 0.2  # with the shared frames left in, it is about 0.75


def test_formats_with_identical_tokens_are_not_compared(tmp_path):
    grids = world("shifted", tasks=1)
    tables = imported_tables(tmp_path, [as_frame(grids, format=f) for f in ("word", "capitalized")])
    across = tables["probes"].filter(pl.col("format") != pl.col("other_format"))
    for rows, column in (
        (tables["claims"].filter(claim="shared_formats"), "effect_size"),
        (tables["alignment"], "rsa"),
        (across, "r2"),
    ):
        assert len(rows) and rows[column].is_null().all()
        assert rows["note"].str.contains("identical tokens are not compared").all()
    assert tables["effects"]["note"].is_null().all()


def test_wording_that_only_small_numbers_have_is_no_number_line():
    frame = as_frame(world("noise", tasks=2, frames=9)).filter(item <= 10 - number)
    found = claims(frame)
    assert found["ordered"]["effect_size"] < 0.3 and found["shared_shape"]["effect_size"] < 0.3
    assert "only a balanced subset" in found["ordered"]["note"]


def test_tasks_that_disagree_are_flagged_with_their_range():
    rng = np.random.default_rng(0)
    codes = {
        "a": line_code(rng),
        "b": line_code(rng),
        "c": line_code(rng)[[4, 0, 8, 2, 6, 1, 7, 3, 5]],
    }
    frame = as_frame({name: sentences(rng, code) for name, code in codes.items()})
    alone = [claims(frame.filter(task=name))["ordered"]["effect_size"] for name in codes]
    found = claims(frame)["ordered"]
    assert [found["effect_size_min"], found["effect_size_max"]] == pytest.approx(
        [min(alone), max(alone)]
    )
    assert found["tasks_disagree"] and "the tasks disagree" in found["note"]
    assert not claims(frame.filter(task != "c"))["ordered"]["tasks_disagree"]


def test_a_line_on_years_can_be_compressed():
    years = np.arange(1901.0, 1913)
    found = claims(as_frame(world("shifted", numbers=years - 1900, tasks=1), years))["compressed"]
    assert found["verdict"] == "supported" and "counts from 1900" in found["note"]


def test_six_numbers_cannot_tell_compression_from_distinctness():
    numbers = np.arange(1.0, 7)
    found = claims(as_frame(world("shifted", numbers=numbers, tasks=1), numbers))["compressed"]
    assert (found["verdict"], found["applicable"]) == ("undetermined", True)
    assert "needs at least 7 numbers" in found["note"]


def test_a_logarithm_with_a_sign_is_not_called_even():
    def judged(places):
        rng = np.random.default_rng(0)
        code = np.outer(places / places.std(), noise(rng, 1)) + 0.5 * noise(rng, len(places))
        return claims(as_frame({"a": sentences(rng, code)}, numbers))["compressed"]

    numbers = np.arange(-9.0, 10)
    signed = judged(np.sign(numbers) * np.log1p(abs(numbers)))
    assert signed["verdict"] == "undetermined" and "on one side of zero alone" in signed["note"]
    assert judged(numbers)["verdict"] == "not supported"


def test_a_narrow_neighbourhood_does_not_bend_a_line_of_uneven_numbers():
    numbers = np.r_[1.0:10, 10:101:10]
    line = line_apart(np.exp(-abs(numbers[:, None] - numbers) / 5), numbers)
    assert line.bend[0] * line.r2[0] < 0.1
