"""Every chart, on regular and awkward designs: drawn with marks, or refused with a reason."""

import json
from xml.etree import ElementTree

import duckdb
import polars as pl
import pytest
import vl_convert

from numgeom.analyses import chart, chart_data, chart_titles
from numgeom.analyses.charts.drawing import Drawing
from numgeom.analyses.inference.cautions import KINDS
from numgeom.analyses.inference.outline import Model
from numgeom.analyses.registry import FIGURES
from tests.analyses.charts.studies import LONG, SEASONS, analysed, marks_in

EVERY = {name for name in chart_titles() if FIGURES[name].section not in ("causal", "models")}
OF_PAIRS = {"subspaces", "transfer", "transfer_pairs", "alignment"}
# Design -> the figures that it cannot have.
IMPOSSIBLE = {
    "ragged": {"axes", "periodicity", "contrasts", "helix", "variable_effects"}
    | {"residues", "residue_recalls", "code_parts", "readouts"},
    "hundred": {"axes", "alignment", "contrasts", "variable_effects"},
    "one_task": {"axes", "periodicity", "contrasts", "helix", "variable_effects", "code_parts"}
    | OF_PAIRS,
    "one_vector": EVERY - {"profiles", "verdicts"},
    "constant": EVERY - {"profiles", "verdicts", "effects"},
}


def svg_of(drawn):
    return vl_convert.vegalite_to_svg(json.dumps(drawn.to_dict(validate=False), allow_nan=False))


@pytest.mark.slow
@pytest.mark.parametrize(
    "design",
    [
        pytest.param(name, marks=[pytest.mark.slow] * (name not in ("one_vector", "constant")))
        for name in IMPOSSIBLE
    ],
)
def test_irregular_designs_draw_what_they_can_and_say_why_not(design, tmp_path_factory):
    con, refused = analysed(design, tmp_path_factory), {}
    for name in EVERY:
        try:
            svg = svg_of(chart(con, name))
        except ValueError as error:
            refused[name] = str(error)
            continue
        assert marks_in(svg) > 0, name
        assert "NaN" not in svg and ">undefined<" not in svg, name
    assert set(refused) == IMPOSSIBLE[design]
    for name, message in refused.items():
        assert message.startswith(f"Cannot draw {name} for ")
        assert len(message.split(": ", 1)[1].split()) >= 3


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(EVERY))
def test_charts_are_valid_vega_lite(name, tmp_path_factory):
    needs_many = name in ("periodicity", "helix", "code_parts")
    design, model = ("hundred", "m") if needs_many else ("regular", "trained")
    design, model = ("named", "m") if name == "variable_effects" else (design, model)
    assert chart(analysed(design, tmp_path_factory), name, model).to_dict(validate=True)[
        "datasets"
    ]["rows"]


def texts_of(drawn):
    nodes = ElementTree.fromstring(svg_of(drawn)).findall(".//{*}text")
    return ["".join(node.itertext()) for node in nodes]


def test_long_names_are_cut_in_the_middle_and_stay_apart(tmp_path_factory):
    names = {
        text
        for text in texts_of(chart(analysed("ragged", tmp_path_factory), "compression"))
        if text.startswith(LONG[:10])
    }
    assert sorted(name[-3:] for name in names) == ["one", "two"]
    assert max(map(len, names)) <= 32


@pytest.mark.slow
def test_figures_show_names_and_log_axes(tmp_path_factory):
    con = analysed("named", tmp_path_factory)
    for name in ("number_line", "helix"):
        assert set(SEASONS) <= set(texts_of(chart(con, name, format="season"))), name
    assert {"Tha", "Fro", "1M"} <= set(texts_of(chart(con, "tsne")))
    assert set(chart_data(con, "density").filter(format="season")["number_name"]) > set(SEASONS)
    assert {"Smaller number (log scale)", "100k"} <= set(texts_of(chart(con, "effects")))
    points = chart_data(con, "effects", format="season").filter(part="point")
    assert set(points["effect", "x"].rows()) == {("distance", d) for d in (1, 2, 3)}
    assert {"sum: n", "sum: b", "sum: number"} <= set(texts_of(chart(con, "variable_effects")))


def test_a_number_that_is_one_of_the_variables_is_drawn_once(tmp_path_factory):
    con = analysed("named", tmp_path_factory)
    rows = con.table("variable_effects").pl()
    r2 = rows.filter(variable="n")["r2"].item()
    copied = rows.with_columns(r2=pl.when(variable="number").then(r2).otherwise("r2"))
    try:
        con.register("variable_effects", copied)
        assert set(chart_data(con, "variable_effects")["variable"]) == {"n", "b"}
    finally:
        con.register("variable_effects", rows)
    assert set(chart_data(con, "variable_effects")["variable"]) == {"n", "b", "number"}


