"""Any figure for a list of models."""

from xml.etree import ElementTree

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from numgeom.analyses import chart, chart_data, metric
from numgeom.analyses.charts.figure import Subject
from numgeom.analyses.charts.printing import POINTS_PER_MM, printed
from numgeom.analyses.inference.outline import read_models, read_outline
from numgeom.analyses.registry import FIGURES, METRICS
from numgeom.analyses.report.outputs import figure_output
from numgeom.analyses.settings import Settings
from numgeom.pipeline import Warehouse
from tests.analyses.charts.studies import DESIGNS, marks_in
from tests.analyses.comparison.studies import (
    HOSTILE,
    LIKE_A_FILE,
    RAGGED,
    made_up,
    model,
    planted_warehouse,
    svg_of,
    texts_of,
    words_of,
)
from tests.analyses.metrics.running import with_tables
from tests.support import vectors_warehouse

SETTINGS = Settings(draws=39, draws_elsewhere=19)
PAIR = [LIKE_A_FILE, HOSTILE]
CANNOT_HAVE = {"helix", "periodicity", "variable_effects", "code_parts", "edits", "code_use"}
OF_ONE_LAYER = [n for n, f in FIGURES.items() if "layer" in f.by and n not in CANNOT_HAVE]


@metric()
def spread(centroids, numbers):
    return float(centroids.std(axis=0).mean())


@pytest.fixture(scope="module")
def con():
    return made_up(RAGGED)


@pytest.fixture(scope="module")
def analysed(tmp_path_factory):
    warehouse = planted_warehouse(tmp_path_factory.mktemp("pair"), PAIR)
    return with_tables(warehouse, SETTINGS, [spread])[0]


def test_a_list_of_one_is_that_name(con):
    alone = chart_data(con, "claims", "deep")
    for listed in (["deep"], ("deep", "deep"), pl.Series(["deep"])):
        assert chart_data(con, "claims", listed).equals(alone)


def test_claims_has_each_model_at_its_own_layer(con):
    names = ["encoder", "deep", "deep-random-0", HOSTILE]
    stored = con.execute(
        """SELECT model, layer, effect_size, effect_size_high FROM claims WHERE format = 'word'
           AND (model, layer) IN (('encoder', 5), ('deep', 23), ('deep-random-0', 23), (?, 9))""",
        [HOSTILE],
    ).fetchall()
    rows = chart_data(con, "claims", names, format="word")
    own = rows.filter(series="this layer")["model", "layer", "value", "high"]
    assert sorted(own.rows()) == sorted(stored)
    assert set(rows.filter(series="random twin")["shown_with", "model"].rows()) == {
        ("deep", "deep-random-0")
    }
    drawn = chart(con, "claims", names)
    labels = [text for text in texts_of(drawn) if " · layer " in text]
    assert labels == [f"{n} · layer {at}" for n, at in zip(names, [5, 23, 23, 9], strict=True)] * 7
    assert f"{HOSTILE} – Paper layer 10 is not stored" in words_of(drawn)
    assert "deep – Caution for a:" in words_of(drawn)
    assert set(chart_data(con, "claims", names, layer=3)["layer"]) == {0, 3}


def test_the_caption_of_claims_keeps_to_what_is_drawn():
    con = made_up([model("a", 12), model("b", 12)])
    statistic = "the paper's statistic ({}) is undefined here"
    notes = {
        "parity_direction": statistic.format("angle"),
        "linear_map": statistic.format("svcca") + "; a shift (shift_r2 0.71)",
    }
    noted = (
        con.table("claims")
        .pl()
        .with_columns(note=pl.col("claim").replace_strict(notes, default=None))
    )
    con.register("claims", noted)
    words = words_of(chart(con, "claims", ["a", "b"]))
    assert words.endswith("each other: a shift (R² 0.71).") and "statistic" not in words


def test_figures_over_layers_go_by_relative_depth(con):
    rows = chart_data(con, "verdicts", ["deep", HOSTILE])
    stored = con.execute(
        """SELECT model, layer / n_layers, effect_size, verdict FROM claims
           JOIN models USING (model) WHERE format = 'digit' AND model IN ('deep', ?)""",
        [HOSTILE],
    ).fetchall()
    assert sorted(rows["model", "depth", "effect_size", "verdict"].rows()) == sorted(stored)
    rows = chart_data(con, "recovery", ["deep", HOSTILE])
    stored = con.sql(
        """SELECT model, question, layer / n_layers, recovery FROM causal_effects
           JOIN models USING (model) WHERE n_pairs > 0 AND (model, question) != ('deep', 'sum')
        """
    ).fetchall()
    assert sorted(rows["model", "question", "depth", "value"].rows()) == sorted(stored)
    assert "cannot do the question: deep (sum)" in words_of(
        chart(con, "recovery", ["deep", HOSTILE])
    )


