import json

import polars as pl
import pytest
import xlsxwriter

from numgeom.pipeline import InputError, Study
from numgeom.pipeline.tabular import sizes

HEADER = ["task", "number", "text", "label"]
ROWS = [
    ["007", "3", "Café owners saw [3] bees, or more", "None"],
    ["007", "0.5", 'He said "größer als [0.5]"; twice', "NA"],
    ["null", "-2", "It fell to [minus two]", ""],
    ["null", "1/3", "A share of [1/3] is left", ""],
]
EXPECTED = [
    ("007", "digit", 3.0, "None", "Café owners saw 3 bees, or more", 16),
    ("007", "digit", 0.5, "NA", 'He said "größer als 0.5"; twice', 20),
    ("null", "word", -2.0, None, "It fell to minus two", 11),
    ("null", "digit", 1 / 3, None, "A share of 1/3 is left", 11),
]


def read(path):
    return Study(stimuli=path).stimuli()


def summary(path):
    return read(path).select("task", "format", "number", "label", "text", "span_start").rows()


def delimited(rows, delimiter=","):
    def quote(cell):
        return '"' + cell.replace('"', '""') + '"' if delimiter in cell or '"' in cell else cell

    return "".join(delimiter.join(map(quote, row)) + "\n" for row in rows)


def table(tmp_path, text):
    (tmp_path / "t.csv").write_text(text, encoding="utf-8")
    return tmp_path / "t.csv"


CLEAN = delimited([HEADER, *ROWS])
EUROPEAN = delimited([HEADER, *([t, n.replace(".", ","), *rest] for t, n, *rest in ROWS)], ";")
SAVED = {
    "clean": CLEAN.encode(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16 with tabs": delimited([HEADER, *ROWS], "\t").encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-le"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "carriage returns": CLEAN.replace("\n", "\r").encode(),
    "decomposed accents": CLEAN.replace("é", "e\u0301").encode(),
    "semicolons": ("sep=;\n" + EUROPEAN).encode(),
    "headings": CLEAN.replace("task,number,text", "Task , NUMBER,Text").encode(),
    "title and empty rows": ("My sentences, 2026\n\n" + CLEAN.replace("\n", "\n,,,\n")).encode(),
    "empty columns": ("," + CLEAN.replace("\n", ",,\n,")).encode(),
    "decimal zero": CLEAN.replace(",3,", ",3.0,").encode(),
}


@pytest.mark.parametrize("how", SAVED)
def test_text_files_however_they_were_saved(how, tmp_path):
    (tmp_path / "t.csv").write_bytes(SAVED[how])
    assert summary(tmp_path / "t.csv") == EXPECTED


def workbook(path, *sheets):
    with xlsxwriter.Workbook(path) as book:
        book.add_worksheet("Notes").write(0, 0, "About these")
        for name in sheets:
            sheet = book.add_worksheet(name)
            sheet.write(0, 0, "A title")
            sheet.write_row(2, 1, HEADER)
            for index, (row, expected) in enumerate(zip(ROWS, EXPECTED, strict=True)):
                sheet.write_row(3 + index, 1, [row[0], expected[2], *row[2:]])
    return path


def test_workbooks(tmp_path):
    assert summary(workbook(tmp_path / "t.xlsx", "Rows")) == EXPECTED
    with pytest.raises(InputError, match="several sheets .One, Two"):
        read(workbook(tmp_path / "two.xlsx", "One", "Two"))


@pytest.mark.parametrize("writer", ["write_parquet", "write_ndjson", "write_json"])
def test_typed_files(writer, tmp_path):
    path = tmp_path / f"t.{writer.removeprefix('write_')}"
    frame = pl.DataFrame(ROWS, HEADER, orient="row").with_columns(
        number=pl.Series(e[2] for e in EXPECTED)
    )
    getattr(frame, writer)(path)
    assert summary(path) == EXPECTED


def test_windows_1252_shows_a_line_as_it_was_read(tmp_path, capsys):
    (tmp_path / "t.csv").write_bytes("task,number,text\nчисло,3,[3]".encode("cp1251"))
    read(tmp_path / "t.csv")
    assert "Windows-1252: line 2 holds '÷èñëî,3,[3]'. If that is wrong" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("encoding", "word"),
    [("mac_roman", "Café"), ("cp850", "größer"), ("cp1251", "число"), ("shift_jis", "数字")],
)
def test_a_named_encoding_serves_the_files_that_are_not_unicode(encoding, word, tmp_path, numgeom):
    for index, saved in enumerate([encoding, "utf-8", "utf-16"]):
        text = f"task,number,text\nt{index},3,{word} [3]"
        (tmp_path / f"{index}.csv").write_bytes(text.encode(saved))
    assert list(Study(stimuli=tmp_path, encoding=encoding).stimuli()["text"]) == [f"{word} 3"] * 3
    assert numgeom("stimuli", "--stimuli", tmp_path, "--encoding", encoding).out.count(word) == 3


@pytest.mark.parametrize(
    ("encoding", "message"),
    [(None, "--encoding"), ("ascii", "--encoding"), ("rot13", "not an encoding")],
)
def test_a_file_that_cannot_be_decoded_is_refused(encoding, message, tmp_path):
    (tmp_path / "t.csv").write_bytes(b"task,number,text\n\x81\x8d,3,[3]")
    with pytest.raises(InputError, match=message):
        Study(stimuli=tmp_path / "t.csv", encoding=encoding).stimuli()


