"""Spans, marks on any text, variables, and what gets a notice."""

import csv
import json

import polars as pl
import pytest
import xlsxwriter

from numgeom.pipeline import InputError, Study
from numgeom.pipeline.stimuli.marks import mark_row
from numgeom.pipeline.stimuli.numerals import Formats
from numgeom.pipeline.stimuli.question_tables import read_question_table

SPANS = ["task", "number", "text", "span_start", "span_stop"]


@pytest.fixture
def read(tmp_path):
    def stimuli(text, name="t.csv", **settings):
        (tmp_path / name).write_bytes(text.encode())
        return Study(stimuli=tmp_path / name, **settings).stimuli()

    return stimuli


def marked(stimuli):
    return [mark_row(row) for row in stimuli.iter_rows(named=True)]


@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx", "json", "parquet"])
def test_a_span_counts_in_the_cell_as_it_is(suffix, tmp_path, capsys):
    cases = [
        (" I have ", "three", " apples"),
        ("   ", "3", ""),
        ("One line\r\nand\r\nthen ", "three", " more"),
        ("  I have ", "drei", " apples"),
        (" 1 + 2 ", "=", " x"),
        ("'=", "three", " it says"),
        ("I\ufeff have ", "three", " apples"),
    ]
    rows = [["a", 3, "".join(c), len(c[0]), len(c[0] + c[1])] for c in cases]
    frame, path = pl.DataFrame(rows, SPANS, orient="row"), tmp_path / f"t.{suffix}"
    if suffix in ("csv", "tsv"):
        with path.open("w", newline="", encoding="utf-8-sig") as file:
            csv.writer(file, "excel" if suffix == "csv" else "excel-tab").writerows([SPANS, *rows])
    else:
        getattr(frame, {"xlsx": "write_excel"}.get(suffix, f"write_{suffix}"))(path)
    stimuli = Study(stimuli=path).stimuli()
    assert stimuli.select(SPANS[2:]).equals(frame.select(SPANS[2:]))
    assert "part of" not in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("{}\na,3, I have three apples,7,12", "I have [three] apples"),
        ('{}\na, 3, "Well, three", 6, 11', "Well, [three]"),
        ('{}\r\na,3,"Line\r\nthree more",5,10', "Line\n[three] more"),
        ('{}\r\na,3,"See three\r\nmore",4,9', "See [three]\nmore"),
        ("{}\na,-3,'-3 degrees,0,2", "[-3] degrees"),
        ("task, number, text, span_start, span_stop\na, 3, 1+2=, 3, 4", "1+2[=]"),
    ],
)
def test_what_saving_added_does_not_count(text, expected, read):
    assert marked(read(text.format(",".join(SPANS)))) == [expected]


@pytest.mark.parametrize("span", ["7,13", "12,14", "7,"])
def test_a_span_past_the_end_is_refused(span, read):
    with pytest.raises(InputError, match="row 2.*(past its end|only one of)"):
        read(",".join(SPANS) + f"\na,3,I have three,{span}")


def test_a_span_within_a_word_gets_a_notice(read, capsys):
    assert marked(read(",".join(SPANS) + "\na,3,I have three apples,8,13")) == [
        "I have t[hree ]apples"
    ]
    assert "part of a word" in (said := capsys.readouterr().err) and "row 2" in said


@pytest.mark.parametrize(
    ("number", "text", "language", "is_part"),
    [
        (3, "The van cost [3],500 pounds", "en", True),
        (500, "It cost 3,[500]", "en", True),
        (3, "It cost [3] 500 crowns", "en", True),
        (6, "She has twenty-[six] goats", "en", True),
        (20, "She has [twenty] six goats", "en", True),
        (3, "About [3] million", "en", True),
        (6, "A hundred and [six]", "en", True),
        (2, "It took [two] and a half days", "en", True),
        (1, "Add [1]/2 cup", "en", True),
        (2, "Hay treinta y [dos] gatos", "es", True),
        (3, "Il y a [trois] millions de chats", "fr", True),
        (3, "Es wiegt [3],5 Kilo", "de", True),
        (3, "有十[三]本书", "zh", True),
        (3, "有[3]万人", "zh", True),
        (3, "Count 1,2,[3],4", "en", False),
        (3, "Five minus [three] is two", "en", False),
        (3, "Two and [three] make five", "en", False),
        (3, "We saw [3], 4 and 5", "en", False),
        (3, "A [three]-legged dog", "en", False),
        (3, "有[三]本书", "zh", False),
    ],
)
def test_a_mark_on_part_of_a_number(number, text, language, is_part, read, capsys):
    rows = f'task,number,text\nt,{number},"{text}"'
    assert marked(read(rows, language=language)) == [text]
    said = capsys.readouterr().err
    assert ("part of a longer number" in said and "row 2" in said) if is_part else not said


