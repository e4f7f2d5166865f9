"""Formats beyond digits and words, languages, and logarithmic ranges."""

import hashlib
import json
from fractions import Fraction

import numpy as np
import polars as pl
import pytest

from numgeom.pipeline import InputError, Study
from numgeom.pipeline.stimuli.numbers import expand_numbers
from numgeom.pipeline.stimuli.numerals import Format
from numgeom.pipeline.study.assembly import assemble_questions
from tests.support import vectors_warehouse
from tests.surface import DATA

PLANETS = {"planet": {"values": ["Mercury", "Venus", "[Earth]"], "cyclic": True}}


def stimuli(numbers, formats, template="[{{ n }}]", task=None, **settings):
    tasks = {"t": {"templates": template, **(task or {})}}
    return Study(numbers=numbers, formats=formats, tasks=tasks, **settings).stimuli()


@pytest.mark.parametrize(
    ("format", "number", "expected"),
    [
        ("month", 3, "March"),
        ("month:ru", 3, "март"),
        ("weekday", 1, "Monday"),
        ("weekday:de-AT", 7, "Sonntag"),
        ("letter", 26, "Z"),
        ("letter:es-MX", 15, "Ñ"),
        ("letter:el", 24, "Ω"),
        ("ordinal", 21, "twenty-first"),
        ("ordinal:fr", 1, "premier"),
        ("grouped", "1234567.0625", "1,234,567.0625"),
        ("grouped:de", 1500, "1.500"),
        ("grouped:hi", 10**7, "1,00,00,000"),
        ("percent", "0.00125", "0.125%"),
        ("percent:tr", "1/2", "%50"),
        ("scientific", 1500, "1.5E3"),
        ("scientific:hi", "-0.012", "-1.2E-2"),
        ("word:sl", 3000, "tri tisoč"),
        ("word:sl", 4000, "štiri tisoč"),
        ("word:lt", 100_000, "šimtas tūkstančių"),
        ("word:fr", "1.5", "un virgule cinq"),
        ("word:en-US", 16, "sixteen"),
        ("word:pt-BR", 16, "dezesseis"),
        ("word:pt-AO", 16, "dezasseis"),
        ("word:zh-TW", 10_000, "一萬"),
    ],
)
def test_formats(format, number, expected):
    assert stimuli([number], format)["text"].to_list() == [expected]


@pytest.mark.parametrize("format", ["grouped:fr", "percent:ar", "scientific:de"])
def test_a_notation_never_rounds(format):
    numbers = [Fraction(10**14 + k, 10**scale) for k in range(3) for scale in (0, 7, 14, 18)]
    assert len({Format.parse(format, "en").write(n) for n in numbers}) == len(numbers)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"formats": "ordinal:pl"}, "no format ordinal for the language pl"),
        ({"formats": "word:az-Cyrl"}, "no format word"),
        ({"language": "bn"}, "no format word for the language bn"),
        ({"language": "klingon"}, "not a CLDR language code"),
        ({"formats": "plant", "spellings": PLANETS}, "Did you mean 'planet'"),
        ({"spellings": {"month": PLANETS["planet"]}}, "built-in format"),
        ({"spellings": {"x": {"values": ["é", "b", "e\u0301 "]}}}, "spells both 1 and 3"),
        ({"spellings": {"x": {"values": ["a", "b"], "cyclc": True}}}, "Did you mean 'cyclic'"),
    ],
)
def test_faults(settings, words):
    with pytest.raises(InputError, match=words):
        Study(**settings)


def test_no_spelling_serves_two_numbers(capsys):
    assert stimuli([10_001, 11_000, 12], "word:ff")["number"].to_list() == [12, 10_001]
    assert stimuli([1, 20_000, 30_000], "word:zu")["number"].to_list() == [1]
    rows = stimuli("0..30", ["month", "weekday", "letter"])
    assert dict(rows["format"].value_counts().rows()) == {"month": 12, "weekday": 7, "letter": 26}
    assert capsys.readouterr().err.count("Left out") == 5


def test_what_is_computed_goes_round():
    rows = stimuli("1..4", ["planet", "letter"], "[{{ n }}] {{ n + 1 }}", spellings=PLANETS)
    assert rows["text", "number_name", "cycle"].rows()[2:4] == [
        ("[Earth] Mercury", "[Earth]", 3),
        ("A B", "A", None),
    ]
    task = {"variables": {"b": [9]}, "number": "n + b"}
    rows = stimuli("0..8", "weekday", "{{ spell(b, 'word') }} after {{ n }} [is]", task)
    assert rows["number"].to_list() == [3, 4, 5, 6, 7, 1, 2] and rows["item"].n_unique() == 1
    assert rows["text", "number_name"].row(-1) == ("nine after Sunday is", "Tuesday")


def test_corpus_frames_have_names():
    rows = Study(formats="month", numbers="2..3", corpus={"pseudo": 1, "real": 0}).stimuli()
    assert rows["number_name", "cycle"].rows() == [("February", 12), ("March", 12)]


def test_answers_go_round():
    question = {"templates": "After [{{ n }}] comes ___.", "answer": "n + 1"}
    study = Study(numbers="1..12", formats=["digit", "weekday"], questions={"q": question})
    last = {prompt.format: prompt for prompt in assemble_questions(study._settings)}
    assert [p.choices[p.correct[0]] for p in last.values()] == [("13", 13), ("Monday", 1)]
    assert [choice.number for choice in last["weekday"].choices] == [*range(1, 8)]
    assert last["weekday"].number_name == "Sunday"


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ("1..1000 per decade 2", "1 3 10 30 100 300 1000"),
        ("1..100 per decade 3", "1 2 5 10 20 50 100"),
        ("0.1..1 per decade 5", "0.1 0.16 0.25 0.4 0.63 1"),
        ("1..10 per decade 10", "1 2 3 4 5 6 8 10"),
        ("125..1250 per decade 1", "125 1250"),
        ("1..100 times 3", "1 3 9 27 81"),
        ("0.001..1 times 10", "0.001 0.01 0.1 1"),
        ("1/4..1 times 2", "1/4 1/2 1"),
    ],
)
def test_logarithmic_ranges(entry, expected):
    assert expand_numbers(entry) == expected.split()


def test_similarities_across_formats(tmp_path):
    raw = np.random.default_rng(0).normal(size=(2, 3, 2, 5))
    rows = pl.DataFrame(
        {"model": "m", "layer": 1, "task": "t", "format": format, "number": n, "item": item}
        | {"vector": raw[f, n, item].tolist()}
        for f, format in enumerate(["digit", "percent"])
        for n in range(3)
        for item in range(2)
    )
    found = vectors_warehouse(tmp_path, rows).sql("FROM format_similarities ORDER BY format, a, b")
    means = (raw / np.linalg.norm(raw, axis=3, keepdims=True)).mean(axis=2)
    digit, percent = means / np.linalg.norm(means, axis=2, keepdims=True)
    expected = np.concatenate([(digit @ percent.T).ravel(), (percent @ digit.T).ravel()])
    np.testing.assert_allclose(found["cosine"], expected, atol=1e-6)


@pytest.mark.slow
def test_studies_of_the_first_release_keep_their_stimuli():
    """The ids were recorded with release 0.1.0, and must never be recorded again."""
    for case in json.loads((DATA / "ids-0.1.0.json").read_text("utf-8")):
        rows = Study(*case["source"], **case["settings"]).stimuli()
        content = json.dumps(rows["stimulus_id", "category", "label"].rows()).encode()
        assert [rows.height, hashlib.sha256(content).hexdigest()] == case["ids"], case["settings"]
