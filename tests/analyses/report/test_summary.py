"""The opening account speaks of all models, and never says more than their verdicts."""

from dataclasses import fields, replace

import duckdb
import numpy as np
import polars as pl
import pytest

from numgeom.analyses.causal.claim import OF_THE_TOKEN
from numgeom.analyses.claims.geometry import CLAIMS
from numgeom.analyses.claims.training import ABOVE, ALIKE
from numgeom.analyses.inference.outline import Model, read_models
from numgeom.analyses.measures.contest import NO_CODE, TIED, WINS
from numgeom.analyses.report.contests import Code, codes
from numgeom.analyses.report.findings import findings
from numgeom.analyses.report.lines import meaning_of
from numgeom.analyses.report.rivals import Difference, Rival
from numgeom.analyses.report.sentences import first_prompts
from numgeom.analyses.report.sheets import UNLEARNED, Sheet, Support, sheets
from numgeom.analyses.report.summary import summaries
from numgeom.pipeline import Warehouse
from tests.analyses.charts.studies import SETTINGS, stored
from tests.analyses.metrics.running import with_tables
from tests.analyses.report.test_wording import (
    NO,
    UNSURE,
    YES,
    account_of,
    claim,
    coded,
    reads,
    shares,
)

SIZES = {YES: 0.9, NO: 0.0, UNSURE: None}


def sheet(name, verdicts=None, training=None, model=None, **parts):
    rows = [
        claim(of, verdict, SIZES[verdict], reason=coded("unmeasured", why="x"))
        for of, verdict in (verdicts or {}).items()
    ]
    contrast = {"claim": "ordered", "outcome": training, "effect_size": 0.9}
    contrast |= dict.fromkeys(["baseline_effect_size", "difference", "difference_low"], 0.1)
    found = findings(rows, training=[contrast | {"difference_high": 0.9}] * bool(training))
    known = dict.fromkeys((field.name for field in fields(Sheet)), ()) | {
        "model": Model(
            name, [2] * bool(rows), 2, 2, **{"twin_of": None, "twins": []} | (model or {})
        ),
        "format": "digit",
        "findings": found if rows else [],
        "n_twins": int(bool(training)),
        "code": None,
    }
    return Sheet(**known | parts)


def summary(*given):
    return summaries([[own] for own in given], {})[0]


def text(lines):
    return " ".join(" ".join([line.text, *map(" ".join, line.verdicts)]) for line in lines)


def named_by(who, names):
    """The models that a phrase such as "all models but b" stands for."""
    words = set(who.replace(",", "").split())
    return set(names) - words if words & {"all", "both"} else words - {"and"}


@pytest.mark.parametrize("seed", range(12))
def test_each_verdict_is_said_of_just_the_models_that_have_it(seed):
    rng = np.random.default_rng(seed)
    kinds = {YES: YES, NO: NO, UNSURE: "cannot tell"}
    planted = {
        f"m{k}": {name: str(rng.choice(list(kinds), p=[0.7, 0.15, 0.15])) for name in CLAIMS}
        for k in range(2 + seed % 5)
    }
    found = summary(*(sheet(name, own) for name, own in planted.items()), sheet("unmeasured"))
    rows = {line.text: line.verdicts for line in found.represents}
    for name, declared in list(CLAIMS.items())[1:]:
        said = rows[meaning_of(declared)]
        assert {model: v for v, who, _ in said for model in named_by(who, planted)} == {
            model: kinds[own[name]] for model, own in planted.items()
        }
    for name, declared in CLAIMS.items():
        is_split = {YES, NO} <= {own[name] for own in planted.values()}
        assert (meaning_of(declared) in text(found.differences)) == is_split
    (answer,) = (line.text for line in found.represents if line.is_answer)
    ordered = {model for model, own in planted.items() if own["ordered"] == YES}
    yes = answer.removeprefix("Yes, in ").split(":")[0] if answer.startswith("Yes") else ""
    assert named_by(yes, planted) == ordered


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        ({"training": ABOVE}, "It is learned: in m,"),
        ({"training": ABOVE, "passed_by_twins": {"ordered"}}, "random weights give it too"),
        ({"training": ALIKE}, "not shown to be stronger than with random weights"),
        ({}, "Whether it is learned is untested"),
        ({"model": {"twin_of": "other"}}, "this was not learned"),
    ],
)
def test_order_is_called_learned_only_where_twins_lack_it(parts, expected):
    said = text(summary(sheet("m", {"ordered": YES}, **parts)).represents)
    assert expected in said and ("It is learned" in said) == expected.startswith("It is learned")


