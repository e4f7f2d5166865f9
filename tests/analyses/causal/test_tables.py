"""The tables of answers and edits, against plain loops over the stored rows."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import special, stats

from numgeom.analyses.settings import Settings
from numgeom.pipeline import Warehouse, analyze, ask, extract, intervene
from tests.analyses.metrics.running import only, with_tables
from tests.pipeline.analysis.changing import watch_work
from tests.support import asking_study, few_figures  # noqa: F401

KEYS = {"model": "qwen", "question": "next", "format": "digit"}


@pytest.fixture(scope="module")
def con(intervened_original):
    return with_tables(Warehouse(intervened_original), Settings(draws=999, draws_elsewhere=19))[0]


def prompts_of(con, **keys):
    rows = con.table("answers").pl().filter(**keys)
    return rows.partition_by("item", "number", as_dict=True)


def margin(run, base, donor):
    scores = dict(run["choice", "log_probability"].rows())
    towards, away = (
        [scores[c] for c in side.filter("is_correct")["choice"]] for side in (donor, base)
    )
    return np.mean(towards) - np.mean(away)


@pytest.mark.parametrize("model, question", [("qwen", "next"), ("bert", "parity")])
def test_behaviour(con, model, question):
    keys = KEYS | {"model": model, "question": question}
    prompts, row = prompts_of(con, **keys), only(con.table("behaviour").pl(), **keys)
    values = {
        name: {}
        for name in (
            "accuracy",
            "chance",
            "log_probability",
            "probability_difference",
            "separation",
        )
    }
    for (item, number), rows in prompts.items():
        scores, right = rows["log_probability"].to_numpy(), rows["is_correct"].to_numpy()
        found = [right[scores.argmax()], right.mean(), special.logsumexp(scores[right])]
        found.append(np.exp(scores[right]).sum() - np.exp(scores[~right]).sum())
        if donor := (rows["donor"][0] is not None and [prompts[item, rows["donor"][0]]]):
            found.append(margin(donor[0], rows, donor[0]) - margin(rows, rows, donor[0]))
        for name, value in zip(values, found, strict=False):
            values[name][item, number] = float(value)
    for name, found in values.items():
        assert row[name] == pytest.approx(np.mean(list(found.values()))), name
    tops = [rows["choice"][rows["log_probability"].arg_max()] for rows in prompts.values()]
    hits = [top in rows.filter("is_correct")["choice"] for top in tops for rows in prompts.values()]
    assert row["null_accuracy"] == pytest.approx(np.mean(hits), abs=0.02)
    assert row["n_pairs"] == len(values["separation"]) < row["n_prompts"] == 18
    by_frame = [
        np.mean([v for (i, _), v in values["log_probability"].items() if i == f]) for f in range(3)
    ]
    low = stats.ttest_1samp(by_frame, 0).confidence_interval().low
    assert row["log_probability_low"] == pytest.approx(low)


def test_the_edits_of_a_model_that_cannot_do_the_question_say_so(con):
    rows = con.sql(
        """SELECT can_do, coalesce(e.note, '') LIKE 'the model cannot do this question%'
           FROM causal_effects e JOIN behaviour USING (model, question, format)"""
    ).fetchall()
    assert (False, True) in rows and all((can_do is False) == said for can_do, said in rows)


@pytest.mark.parametrize("edit, task", [("whole", None), ("magnitude", None), ("task", "owning")])
def test_recovery_is_a_ratio_of_means(con, edit, task):
    prompts, keys = prompts_of(con, **KEYS), KEYS | {"layer": 2, "edit": edit}
    chosen = pl.col("task").eq_missing(task)
    pairs = []
    for run in con.table("interventions").pl().filter(chosen, **keys).to_dicts():
        base, donor = (prompts[run["item"], run[side]] for side in ("number", "donor"))
        start, end = margin(base, base, donor), margin(donor, base, donor)
        flipped = run["top_choice"] in donor.filter("is_correct")["choice"]
        pairs.append((run["item"], run["margin"] - start, end - start, flipped))
    items, moved, separation, flipped = np.array(pairs).T
    row = only(con.table("causal_effects").pl().filter(chosen), **keys)
    assert [row["recovery"], row["flipped"]] == pytest.approx(
        [moved.mean() / separation.mean(), flipped.mean()]
    )
    assert (row["n_pairs"], row["n_left_out"]) == (len(pairs), 18 - len(pairs))
    pseudo = [-2 * moved[items != f].mean() / separation[items != f].mean() for f in range(3)]
    low, high = stats.ttest_1samp(pseudo, 0).confidence_interval()
    assert row["recovery_high"] - row["recovery"] == pytest.approx((high - low) / 2)


def test_erasing_gives_an_accuracy_and_steering_a_shift(con):
    prompts, effects = prompts_of(con, **KEYS), con.table("causal_effects").pl()
    runs = con.table("interventions").pl().filter(**KEYS, layer=2)
    right = [
        run["top_choice"] in prompts[run["item"], run["number"]].filter("is_correct")["choice"]
        for run in runs.filter(edit="erase").to_dicts()
    ]
    row = only(effects, **KEYS, layer=2, edit="erase")
    assert (row["accuracy"], row["recovery"]) == (pytest.approx(np.mean(right)), None)
    before = [
        special.softmax(p["log_probability"].to_numpy()) @ p["choice_number"].to_numpy()
        for p in prompts.values()
    ]
    after = runs.filter(edit="steer", dose=2)["expected"].mean()
    assert only(effects, **KEYS, layer=2, edit="steer", dose=2)["shift"] == pytest.approx(
        after - np.mean(before)
    )


def test_random_weights_get_no_verdict_however_lucky(con):
    behaviour, claims = con.table("behaviour").pl(), con.table("causal_claims").pl()
    assert not behaviour["can_do"].any()
    assert len(claims) == 2 * 2 * 2 * 2 * 5 and set(claims["verdict"]) == {"undetermined"}
    assert not claims.join(behaviour.filter(can_do=False), list(KEYS))["applicable"].any()


@pytest.mark.slow
def test_answers_make_an_analysis_stale_and_cost_only_their_own_tables(
    qwen, numgeom, tmp_path, monkeypatch
):
    study = asking_study(qwen, layers=[0, 2], formats="digit")
    root = extract(study, warehouse=tmp_path / "w").path
    assert "behaviour" not in analyze(warehouse=root)
    work = watch_work(monkeypatch)
    for command, changed in ((ask, "answers"), (intervene, "interventions")):
        command(study, warehouse=root)
        assert f"the {changed} have changed" in numgeom("status", "--warehouse", root).err
        tables = analyze(warehouse=root)
        assert len(tables["behaviour"]) == 2
        assert tables["causal_effects"].is_empty() == (command is ask)
    assert "_layer_job" not in [job[0] for job in work]


@pytest.mark.slow
def test_a_study_of_questions_alone_prints_its_behaviour(qwen, numgeom, tmp_path):
    root = ask(asking_study(qwen, tasks={}, formats="digit"), warehouse=tmp_path / "w").path
    rows = json.loads(numgeom("analyze", "--warehouse", root, "--output-format", "json").out)
    assert [row["question"] for row in rows] == ["next", "parity"]
    printed = [line.split() for line in numgeom("analyze", "--warehouse", root).out.splitlines()]
    assert [cells[-1] for cells in printed if cells[:3] == ["qwen", "next", "digit"]] == ["no"]


@pytest.mark.slow
def test_every_expected_value_is_reproduced_through_the_views(causal_reference_warehouse, numgeom):
    said = numgeom("analyze", "--warehouse", causal_reference_warehouse.path)
    expected = pl.read_csv(
        Path(__file__).parents[2] / "data/causal-expected.csv", infer_schema_length=None
    )
    for (table, column), rows in expected.group_by("table", "column"):
        view = causal_reference_warehouse.sql(f"FROM {table}")
        keys = [
            key for key in ("model", "format", "question", "layer", "edit", "task") if key in view
        ]
        found = rows.cast({"layer": pl.Int32}).join(view, keys, nulls_equal=True)
        assert len(found) == len(rows)
        assert (found[column] - found["value"]).abs().max() < 2e-3
    random = causal_reference_warehouse.sql("FROM causal_effects WHERE edit = 'random'")
    # The manual reports the one place where a random push is not near 0.
    fragile = (pl.col("model") == "bert-base-uncased") & (pl.col("layer") == 10)
    assert random.filter(~fragile)["recovery"].abs().max() < 0.1
    assert random.filter(fragile)["recovery"].item() == pytest.approx(0.10, abs=0.0051)
    assert "Caution for gpt2: by its paper layer, 10, the answer depends little" in said.err
    assert "Caution for bert" not in said.err