def test_targets_items_and_categories(tmp_path):
    text = (
        "task,number,text,word_index\n"
        "parity,3,Not 3.5 or 13 or thirty-three but 3.,\n"
        "parity,3,We saw (3) and 3,2\n"
        "own,3,Three \\[sic\\] bees,\n"
        "own,3,Chapter [III],\n"
    )
    assert read(table(tmp_path, text)).select(
        "category", "format", "item", "span_start", "span_stop"
    ).rows() == [
        ("property", "digit", 0, 34, 35),
        ("property", "digit", 1, 8, 9),
        (None, "word", 0, 0, 5),
        (None, "roman", 0, 8, 11),
    ]


def test_every_faulty_row_is_refused_by_its_number(tmp_path):
    faults = {
        "t,3,I own cats,": "does not hold 3",
        "t,3,[3] and [3],": "2 marks",
        "t,3,3 and three,": "holds 3 2 times",
        "t,3,I own [4] cats,": "marks '4'",
        "t,3,I own [four] cats,": "marks 'four'",
        "t,3,I own [IV] cats,": "marks 'IV'",
        "t,3,I own 1[3] cats,": "longer number",
        "t,3,I own [3 cats,": "unmatched",
        "t,3,I own [ ] cats,": "empty brackets",
        "t,3,I own 3 cats,3": "counts from 0",
        "t,3,I own 3 cats,9": "no word 9",
        't,"1,000",I own [lots],': "ambiguous",
        "t,03.Apr,I own [3/4],": "not a number",
        "t,nan,I own [some],": "not a number",
        ",3,I own [3],": "no task",
        "t,,I own [3],": "no number",
        "t,3,,": "no text",
    }
    with pytest.raises(InputError) as error:
        read(table(tmp_path, "task,number,text,word_index\n\n" + "\n".join(faults)))
    lines = str(error.value).splitlines()[1:]
    for row, (line, message) in enumerate(zip(lines, faults.values(), strict=True), start=3):
        assert f"row {row}:" in line and message in line


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("task,number,sentence\nt,3,[3]", "no column text.*sentence"),
        ("task,number,text\n", "no rows"),
        ("", "no column"),
        ("task,number,text\nt,3,Well [3], then", "row 2: has more cells"),
        ('task,number,text\nt,3,"Well [3]\nt,4,[4]', "row 2: a quotation mark"),
        ("task,number,text,item\nt,3,a [3],0\nt,3,b [3],0", "row 3: repeats row 2"),
        ("task,number,text,category\nt,3,a [3],x\nt,4,b [4],y", "several categories"),
        ("task,number,text,category\nt,3,a [3],Property", "'Property' is not 'property'"),
        ("task,number,text,label\nt,3,a [3],odd\nt,5,a [5],Odd", "labels 'odd' and 'Odd'"),
        ("task;number;text\nt;1.000;a [lot]", "ambiguous"),
        ("task,number,text,format\nt,3,a [three],digit", "format is digit"),
    ],
)
def test_faulty_tables(text, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read(table(tmp_path, text))


def test_limits(tmp_path, monkeypatch):
    with (tmp_path / "big.csv").open("wb") as file:
        file.truncate(200_000_001)
    with pytest.raises(InputError, match="limit of 200.0 MB"):
        read(tmp_path / "big.csv")
    monkeypatch.setattr(sizes, "MAX_STIMULI", 3)
    with pytest.raises(InputError, match="more rows than the limit of 3"):
        read(table(tmp_path, CLEAN))
    (tmp_path / "wide.csv").write_bytes(CLEAN.encode("utf-16"))
    with pytest.raises(InputError, match="more rows than the limit of 3"):
        read(tmp_path / "wide.csv")
    three = "task,number,text\n" + 't,3,"a\nb\n[3]"\n,,\n\n' * 3
    assert read(table(tmp_path, three)).height == 3


def test_the_authors_corpus_files(tmp_path):
    for name, word in (("digit", "2"), ("english", "two")):
        content = {"2": [[f"See [a] {word} owls", f"Just {word}, of {word}"], [2, 1]]}
        (tmp_path / f"real_sample_{name}.json").write_text(json.dumps(content))
    assert read(tmp_path).select("task", "category", "format", "item", "span_start").rows() == [
        ("real_sentence", "corpus", format, item, start)
        for format in ("digit", "word")
        for item, start in ((20000, 8), (20001, 5))
    ]


@pytest.mark.parametrize("output_format", ["csv", "json"])
def test_what_is_printed_reads_back(output_format, numgeom, tmp_path):
    (tmp_path / "odd.toml").write_text(
        'extends = "default"\nnumbers = [-1, 0.125, "1/3", 2]\ncorpus = {real = 0, pseudo = 3}\n'
        "[tasks.'=1+1']\n"
        """templates = ['=SUM(A1) \\[x\\] a\\b "q", [{{ n }}]', """
        """ "'=quoted [{{ n }}]", '[{{ n }}] first']\n"""
    )
    printed = numgeom("stimuli", "odd.toml", "--output-format", output_format).out
    (tmp_path / f"back.{output_format}").write_text(printed, encoding="utf-8")
    assert read(f"back.{output_format}").equals(Study("odd.toml").stimuli())
    if output_format == "csv":
        assert "\n'=1+1,,digit,-1,0,,\"'=SUM" in printed


@pytest.mark.parametrize("name", ["twice.csv", "twice.json", "twice.parquet"])
def test_columns_that_differ_only_in_case_are_refused_in_any_kind_of_file(name, tmp_path):
    table = pl.DataFrame({"task": "t", "number": 3, "text": "[3] cats", "Text": "[3] Katzen"})
    getattr(table, f"write_{name.partition('.')[2]}")(tmp_path / name)
    with pytest.raises(InputError, match="more than one column text"):
        read(tmp_path / name)
