"""A seeded part of the calibration. `make calibrate` runs all of it."""

from collections import Counter

import pytest

from tests.calibration import rates
from tests.calibration.designs import DESIGNS
from tests.calibration.impostors import IMPOSTORS
from tests.calibration.worlds import WORLDS, truth

QUICK = ["1, 3, 10 to a million", "nested ranges", "fewer frames when large", "two clusters"]


def assert_calibrated(designs, seeds):
    false, planted = Counter(), Counter()
    for design in designs:
        for world in WORLDS:
            for claim, found in rates.verdicts(design, world, seeds).items():
                if truth(world)[claim] == "-":
                    false += found
                elif truth(world)[claim] == "+":
                    assert found["not supported"] == 0, (design, world, claim)
                    if DESIGNS[design].full_power and claim not in rates.ABSTAINS.get(design, ()):
                        planted += found
    assert not rates.exceeds(false["supported"], false.total(), rates.MOST_FALSE, 0.01)
    assert planted["supported"] >= rates.LEAST_POWER * (planted.total() - planted[None])


def test_planted_worlds_on_nine_numbers():
    assert_calibrated(["1 to 9"], range(3))


def test_impostors_are_not_supported():
    """One that fools a rule does so in most seeds, and luck in few."""
    pooled = Counter()
    for name, impostor in IMPOSTORS.items():
        for claim, found in rates.verdicts(impostor.designs[0], name, range(4)).items():
            assert found["supported"] <= 1, (name, claim)
            pooled += found
    assert pooled["supported"] <= rates.MOST_FALSE * pooled.total()


@pytest.mark.slow
def test_some_layer_passes_by_luck_only_without_the_correction():
    found = rates.some_layer("one random code", ["ordered", "parity_direction"], range(30))
    before, after = map(sum, zip(*found.values(), strict=True))
    assert rates.exceeds(before, 60, rates.MOST_FALSE, 0.05)
    assert not rates.exceeds(after, 60, rates.MOST_FALSE, 0.05)


@pytest.mark.slow
@pytest.mark.parametrize("design", QUICK)
def test_awkward_designs(design):
    assert_calibrated([design], range(3))


@pytest.mark.slow
def test_every_design_once():
    assert_calibrated(DESIGNS, [100])


@pytest.mark.slow
def test_contrasts_cover_the_planted_difference():
    hits, total = map(sum, zip(*rates.coverage("1 to 9", 0, range(20)).values(), strict=True))
    assert total == 7 * 20 and hits >= rates.LEAST_COVERAGE * total


def test_the_check_of_a_cell_can_fail():
    counts = {claim: Counter({"undetermined": 45, "supported": 15}) for claim in truth("noise")}
    assert len(list(rates.faults("1 to 9", "noise", counts, 1e-4))) == 7
    assert len(list(rates.faults("1 to 9", "log line, rotated", counts, 1e-4))) == 7
