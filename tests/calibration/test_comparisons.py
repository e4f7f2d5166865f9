"""The effects in comparisons and the states beside them, on odd designs and on impostors."""

import numpy as np
import pytest

from numgeom.analyses.behaviour.effects import effects_of
from tests.calibration import comparisons
from tests.calibration.comparisons import RESPONDERS, TRUE, WORLDS
from tests.calibration.rates import MOST_FALSE, exceeds

NOISES = [name for name, (_, effects) in RESPONDERS.items() if not effects]


@pytest.mark.parametrize("design", ["-4 to 9", "ragged", "1-9 against 1-20", "powers of 2"])
def test_distance_alone_is_no_ratio_effect_in_an_odd_design(design):
    row = comparisons.effects(design, "distance that saturates, with a bias", 0)
    assert row["found"] == "distance, bias"
    assert row["first_bias"] == pytest.approx(1, abs=0.01)


def test_ratios_need_positive_numbers():
    _, a, b = comparisons.asked("-4 to 9")
    responses = comparisons.answered("-4 to 9", np.abs(np.log(a.clip(1) / b.clip(1))))
    row = effects_of(responses, comparisons.resampling(0))
    assert row.values["ratio_slope"] == pytest.approx(1)
    assert "size and ratio leave out the pairs with a number of 0 or less" in row.notes


def test_a_pure_bias_leaves_nothing_to_correlate():
    _, a, b = comparisons.asked("ragged")
    row = effects_of(comparisons.answered("ragged", 3 * np.sign(a - b)), comparisons.resampling(0))
    assert row.values["found"] == "bias" and "distance_rho" not in row.values
    assert "distance: the margins do not vary" in row.notes


@pytest.mark.parametrize(("biases", "found"), [([1, 1, 1, 9], "bias"), ([-1, -1, 0, 9], "none")])
def test_a_bias_must_not_rest_on_one_frame(biases, found):
    _, a, b = comparisons.asked("1 to 9")
    responses = comparisons.answered("1 to 9", np.sign(a - b) * np.repeat(biases, 72))
    row = effects_of(responses, comparisons.resampling(0)).values
    assert row["found"] == found and row["first_bias_low"] < 0 < row["first_bias"]


@pytest.mark.slow
def test_noise_seldom_gives_effects():
    hits = sum(comparisons.effect_counts("1 to 9", name, range(12))["false"] for name in NOISES)
    assert not exceeds(hits, 12 * len(NOISES), MOST_FALSE, 0.05)


@pytest.mark.slow
def test_impostors_seldom_pass_for_states_that_predict():
    found = {name: comparisons.found_in_states("1 to 9", name, range(10)) for name in WORLDS}
    assert found["one cloud in both"] >= 9
    impostors = [hits for name, hits in found.items() if name not in TRUE]
    assert max(impostors) <= 2 and not exceeds(sum(impostors), 80, MOST_FALSE, 0.05)
