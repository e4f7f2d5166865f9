"""The atlas: every cell against the tables, and what it says of the cells that it lacks."""

import duckdb
import polars as pl
import pytest

from numgeom.analyses import chart, chart_data
from numgeom.analyses.claims.claim import LATER_COLUMNS
from tests.analyses.comparison.studies import (
    HOSTILE,
    RAGGED,
    checkpoints,
    made_up,
    model,
    texts_of,
    words_of,
)

PLAIN = "CASE verdict WHEN 'undetermined' THEN 'cannot tell' ELSE verdict END"


@pytest.fixture(scope="module")
def con():
    return made_up(RAGGED)


@pytest.mark.parametrize("format", ["digit", "word"])
def test_the_geometry_is_that_of_each_paper_layer(con, format):
    stored = con.execute(
        f"""SELECT c.model, c.layer, c.claim, {PLAIN}, c.effect_size, effect_size_low,
                   CASE WHEN difference_low > 0 THEN 'above its twins'
                        WHEN difference_high < 0 THEN 'below its twins'
                        WHEN difference IS NOT NULL THEN 'no clear difference' END
            FROM claims c LEFT JOIN (FROM contrasts WHERE baseline = 'twin')
                 USING (model, layer, format, claim)
            WHERE c.format = ? AND (c.model, c.layer) IN
                  (('deep', 23), ('encoder', 5), (?, 9), ('unknown', 8))""",
        [format, HOSTILE],
    ).fetchall()
    rows = chart_data(con, "atlas", format=format).filter(pl.col("question").is_null())
    columns = "model", "layer", "claim", "verdict", "value", "low", "training"
    absent = ("only asked", None, None, "no vectors", None, None, None)
    assert set(rows.select(columns).rows()) == {*stored, absent} and len(rows) == 29


def test_every_question_is_shown_at_the_edited_layer_nearest_half_depth(con):
    rows = chart_data(con, "atlas").drop_nulls("question")
    stored = con.execute(
        f"""SELECT model, question, layer, claim, {PLAIN}, effect_size FROM causal_claims
            WHERE (model, question, layer)
                  IN (('deep', 'next', 16), ($1, 'next', 7), ($1, 'sum', 7))
            UNION ALL SELECT model, question, layer, 'read_at_paper_layer', {PLAIN}, effect_size
            FROM causal_claims
            WHERE (model, question, layer, claim) = ('deep', 'next', 23, 'number_is_read')""",
        [HOSTILE],
    ).fetchall()
    columns = "model", "question", "layer", "claim", "verdict", "value"
    assert sorted(rows.drop_nulls("layer").select(columns).rows()) == sorted(stored)
    assert set(rows.filter(pl.col("value").is_null())["model", "question", "verdict"].rows()) == {
        ("deep", "sum", "cannot do the question"),
        (HOSTILE, "next", "not edited"),  # at its paper layer
        (HOSTILE, "sum", "not edited"),
        ("only asked", "next", "not edited"),
        ("only asked", "sum", "not asked"),
        *((name, q, "not asked") for name in ("encoder", "unknown") for q in ("next", "sum")),
    }
    in_words = chart_data(con, "atlas", format="word").drop_nulls("question")
    assert in_words["verdict"].to_list() == ["not asked"] * 10
    ability = con.sql(
        """SELECT model, question, accuracy, CASE can_do WHEN true THEN 'supported'
           WHEN false THEN 'not supported' ELSE 'cannot tell' END FROM behaviour"""
    )
    drawn = rows.filter(claim="can_do")["model", "question", "value", "verdict"]
    assert sorted(drawn.rows()) == sorted(ability.fetchall())


def test_the_image_has_every_value_heading_and_rule(con):
    rows = chart_data(con, "atlas").drop_nulls("value")
    texts = [text.strip("()") for text in texts_of(chart(con, "atlas"))]
    written = [
        f"{value:.0%}" if claim == "can_do" else f"{value:.2f}".replace("-", "−")
        for claim, value in rows["claim", "value"].rows()
    ]
    assert [text for text in texts if text[-1:] == "%" or text[-3:-2] == "."] == written
    assert {"deep · layer 23 of 30", "deep · layer 16 of 30", "unknown · layer 8"} <= set(texts)
    assert f"{HOSTILE} · layer 9 of 12" in texts
    assert "The line is compressed ≥ 0.1" in texts
    assert "Question “sum”, at the edited layer nearest half depth" in texts
    assert (texts.count("not asked"), texts.count("cannot do the question")) == (5, 1)


