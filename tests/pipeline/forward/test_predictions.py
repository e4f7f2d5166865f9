"""Predicted states, against scikit-learn and planted codes."""

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

from numgeom.analyses.edits.registry import EDITS
from numgeom.pipeline.forward.edits import choose_donors, choose_thirds
from numgeom.pipeline.forward.materials import Design, Materials
from numgeom.pipeline.forward.prompts import Encoded
from numgeom.pipeline.stimuli.choices import Choice
from numgeom.pipeline.stimuli.questions import Prompt

CODES = [name for name, edit in EDITS.items() if edit.code]


def prompt(number, item=0, answer=None):
    right = Choice(str(number if answer is None else answer), None)
    return Prompt("q", "digit", float(number), item, "", (0, 0), (0, 0), (right,), (0,))


def written(states, edit, base, donor, cycle=None, item=0):
    """What the base's mark becomes, or None. `states` maps (number, item) to [tokens, width]."""
    prompts = [prompt(*key) for key in states]
    design = Design(prompts, {prompt(base, item): prompt(donor, item)}, {}, cycle, "mean", 0)
    materials = Materials(design, 1, lambda p, _: np.array(states[p.number, p.item])[None], None)
    found = [state[0] for *_, state in materials.edited(prompt(base, item), [EDITS[edit]], None)]
    return found[0] if found else None


def in_frames(code, frames=3):
    return {(n, item): np.atleast_2d(state) for item in range(frames) for n, state in code.items()}


def random_code(numbers):
    return dict(zip(numbers, np.random.default_rng(0).normal(size=(len(numbers), 5)), strict=True))


def waves(n, periods):
    return [wave(2 * np.pi * n / period) for period in periods for wave in (np.cos, np.sin)]


@pytest.mark.parametrize(
    ("edit", "numbers", "features", "cycle"),
    [
        ("as_linear", [0.5, 1, 4, 9, 30], lambda n: [n], None),
        ("as_log", [0.5, 1, 4, 9, 30], lambda n: [np.log(n)], None),
        ("as_log", [-3, 0, 4, 9, 30], lambda n: [np.log(n + 4)], None),
        ("as_helix", range(1, 41), lambda n: [n, *np.round(waves(n, (2, 5, 10, 100)), 12)], None),
        ("as_digits", range(10, 70), lambda n: [*np.eye(10)[n // 10], *np.eye(10)[n % 10]], None),
        ("as_circle", range(1, 13), lambda n: waves(n, [12]), 12),
    ],
)
def test_a_code_is_fitted_to_all_numbers_but_the_donors(edit, numbers, features, cycle):
    code, base, donor = random_code(numbers), numbers[0], numbers[2]
    others = [n for n in numbers if n != donor]
    fit = LinearRegression().fit([features(n) for n in others], [code[n] for n in others])
    found = written(in_frames(code), edit, base, donor, cycle)
    assert found == pytest.approx(fit.predict([features(donor)]), abs=1e-6)


@pytest.mark.parametrize("edit", [*CODES, "as_shuffled", "centroid"])
def test_only_the_ceiling_sees_the_donor_and_none_the_edited_frame(edit):
    states = in_frames(random_code(range(1, 61)))
    found = written(states, edit, 3, 25, cycle=60)
    in_own_frame = {key: state + 9 * (key[1] == 0 and key[0] != 3) for key, state in states.items()}
    assert written(in_own_frame, edit, 3, 25, cycle=60) == pytest.approx(found)
    moved = {key: state + 9 * (key[0] == 25) for key, state in states.items()}
    assert written(moved, edit, 3, 25, 60) == pytest.approx(found + 9 * (edit == "centroid"))


def test_neighbours_are_weighed_by_nearness_and_go_round_a_whole_cycle_only():
    code = random_code([1, 2, 5, 9])
    found = written(in_frames(code), "as_neighbours", 9, 2)[0]
    assert found == pytest.approx(0.75 * code[1] + 0.25 * code[5])
    for edit in ("centroid", "as_neighbours"):
        assert written(in_frames(code), edit, 2, 9) is written(in_frames(code), edit, 2, 1) is None
    week = random_code(range(1, 8))
    for donor, sides in ((1, (7, 2)), (7, (6, 1))):
        found = written(in_frames(week), "as_neighbours", 4, donor, cycle=7)[0]
        assert found == pytest.approx((week[sides[0]] + week[sides[1]]) / 2)
    assert written(in_frames(week), "as_neighbours", 4, 1, cycle=12) is None


def test_each_frame_has_a_shuffle_of_its_own():
    states = in_frames(dict(zip(range(30), np.eye(30), strict=True)), frames=8)
    found = [written(states, "as_shuffled", 3, 10, item=item)[0] for item in range(8)]
    assert all(sorted(state)[-3:] == pytest.approx([0, 0.5, 0.5]) for state in found)
    assert len({tuple(state.round(6)) for state in found}) > 5


def test_each_token_of_a_split_number_gets_its_own_state():
    digits = np.random.default_rng(0).normal(size=(10, 5))
    states = in_frames({n: digits[[int(digit) for digit in str(n)]] for n in range(70)})
    for edit in ("centroid", "as_digits"):
        assert written(states, edit, 17, 42) == pytest.approx(digits[[4, 2]])
    assert written(states, "as_digits", 3, 5) is None  # ten numbers have one token
    assert written(states, "centroid", 17, 10) is None  # the least of those with two


def test_frames_that_lack_numbers_do_not_bend_a_line():
    rng = np.random.default_rng(1)
    offsets = 100 * rng.normal(size=(6, 1, 2))
    states = {
        (n, item): offsets[item] + [n, -n]
        for item in range(6)
        for n in range(1, 10)
        if item == 0 or rng.random() < 0.6
    }
    for edit in ("centroid", "as_linear", "as_neighbours"):
        assert written(states, edit, 2, 6) == pytest.approx(states[6, 0])


@pytest.mark.parametrize("answers", [2, 3, 9])
def test_a_wrong_donor_never_has_the_donors_answer(answers):
    prompts = [prompt(n, item, n % answers) for item in range(4) for n in range(9)]
    encoded = dict.fromkeys(prompts, Encoded([(1, 2)], [range(1)], [], 9, None))
    donors = choose_donors(encoded)
    thirds = choose_thirds(encoded, donors, 0)
    assert thirds.keys() == donors.keys() and thirds != choose_thirds(encoded, donors, 1)
    for base, third in thirds.items():
        assert third.item == base.item and third != base
        assert third.choices != donors[base].choices
        assert (third.choices == base.choices) == (answers == 2)