@pytest.mark.parametrize(
    ("number", "text"),
    [
        (3, "桌上有[3]本书"),
        (12, "箱にみかんが[12]個あります"),
        (3, "箱に[３]個、外に１３個"),
        (3, "사과가 [3]개 있다"),
        (3, "มีแมว[๓]ตัว"),
        (3, "有3万人和3.5米，还有[3]本书"),
        (3, "十三个人有[三]本书"),
        (1, "他一共有[1]本书"),
        (0.5, "长[0.5]米"),
    ],
)
def test_an_unmarked_number_among_unspaced_words(number, text, read):
    plain = text.replace("[", "").replace("]", "")
    assert marked(read(f"task,number,text\nt,{number},{plain}", language="zh")) == [text]


@pytest.mark.parametrize("text", ["有13本书", "有3千本书", "有3〜5本", "有3本和3张", "有B3本"])
def test_an_unspaced_number_is_never_guessed(text, read):
    with pytest.raises(InputError, match="square brackets"):
        read(f"task,number,text\nt,3,{text}", language="zh")


def test_invisible_characters_are_kept_and_named(read, capsys):
    assert marked(read("task,number,text\nt,3,I own\xa0[3]")) == ["I own\xa0[3]"]
    assert "no-break space" in capsys.readouterr().err


def test_mixed_notations_are_named(read, capsys):
    rows = ["t,0.5,It is [0.5]", "t,0.5,It is [1/2]", "t,0.5,It is [50%]"]
    read("\n".join(["task,number,text", *rows]))
    said = capsys.readouterr().err
    assert "0.5 (decimal), 1/2 (fraction), 50% (percentage)" in said and "averaged" in said
    read('task,number,text\nt,1000,a [1000]\nt,1000,"a [1,000]"\nt,1000,a [1e3]')
    assert "1,000 (grouped), 1e3 (scientific)" in capsys.readouterr().err
    read("\n".join(["task,number,text,format", *(f"{r},f{i}" for i, r in enumerate(rows))]))
    read("task,number,text\nt,3,[Three] cats\nt,3,a [three]\nt,3,a [3]\nt,3.5,a [3.5]")
    assert "notations" not in capsys.readouterr().err


@pytest.mark.parametrize(
    "text",
    [
        '"","task","number","text","word_index","item","label"\n'
        '"1","fare",3,"It is [3] pounds",NA,NA,NA\n"2","fare",4,"It is 4 pounds",2,NA,"x"',
        '"task" "number" "text" "word_index" "label"\n'
        '"1" "fare" 3 "It is [3] pounds" NA NA\n"2" "fare" 4 "It is 4 pounds" 2 "x"',
    ],
    ids=["write.csv", "write.table"],
)
def test_tables_from_r(text, read, capsys):
    stimuli = read(text)
    assert marked(stimuli) == ["It is [3] pounds", "It is [4] pounds"]
    assert stimuli.select("label", "variables").rows() == [("NA", None), ("x", None)]
    assert "NA is kept as text in: label" in capsys.readouterr().err


def test_extra_columns_are_variables_and_any_text_may_be_marked(read, capsys):
    rows = ["equals,7,3 + 4 [=],digit", "second,7,3 + [4] =,digit", "last,7,3 + 4 is [what],digit"]
    stimuli = read("task,number,text,format,N,Operand B\n" + "".join(f"{r},3,4.0\n" for r in rows))
    assert marked(stimuli) == ["3 + 4 [=]", "3 + [4] =", "3 + 4 is [what]"]
    assert stimuli["variables"].to_list() == [{"n": "3", "operand_b": "4"}] * 3
    assert "kept as variables: n, operand_b" in capsys.readouterr().err
    bare = read("task,number,text,format\n" + rows[0])
    assert bare["stimulus_id"][0] == stimuli["stimulus_id"][0]
    with pytest.raises(InputError, match="marks '4', but its number is 7.*add a column"):
        read("task,number,text,format,b\n" + rows[1] + ",5")


@pytest.mark.parametrize(
    ("column", "meant"),
    [("lable", "label"), ("Items", "item"), ("span end", "span_stop"), ("colour", None)],
)
def test_a_near_miss_of_a_column_is_caught(column, meant, read, capsys):
    read(f"task,number,text,{column}\nt,3,a [3],1")
    said = capsys.readouterr().err
    assert f"Did you mean '{meant}'?" in said if meant else "Did you mean" not in said


