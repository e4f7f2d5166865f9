"""The range of an effect size with one number left out, and the correction over layers."""

import numpy as np
import polars as pl
import pytest

from numgeom.analyses.claims.layers import over_layers, p_over_layers
from tests.analyses.claims.test_designs import claims
from tests.analyses.planted import as_frame, line_code, noise, rotated, sentences


def frame_of(numbers):
    rng = np.random.default_rng(0)
    code = line_code(rng, numbers, token_noise=1) + np.outer(numbers % 2, noise(rng, 1))
    tasks = {name: sentences(rng, code + 0.7 * rotated(rng, code)) for name in "ab"}
    words = as_frame({"a": sentences(rng, code)}, numbers, format="word")
    return pl.concat([as_frame(tasks, numbers), words])


# Above 20 numbers, the one left out stays in the ranks and the fits.
@pytest.mark.parametrize(
    ("count", "error"), [(9, 1e-9), pytest.param(24, 0.02, marks=pytest.mark.slow)]
)
def test_the_range_is_that_of_judging_the_other_numbers_alone(count, error):
    numbers = np.arange(1.0, count + 1)
    frame = frame_of(numbers)
    alone = [claims(frame.filter(pl.col("number") != n), draws=19) for n in numbers]
    found = claims(frame, draws=19)
    for name in found.keys() - {"compressed"}:  # whose bend stays that of the whole range
        sizes = [rows[name]["effect_size"] for rows in alone]
        ends = [found[name]["without_one_low"], found[name]["without_one_high"]]
        assert ends == pytest.approx([min(sizes), max(sizes)], abs=error), name


def test_a_number_that_hides_an_effect_is_named():
    rng = np.random.default_rng(0)
    code, tasks = line_code(rng), {}
    for name in "ab":
        tasks[name] = sentences(rng, rotated(rng, code))
    giant = 6 * noise(rng, 1)[0]
    for grid in tasks.values():
        grid[:, 4] += giant
    found = claims(as_frame(tasks))["distinct_subspaces"]
    assert found["verdict"] == "not supported" and found["without_one_high"] > 0.5
    assert "without the number 5, the effect size is" in found["note"]


def test_layers_that_repeat_each_other_cost_nothing():
    null = np.arange(99.0)
    assert p_over_layers([96, 50], [null, null]) == [0.04, 0.5]
    assert p_over_layers([96, 50], [null, null[::-1]])[0] == 0.07


def test_only_the_layer_fixed_in_advance_needs_no_correction():
    keys = pl.DataFrame({"model": "m", "layer": [1, 2, 3], "format": "digit"})
    keys = keys.cast({"layer": pl.Int32})
    nulls = [np.roll(np.arange(99.0), 30 * layer).tolist() for layer in range(3)]
    tests = pl.concat(
        keys.with_columns(
            claim=pl.lit(claim), test=pl.lit("p"), value=pl.Series(values), null=pl.Series(nulls)
        )
        for claim, values in (("ordered", [96.0, 96, 200]), ("compressed", [200.0] * 3))
    )
    rows = tests.select(*keys.columns, "claim", verdict=pl.lit("supported"))
    rows = rows.with_columns(note=pl.lit(None, pl.String), p_layers=None)
    found = over_layers(rows, tests, {"m": 2})
    assert found["p_layers"].to_list() == [0.1, 0.1, 0.01] * 2
    assert found["verdict"].to_list() == ["undetermined", "supported", "supported"] * 2
    assert found["note"].to_list() == ["corrected for the layers, p is above 0.05", None, None] * 2
