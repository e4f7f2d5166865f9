"""A seeded part of the calibration of `can_do`."""

from collections import Counter

import numpy as np
import pytest

from tests.calibration import gate
from tests.calibration.gate_worlds import CANNOT, EXACTLY, RESPONDERS, ROUGHLY


@pytest.mark.parametrize("name", RESPONDERS)
def test_each_responder_in_its_first_design(name):
    found = gate.verdicts(name, RESPONDERS[name].designs[0], range(4))
    assert gate.passed(name, found) == (0 if RESPONDERS[name].truth == CANNOT else 4), found


@pytest.mark.slow
@pytest.mark.parametrize("name", RESPONDERS)
def test_each_responder_in_every_design(name):
    cells = [gate.verdicts(name, design, range(100, 102)) for design in RESPONDERS[name].designs]
    assert not gate.is_faulty(name, sum(cells, Counter()), 0.01), cells


def test_a_perfect_model_is_no_failure_where_copying_is_mostly_right():
    (row,) = gate.behaviours("seldom negative", lambda rng, p: p.near(p.truth), [0])
    assert row["accuracy"] == 1 and row["can_do"] is None


def test_a_guess_from_one_operand_is_the_one_to_beat():
    (row,) = gate.behaviours("larger", lambda rng, p: p.near(p.truth), [0])
    first = np.arange(9) / 8  # how often each n is the larger
    assert row["baseline_accuracy"] == pytest.approx(np.mean(first**2 + (1 - first) ** 2))
    assert (row["guess"], row["can_do"]) == ("one_sided", True)


@pytest.mark.parametrize("design", ["larger, of its two", "larger, of it and 7"])
def test_with_its_operands_as_the_only_choices_a_comparer_alone_passes(design):
    for name, count in [
        ("Right nine times in ten", 2),
        ("Always copies the first operand", 0),
        ("Copies either operand at random", 0),
    ]:
        assert gate.passed(name, gate.verdicts(name, design, range(2))) == count


def test_a_liking_that_is_always_right_is_the_guess_to_beat():
    respond = RESPONDERS["Reads nothing, and likes small numbers"].respond
    (row,) = gate.behaviours("next, or one more", respond, [0])
    assert (row["accuracy"], row["chance"], row["baseline_accuracy"]) == (1, 0.5, 1)
    assert (row["guess"], row["can_do"], row["graded"]) == ("liking", False, False)


def test_the_check_of_a_cell_can_fail():
    assert gate.is_faulty("Noise", Counter({ROUGHLY: 15, CANNOT: 45}), 1e-4)
    assert gate.is_faulty("Near the answer, but seldom on it", Counter({EXACTLY: 60}), 1e-4)


def test_a_model_at_chance_cannot_do_it_even_if_all_frames_agree():
    # One number is right in every frame, so the interval has no width, and may clear the shuffles.
    rows = gate.behaviours("next", lambda rng, p: p.near(np.where(p.n < 5, 2, 3)), range(8))
    assert any(row["accuracy_low"] > row["baseline_accuracy"] + 1e-9 for row in rows)
    assert [row["can_do"] for row in rows] == [False] * 8
