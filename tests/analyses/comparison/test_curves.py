"""Curves over depth and over training, against the tables."""

import json
from collections import Counter
from itertools import product
from xml.etree import ElementTree

import polars as pl
import pytest
import vl_convert
from scipy.spatial.distance import pdist

from numgeom.analyses import chart, chart_data
from numgeom.analyses.charts.colours import INK
from numgeom.analyses.charts.curves import COLOURS, model_looks
from numgeom.analyses.charts.layout import Layout, laid_out
from numgeom.analyses.comparison.training import is_log_spaced
from tests.analyses.charts.test_colours import VISION, cielab
from tests.analyses.comparison.studies import (
    HOSTILE,
    RAGGED,
    checkpoints,
    made_up,
    model,
    svg_of,
    texts_of,
    words_of,
)

PYTHIA = [0, *(2**k for k in range(10)), *range(1000, 144000, 1000)]


def test_depths_has_each_effect_size_and_the_recovery_of_whole():
    con = made_up(RAGGED)
    stored = con.sql(
        """SELECT model, name, layer / coalesce(n_layers, 8), value, low, high
           FROM (SELECT model, layer, format, claim AS name, effect_size AS value,
                        effect_size_low AS low, effect_size_high AS high FROM claims
                 UNION ALL
                 SELECT model, layer, format, question, recovery, recovery_low, recovery_high
                 FROM causal_effects WHERE edit = 'whole' AND (model, question) != ('deep', 'sum'))
           JOIN models USING (model) WHERE format = 'digit' AND twin_of IS NULL"""
    ).fetchall()
    rows = chart_data(con, "depths").with_columns(name=pl.coalesce("claim", "question"))
    lines = rows.filter(series="this model")["model", "name", "depth", "value", "low", "high"]
    assert sorted(lines.rows()) == [pytest.approx(row) for row in sorted(stored)]
    thresholds = con.sql("SELECT DISTINCT claim, threshold FROM claims").fetchall()
    drawn = rows.filter(series="threshold")["name", "value"].rows()
    assert sorted(drawn) == sorted([*thresholds, ("next", 0.5), ("sum", 0.5)])
    words = words_of(chart(con, "depths"))
    assert "cannot do the question: deep (sum)." in words
    assert "was not asked the question: encoder (next, sum); only asked (sum);" in words
    assert "has no edits of the question: only asked (next)." in words
    assert "no effect sizes, for only asked." in words
    assert "goes with magnitude, and can pass for it (layer 23)." in words
    assert "The depth of unknown is unknown, so its layer 8 counts as the last." in words


@pytest.mark.parametrize("name", ["depths", "training"])
def test_a_point_shows_its_verdict_wherever_it_lies(name):
    con = made_up(checkpoints("run", [1, 2], twin=False, asked={}))
    verdicts = {"ordered": "supported", "compressed": "not supported"}
    verdict = pl.col("claim").replace_strict(verdicts, default="undetermined")
    con.register("claims", con.table("claims").pl().with_columns(effect_size=0.9, verdict=verdict))
    groups = ElementTree.fromstring(svg_of(chart(con, name))).findall(".//{*}g")

    def fills(kind):
        return [mark.get("fill") for g in groups if kind in g.get("class", "") for mark in g]

    assert Counter(fills("mark-symbol role-mark")) == {COLOURS[0]: 2, None: 2, "white": 10}
    assert fills("role-legend-symbol")[-3:] == [INK, "white", "white"]


def test_a_recovery_by_depth_has_the_verdict_of_its_claim():
    con = made_up(RAGGED)
    stored = con.sql(
        """SELECT model, question, layer, replace(verdict, 'undetermined', 'cannot tell')
           FROM causal_claims WHERE claim = 'number_is_read'
           AND (model, question) != ('deep', 'sum')"""
    )
    rows = chart_data(con, "depths").drop_nulls(["question", "model"])
    assert sorted(rows["model", "question", "layer", "verdict"].rows()) == sorted(stored.fetchall())