def test_the_edits_of_one_layer_are_those_of_the_table():
    query = """SELECT model, question, if(edit = 'task', 'task (mean)', edit), recovery,
               recovery_low, recovery_high FROM causal_effects WHERE layer = 7 AND n_pairs > 0"""
    columns = "model", "question", "edit", "value", "low", "high"
    con = made_up([model(n, 12, asked={"next": True, "sum": n == "a"}, edited=[7]) for n in "ab"])
    stored = con.sql(query).fetchall()
    alone = chart_data(con, "edits", "b", layer=7).select(columns).rows()
    assert sorted(alone) == sorted(row for row in stored if row[0] == "b")
    assert [row[2] for row in alone] == ["whole", "own", "task (mean)"] * 2
    assert any(
        text.startswith("sum: cannot do it, ")
        for text in texts_of(chart(con, "edits", "b", layer=7))
    )
    both = chart_data(con, "edits", ["a", "b"], layer=7).select(columns).rows()
    assert sorted(both) == sorted(row for row in stored if row[:2] != ("b", "sum"))
    drawn = chart(con, "edits", ["a", "b"], layer=7)
    assert {"a · layer 7", "b · layer 7 (cannot do sum)"} <= set(texts_of(drawn))
    assert "cannot do the question: b (sum)" in words_of(drawn)


@pytest.mark.parametrize("name", ["recovery", "task_edits", "depths"])
def test_the_legend_says_which_model_cannot_do_the_question(name):
    able = {"a": True, HOSTILE: False}
    con = made_up([model(n, 4, layers=[4], asked={"constructor": able[n]}) for n in able])
    assert f"{HOSTILE} (cannot do constructor)" in texts_of(chart(con, name, list(able)))
    if name == "depths":  # nothing was asked in words
        assert {"a", HOSTILE} <= set(texts_of(chart(con, name, format="word")))


@pytest.mark.parametrize("vectors", [[], [4]])
def test_edits_are_shown_at_an_edited_layer_whichever_has_vectors(vectors):
    edited = {"a": [1, 5], "b": [1, 3]}
    con = made_up([model(n, 5, vectors, {"next": True}, edited[n]) for n in edited])
    for layer, shown in ((None, 5), (5, 5), (1, 1)):
        assert set(chart_data(con, "edits", "a", layer=layer)["layer"]) == {shown}
    assert "Paper layer 4 is not edited, so layer 5 stands in." in words_of(
        chart(con, "edits", "a")
    )
    assert set(chart_data(con, "edits", ["a", "b"])["row"]) == {"a · layer 5", "b · layer 3"}
    assert chart_data(con, "recovery", "a", layer=5).equals(chart_data(con, "recovery", "a"))
    with pytest.raises(ValueError, match="layer must be one of 1, 5; got 4"):
        chart(con, "edits", "a", layer=4)
    with pytest.raises(ValueError, match="edited in every model, and 5 is not in b. They share 1"):
        chart(con, "edits", ["a", "b"], layer=5)


def test_edits_are_saved_and_reported_without_the_paper_layer():
    con = made_up([model("a", 5, [0, 4], {"next": True}, [1, 5])])
    tables = {name: con.table(name).pl() for name in FIGURES["edits"].reads}
    subject = Subject(read_outline(con), *read_models(con), [0, 4], tables)
    output = figure_output(FIGURES["edits"], subject)
    assert set(output["saved"]) == {"figures/a/edits-digit"}
    assert {
        row["layer"] for row in output["saved"]["figures/a/edits-digit"]["datasets"]["rows"]
    } == {5}
    drawings = [d for d in output["record"]["drawings"] if d["selection"]["format"] == "digit"]
    assert {d["selection"]["shown_at"]: d["caption"] for d in drawings} == {
        at: f"a · layer {layer} · format digit" for at, layer in ((0, 1), (4, 5), (5, 5))
    }
    assert "so layer 5 stands in for layer 4" in drawings[1]["notes"][0]


@pytest.mark.parametrize(
    ("name", "command"), [("answers", "ask"), ("lens", "trace"), ("recovery", "intervene")]
)
def test_the_advice_is_for_what_the_figure_needs(name, command):
    con = made_up([model("a", 2), model("late", 2, asked={"next": True})])
    for table in ("behaviour", "causal_effects"):
        con.unregister(table)
    with pytest.raises(ValueError, match=f"asked no question. It needs [^`]*`numgeom {command}`"):
        chart(con, name, "a")
    with pytest.raises(ValueError, match="late lacks metric tables: run `numgeom analyze`"):
        chart(con, name, "late")


@pytest.mark.parametrize("name", ["variance", "atlas"])
def test_a_table_that_only_lacks_a_new_model_is_not_blamed_on_the_design(name):
    con = made_up([model("old", 2), model("new", 2)])
    con.register("variance", pl.DataFrame(schema=METRICS["variance"].schema))
    con.register("contrasts", con.table("contrasts").pl().filter(model="old"))
    con.execute("CREATE SCHEMA figures")
    con.execute("CREATE TABLE figures.effect_pairs AS SELECT 'old' AS model, 2 AS layer")
    with pytest.raises(ValueError, match="new lacks metric tables"):
        chart_data(con, name, "new")
    assert chart_data(con, name, "old").is_empty() == (name == "variance")


