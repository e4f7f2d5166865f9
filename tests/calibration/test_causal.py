"""A seeded part of the calibration of the claims on edits."""

from collections import Counter
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy import stats

from numgeom.analyses.causal.pairs import Pairs
from numgeom.analyses.causal.words import _by_layer
from numgeom.analyses.edits.swaps import N_NEUTRAL_FRAMES
from numgeom.analyses.measures.permutation import shuffles
from numgeom.pipeline.forward.neutral import NEUTRAL_FRAMES
from tests.calibration import causal
from tests.calibration.causal_worlds import CLAIMS, DESIGNS, WORLDS, truth

YES, NO, OPEN = "supported", "not supported", "undetermined"


def assert_calibrated(cells, seed):
    results = {cell: causal.verdicts(*cell, [seed]) for cell in cells}
    assert causal.faults(results, 0.01) == []


def test_every_world_on_nine_numbers():
    for world in WORLDS:
        rows = causal.judged(causal.asked("1 to 9", world, 0))
        for claim, verdict in rows["claim", "verdict"].rows():
            if (planted := truth(world, "1 to 9")[claim]) != "?":
                assert (verdict == YES) == (planted == "+"), (world, claim)


@pytest.mark.slow
def test_every_design_with_a_planted_world_and_two_impostors():
    worlds = "log line, shared by tasks alone", "one-hot table", "read for a quarter, and repelled"
    assert_calibrated([(design, world) for design in DESIGNS for world in worlds], 100)


def test_the_check_can_fail():
    always = {claim: Counter({YES: 30}) for claim in CLAIMS}
    faults = causal.faults({("1 to 9", "tripwire"): always}, 1e-4)
    assert {claim for claim in CLAIMS if any(claim in fault for fault in faults)} == set(CLAIMS)


def claims_of(design, world):
    rows = causal.judged(causal.asked(design, world, 0)).to_dicts()
    return {row["claim"]: row for row in rows}


def test_a_graded_question_is_judged_by_its_expected_answer():
    answers = causal.asked("graded", "log line", 0)
    rows, edits = causal.judged(answers), answers.questions[0].edits.filter(edit="whole")
    assert rows["note"].str.contains("expected answer").all() and edits["flipped"].mean() < 0.3
    assert set(rows.filter(pl.col("claim") != "tasks_share_it")["verdict"]) == {YES}


@pytest.mark.parametrize(
    ("design", "claim"),
    [("above 5?", "line_carries_it"), ("last digit", "generalises"), ("graded", "generalises")],
)
def test_a_table_that_gives_roughly_the_right_answer_is_no_code(design, claim):
    row = claims_of(design, "one-hot table")[claim]
    assert row["effect_size_low"] > 0.5 and (row["verdict"], row["reason"]) == (OPEN, "rough")


def test_a_little_reading_beside_damage_is_not_enough():
    row = claims_of("1 to 9", "read for a quarter, and a tripwire")["number_is_read"]
    assert row["effect_size_low"] > 0.5 and row["p"] < 0.05
    assert (row["verdict"], row["reason"]) == (OPEN, "damage")


def test_a_few_numbers_with_great_margins_do_not_speak_for_all():
    row = claims_of("1 to 40", "read for a third, loudly")["number_is_read"]
    assert row["effect_size_low"] > 0.75 and (row["verdict"], row["reason"]) == (OPEN, "few_pairs")


def test_a_lead_that_more_frames_could_give_is_not_sharing():
    row = claims_of("1 to 9", "a noisy token, and tasks with many frames")["tasks_share_it"]
    assert row["effect_size_low"] > 0.75 and (row["verdict"], row["reason"]) == (OPEN, "token")
    assert len(NEUTRAL_FRAMES) == N_NEUTRAL_FRAMES


def test_a_line_with_other_spacing_is_not_denied():
    said = " ".join(_by_layer([*claims_of("1 to 40", "a line with square-root spacing").values()]))
    assert "An even or a log number line carries less" in said and "other spacing might" in said


def test_no_code_is_named_where_none_was_judged():
    answers = causal.asked("1 to 9", "log line", 0)
    (question,) = answers.questions
    alone = [rows.filter(item=0) for rows in (question.prompts, question.edits)]
    answers.questions[0] = replace(question, prompts=alone[0], edits=alone[1])
    said = " ".join(_by_layer(causal.judged(answers).to_dicts()))
    assert (
        "cannot tell whether a code holds for held-out numbers at layer 0" in said
        and "None" not in said
    )


def test_damage_does_not_show_that_the_code_is_the_tokens():
    row = claims_of("1 to 9", "a check on the token's code")["tasks_share_it"]
    assert row["effect_size_low"] > 0.5 and row["verdict"] == OPEN and row["reason"] != "token"


def test_the_interval_and_the_range_leave_out_each_number():
    answers = causal.asked("1 to 9", "table with a short line", 0)
    edits, row = answers.questions[0].edits, causal.judged(answers).row(3, named=True)
    luck = row["null_control"] - edits.filter(edit="as_shuffled")["flipped"].mean()

    def effect(*kept):
        flipped = dict(edits.filter(*kept).group_by("edit").agg(pl.mean("flipped")).rows())
        null = flipped["as_shuffled"] + luck
        return (max(flipped["as_linear"], flipped["as_log"]) - null) / (flipped["centroid"] - null)

    numbers = [effect(pl.col("number") != n, pl.col("donor") != n) for n in range(1, 10)]
    frames = [effect(pl.col("item") != item) for item in range(8)]
    assert luck > 0 and row["effect_size"] == pytest.approx(effect(True))
    assert [row["without_one_low"], row["without_one_high"]] == pytest.approx(
        [min(numbers), max(numbers)]
    )
    a, b = 8 * np.var(numbers), 7 * np.var(frames)
    margin = stats.t.ppf(0.975, (a + b) ** 2 / (a**2 / 8 + b**2 / 7)) * np.sqrt(a + b)
    assert row["effect_size_high"] - row["effect_size"] == pytest.approx(margin)


def test_p_is_that_of_the_best_layer_under_each_shuffle():
    answers = causal.asked("4 layers", "tripwire", 0)
    (question,) = answers.questions
    pairs = Pairs(question, False, causal.resampling(0))
    donors = np.arange(1.0, 10)

    def hits(layer, order):
        rows = question.edits.filter(layer=layer, edit="whole")
        supposed = donors[order][rows["donor"].cast(int) - 1]
        return np.mean(rows["top_choice"].cast(float).to_numpy() == supposed)

    orders = [np.arange(9), *shuffles(9, 199, pairs.resampling.seed)]
    found = np.array([[hits(layer, order) for order in orders] for layer in range(4)])
    found -= found[:, 1:].mean(axis=1, keepdims=True)
    assert pairs.against_other_donors(pairs.rows(2, "whole"), donors) == pytest.approx(found[2])
    beaten = (found[:, 1:].max(axis=0) >= found[:, :1] - 1e-12).sum(axis=1)
    alone = (found[:, 1:] >= found[:, :1] - 1e-12).sum(axis=1)
    rows = causal.judged(answers).filter(claim="number_is_read")
    assert rows["p"].to_list() == pytest.approx((1 + beaten) / 200) and (beaten > alone).any()