def test_a_model_without_a_twin_is_no_exception_to_what_twins_show():
    verdicts, passing = {"shared_shape": YES}, {"n_twins": 1, "passed_by_twins": {"shared_shape"}}
    twinned = [sheet(f"m{k}", verdicts, **passing) for k in range(7)]
    said = text(summary(*twinned, sheet("alone", verdicts)).represents)
    assert "Random weights give this too (all 7 models with a twin)." in said


def test_a_series_stands_by_its_last_checkpoint_and_twins_are_left_out():
    run = [
        sheet(
            f"run@{step}",
            {"ordered": YES if step == 99 else NO},
            model={"series": "run", "step": step},
        )
        for step in range(100)
    ]
    found = summary(*run, sheet("twin", {"ordered": NO}, model={"twin_of": "run@0"}))
    assert text(found.represents).startswith("Yes, in run@99:") and not found.differences
    assert "run@99 is the last of 100 checkpoints" in text(found.trust)


def test_many_models_give_a_short_account():
    many = [
        sheet(f"m{k}", {"ordered": [YES, NO][k % 2]}, code=Code(None, False, (f"period {k}",), ()))
        for k in range(100)
    ]
    found = summary(*many)
    assert "and 45 more" in text(found.represents) and len(found.code) == 7
    assert summary(*many[:7]).code[-1].text.startswith("In m6:")


def test_use_is_claimed_only_of_an_edited_model_that_can_do_the_question():
    able = account_of(reads(0.9, 0.1))
    found = summary(
        sheet("able", {"ordered": YES}, accounts=[able]),
        sheet("unable", accounts=[account_of(reads(0.9), 0.1, 0.05, can_do=False)]),
        sheet("unsure", accounts=[account_of(reads(0.9), can_do=None)]),
        sheet("unedited", accounts=[account_of([reads(0.9)[0] | {"model": "another"}])]),
        sheet("unasked", {"ordered": YES}),
    )
    answer = found.use[0].text
    assert answer.startswith("Yes, in able:") and "Not shown in unable and unsure" in answer
    assert "The answers of unedited beat guessing, but no edits show how" in answer
    assert "No question was put to unasked" in text(found.use)
    (where,) = found.where
    assert where.text.startswith("In able:") and "layer 1 (tried: 1 and 2)" in where.text
    assert "moved on to other tokens, so the geometry above (layer 2) need not" in where.text


def test_a_verdict_over_all_edited_layers_says_so():
    early = reads(0.9, 0.9) + shares(YES, [0.9]) + shares(NO, [0.9, 0.9])[1:]
    never = reads(0.9, 0.9) + shares(NO, [0.9, 0.9])
    found = summary(
        sheet("early", accounts=[account_of(early)]), sheet("never", accounts=[account_of(never)])
    )
    for lines in (found.use, found.differences):
        (line,) = (line for line in lines if line.verdicts)
        assert line.text.startswith("At some edited layer, the directions that tasks use")
        assert [said[:2] for said in line.verdicts] == [(YES, "early"), (NO, "never")]


def test_vectors_alone_show_no_use_and_answers_alone_no_geometry():
    found = summary(sheet("m", {"ordered": YES}))
    assert text(found.use).startswith("Not tested") and text(found.where).startswith("Not tested")
    found = summary(sheet("m", accounts=[account_of(reads(0.9))]))
    assert text(found.represents).startswith("Not measured") and "geometry" not in text(found.trust)


def test_cautions_and_missing_intervals_are_in_the_account():
    doubted = sheet("a", {"ordered": YES}, doubts=["x misleads"], without_interval=True)
    said = text(summary(doubted, sheet("b", {"ordered": YES})).trust)
    assert "Caution for a: x misleads." in said and "Some verdicts on a have no interval" in said


@pytest.mark.parametrize("is_clear", [True, False])
def test_models_differ_only_by_a_clear_contrast(is_clear):
    sizes = dict.fromkeys(CLAIMS) | {"ordered": Difference(0.3, "0.30", is_clear)}
    first = sheet("a", {"ordered": YES}, rivals=[Rival("b", 2, sizes)])
    said = text(summary(first, sheet("b", {"ordered": UNSURE})).differences)
    assert ("larger in a than in b, by 0.30" in said) == is_clear
    assert said.startswith("No clear difference") != is_clear


def test_a_verdict_at_one_layer_names_the_layers_that_differ():
    layers = [Support("parity_direction", k) for k in (9, 10, 11)] + [Support("ordered", 3)]
    found = summary(
        sheet("a", {"parity_direction": NO}, supported_at=layers),
        sheet("b", {"parity_direction": NO}),
    )
    said = text(found.represents)
    assert "At other layers, it is supported in a (layers 9–11)." in said
    assert said.count("other layer") == 1


