"""Planted responders, through the commands, against SciPy and what was planted."""

import numpy as np
import polars as pl
import pytest
from scipy import special, stats

from numgeom.analyses import chart, chart_data
from numgeom.pipeline import Warehouse
from tests.analyses.behaviour.responders import (
    LAYER,
    command,
    compared,
    people,
    plant,
    ratio,
    reported,
)
from tests.analyses.charts.test_charts import texts_of
from tests.analyses.metrics.running import only
from tests.support import words_of


@pytest.fixture(scope="module")
def warehouse(qwen):
    return compared(qwen)


def pair_means(warehouse, question):
    return warehouse.sql(
        f"""SELECT least(number, variables['b']::INT) AS low, greatest(number, variables['b']::INT)
            AS high, avg(margin) AS margin FROM responses
            WHERE question = '{question}' AND format = 'digit' GROUP BY ALL ORDER BY ALL"""
    )


def test_responses_sum_up_the_choices(warehouse):
    answers = warehouse.sql("FROM answers WHERE question = 'fixed' AND number = 3")
    responses = warehouse.sql("FROM responses WHERE question = 'fixed' AND number = 3")
    assert len(responses) == 24
    for row in responses.to_dicts():
        own = answers.filter(item=row["item"])
        scores, right = own["log_probability"].to_numpy(), own["is_correct"].to_numpy()
        margin = special.logsumexp(scores[right]) - special.logsumexp(scores[~right])
        assert [row["margin"], row["mass"]] == pytest.approx([margin, np.exp(scores).sum()])
        assert row["is_right"] == right[scores.argmax()]


def test_responders_are_told_apart(warehouse):
    rows = warehouse.sql("FROM behaviour_effects WHERE question <> 'by_states'")
    assert {
        (q, format): found for q, format, found in rows["question", "format", "found"].rows()
    } == {
        **{("ratio", format): "distance, size, ratio" for format in ("digit", "word")},
        **{(q, "digit"): "distance" for q in ("distance", "standard", "faint")},
        **{(q, "digit"): "bias" for q in ("first", "fixed", "texts")},
        ("first", "word"): "bias",
        ("yes", "word"): "distance, size, ratio, bias",
        ("either", "digit"): "none",
        ("sum", "digit"): None,
    }
    for row in rows.filter(found="bias").to_dicts():
        assert row["first_bias"] == pytest.approx(4, abs=0.1)
        assert row["bias_for"] == "the first operand"
    assert only(rows, question="yes")["bias_for"] == "“yes”"
    assert "no comparison" in only(rows, question="sum")["note"]
    standard = only(rows, question="standard")
    assert standard["ratio_rho"] is standard["first_bias"] is None
    assert "one fixed standard" in standard["note"]


def test_the_effects_are_scipys(warehouse):
    low, high, margin = pair_means(warehouse, "ratio").to_numpy().T
    row = only(warehouse.sql("FROM behaviour_effects"), question="ratio", format="digit")
    for name, x in {"distance": high - low, "size": low, "ratio": np.log(high / low)}.items():
        assert row[f"{name}_rho"] == pytest.approx(stats.spearmanr(x, margin).statistic)
        assert row[f"{name}_slope"] == pytest.approx(stats.linregress(x, margin).slope)
    design = np.column_stack([low, (high - low)[:, None] == np.arange(1, 9)])
    assert row["size_at_distance_slope"] == pytest.approx(np.linalg.lstsq(design, margin)[0][0])


def test_conditions_are_means_of_the_responses(warehouse):
    rows = warehouse.sql("FROM behaviour_by WHERE question = 'distance'")
    assert set(rows["variable"]) == {"label", "b", "n"}
    near = warehouse.sql(
        """SELECT avg(margin) AS margin, count(*) AS n FROM responses
           WHERE question = 'distance' AND label = 'near' GROUP BY item // 1000000000000"""
    )
    row = only(rows, value="near")
    interval = stats.ttest_1samp(near["margin"], 0).confidence_interval()
    assert [row["margin_low"], row["margin_high"]] == pytest.approx(list(interval))
    assert row["n_prompts"] == near["n"].sum() == 90 and row["note"] is None
    faint = warehouse.sql("FROM behaviour_by WHERE question = 'faint'").row(0, named=True)
    assert faint["mass"] == pytest.approx(np.exp(-4)) and "hold little" in faint["note"]


