import re
from fractions import Fraction
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from numgeom.pipeline import InputError, Study
from numgeom.pipeline.stimuli.marks import mark, mark_row, unmark
from numgeom.pipeline.stimuli.numerals import Format, UnwritableError


def marked(stimuli):
    return [mark_row(row) for row in stimuli.iter_rows(named=True)]


def render(template, numbers, formats="digit", **settings):
    study = Study(
        tasks={"t": {"templates": template}}, numbers=numbers, formats=formats, **settings
    )
    return marked(study.stimuli())


def test_the_default_study_is_the_reference_and_its_two_corpus_tasks():
    reference = pl.read_csv(Path(__file__).parents[2] / "data" / "stimuli.csv")
    stimuli = Study("default").stimuli()
    assert (
        stimuli.with_columns(text=pl.Series(marked(stimuli))).select(reference.columns).rows()[:990]
        == reference.rows()
    )
    assert stimuli.height == 3690
    assert stimuli["source"].str.contains("model-written").all()
    assert Study("wide").stimuli().height == 5500


def test_the_built_in_tasks_stay_true_on_any_integers():
    stimuli = Study("default", corpus=False, numbers="-12..130", formats="digit").stimuli()
    assert stimuli.height == 143 * 55
    for row in stimuli.iter_rows(named=True):
        n, text, task = int(row["number"]), row["text"], row["task"]
        others = [
            int(v)
            for v in re.findall(r"-?\d+", text[: row["span_start"]] + text[row["span_stop"] :])
        ]
        if task in ("successor", "comparison_greater", "predecessor", "comparison_smaller"):
            assert others == [n - 1 if task in ("successor", "comparison_greater") else n + 1]
        if task == "parity":
            assert row["label"] == ("odd" if n % 2 else "even")
            assert f" {row['label']} " in text
        if task == "primality":
            prime = n > 1 and all(n % d for d in range(2, n))
            assert (row["label"] == "prime") == (" prime " in text) == prime
            assert ("composite" in text) == (n > 1 and not prime)
        if "pear" in text:
            assert text.endswith("pears") == (abs(n) != 1)


@pytest.mark.parametrize(
    ("format", "number", "expected"),
    [
        ("digit", "-0.25", "-0.25"),
        ("digit", "3/4", "3/4"),
        ("digit", "0.0000001", "0.0000001"),
        ("word", "121", "one hundred twenty-one"),
        ("word", "-1.5", "minus one point five"),
        ("word", "0.05", "zero point zero five"),
        ("word", "2/3", "two thirds"),
        ("word", "-1/2", "minus one half"),
        ("word:de", "21", "einundzwanzig"),
        ("word:de", "-0.5", "minus null Komma fünf"),
        ("word:ja", "21", "二十一"),
        ("capitalized", "21", "Twenty-one"),
        ("roman", "1994", "MCMXCIV"),
    ],
)
def test_formats(format, number, expected):
    assert render("is [{{ n }}]", [number], format) == [f"is [{expected}]"]


@pytest.mark.parametrize(
    ("format", "number"),
    [("roman", "0"), ("roman", "4000"), ("roman", "1.5"), ("word:de", "1/3"), ("word:ru", "0.5")],
)
def test_what_a_format_cannot_write(format, number):
    with pytest.raises(UnwritableError):
        Format.parse(format, "en").write(Fraction(number))


def test_what_cannot_be_written_or_is_untrue_is_left_out_with_a_notice(capsys):
    assert render("after {{ n - 1 }} comes [{{ n }}]", "1..2", "roman") == ["after I comes [II]"]
    assert "Left out 1 sentence because format roman" in capsys.readouterr().err
    halves = Study("default", corpus=False, numbers=[0.5, 1], tasks=["parity"]).stimuli()
    assert set(halves["number"]) == {1}
    assert "n = 0.5" in capsys.readouterr().err


def test_arithmetic_is_exact():
    assert render("[{{ n }}] {{ n + 0.2 }} {{ n * 3 }} {{ n / 3 }}", [0.1]) == [
        "[0.1] 0.3 0.3 1/30"
    ]
    assert render("[{{ n }}] {{ n + 1 }} {{ n * 2 }}", ["1/2"]) == ["[1/2] 3/2 1"]


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("I own {{ n }} cats", "has no mark"),
        ("[{{ n }}] and [{{ n }}]", "2 marks"),
        ("then [{{ n + 1 }}]", "marks '4', but its number is 3"),
        ("then [{{ n }}]0", "inside a longer number"),
        ("then [{n}]", r"\{\{ n \}\}"),
        ("[{{ m }}]", "'m' is unknown"),
        ("[{{ n }]", r"tasks.t.templates\[0\]"),
        ("[{{ n }}] {{ 1 / (n - 3) }}", "for n = 3"),
        ("[{{ n }}] {{ n.__class__.__mro__ }}", "unsafe"),
        ("[{{ n }}] {{ 'a' * 10 }}", "takes numbers"),
    ],
)
def test_faulty_templates(template, message):
    with pytest.raises(InputError, match=message):
        render(template, [3])


@settings(derandomize=True)
@given(*[st.text("ab \\[]", max_size=6)] * 2, st.text("3\\[]", min_size=1, max_size=3))
def test_marks_round_trip(before, after, target):
    text, span = before + target + after, (len(before), len(before + target))
    assert unmark(mark(text, *span)) == (text, span)