def test_training_has_each_checkpoint_and_the_twin():
    run = checkpoints(HOSTILE, [0, 1, 10, 1000, 100_000, None])
    con = made_up([*run, *checkpoints("b", [1000, 200], twin=False), model("other", 4)])
    stored = con.sql(
        """SELECT model, step, name, value, low FROM (
               SELECT model, format, claim AS name, effect_size AS value, effect_size_low AS low
               FROM claims WHERE layer = 4
               UNION ALL SELECT model, format, question, accuracy, accuracy_low FROM behaviour)
           JOIN models USING (model) WHERE format = 'digit' AND model != 'other'"""
    ).fetchall()
    rows = chart_data(con, "training").with_columns(name=pl.coalesce("claim", "question"))
    drawn = rows.drop_nulls("model")["model", "step", "name", "value", "low"].rows()
    assert set(drawn) == set(stored) and len(drawn) == 9 * 8
    assert set(rows.filter(series="random twin")["model", "run"].rows()) == {
        (f"{HOSTILE}-random-0", HOSTILE)
    }
    assert rows.filter(series="chance")["question", "value"].rows() == [("next", 0.1)]
    texts = texts_of(chart(con, "training"))
    assert {"Training step (log scale)", "0", "100k", "final", "b · layer 4"} <= set(texts)
    assert {f"{HOSTILE} · layer 4", "random twin", "threshold", "Accuracy in “next”"} <= set(texts)


@pytest.mark.parametrize(
    ("steps", "logarithmic"),
    [
        (PYTHIA, True),
        ([1000, 8000, 143000], True),
        (range(0, 50_001, 500), False),
        ([500, 1000, 1500, 1503], False),
        ([0, 0], False),
    ],
)
def test_the_axis_is_logarithmic_where_the_steps_are(steps, logarithmic):
    assert is_log_spaced(steps) == logarithmic


def test_a_curve_keeps_to_one_layer_and_names_who_lacks_it():
    run = checkpoints("run", [1, 2, 3, 4, 5], layers=[1, 3])
    run[0]["layers"], run[1]["layers"], run[2]["layers"] = [4], [], [1, 3, 4]
    run[3]["asked"], run[-1]["layers"] = {}, [1]
    con = made_up(run)
    rows = chart_data(con, "training").drop_nulls(["claim", "model"])
    assert set(rows["step", "layer"].rows()) == {(3, 3), (4, 3), (5, 3)}
    words = words_of(chart(con, "training"))
    assert "so layer 3 stands in" in words and "no effect sizes, for run@step2." in words
    assert "not drawn, for run@step1, run-random-0." in words
    assert "“next” was not asked of run@step4." in words
    with pytest.raises(ValueError, match="3 is not in run@step1. They share none"):
        chart(con, "training", layer=3)


def test_a_list_of_checkpoints_gives_curves_or_points_to_them():
    run = checkpoints("run", range(13))
    con, names = made_up([*run, model("other", 4)]), [spec["model"] for spec in run]
    curves = chart_data(con, "training")
    for name, chosen in (("claims", names), ("training", "run"), ("training", ["run@step3"])):
        assert chart_data(con, name, chosen).equals(curves)
    assert set(chart_data(con, "claims", names[:3])["step"].drop_nulls()) == {0, 1, 2}
    assert "step" not in chart_data(con, "claims", names[:2])
    with pytest.raises(ValueError, match="Name fewer, or draw “training”"):
        chart(con, "verdicts", names)
    with pytest.raises(ValueError, match="Cannot draw training for other. It needs two or more"):
        chart(con, "training", [*names, "other"])
    with pytest.raises(ValueError, match="two or more checkpoints"):
        chart(made_up([model("a", 2), model("b", 2)]), "training")


def test_models_stay_apart_for_colour_blind_readers():
    for vision in VISION.values():
        assert pdist([cielab(colour, vision) for colour in COLOURS]).min() > 15
    names = ["".join(pair) for pair in product("abcde", repeat=2)]
    colours, shapes = (
        look.to_dict()["scale"]["range"] for look in model_looks("m", names).values()
    )
    assert len(set(zip(colours, shapes, strict=True))) == 25 and len(set(shapes[:8])) == 8


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (
            ["SmolLM2-135M-Instruct", "SmolLM2-1.7B-Instruct"],
            {"SmolLM2-135M-Inst…", "SmolLM2-1.7B-Inst…"},
        ),
        (
            ["one-long-name-for-both-a", "one-long-name-for-both-b"],
            {"one-long-…r-both-a", "one-long-…r-both-b"},
        ),
    ],
)
def test_names_that_are_cut_short_stay_apart(names, expected):
    drawn = chart(made_up([model(name, 2) for name in names]), "verdicts", names)
    spec = laid_out(drawn.to_dict(validate=False), Layout(1, 220, 2, narrow=True))
    nodes = ElementTree.fromstring(vl_convert.vegalite_to_svg(json.dumps(spec)))
    assert expected <= {node.text for node in nodes.findall(".//{*}text")}
