"""No sentence of the findings contradicts the numbers beside it."""

import json

import duckdb
import polars as pl
import pytest

from numgeom.analyses.causal.words import accounts, layers_in_words, unread_paper_layer
from numgeom.analyses.claims.claim import COLUMNS, LATER_COLUMNS
from numgeom.analyses.claims.geometry import CLAIMS
from numgeom.analyses.claims.numerals import beside, p_value
from numgeom.analyses.inference.outline import Model
from numgeom.analyses.registry import FIGURES
from numgeom.analyses.report.findings import findings

YES, NO, UNSURE = "supported", "not supported", "undetermined"


def claim(name, verdict, size=None, spread=0.02, **values):
    row = dict.fromkeys([*COLUMNS, *LATER_COLUMNS, "note"])
    if size is not None:
        for column in ("control", "effect_size"):
            row |= {column: size, f"{column}_low": size - spread, f"{column}_high": size + spread}
    threshold = CLAIMS[name].threshold if name in CLAIMS else 0.5
    row |= {"claim": name, "verdict": verdict, "threshold": threshold, "applicable": True}
    return row | values


def coded(code, **details):
    return json.dumps([code, details])


def plain(*rows, twins=()):
    return next(found.plain for found in findings(rows, twins) if found.name == rows[0]["claim"])


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([claim("ordered", YES, 0.8, p=0.01)], "Near numbers tend to have nearer vectors"),
        ([claim("ordered", NO, 0.1, p=0.01)], "says too little"),
        ([claim("ordered", UNSURE, 0.31, p=0.5)], "either side of the threshold"),
        (
            [claim("ordered", UNSURE, 0.8, p=0.07)],
            "large enough, but it may be luck (p\xa0=\xa00.07)",
        ),
        ([claim("ordered", UNSURE, 0.8)], "not tested against shuffled numbers"),
        ([claim("ordered", YES, 0.5, p=0.01, tasks_disagree=True)], "the tasks disagree"),
        ([claim("compressed", NO, 0.6, reason=coded("no_line", of_premise=NO))], "Only a line can"),
        (
            [
                claim(
                    "compressed", UNSURE, 0.4, reason=coded("rests_on_one", number="1", size="0.05")
                )
            ],
            "It rests on the number 1: without it, the effect size is 0.05.",
        ),
        ([claim("linear_map", NO, 0.9, reason=coded("unpredictable"))], "Neither a map"),
        ([claim("linear_map", YES, 0.9, caveat=coded("shift_serves"))], "no map is needed"),
        (
            [claim("shared_shape", UNSURE, reason=coded("lacks_tasks", what="two tasks"))],
            "This study cannot test it: it needs two tasks.",
        ),
        (
            [claim("linear_map", UNSURE, reason=coded("unmeasured", why="too low"), note="a; b")],
            "It could not be measured (too low).",
        ),
    ],
)
def test_the_plain_sentence_names_what_decided(rows, expected):
    assert expected in plain(*rows)


def test_the_words_of_a_note_decide_nothing():
    noted = claim("linear_map", YES, 0.9, note="a plain shift does better")
    assert plain(noted) == CLAIMS["linear_map"].holds


def test_twins_that_pass_too_are_counted():
    passes, fails = claim("ordered", YES, 0.8), claim("ordered", NO, 0.1)
    assert "twin" not in plain(passes, twins=[fails])
    assert "Its twin with random weights passes too" in plain(passes, twins=[passes])
    assert "1 of its 3 twins" in plain(passes, twins=[fails, passes, fails])


def test_rounding_never_hides_the_side_of_a_threshold():
    values = [0.297, 0.3, 0.3004, 0.31, -0.25]
    assert [beside(value, 0.3) for value in values] == ["0.297", "0.30", "0.3004", "0.31", "−0.25"]
    assert [p_value(p)[4:] for p in (0.0504, 0.05, 0.001)] == ["0.0504", "0.05", "0.001"]