def test_a_share_names_its_divisor_and_is_set_apart_where_that_does_little():
    sizes = {"strong": (0.9, 0.8), "moved on": (0.1, 0.8), "weak divisor": (0.9, 0.2)}
    con = made_up([model(name, 4, layers=[], asked={"next": True}, edited=[2]) for name in sizes])
    whole, ceiling = (
        pl.col("model").replace_strict({name: own[i] for name, own in sizes.items()})
        for i in (0, 1)
    )
    is_read = pl.col("claim") == "number_is_read"
    planted = (
        con.table("causal_claims")
        .pl()
        .with_columns(
            effect_size=pl.when(is_read).then(whole).otherwise(0.77),
            ceiling=pl.when(is_read).then(1.0).otherwise(ceiling),
        )
    )
    con.register("causal_claims", planted)
    shares = chart_data(con, "atlas").drop_nulls("divisor")
    assert shares["divisor"].to_list() == ["whole", "own", "centroid", "centroid"] * 3
    assert set(shares["model", "divisor_value", "set_apart"].rows()) == {
        ("strong", 0.8, False), ("moved on", 0.8, True), ("weak divisor", 0.2, True)
    }  # fmt: skip
    texts = texts_of(drawn := chart(con, "atlas"))
    assert (texts.count("0.77"), texts.count("(0.77)")) == (4, 8)
    assert [text.partition("÷ ")[2] for text in texts if "÷" in text and "≥" in text] == [
        f"{name} ≥ 0.5" for name in ("whole state", "own subspace", *["true centroid"] * 2)
    ]
    assert "(share of a weak edit)" in texts
    assert "moved on, weak divisor – A share in brackets" in words_of(drawn)


def test_it_says_what_stands_in_and_what_is_missing(con):
    words = words_of(chart(con, "atlas"))
    assert f"{HOSTILE} – Paper layer 10 is not stored, so layer 9 stands in." in words
    assert f"no random twin at this layer for encoder, {HOSTILE}, unknown," in words
    assert "deep – Caution for a: the count of tokens" in words
    assert "Caution" not in words_of(chart(con, "atlas", ["deep", "encoder"], layer=3))
    early = made_up([model("a", 12, asked={"next": True}, edited=[1]), model("b", 12)])
    assert "No layer near half depth is edited in a." in words_of(chart(early, "atlas"))


def test_named_models_keep_their_order_and_a_named_twin_has_a_row(con):
    names = ["encoder", "deep-random-0", "deep"]
    rows = chart_data(con, "atlas", names, layer=2).filter(pl.col("question").is_null())
    assert rows["model", "layer"].unique(maintain_order=True).rows() == [(n, 2) for n in names]


@pytest.mark.parametrize("name", ["atlas", "depths"])
def test_a_series_stands_by_its_last_checkpoint(name):
    run = checkpoints("run", range(900, 1100, 10))
    con = made_up([*run, *checkpoints("done", [5, None]), model("other", 2)])
    assert set(chart_data(con, name)["model"].drop_nulls()) == {"run@step1090", "done", "other"}
    assert "run@step1090 is the last of 20 checkpoints of run" in words_of(chart(con, name))
    for named, shown in ((run[:3], 3), (run[:20], 1)):
        rows = chart_data(con, name, [spec["model"] for spec in named])
        assert rows["model"].drop_nulls().n_unique() == shown


@pytest.mark.parametrize("table", ["claims", "behaviour"])
def test_a_model_that_came_after_the_analysis_is_not_called_unasked(table):
    con = made_up([model(name, 2, asked={"next": True}) for name in "ab"])
    con.register(table, con.table(table).pl().filter(model="a"))
    with pytest.raises(ValueError, match="b lacks metric tables: run `numgeom analyze`"):
        chart(con, "atlas")


def test_the_tables_of_the_first_release_are_compared_as_they_are():
    new, old = (
        made_up([model("a", 4, twins=["t"]), model("t", 4, twin_of="a"), model("b", 2)]),
        duckdb.connect(),
    )
    for view in ("models", "stimuli", "answers", "claims"):
        old.register(view, new.table(view).pl().drop(*LATER_COLUMNS, strict=False))
    columns = ["model", "layer", "claim", "value", "verdict"]
    for name in ("atlas", "depths", "claims"):
        then, now = (chart_data(con, name, ["a", "b"])[columns] for con in (old, new))
        assert then.equals(now)
    assert "beside their twins, run `numgeom analyze` again" in words_of(chart(old, "atlas"))