def test_support_at_other_layers_keeps_its_doubts():
    layers = [Support("linear_map", 3, ["Of all."]), Support("linear_map", 4, ["Of all.", "One."])]
    said = text(summary(sheet("a", {"linear_map": NO}, supported_at=layers)).represents)
    assert "supported in a (layers 3 and 4). Of all. One, in a (layer 4)." in said


@pytest.mark.slow
def test_a_layers_doubts_are_the_same_whichever_layer_is_shown(tmp_path_factory):
    con = with_tables(stored("regular", tmp_path_factory), SETTINGS)[0]
    shift = pl.when(claim="linear_map", layer=2).then(pl.lit(coded("shift_serves")))
    con.register("claim_effects", con.table("claim_effects").pl().with_columns(caveat=shift))
    (model,) = (model for model in read_models(con) if model.name == "trained")
    (shown,), (elsewhere,) = sheets(con, [model, replace(model, paper_layer=0)], ["digit"])
    assert (shown.model.layer, elsewhere.model.layer) == (2, 0)
    doubts = {at.claim: at.doubts for at in elsewhere.supported_at if at.layer == 2}
    assert doubts == {
        found.name: [*found.doubts, *[UNLEARNED] * (found.name in shown.passed_by_twins)]
        for found in shown.findings
        if found.verdict == YES
    }
    assert "plain shift" in doubts["linear_map"][0] and UNLEARNED in doubts["shared_shape"]


def test_each_format_quotes_a_prompt_of_its_own(intervened_original):
    prompts = first_prompts(Warehouse(intervened_original).connect())
    assert prompts["next", "digit"] == "After [1] comes ___."
    assert prompts["next", "word"] == "After [one] comes ___."


@pytest.mark.parametrize("verdict", [YES, UNSURE])
def test_contrasts_say_what_they_leave_out(verdict):
    sizes = dict.fromkeys(CLAIMS) | {"ordered": Difference(0.3, "0.30", True)}
    first = sheet("a", {"ordered": verdict}, rivals=[Rival(name, 2, sizes) for name in "bc"])
    said = text(summary(first, *(sheet(name, {"ordered": UNSURE}) for name in "bc")).differences)
    assert "compared in only 2 of 3 pairs, each with a." in said
    assert ("supported in neither" in said) == (verdict == UNSURE)


def test_a_paper_layer_that_is_read_in_part_gets_the_warning_too():
    found = summary(sheet("m", {"ordered": YES}, accounts=[account_of(reads(0.9, 0.35))]))
    assert "not clearly follow at layer 2, so the geometry above (layer 2)" in text(found.where)


@pytest.mark.parametrize(
    ("outcomes", "expected"),
    [
        ([TIED, TIED, WINS], "winner in most tasks (linear and local are too close to call)."),
        (
            [NO_CODE, NO_CODE, TIED],
            "winner in most tasks (none predicts a held-out number clearly better",
        ),
        ([NO_CODE, NO_CODE, TIED, TIED], "no code is a clear winner."),
    ],
)
def test_a_tie_between_codes_is_told_from_no_code_at_all(outcomes, expected):
    place = {"model": "m", "layer": 2, "format": "digit"}
    fits = [
        place | {"task": str(task), "code": code, "outcome": own, "rival": own and "linear"}
        for task, outcome in enumerate(outcomes)
        for code, own in (("local", outcome), ("linear", None))
    ]
    con, plain = duckdb.connect(), sheet("m", {"ordered": YES})
    con.register("codes", pl.DataFrame(fits))
    (code,) = codes(con, [plain.model]).values()
    assert expected in text(summary(replace(plain, code=code)).code)


def test_a_failed_claim_on_codes_names_those_that_were_tried():
    failed = shares(NO, [0.9])[0] | {"claim": "generalises", "codes_tried": "linear, log"}
    said = text(summary(sheet("m", accounts=[account_of([*reads(0.9), failed])])).use)
    assert "Only `linear` and `log` were tried, and another code might pass." in said


def test_tasks_that_only_match_nonsense_text_are_told_from_those_that_fail():
    (failed,) = shares(NO, [0.9])
    rows = {"fails": failed, "matches": failed | {"reason": OF_THE_TOKEN.code}}
    both = [sheet(name, accounts=[account_of([*reads(0.9), row])]) for name, row in rows.items()]
    assert "do move it, about as well or better (matches)." in text(summary(*both).use)
    assert "do move it" not in text(summary(both[0]).use)


def test_a_code_that_wins_only_before_any_context_is_named():
    found = summary(sheet("m", {"ordered": YES}, code=Code(None, False, (), (), "local")))
    assert text(found.code).endswith("At layer 0, before any context, `local` wins.")
