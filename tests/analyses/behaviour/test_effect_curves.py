"""The figure `behaviour_effects`, on made-up tables."""

from xml.etree import ElementTree

import polars as pl
import pytest

from numgeom.analyses import chart
from numgeom.analyses.charts.colours import DISTINCT
from numgeom.analyses.registry import METRICS
from tests.analyses.comparison.studies import made_up, model, svg_of, words_of


def drawn(found):
    """A question for each of these values of `found`."""
    con = made_up([model("m", 2, asked={"q0": True})])
    keys = [{"model": "m", "question": f"q{i}", "format": "digit"} for i in range(len(found))]
    effects = [own | {"found": text} for own, text in zip(keys, found, strict=True)]
    con.register("behaviour_effects", pl.DataFrame(effects, METRICS["behaviour_effects"].schema))
    points = pl.DataFrame(
        own
        | {"against": against, "order": "larger first", "x": x, "margin": x + i, "accuracy": 0.9}
        for i, own in enumerate(keys)
        for against in ("distance", "ratio")
        for x in (1.5, 3.0)
    ).with_columns(note=pl.lit(None, pl.String))
    con.register("points", points)
    con.execute("CREATE SCHEMA figures; CREATE TABLE figures.comparison_points AS FROM points")
    return chart(con, "behaviour_effects")


@pytest.mark.parametrize(
    ("found", "said"),
    [
        ("bias", "no clear effect of distance or size, and a bias for one place or answer."),
        ("distance", "an effect of distance, and no clear bias."),
        ("distance, size, ratio", "effects of distance, size and ratio, and no clear bias."),
    ],
)
def test_the_effects_that_are_found_are_said_in_a_sentence(found, said):
    assert f"q0: the margins show {said}" in words_of(drawn([found, None]))


def test_no_two_questions_look_alike():
    groups = ElementTree.fromstring(svg_of(drawn([None] * 20))).findall(".//{*}g")
    for kind in ("mark-symbol role-mark", "role-legend-symbol"):
        marks = [mark for g in groups if kind in g.get("class", "") for mark in g]
        looks = {(mark.get("fill"), mark.get("d")) for mark in marks}
        assert len([fill for fill, _ in looks if fill in DISTINCT]) == 20