def test_states_predict_only_the_margins_that_follow_them(warehouse):
    found = warehouse.sql("FROM behaviour_states WHERE found")
    assert set(found["question"]) == {"by_states"}
    assert only(found, layer=LAYER)["plain_r"] > 0.99
    assert only(found, layer=LAYER)["r"] == found["r"].max() > 0.95
    few = warehouse.sql("FROM behaviour_states WHERE question = 'standard'")
    assert few["found"].null_count() == 3 and "leave too little" in few["note"][0]


def test_peoples_times_stand_beside_the_margins(warehouse):
    times = np.array(people())[:, 3].reshape(6, 8)
    pairs = pair_means(warehouse, "ratio").filter((pl.col("low") == 5) | (pl.col("high") == 5))
    row = only(warehouse.sql("FROM behaviour_predictors"), question="ratio", format="digit")
    assert row["rho"] == pytest.approx(stats.spearmanr(pairs["margin"], times.mean(0)).statistic)
    others = [stats.spearmanr(own, times.sum(0) - own).statistic for own in times]
    assert row["ceiling_low"] == pytest.approx(np.mean(others))
    each = [stats.spearmanr(own, pairs["margin"]).statistic for own in times]
    assert row["person_rho"] == pytest.approx(np.mean(each))
    assert row["n_pairs"] == 8 and row["rho"] < -0.8 and row["p"] < 0.05


def test_a_table_of_questions_is_a_comparison_too(qwen, tmp_path, monkeypatch):
    rows = ["question,number,text,answer,choices,b,trial"]
    for n, b in ((n, b) for n in range(1, 10) for b in range(1, 10) if n != b):
        for text in (f"Take [{n}] or {b} as ___.", f"We saw {b} and [{n}] so ___."):
            rows.append(f"larger,{n},{text},{max(n, b)},{n}|{b},{b},{len(rows)}")
    (tmp_path / "q.csv").write_text("\n".join(rows))
    rng = np.random.default_rng(0)

    def margin_of(prompt):
        n, b = prompt.number, float(dict(prompt.variables)["b"])
        return ratio(n, b, None, rng) + np.sign(n - b) * (-1) ** prompt.text.startswith("We"), 0

    plant(monkeypatch, margin_of)
    at = ["--warehouse", tmp_path / "w"]
    command("ask", "--questions", tmp_path / "q.csv", "--model", qwen, *at)
    command("analyze", *at, "--only=behaviour_effects")
    row = only(Warehouse(tmp_path / "w").sql("FROM behaviour_effects"))
    assert (row["operands"], row["found"]) == ("number, b", "distance, size, ratio, bias")
    assert row["first_bias"] == pytest.approx(1, abs=0.1)


@pytest.mark.slow
def test_the_report_and_the_figures_say_so(qwen):
    warehouse = reported(qwen)
    words, con = words_of(warehouse.path), warehouse.connect()
    for text in (
        "as in a ratio effect",
        "no ratio effect is shown",
        "It has a bias for the first operand (log odds 4.0",
        "This study cannot tell that from a ratio effect",
        "the distance between two numbers&#39; states predicts its margins",
        "with one person, noise ceiling",
        "hold little of the model&#39;s probability in faint (1.8%)",
    ):
        assert text in words
    saved = {path.name for path in warehouse.path.glob("figures/*/behaviour*-digit.svg")}
    assert len(saved) == 4
    points = chart_data(con, "behaviour_effects").filter(question="first", against="distance")
    assert set(points["order", "accuracy"].rows()) == {("larger first", 1), ("smaller first", 0)}
    assert {"near", "far", "b = 9"} <= set(texts_of(chart(con, "behaviour_by")))
    cells = chart_data(con, "answers").filter(question="distance", number=7)
    assert cells["choice", "answer"].rows() == [(b, min(b, "7")) for b in "12345689"]
