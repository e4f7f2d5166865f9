"""A seeded part of the calibration of the contest, the parts of a code and a sum's own share."""

from collections import Counter

import numpy as np
import polars as pl
import pytest

from numgeom.analyses.measures.contest import LEAST_LEAD, entrants_of
from numgeom.analyses.measures.factors import NUMBER, Factors
from numgeom.analyses.measures.gram import gram_of
from numgeom.pipeline import Warehouse
from tests.analyses.metrics.running import only
from tests.analyses.planted import as_frame, noise, sentences
from tests.calibration.contest import own_shares, tally, worlds_of
from tests.calibration.contest_worlds import (
    DESIGNS,
    SUM_DESIGNS,
    SUM_WORLDS,
    centroids,
    spread,
    sums,
    unit,
    waves,
)
from tests.calibration.rates import LEAST_POWER, MOST_FALSE
from tests.support import few_figures, slow, words_of  # noqa: F401


@pytest.mark.parametrize("design", [slow(name) if name == "1–999" else name for name in DESIGNS])
def test_impostors_fail_and_planted_codes_pass(design):
    worlds = ["bumps of width 8", "a helix with bumps", "digits"]
    worlds = worlds if design == "1–999" else worlds_of(design)
    seeds = range(100, 101 if design == "1–999" else 102)
    tallies = {world: tally(design, world, seeds) for world in worlds}
    assert not [w for w, c in tallies.items() if len(seeds) in (c["false winner"], c["false part"])]
    counts = sum(tallies.values(), Counter())
    assert max(counts["false winner"], counts["false part"]) <= MOST_FALSE * counts["runs"]
    assert counts["codes won"] >= LEAST_POWER * counts["codes"]
    assert counts["parts found"] >= LEAST_POWER * counts["parts"]


@pytest.mark.parametrize(
    ("design", "world"), [("1–9", "a random walk"), ("months", "bumps on a log scale")]
)
def test_a_few_numbers_do_not_turn_a_smooth_code_into_a_line_or_a_circle(design, world):
    assert tally(design, world, range(100, 160))["false winner"] <= 60 * MOST_FALSE


def test_a_line_does_not_win_where_local_cannot_enter():
    numbers = np.arange(1.0, 8)
    walks = [np.random.default_rng(seed).normal(size=(7, 128)).cumsum(axis=0) for seed in range(8)]
    found = [entrants_of(gram_of(w), numbers, None, None, False, 0).contest() for w in walks]
    assert not any(contest.winner for contest in found)
    assert "too few numbers" in {contest.outcome for contest in found}


def test_a_last_digit_in_few_dimensions_has_no_period_by_chance():
    numbers, periods = DESIGNS["10–69"], 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        points = spread(rng, rng.normal(size=(10, 4))[numbers.astype(int) % 10])
        gram = gram_of(points + noise(rng, len(numbers), width=points.shape[1]) / 2)
        parts = entrants_of(gram, numbers, None, None, False, 0).parts
        periods += sum(bool(part.present) for part in parts.values() if part.kind == "period")
    assert periods <= MOST_FALSE * 4 * 20


@pytest.mark.parametrize(
    "world", ["the pair of parities", "the pair of last digits", "a product of their circles"]
)
def test_a_product_of_periodic_codes_is_no_code_for_the_sum(world):
    found, low, _ = own_shares(world, "0–19", 0.3, range(2))
    assert found.max() < LEAST_LEAD and low.max() < 0


def test_nor_is_a_product_of_the_circles_of_single_digits():
    assert own_shares("a product of their circles", "1–9", 0.3, range(6))[1].max() < LEAST_LEAD


def test_rivals_that_are_fitted_below_zero_give_a_sum_no_share():
    n, b = np.tile(np.triu_indices(10), 2).astype(float)
    factors = Factors(n + b, {"n": n.astype(str), "b": b.astype(str)}, None)
    for seed in range(5):
        rng = np.random.default_rng(seed)
        first, second = (waves(rng, operand, 2, 5, 10) for operand in (n, b))
        points = unit(np.maximum((first + second) @ rng.normal(size=(first.shape[1], 512)), 0))
        found = factors.effect(NUMBER, points, 0)
        assert found.unique_r2 < 0.1 and found.unique_r2_low < LEAST_LEAD