@pytest.mark.parametrize(
    ("name", "models", "layer", "message"),
    [
        ("claims", [], None, "empty list"),
        ("claims", ["deep", "depe"], None, "model must be one of 'deep', .*; got 'depe'"),
        ("claims", ["deep", "encoder", HOSTILE], 9, "9 is not in encoder. They share 0, 3."),
        ("claims", ["deep", "only asked"], None, "for only asked: it has no vectors"),
        ("recovery", ["deep", "encoder"], None, "for encoder .* needs edits.* Leave that out"),
    ],
)
def test_no_model_is_dropped_in_silence(con, name, models, layer, message):
    for function in (chart, chart_data):
        with pytest.raises(ValueError, match=message):
            function(con, name, models, layer=layer)


@pytest.mark.slow
@pytest.mark.parametrize("name", [*OF_ONE_LAYER, "spread"])
def test_each_model_has_the_rows_and_the_marks_that_it_has_alone(analysed, name):
    rows, drawn = chart_data(analysed, name, PAIR), chart(analysed, name, PAIR)
    for one in PAIR:
        alone = chart_data(analysed, name, one)
        assert_frame_equal(rows.filter(shown_with=one).select(alone.columns), alone)
    assert drawn.to_dict(validate=True)["datasets"]["rows"] == rows.to_dicts()
    svg = svg_of(drawn)
    assert "NaN" not in svg and ">undefined<" not in svg
    texts = [
        " ".join(node.itertext()) for node in ElementTree.fromstring(svg).findall(".//{*}text")
    ]
    for label in (f"{LIKE_A_FILE} · layer 7", "layer 4"):
        assert any(label in text for text in texts), label
    if name in ("tsne", "effects", "compression", "subspaces", "variance", "spread"):
        assert marks_in(svg) == sum(marks_in(svg_of(chart(analysed, name, m))) for m in PAIR)


@pytest.mark.slow
def test_a_measure_has_one_scale_for_all_models(analysed):
    svg = ElementTree.fromstring(svg_of(chart(analysed, "compression", PAIR)))
    labels = [g for g in svg.findall(".//{*}g") if "role-axis-label" in g.get("class", "")]
    scales = [[(t.text, t.get("transform")) for t in g] for g in labels if g[0].text[-1].isdigit()]
    assert len(scales) == 8 and scales[::2] == scales[1::2] and scales[0] != scales[2]


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["tsne", "effects", "claims", "profiles", "verdicts", "code_winners", "atlas", "depths"]
)
def test_they_are_valid_and_fit_a_column(analysed, name):
    spec = chart(analysed, name, PAIR).properties(title="").to_dict(validate=True)
    assert printed(spec, 85 * POINTS_PER_MM, with_title=False).box[2] < 345  # 10 pixels are 7 pt


@pytest.mark.slow
@pytest.mark.parametrize(
    ("design", "name"),
    [
        ("named", "variable_effects"),
        ("hundred", "helix"),
        ("hundred", "periodicity"),
        ("hundred", "code_parts"),
    ],
)
def test_figures_that_need_a_design_of_their_own(design, name, tmp_path):
    rows = DESIGNS[design]()
    other = rows.with_columns(pl.col("vector").shuffle(0), model=pl.lit("shuffled"))
    con = with_tables(vectors_warehouse(tmp_path, pl.concat([rows, other])), SETTINGS)[0]
    both = chart_data(con, name, ["m", "shuffled"])
    for one in ("m", "shuffled"):
        alone = chart_data(con, name, one)
        assert_frame_equal(both.filter(shown_with=one).select(alone.columns), alone)
    svg = svg_of(chart(con, name, ["m", "shuffled"]))
    assert marks_in(svg) > 1.5 * marks_in(svg_of(chart(con, name, "m"))) and "NaN" not in svg


@pytest.mark.slow
def test_answers_and_edits_of_real_models(intervened_original):
    con, names = with_tables(Warehouse(intervened_original), SETTINGS)[0], ["qwen", "bert"]
    con.register("behaviour", con.table("behaviour").pl().with_columns(can_do=True))  # as if
    for name in ("edits", "recovery", "task_edits", "steering", "atlas", "depths"):
        assert set(chart_data(con, name, names)["model"].drop_nulls()) == set(names)
        svg = svg_of(chart(con, name, names))
        assert marks_in(svg) > 10 and "NaN" not in svg and ">undefined<" not in svg, name


@pytest.mark.slow
@pytest.mark.parametrize("name", ["edits", "recovery", "task_edits", "steering"])
@pytest.mark.parametrize("models", ["a", ["a", "b"]])
def test_the_figures_of_edits_are_valid(name, models):
    con = made_up([model(n, 12, asked={"next": True}, edited=[10]) for n in "ab"])
    assert chart(con, name, models).to_dict(validate=True)["datasets"]["rows"]
