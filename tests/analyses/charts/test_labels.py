"""Numbers, names and marks stay legible."""

from itertools import combinations

import numpy as np
import pytest

from numgeom.analyses.charts.colours import format_shapes
from numgeom.analyses.charts.labels import SIDES, by_importance, label_sides
from numgeom.analyses.inference.outline import Outline, numeral
from numgeom.analyses.report.fonts import missing_fonts


@pytest.mark.parametrize("count", [12, 100])
def test_no_label_hides_another(count):
    pixels, numbers = np.random.default_rng(0).uniform(0, 150, (count, 2)), np.arange(count) + 1.0
    sides = label_sides(pixels, ["00"] * count, by_importance(numbers), 10)
    assert sides[0] is not None and (None in sides) == (count == 100)
    # Two digits of 10 pixels are 11 wide and 7 high, and stand clear of their dot.
    centres = [
        p + np.multiply(SIDES[s], (10, 8.5))
        for p, s in zip(pixels, sides, strict=True)
        if s is not None
    ]
    assert all((abs(a - b) > (11, 7)).any() for a, b in combinations(centres, 2))


def test_every_format_has_a_marker_of_its_own():
    assert len(set(format_shapes(30))) == 30
    assert format_shapes(2) == ["circle", "square"]


def test_round_numbers_are_written_short_but_exactly():
    numbers = [2000, -30_000, 12_345, 1e6, 1_500_000, 1 / 3]
    assert list(map(numeral, numbers)) == ["2000", "−30k", "12345", "1M", "1500k", "0.333"]


def test_short_names_stay_apart():
    names = {"month": {1: "January", 6: "June"}, "month:fr": {6: "juin", 7: "juillet"}}
    short = Outline({}, list(names), [1, 6, 7], names).short_names
    assert short == {"month": {1: "Jan", 6: "Jun"}, "month:fr": {6: "juin", 7: "juil"}}


@pytest.mark.parametrize(
    ("numbers", "unit"), [(range(1, 1001), None), ([0, 3, 10, 100, 10**6], 3), ([0], None)]
)
def test_only_uneven_numbers_get_a_log_axis(numbers, unit):
    assert Outline({}, [], list(numbers)).log_unit == unit


def test_a_script_without_a_font_is_named():
    assert missing_fonts(["<text>größer − ρ ≤ R²</text>".encode()]) == []
    (notice,) = missing_fonts(["<text>größer \U00018b00</text>".encode()])
    assert "characters \U00018b00 (Khitan small script" in notice
