"""No sentence of the findings contradicts the numbers beside it."""

import json

import duckdb
import polars as pl
import pytest

from numgeom.analyses.causal.words import accounts, unread_paper_layer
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
            "It rests on the number 1: without it, the effect is 0.05.",
        ),
        ([claim("linear_map", NO, 0.9, reason=coded("unpredictable"))], "Neither a map"),
        ([claim("linear_map", YES, 0.9, caveat=coded("shift_serves"))], "so does a plain shift"),
        (
            [claim("shared_shape", UNSURE, reason=coded("lacks_tasks", what="two tasks"))],
            "This design cannot test it: it needs two tasks.",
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


def account(claims, accuracy=0.9, low=0.8, can_do=True):
    row = {"model": "m", "question": "q", "format": "digit", "can_do": can_do, "note": None}
    row |= {"accuracy": accuracy, "accuracy_low": low, "accuracy_high": 1.0}
    con = duckdb.connect()
    con.register("behaviour", pl.DataFrame([row | {"chance": 0.1, "null_accuracy": 0.1}]))
    con.register("causal_claims", pl.DataFrame(claims))
    return accounts(con)[0].text


def test_a_model_has_stopped_reading_only_where_it_read_before_and_little_is_left():
    assert account(reads(0.1, 0.9, 0.45, 0.1)).endswith(
        "It reads the number at layer 2. Replacing the number at layers 1 and 3 moves the answer "
        "less than halfway. It has largely stopped reading the number at layer 4."
    )
    model = Model("m", [], 2, 2, None, [])
    assert "largely stopped" in unread_paper_layer(model, reads(0.9, 0.1))
    assert "at most partly reads" in unread_paper_layer(model, reads(0.9, 0.45))
    assert unread_paper_layer(model, reads(0.1, 0.9, 0.1)) is None


def test_the_words_for_an_ability_fit_the_accuracy():
    assert account(reads(0.9), 0.2, 0.15).startswith("It beats chance, but often errs: 20%")
    assert "99.60% right [80%, 100%]" in account(reads(0.9), 0.996)
    assert "The interval reaches down to that" in account(reads(0.9), 0.6, 0.05, can_do=False)
