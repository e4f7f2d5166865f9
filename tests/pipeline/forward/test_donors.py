"""A donor differs from its base in the mark alone, or there is a caution."""

import re

import duckdb
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from numgeom.analyses import chart
from numgeom.analyses.causal.asked import load_unedited
from numgeom.analyses.causal.words import accounts
from numgeom.analyses.edits.declaration import UNLIKE_DONORS
from numgeom.analyses.settings import Settings
from numgeom.pipeline import Study, intervene
from numgeom.pipeline.forward.edits import choose_donors, choose_thirds, unlike_pairs
from numgeom.pipeline.forward.prompts import Encoded
from numgeom.pipeline.stimuli.choices import Choice
from numgeom.pipeline.stimuli.marks import unmark
from numgeom.pipeline.stimuli.questions import Prompt
from numgeom.pipeline.study.assembly import assemble_questions
from tests.analyses.metrics.running import with_tables

CHOICES = tuple(Choice(str(n), n) for n in range(12))


def prompt(marked, item=0, choices=CHOICES):
    text, span = unmark(marked)
    number, blank = int(text[slice(*span)]), re.search("___", text).span()
    correct = (choices.index(Choice(str(number), number)),)
    return Prompt("q", "digit", number, item, text, span, blank, choices, correct)


def tokens(prompts, masked=False):
    """Each digit of a mark is a token."""
    fills = [(0,)] if masked else None
    return {p: Encoded([()], [range(p.span[1] - p.span[0])], [], 2, fills) for p in prompts}


def outside(prompt):
    return prompt.text[: prompt.span[0]], prompt.text[prompt.span[1] :]


@settings(deadline=None, derandomize=True, max_examples=40)
@given(st.dictionaries(st.tuples(st.integers(0, 2), st.integers(0, 11)), st.sampled_from("abcdef")))
def test_a_donor_has_its_bases_text_if_any_other_number_has(words):
    encoded = tokens(prompt(f"{word} [{n}] ___", item) for (item, n), word in words.items())
    loose, donors = choose_donors(encoded, lined_up=False), choose_donors(encoded)
    assert donors == {a: b for a, b in loose.items() if (a.number < 10) == (b.number < 10)}
    thirds = choose_thirds(encoded, donors, 0)
    for base in encoded:
        alike = [p for p in encoded if outside(p) == outside(base) and p.number != base.number]
        allowed = [p for p in alike or encoded if p.item == base.item and p != base]
        assert (base in loose) == bool(allowed)
        assert all(chosen[base] in allowed for chosen in (loose, thirds) if base in chosen)


def test_years_are_paired_within_their_century():
    prompts = assemble_questions(Study("hanna2023", numbers="1640..1760 step 7")._settings)
    donors = choose_donors(tokens(prompts))
    assert len(donors) == len(prompts)
    assert all(outside(base) == outside(donor) for base, donor in donors.items())


def noted(encoded):
    """The notes of every row of the question's tables."""
    donors = choose_donors(encoded)
    rows = pl.DataFrame(
        {"item": p.item, "number": p.number, "text": p.marked, "donor": donors[p].number}
        | {"choice": text, "choice_number": number, "is_correct": number == p.number}
        for p in encoded
        for text, number in p.choices
    )
    con = duckdb.connect(config={"threads": 1})
    con.register("planted", rows)
    con.sql("""CREATE VIEW answers AS SELECT *, 'm' AS model, 'q' AS question, 'digit' AS format,
               -1.0::DOUBLE AS log_probability, 1 AS position, NULL::TEXT AS number_name,
               NULL::MAP(TEXT, TEXT) AS variables FROM planted""")
    return " ".join(load_unedited(con, "m")[0].row().notes)


@pytest.mark.parametrize(
    ("usual", "odd", "masked", "count", "is_late"),
    [
        ("a [{}] is ___", "an [{}] is ___", False, 1, False),
        ("[{}] days\nare ___", "[{}] day\nare ___", False, 1, False),
        (r"\[1\] \\[{}] km ___", r"\[2\] \\[{}] km ___", False, 1, False),
        (r"\[1\] \\[{}] km ___", r"\[1\] \\[{}] km ___", False, 0, False),
        ("___ is [{}] km", "___ is [{}] m", True, 1, False),
        ("[{}] is ___ days", "[{}] is ___ day", True, 1, True),
    ],
)
def test_a_text_that_no_other_number_has_gets_a_caution(usual, odd, masked, count, is_late):
    texts = [(odd if n == 8 else usual).format(n) for n in range(5, 10)]
    encoded = tokens(map(prompt, texts), masked)
    assert [base.number for base, _ in unlike_pairs(encoded, choose_donors(encoded))] == [8] * count
    notes = noted(encoded)
    assert ("in 1 of 5 pairs the donor's text differs" in notes) if count else not notes
    assert ("after the blank" in notes) == is_late


def test_what_follows_the_blank_changes_no_pair_of_a_causal_model():
    def pairs(ending):
        encoded = tokens(prompt(f"[{n}] is ___{ending(n)}") for n in range(9))
        donors = choose_donors(encoded)
        assert not unlike_pairs(encoded, donors)
        return [(base.number, donor.number) for base, donor in donors.items()]

    assert pairs(lambda n: ".!"[n % 2]) == pairs(lambda n: ".")


def test_prompts_that_share_neither_text_nor_choices_are_no_pair():
    added = {3: 2, 4: 2, 5: 3, 6: 1}
    own = [prompt(f"[{n}] and {b} ___", 0, CHOICES[n : n + 2]) for n, b in added.items()]
    assert {a.number: b.number for a, b in choose_donors(tokens(own)).items()} == {3: 4, 4: 3}


@pytest.mark.slow
def test_the_caution_goes_with_the_verdicts(qwen, tmp_path, capsys):
    templates = [s + " {{ 'an' if n == 8 else 'a' }} [{{ n }}] or ___." for s in ("Is", "Not")]
    study = Study(
        models=[qwen],
        numbers="6..9",
        formats="digit",
        questions={"q": {"templates": templates, "answer": "n"}},
        interventions={"layers": [1], "edits": ["whole"]},
    )
    warehouse = intervene(study, warehouse=tmp_path / "w")
    assert f"in 2 pairs (q), {UNLIKE_DONORS}" in " ".join(capsys.readouterr().err.split())
    con, tables = with_tables(warehouse, Settings(draws=19, draws_elsewhere=19))
    for name in ("behaviour", "causal_effects", "causal_claims"):
        assert tables[name]["note"].str.contains(f"in 2 of 8 pairs {UNLIKE_DONORS}").all()
    assert UNLIKE_DONORS in accounts(con)[0].text
    for figure in (chart(con, "edits", layer=1), chart(con, "atlas")):
        assert UNLIKE_DONORS in " ".join(figure.to_dict()["title"]["subtitle"])