def test_descriptors_read_back(read, tmp_path):
    row = {"task": "t", "number": 3, "text": "At [3]", "format": "hour", "number_name": "3 h"}
    rows = [row | {"cycle": 24, "variables": {"B": 4, "c": None}}, row]
    stimuli = read(json.dumps(rows), "t.json")
    assert stimuli.select("variables", "number_name", "cycle").rows() == [
        ({"B": "4"}, "3 h", 24),
        (None, "3 h", 24),
    ]
    stimuli.write_parquet(tmp_path / "back.parquet")
    assert Study(stimuli=tmp_path / "back.parquet").stimuli().rows() == stimuli.rows()
    with pytest.raises(InputError, match="row 2: has cycle 12, and other rows"):
        read(json.dumps([rows[0], row | {"cycle": 12}]), "t.json")


def test_formats_that_name_their_numbers(read, capsys):
    rows = (
        "task,number,text,format\nt,3,In [March],month\nt,3,Row [C],letter\nu,3,March [next],month"
    )
    assert read(rows).select("number_name", "cycle").rows() == [
        ("March", 12),
        ("C", None),
        ("March", 12),
    ]
    assert not capsys.readouterr().err
    from_zero = read("task,number,text,format\nt,1,In [February],month\nt,2,In [March],month")
    assert from_zero["cycle"].is_null().all() and "1 is January" in capsys.readouterr().err


@pytest.mark.parametrize("output_format", ["csv", "json"])
def test_a_printed_study_with_variables_reads_back(output_format, numgeom, tmp_path):
    (tmp_path / "s.toml").write_text(
        """numbers = [3, 4]
        formats = ["digit", "word", "month", "letter", "ordinal", "percent", "scientific", "own"]
        spellings.own = {values = ["X", "V", "I", "L"], cyclic = true}
        [tasks.sum]
        variables = {b = [1, 2]}
        templates = ["{{ n }} + [{{ b }}]", "{{ n }} + {{ b }} [=]", "[{{ n }}] + {{ b }}"]"""
    )
    printed = numgeom("stimuli", "s.toml", "--output-format", output_format).out
    (tmp_path / f"back.{output_format}").write_text(printed, encoding="utf-8")
    back = Study("s.toml", stimuli=f"back.{output_format}").stimuli()
    assert back.rows() == Study("s.toml").stimuli().rows()


def test_a_question_table_in_months(tmp_path):
    rows = (
        "question,number,text,answer,choices,format\nq,3,After [March] is ___,April,May|April,month"
    )
    (tmp_path / "q.csv").write_text(rows)
    (prompt,) = read_question_table(tmp_path / "q.csv", Formats([], "en", {}))
    assert (prompt.number_name, [c[:2] for c in prompt.choices]) == (
        "March",
        [("May", 5), ("April", 4)],
    )


def test_a_question_table_keeps_variables_and_reads_lists_and_na(tmp_path):
    (tmp_path / "q.csv").write_text(
        "question,number,text,answer,choices,b\n"
        "sum,2,[2] + 1 = ___,3,3|4,1\nsum,3,[3] + 1 = ___,4,NA,1"
    )
    prompts = read_question_table(tmp_path / "q.csv", Formats([], "en", {}))
    assert [(p.variables, p.correct) for p in prompts] == [((("b", "1"),), (i,)) for i in (0, 1)]
    rows = [
        {"question": "sum", "number": n, "text": f"[{n}] + 1 = ___", "answer": [n + 1], "b": 1}
        | {"choices": [3, 4]}
        for n in (2, 3)
    ]
    (tmp_path / "q.json").write_text(json.dumps(rows))
    assert read_question_table(tmp_path / "q.json", Formats([], "en", {})) == prompts


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cell", "content", "outcome"),
    [
        ("B1048576", " ", None),
        ("B1048576", "x", "notice"),
        ("H3", "a remark", "notice"),
        ("XFD2", "x", "refusal"),
        ("XFD1048576", "x", "refusal"),
        ("Z1048576", 1, "refusal"),
    ],
)
def test_a_stray_cell_in_a_workbook(cell, content, outcome, tmp_path, capsys):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row("B2", ["task", "number", "text"])
        sheet.write_row("B3", ["t", 3, "a [3]"])
        sheet.write_blank("XFC1048575", None, book.add_format({"bold": True}))
        sheet.write(cell, content)
    if outcome == "refusal":
        with pytest.raises(InputError, match=f"cell {cell} stretches"):
            Study(stimuli=tmp_path / "t.xlsx").stimuli()
    else:
        assert marked(Study(stimuli=tmp_path / "t.xlsx").stimuli()) == ["a [3]"]
        assert (f"not used: {cell}." in capsys.readouterr().err) == bool(outcome)
