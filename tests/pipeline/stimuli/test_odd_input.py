"""Whatever a file holds, it is read or refused with a reason."""

import gzip
import json
import math
from contextlib import suppress
from fractions import Fraction
from zipfile import ZIP_DEFLATED, ZipFile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from numgeom.pipeline import InputError, Study
from numgeom.pipeline.messages import collecting_notices
from numgeom.pipeline.stimuli import corpora
from numgeom.pipeline.stimuli.marks import mark, unmark
from numgeom.pipeline.stimuli.numerals import Formats
from numgeom.pipeline.stimuli.question_tables import read_question_table
from numgeom.pipeline.stimuli.tables import read_stimulus_table
from numgeom.pipeline.study.study import analysis_settings
from numgeom.pipeline.tabular.numbers import parse_number
from numgeom.pipeline.tabular.table import Table

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)
BITS = [*"0139.,-+/e% []\\'|\n٣３½²−三万é\u0301", "three", "NA", "1e999", "1e-999", "___", ".."]
texts = st.lists(st.sampled_from(BITS), max_size=8).map("".join) | st.text(max_size=8)
HUGE, DEEP = "9" * 5000, "[" * 100_000 + "]" * 100_000


@seeded
@given(texts, texts, texts)
def test_marks_read_back_or_are_refused(before, target, after):
    with suppress(ValueError):
        text, span = unmark(before + target + after)
        assert span is None or text[slice(*span)].strip() == text[slice(*span)] != ""
    if target := target.strip():
        text, span = before + target + after, (len(before), len(before + target))
        assert unmark(mark(text, *span)) == (text, span)


@seeded
@given(texts, st.floats(allow_nan=False, allow_infinity=False))
def test_numbers_are_exact_or_refused(text, value):
    assert (found := parse_number(text)) is None or math.isfinite(found)
    assert float(parse_number(repr(value))) == value


@seeded
@given(
    st.lists(
        st.fixed_dictionaries(
            {"number": st.just("3") | texts, "text": texts | texts.map("{} [3] ___".format)},
            optional=dict.fromkeys(["item", "word_index", "format", "cycle", "variables"], texts)
            | dict.fromkeys(["span_start", "span_stop"], st.integers(-1, 6))
            | {"choices": texts, "b": texts},
        ),
        min_size=1,
        max_size=2,
    ),
    st.just("4") | texts,
)
def test_tables_are_read_or_refused(tmp_path_factory, rows, answer):
    path = tmp_path_factory.getbasetemp() / "odd.json"
    path.write_text(
        json.dumps([r | {"task": "t", "question": "q", "answer": answer} for r in rows])
    )
    with collecting_notices(), suppress(InputError):
        stimuli = read_stimulus_table(path, Formats([], "en", {}), {}, None)
        assert len(stimuli) == len(rows)
        assert all(0 <= s.span_start < s.span_stop <= len(s.text) for s in stimuli)
        read_question_table(path, Formats([], "en", {}))


@seeded
@given(
    st.sampled_from(["a,b,value,subject", ",1,2,3", "1,2", ""]),
    st.lists(st.lists(st.sampled_from(["1", "2", "3", "", '"']) | texts, max_size=5), max_size=5),
    st.sampled_from(",; \t"),
)
def test_predictors_are_read_or_refused(tmp_path_factory, header, rows, delimiter):
    path = tmp_path_factory.getbasetemp() / "odd.csv"
    path.write_text("\n".join(map(delimiter.join, [header.split(","), *rows])), "utf-8")
    with collecting_notices(), suppress(InputError):
        pairs = analysis_settings(Study(predictors={"h": path}))["predictors"]["h"]
        assert pairs and all(a < b and math.isfinite(value) for a, b, value in pairs)


@pytest.mark.parametrize(
    ("cells", "delimiter", "first"),
    [
        (["1,234", "0,5"], ";", "1.234"),
        (["1,234", "1"], ";", None),
        (["1.234", "0,5"], ";", None),
        (["1,234.5"], ",", "1234.5"),
        (["1.234.567"], ";", "1234567"),
        (["1 234,5"], ";", "1234.5"),
        (["1.234"], ",", "1.234"),
    ],
)
def test_a_separator_is_read_only_where_the_column_leaves_no_doubt(cells, delimiter, first):
    table = Table([("", {"x": cell}) for cell in cells], delimiter)
    if first:
        assert table.real({"x": cells[0]}, "x") == Fraction(first)
    else:
        with pytest.raises(ValueError, match="ambiguous"):
            table.real({"x": cells[0]}, "x")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("t.json", DEEP, "nested too deeply"),
        ("t.json", '{"3": ' + DEEP + "}", "nested too deeply"),
        ("t.jsonl", '{"text": ' + DEEP + "}", "nested too deeply"),
        ("t.json", f'[{{"task": "t", "text": "[3]", "number": {HUGE}}}]', "row 1.*too long"),
        ("t.json", f'{{"3": [["a 3"], [{HUGE}]]}}', "word_index.*too long"),
        ("t.csv", f"task,number,text,item\nt,3,[3],{HUGE}", "item.*too long"),
        ("t.csv", f"task,number,text\nt,3,[{HUGE}]", "its number is 3"),
        ("t.csv", "task,number,text\nt,1e-999,[lots]", "small to store"),
        ("t.json", '[{"task": "t", "number": 3, "text": ["I own 3"]}]', "a list"),
        ("t.json", '[{"task": "t", "number": 3, "text": "[3] \\ud83d"}]', "half a character"),
        ("t.json", '[{"task": "t"} {}]', "not valid JSON"),
    ],
    ids=range(11),
)
def test_odd_tables_are_refused_in_few_words(name, content, cause, tmp_path):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=cause) as error:
        Study(stimuli=tmp_path / name).stimuli()
    assert len(str(error.value)) < 500


def test_odd_corpora(tmp_path, monkeypatch):
    def sample(name, content):
        (tmp_path / name).write_bytes(content)
        corpus = {"source": tmp_path / name, "pseudo": 1, "real": 0}
        return Study(corpus=corpus, numbers=[3], formats="digit").stimuli()

    assert sample("c.jsonl", f'{{"id": {HUGE}, "text": "b c d e f g h"}}'.encode()).height == 1
    with pytest.raises(InputError, match="line 1: .*nested too deeply"):
        sample("c.jsonl", DEEP.encode())
    with pytest.raises(InputError, match="is an archive"):
        sample("c.zip", b"PK\3\4" + bytes(100))
    monkeypatch.setattr(corpora, "MAX_DOCUMENT_LENGTH", 1000)
    with pytest.raises(InputError, match="limit of 1,000 characters"):
        sample("c.txt.gz", gzip.compress(b"x" * 2000))


def test_a_deeply_nested_record_in_an_export_is_damage(numgeom, tmp_path):
    (tmp_path / "e").mkdir()
    (tmp_path / "e/study.json").write_text(DEEP)
    assert numgeom("import", "e").code == 2


def test_an_archive_of_zeros_is_refused_by_its_limit(numgeom, tmp_path):
    with ZipFile(tmp_path / "z.zip", "w", ZIP_DEFLATED) as archive:
        archive.writestr("study.json", bytes(60_000_000))
    for name in ("z.npz", "z.xlsx"):
        (tmp_path / name).hardlink_to(tmp_path / "z.zip")
    for command in (["import", "z.zip"], ["import", "z.npz"], ["stimuli", "--stimuli", "z.xlsx"]):
        refused = numgeom(*command)
        assert refused.code == 2 and "limit of 100 times its own size" in refused.err