def test_the_charts_of_codes_draw_their_tables(tmp_path_factory):
    con, here = analysed("regular", tmp_path_factory), "model = 'trained' AND format = 'digit'"
    for name, table, drawn, stored in [
        ("number_line", "number_line", "axis_2", "axis_2"),
        ("codes", "codes", "value", "r2"),
    ]:
        values = con.sql(f"SELECT {stored} FROM {table} WHERE {here} AND layer = 2").pl()[stored]
        rows = chart_data(con, name, "trained")
        assert sorted(rows[drawn].drop_nulls()) == sorted(values.drop_nulls()) != []
    leaders = con.sql(f"FROM codes WHERE {here} AND outcome IS NOT NULL").pl()
    columns, rows = (
        ["layer", "task", "code", "outcome", "lead"],
        chart_data(con, "code_winners", "trained"),
    )
    assert set(rows[columns].rows()) == set(leaders[columns].rows()) != set()


def test_an_analysis_without_cautions_is_still_drawn(tmp_path_factory):
    source, old = analysed("one_task", tmp_path_factory), duckdb.connect()
    for view in ("models", "stimuli", "answers", "claims", "compression"):
        old.register(view, source.table(view).pl())
    assert chart_data(old, "compression").equals(chart_data(source, "compression"))


@pytest.mark.slow
def test_an_effect_without_points_says_so_in_its_panel(tmp_path_factory):
    texts = texts_of(chart(analysed("constant", tmp_path_factory), "effects"))
    assert texts.count("Not defined for these numbers or vectors") == 1  # the size effect


def test_a_hundred_numbers_get_numerals_only_where_they_fit(tmp_path_factory):
    marks = chart_data(analysed("hundred", tmp_path_factory), "density").filter(part="centroid")
    assert len(marks) == 200
    assert 4 <= marks["numeral"].count() < 100
    assert "0" in marks["numeral"]


def test_cells_show_their_values_in_category_order(tmp_path_factory):
    con = analysed("regular", tmp_path_factory)
    texts = texts_of(chart(con, "subspaces", "trained"))
    tasks = ["quantity", "parity", "successor"]
    assert [text for text in texts if text in tasks] == tasks * 4
    cells = [text for text in texts if len(text) == 4 and text[1] == "."]
    assert cells == [f"{value:.2f}" for value in chart_data(con, "subspaces", "trained")["value"]]


def test_a_legend_lists_only_the_series_that_are_drawn(tmp_path_factory):
    series = {"this layer", "layer 0", "random twin", "trained model", "null", "threshold"}
    texts = texts_of(chart(analysed("regular", tmp_path_factory), "compression", "trained"))
    assert series.intersection(texts) == {"this layer", "layer 0", "random twin", "null"}


@pytest.mark.slow
def test_a_stand_in_for_the_paper_layer_is_named_on_the_figure(tmp_path_factory):
    title = chart(analysed("one_task", tmp_path_factory), "effects").to_dict(validate=False)[
        "title"
    ]
    assert "The paper layer is unknown, so layer 1 stands in." in title["subtitle"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"name": "figure9", "model": "twin"}, "name must be one of 'tsne', 'effects'"),
        ({"name": "tsne"}, "model must be one of 'trained', 'twin'; got None"),
        ({"name": "tsne", "model": "twin", "layer": 1}, "layer must be one of 0, 2; got 1"),
        ({"name": "effects", "model": "twin", "format": "roman"}, "'digit', 'word'; got 'roman'"),
    ],
)
def test_a_wrong_choice_lists_the_right_ones(arguments, message, tmp_path_factory):
    with pytest.raises(ValueError, match=message):
        chart(analysed("regular", tmp_path_factory), **arguments)


def test_a_warehouse_without_tables_says_to_analyse_it(tmp_path_factory):
    source, bare = analysed("one_task", tmp_path_factory), duckdb.connect()
    for view in ("models", "stimuli", "answers"):
        bare.register(view, source.table(view).pl())
    with pytest.raises(ValueError, match="run `numgeom analyze` first"):
        chart(bare, "compression")


def test_an_axis_with_one_value_is_not_rounded_to_a_whole_number(tmp_path_factory):
    spec = chart(analysed("regular", tmp_path_factory), "profiles", "trained").to_dict(
        validate=False
    )
    spec["datasets"]["rows"] = [spec["datasets"]["rows"][0] | {"value": -0.3541}]
    assert ">−0.354<" in vl_convert.vegalite_to_svg(json.dumps(spec))


def test_a_caution_in_an_earlier_releases_words_is_given_once():
    caution = {"task": "a", "caution": "first_token", "note": "earlier words"}
    rows = pl.DataFrame({"task": ["a", "a"], "note": ["earlier words", KINDS["first_token"].note]})
    drawing = Drawing(
        FIGURES["codes"], rows, Model("m", [1], 1, 1, None, []), 1, "digit", [caution]
    )
    assert drawing.notes == ["Caution for a: earlier words."]