@pytest.mark.parametrize("share", [0, 0.05, 0.1])
@pytest.mark.parametrize("design", SUM_DESIGNS)
def test_a_sums_own_share_is_the_planted_one(design, share):
    found, low, _ = own_shares("the sum", design, share, range(4))
    assert found.mean() == pytest.approx(share, abs=0.012)
    assert list(low > LEAST_LEAD) == [share > 0] * 4


@pytest.mark.slow
def test_interactions_of_the_operands_are_no_code_for_their_sum():
    lows = [own_shares(w, d, 0.3, [100])[1] for d in SUM_DESIGNS for w in list(SUM_WORLDS)[1:]]
    assert np.mean(np.array(lows) > LEAST_LEAD) <= MOST_FALSE


def analysed(numgeom, frame):
    frame.write_parquet("vectors.parquet")
    assert numgeom("import", "vectors.parquet", "--warehouse", "planted").code == 0
    done = numgeom("analyze", "--warehouse", "planted")
    assert done.code == 0
    return Warehouse("planted"), " ".join(done.out.split())


@pytest.mark.slow
def test_the_commands_find_no_digits_in_bumps_or_in_a_helix(numgeom):
    worlds = ["bumps of width 3", "bumps of width 8", "an exponential kernel", "a helix with bumps"]
    rng = np.random.default_rng(0)
    frames = [
        as_frame(
            {"t": sentences(rng, centroids(world, "0–99", 0), 3)}, DESIGNS["0–99"], format=f"f{k}"
        )
        for k, world in enumerate(worlds)
    ]
    warehouse, said = analysed(numgeom, pl.concat(frames))
    codes, parts = warehouse.sql("FROM codes"), warehouse.sql("FROM code_parts")
    assert codes.filter(outcome="wins").sort("format")["format", "code"].rows() == [
        (f"f{k}", "local") for k in range(3)
    ]
    for k, periods in enumerate([[], [], [], ["period 2", "period 5", "period 10"]]):
        found = parts.filter(format=f"f{k}", verdict="supported")["part"]
        assert set(found) == {"local", "own", *periods}
        assert (only(codes, format=f"f{k}", code="helix")["gain"] > 0.01) == bool(periods)
        assert "digits cannot win" in only(codes, format=f"f{k}", code="digits")["note"]
    share = only(parts, format="f3", part="period 5")["share"]
    assert share == pytest.approx(1 / 3 / 2.28, abs=0.03)
    assert f"period 5 ({share:.0%})" in said
    assert f"period 5 ({share:.0%})" in words_of(warehouse.path)


@pytest.mark.slow
def test_the_commands_give_a_sum_its_own_share(numgeom):
    planted = {"none": ("the sum", 0), "five": ("the sum", 0.05), "ten": ("the sum", 0.1)}
    planted["smooth"] = "a smooth surface", 0.3
    frames = []
    for task, (world, share) in planted.items():
        vectors, n, b = sums(world, "1–9", share, 0)
        rows = {"model": "m", "layer": 1, "task": task, "format": "digit", "number": n + b}
        rows |= {
            "item": np.arange(len(n)) // 81 * 10 + b.astype(int),
            "vector": (vectors + 1).tolist(),
        }
        rows["variables"] = [{"n": f"{x:g}", "b": f"{y:g}"} for x, y in zip(n, b, strict=True)]
        frames.append(pl.DataFrame(rows))
    warehouse, _ = analysed(numgeom, pl.concat(frames))
    found = dict(
        warehouse.sql(
            "SELECT task, unique_r2 FROM variable_effects WHERE variable = 'number'"
        ).rows()
    )
    assert found == pytest.approx({"none": 0, "five": 0.05, "ten": 0.1, "smooth": 0}, abs=0.015)
    # The operands lie on lines, which a code for the sum beside them must not turn into its own.
    outcomes = warehouse.sql("FROM codes")["outcome"].drop_nulls()
    assert list(outcomes) == ["its variables may explain it"] * 4
    assert set(warehouse.sql("FROM code_parts WHERE part = 'local'")["verdict"]) == {"undetermined"}
