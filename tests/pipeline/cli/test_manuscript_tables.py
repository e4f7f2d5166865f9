"""`numgeom sql` as LaTeX and Markdown: numbers line up, and users' text stays text."""

import io
import re
import subprocess
from decimal import Decimal
from unicodedata import normalize

import pytest
from markdown_it import MarkdownIt

from numgeom.pipeline import InputError
from numgeom.pipeline.tabular.manuscript import write_latex, write_markdown
from tests.support import program

TEXTS = [
    r"\input{secret} 50% & $5 #1",
    "[3] a_b^c ~x {y}",
    "*bold* <b>x</b> a|b -- `c`",
    "__init__ _a_ b__c ___",
    '"quoted" é Ġ3 &amp; ![a](b)',
]


def written(writer, columns, rows):
    writer(file := io.StringIO(), columns, rows)
    return file.getvalue()


def test_a_column_keeps_its_rounding_and_no_small_value_reads_as_zero():
    rows = [(0.5, -0.123456789, Decimal("1.50"), 10**18), (0.25, 3e-12, None, -2)]
    assert written(write_latex, ["a_b", "r", "d", "n"], rows).splitlines()[1:-2] == [
        r"\begin{tabular}{@{}rrrr@{}}",
        r"\toprule",
        r"a\_b & r & d & n \\",
        r"\midrule",
        r"0.50 & $-$0.123 & 1.5 & 1000000000000000000 \\",
        r"0.25 & $3.0 \times 10^{-12}$ & -- & $-$2 \\",
    ]


def test_markdown_reads_back_as_the_same_texts():
    table = written(write_markdown, ["a|b", "n"], [(text, 1) for text in [*TEXTS, "x\ny"]])
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(table)
    cells = [token.children for token in tokens if token.type == "inline"]
    assert {child.type for cell in cells for child in cell} == {"text"}
    assert ["".join(c.content for c in cell) for cell in cells[::2]] == ["a|b", *TEXTS, "x y"]


@pytest.mark.slow
def test_latex_compiles_and_prints_the_same_texts(tmp_path):
    table = written(write_latex, ["text"], [(text,) for text in TEXTS])
    preamble = r"\documentclass{article}\usepackage[T1]{fontenc}\usepackage{lmodern,booktabs}"
    source = f"{preamble}\\begin{{document}}\n{table}\\end{{document}}\n"
    (tmp_path / "paper.tex").write_text(source, encoding="utf-8")
    for name, file in (("pdflatex", "paper.tex"), ("pdftotext", "paper.pdf")):
        subprocess.run(
            [program(name), file], cwd=tmp_path, check=True, capture_output=True, input=b""
        )
    printed = normalize("NFC", (tmp_path / "paper.txt").read_text("utf-8")).replace(" ", "")
    assert [text for text in TEXTS if text.replace(" ", "") not in printed] == []


@pytest.mark.slow
def test_long_text_wraps_and_the_width_of_a_wide_table_is_told(tmp_path, capsys):
    rows = [("distinct_subspaces", -0.25, 2e-9, "ρ ≤ 0, and " + "a note that goes on " * 12)]
    table = written(write_latex, ["claim", "effect_size", "p", "note"], rows)
    (told,) = re.findall(r"about (\d+) mm, .* too wide for a two-column", capsys.readouterr().err)
    source = rf"""\documentclass{{article}}\usepackage[T1]{{fontenc}}\usepackage{{lmodern,booktabs}}
        \begin{{document}}\sbox0{{{table}}}\typeout{{WIDTH \the\wd0}}\usebox0\end{{document}}"""
    (tmp_path / "paper.tex").write_text(source, encoding="utf-8")
    command = [program("pdflatex"), "paper.tex"]
    log = subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, input=b"").stdout
    measured = float(re.search(rb"WIDTH ([\d.]+)pt", log)[1]) * 25.4 / 72.27
    assert measured < 170 and int(told) == pytest.approx(measured, rel=0.1)


def test_a_script_that_pdflatex_lacks_gets_a_notice(capsys):
    assert "三" in written(write_latex, ["word"], [("三",)])
    assert "xelatex" in capsys.readouterr().err


def test_too_many_rows_are_refused_and_not_cut():
    with pytest.raises(InputError, match="more than 5,000 rows"):
        written(write_markdown, ["n"], ((n,) for n in range(10**9)))


def test_the_suffix_of_a_file_chooses_its_kind(numgeom, small_original, tmp_path):
    query = "SELECT task, count(*) AS n FROM stimuli GROUP BY ALL ORDER BY ALL"
    for suffix, kind in ((".tex", "latex"), (".md", "markdown")):
        command = "sql", query, "--warehouse", small_original
        assert numgeom(*command, "--output", f"table{suffix}").code == 0
        printed = numgeom(*command, "--output-format", kind).out
        assert "adding" in printed and printed == (tmp_path / f"table{suffix}").read_text()