def test_every_claim_names_a_figure_that_exists():
    assert {claim.figure for claim in CLAIMS.values()} <= set(FIGURES)


def reads(*sizes):
    keys = {"model": "m", "question": "q", "format": "digit"}
    return [
        claim("number_is_read", YES if size > 0.5 else NO, size, layer=layer, **keys)
        for layer, size in enumerate(sizes, 1)
    ]


def account_of(claims, accuracy=0.9, low=0.8, can_do=True, **values):
    row = {"model": "m", "question": "q", "format": "digit", "can_do": can_do, "note": None}
    row |= {"accuracy": accuracy, "accuracy_low": low, "accuracy_high": 1.0}
    con = duckdb.connect()
    con.register("behaviour", pl.DataFrame([row | {"chance": 0.1, "null_accuracy": 0.1} | values]))
    con.register("causal_claims", pl.DataFrame(claims, infer_schema_length=None))
    return accounts(con)[0]


def account(*claims, **values):
    return account_of(*claims, **values).text


def test_a_number_has_moved_on_only_where_it_was_read_before_and_little_is_left():
    assert account(reads(0.1, 0.9, 0.45, 0.1)).endswith(
        "Edits were tried at layers 1–4 only. The answer follows the number's own token at layer "
        "2. Replacing the number at layers 1 and 3 moves the answer less than halfway. By layer "
        "4, the number has moved on to other tokens: replacing the state at its own token there "
        "changes the answer little."
    )
    assert "moved on" not in account(reads(0.1, 0.1)) + account(reads(0.9, 0.1, 0.45))
    model = Model("m", [], 2, 2, None, [])
    assert "depends little" in unread_paper_layer(model, reads(0.9, 0.1))
    assert "only in part" in unread_paper_layer(model, reads(0.9, 0.45))
    assert unread_paper_layer(model, reads(0.1, 0.9, 0.1)) is None


def test_layers_that_were_not_tried_are_never_inside_a_range():
    assert layers_in_words([7, 1, 4]) == "layers 1, 4 and 7"
    assert layers_in_words([0, 1, 2, 3, 5, 6]) == "layers 0–3, 5 and 6"


def shares(verdict, ceilings):
    keys = {"model": "m", "question": "q", "format": "digit"}
    return [
        claim("tasks_share_it", verdict, 0.8, layer=k, ceiling=most, statistic=0.8 * most, **keys)
        for k, most in enumerate(ceilings, 1)
    ]


@pytest.mark.parametrize(("whole", "ceiling"), [(0.1, 0.1), (0.9, 0.1), (0.3, 0.6)])
def test_a_share_of_little_is_set_apart_and_is_no_finding(whole, ceiling):
    rows = reads(0.9, whole) + shares(NO, [0.9]) + shares(YES, [0.9, ceiling])[1:]
    found = account_of(rows)
    first, second = found.claims["tasks_share_it"].cells
    assert (first.of_little, second.of_little) == (False, True)
    assert second.ratio == f"{0.8 * ceiling:.2f} against {ceiling:.2f}"
    assert found.outcomes["tasks_share_it"].verdict == NO
    assert ("share its subspace at layer 2" in found.text) == ("But that is a share" in found.text)


def test_the_accuracy_to_beat_is_named_for_what_it_is():
    shuffled = "against 14% for its own answers with the numbers shuffled"
    assert shuffled in account(reads(0.9), null_accuracy=0.14)
    assert shuffled in account(reads(0.9), baseline_accuracy=0.14, guess="shuffled")
    assert "against 10% for guessing among the choices" in account(reads(0.9))


def test_the_words_for_an_ability_fit_the_accuracy():
    assert account(reads(0.9), 0.2, 0.15).startswith("It beats chance, but often errs: 20%")
    assert "99.60% right [80%, 100%]" in account(reads(0.9), 0.996)
    assert "The interval reaches down to that" in account(reads(0.9), 0.6, 0.05, can_do=False)
