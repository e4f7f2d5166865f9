"""Tables of questions, as people and programs save them."""

import csv
import itertools
import json
import random

import numpy as np
import polars as pl
import pytest

from numgeom.analyses.inference.frames import wordings
from numgeom.pipeline import InputError, Study
from numgeom.pipeline.stimuli import question_tables, questions
from numgeom.pipeline.tabular import skimming
from numgeom.pipeline.tabular.lists import list_in
from tests.pipeline.stimuli.test_questions import choices, correct, prompts


@pytest.fixture
def table(tmp_path):
    def write(columns, rows, delimiter=","):
        with (tmp_path / "q.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, delimiter=delimiter).writerows([columns.split(), *rows])
        return tmp_path / "q.csv"

    return write


@pytest.fixture
def answered(table):
    def read(answers, listed="", delimiter=",", text="Take [{}] to ___.", **settings):
        rows = [("q", n, text.format(n), a, listed) for n, a in enumerate(answers, start=1)]
        file = table("question number text answer choices", rows, delimiter)
        return prompts(questions=file, **settings)

    return read


@pytest.mark.parametrize(
    ("saved", "typed", "delimiter"),
    [
        (["9.0", "7.0"], ["9", "7"], ","),
        (["9.00", "-7.00"], ["9", "-7"], ","),
        (["9.0", "2.5"], ["9", "2.5"], ","),
        (["-0.0", "-1.0"], ["0", "-1"], ","),
        (["1e+05", "1e-04"], ["100000", "0.0001"], ","),
        (["0,5", "2,0", "1,125"], ["0.5", "2", "1.125"], ";"),
        (["['9']", "[1 3]", "[2. 4.]"], ["9", "1|3", "2|4"], ","),
        (["['odd' 'small']", 'c("small", "even")'], ["odd|small", "small|even"], ","),
        (["['9.0']", "[np.int64(1), np.int64(3)]"], ["9", "1|3"], ","),
    ],
)
def test_saved_answers_are_read_as_they_were_typed(saved, typed, delimiter, answered):
    expected = answered(typed)
    assert list(map(correct, expected)) == [text.split("|") for text in typed]
    assert answered(saved, delimiter=delimiter) == expected
    listed = "|".join(choices(expected[0]))
    assert answered(saved, listed, delimiter) == answered(typed, listed)


def test_any_list_that_python_or_numpy_prints_is_read():
    rng = random.Random(0)
    for _ in range(200):
        size = rng.randint(1, 30)
        texts = ["".join(rng.choices("ab 1,'\"\\|[]é\xa0", k=4)) for _ in range(size)]
        numbers = [rng.randint(-200, 200) / rng.choice([1, 4]) for _ in range(size)]
        for values, expected in ((texts, texts), (numbers, [f"{n:g}" for n in numbers])):
            for cell in (json.dumps(values), values, np.array(values), list(np.array(values))):
                assert list_in(str(cell)) == expected, cell
    for text in ("[A]", "(1, 3)", "[1]|[2]", "[1,000]", "[0 1 ... 9]", "c(x)", r"['\x']"):
        assert list_in(text) is None


@pytest.mark.parametrize(
    ("answers", "options"),
    [
        (["2.50", "9.00"], {}),
        (["2.0", "3.0"], {"text": "After [{}.0] comes ___."}),
        (["2.0", "2.5"], {"listed": "2.0|2.5"}),
        (["0,5", "1,5"], {"delimiter": ";", "language": "de"}),
        (["0,5", "1,5"], {"delimiter": ";", "text": "[{}] minus 0,5 ist ___."}),
        (["1,000", "2,000"], {}),
        (["['a']", "[B]"], {"listed": "['a']|[B]"}),
        (["none", "-"], {"listed": "none|-"}),
    ],
)
def test_answers_that_are_meant_stay_as_they_are(answers, options, answered):
    assert list(map(correct, answered(answers, **options))) == [[text] for text in answers]


@pytest.mark.parametrize(
    ("answers", "options", "words"),
    [
        (["9.0", "7.0"], {}, "row 2: '9.0' as '9'"),
        (["3, 4, 5", "4, 5"], {}, "Separate several answers by |"),
        (["{3, 4}", "(4, 5)"], {}, "Separate several answers by |"),
        (["3,4", "5"], {}, "Separate several answers by |"),
        (["1,500", "2"], {"delimiter": ";"}, "scored as one text"),
        (["odd", "even", "odd", "Odd"], {}, "row 5: 'Odd' beside 'odd'"),
        (["yes", "no", "no."], {}, "'no.' beside 'no'"),
        (["even", "odd", "even", "even", "evn"], {}, "'evn' beside 'even'"),
        (["3", "3", "three"], {}, "'three' beside '3'"),
        (["odd", "even", "NaN"], {}, "missing value"),
        (["2", "3", "4-Mar"], {}, "a text among numbers"),
        (["2", "3"], {"listed": "2|3|nan"}, "a choice looks like a missing value"),
        (["2.0", "3.0"], {"listed": "2.0|3.0"}, "as `choices` writes it"),
        (["2", "3", "1\xa0500"], {}, "signs that no number in the prompts has"),
        (["2", "3", "５"], {}, "signs that no number in the prompts has"),
        (["tensor(9)", "np.float64(7.0)", "b'8'", '="6"', "5."], {}, "in 5 rows the answer is sc"),
        (["2-", "1-", "4"], {}, "in 2 rows the answer is scored with the signs round its number"),
        (["2", "3", "1,000"], {"text": "Take [{}] of 2,000 to ___."}, None),
        (["odd|Odd", "even|Even", "odd"], {}, None),
        (["Monday", "Sunday", "Monday", "Monday"], {}, None),
    ],
)
def test_a_doubtful_answer_gets_a_notice(answers, options, words, answered, capsys):
    answered(answers, **options)
    said = capsys.readouterr().err
    assert words in said if words else not said


def test_valid_utf_8_is_never_taken_for_another_encoding(answered):
    assert list(map(correct, answered(["−3", "-4", "5"]))) == [["−3"], ["-4"], ["5"]]


@pytest.mark.parametrize("cell", ["#N/A", "#DIV/0!", "<NA>", "[]"])
def test_a_failed_formula_is_no_answer(cell, answered):
    with pytest.raises(InputError, match="row 4: has no answer"):
        answered(["2", "3", cell])


def test_listed_choices_show_that_commas_part_answers(answered):
    found = answered(["3, 4, 5", "{4, 5}", "2;3"], "1..5")
    assert list(map(correct, found)) == [["3", "4", "5"], ["4", "5"], ["2", "3"]]
    with pytest.raises(InputError, match="'2,5' is not among"):
        answered(["2,5"], "1..5", ";")


@pytest.mark.parametrize("slip", ["larger.", "lager", "larger?"])
def test_a_name_that_is_nearly_another_gets_a_notice(slip, table, capsys):
    names = ["larger", "larger", "larger", slip, "add1", "add1", "add1", "add2"]
    rows = [(name, n, f"[{n}] ___", "a", "a|b", name) for n, name in enumerate(names)]
    prompts(questions=table("question number text answer choices label", rows))
    said = capsys.readouterr().err
    assert said.count(f"alike: '{slip}' (1 row) beside 'larger'.") == 2 and "add" not in said


@pytest.mark.parametrize("item", ["", 0])
def test_each_row_may_have_its_own_choices(item, table):
    rows = [("q", n, f"[{n}] + 1 = ___", n + 1, f"{n + 1}|{9 * n}|jug", item) for n in (2, 3)]
    rows.append(("q", 17, "[17] + 1 = ___", 18, "jug|18|3", item))
    found = prompts(questions=table("question number text answer choices item", rows))
    assert [(p.item, choices(p), p.correct) for p in found] == [
        (0, ["3", "18", "jug"], (0,)),
        (0, ["4", "27", "jug"], (0,)),
        (0, ["3", "18", "jug"], (1,)),  # a frame keeps one order
    ]


@pytest.mark.parametrize("line", ["1", "1.", "-", "twenty ", "one hundred "])
@pytest.mark.parametrize("target", ["[200]", "200", "[two]"])
def test_a_line_break_parts_two_numbers(line, target, table, capsys):
    rows = [("q", 2 if "w" in target else 200, f"{line}\n{target}\n300\n___", "a", "a|b")]
    (prompt,) = prompts(questions=table("question number text answer choices", rows))
    assert prompt.text[slice(*prompt.span)] == target.strip("[]")
    assert not capsys.readouterr().err


@pytest.mark.parametrize("seed", range(5))
def test_without_items_a_frame_is_the_text_outside_the_mark(seed, table, capsys):
    rng = random.Random(seed)
    sums = rng.sample([*itertools.product(range(1, 8), range(1, 4))], 18)
    rows = [("add", n, f"[{n}] + {b} =", "___", n + b) for n, b in [*sums, sums[0]]]
    *found, again = prompts(questions=table("question number text reply answer", rows))
    frames = {(prompt.item, b) for prompt, (_, b) in zip(found, sums, strict=True)}
    assert len(frames) == len(dict(frames)) == 3
    assert again.item not in dict(frames)
    assert "outside the mark" not in capsys.readouterr().err


def test_frames_that_change_with_the_number_are_counted_with_a_notice(table, capsys):
    texts = ("{}, [{}], ___", "Count {} [{}] ___")
    rows = [("q", n, text.format(n - 1, n), n + 1) for n in (1, 2, 3) for text in texts]
    found = prompts(questions=table("question number text answer", rows))
    assert [prompt.item for prompt in found] == [0, 1] * 3
    assert "in 4 rows the text outside the mark is not" in capsys.readouterr().err


@pytest.mark.parametrize("numbered", [False, True])
@pytest.mark.parametrize("kind", ["task", "question"])
def test_two_names_of_one_number_are_two_items_of_one_wording(kind, numbered, table):
    born = {"Darwin": 1809, "Lincoln": 1809, "Curie": 1867, "Turing": 1912}
    rows = [
        ("born", year, text.format(name), year, "word", item if numbered else "")
        for item, text in enumerate(["[{}] was born in ___", "The year of [{}]: ___"])
        for name, year in born.items()
    ]
    file = table(f"{kind} number text answer format item", rows)
    if kind == "task":
        items = Study(stimuli=file).stimuli()["item"].to_list()
    else:
        items = [prompt.item for prompt in prompts(questions=file)]
    assert len({(item, row[1]) for item, row in zip(items, rows, strict=True)}) == 8
    assert [items[0], *items[2:5], *items[6:]] == [0, 0, 0, 1, 1, 1]
    assert wordings(np.array(items)).tolist() == [0] * 4 + [1] * 4


def test_a_column_reply_without_a_blank_is_a_variable(table):
    rows = [("q", 1, "After [1] comes ___", "a", "a|b", "sure")]
    (prompt,) = prompts(questions=table("question number text answer choices reply", rows))
    assert (prompt.reply, prompt.variables) == (None, (("reply", "sure"),))


@pytest.mark.parametrize(
    "cells",
    [lambda n: (n + 1, ""), lambda n: (n % 10, ""), lambda n: (f"w{n}", "")]
    + [lambda n: (n, f"{n}..{n + 9000}")],
)
def test_too_many_answers_are_refused_before_a_sentence_is_read(cells, table, monkeypatch):
    monkeypatch.delattr(question_tables, "table_sentences")
    rows = [("q", n, f"After [{n}] comes ___.", *cells(n)) for n in range(3200)]
    with pytest.raises(InputError, match="past the limit of 10,000,000"):
        prompts(questions=table("question number text answer choices", rows))


def save_as(layout, rows, folder):
    """The first three are skimmed, and the others would mislead a plain reader."""
    path = folder / f"q.{layout if layout in ('jsonl', 'parquet') else 'csv'}"
    if layout in ("jsonl", "parquet"):
        getattr(rows, "write_ndjson" if layout == "jsonl" else "write_parquet")(path)
        return path
    rows = rows.with_columns(pl.col(pl.List(pl.String)).list.join("|"))
    header, *lines = rows.write_csv(quote_style="always").splitlines()
    lines = {
        "csv": [header, "", *lines],
        "titled": ["My questions", header, *lines],
        "numbered by R": [header, *(f"{n},{line}" for n, line in enumerate(lines, start=1))],
        "padded": [line.replace('","', '", "') for line in (header, *lines)],
    }[layout]
    path.write_text("\n".join(lines))
    return path


@pytest.mark.parametrize("listed", [False, True])
@pytest.mark.parametrize("layout", ["csv", "jsonl", "parquet", "titled", "numbered by R", "padded"])
def test_a_large_table_is_refused_by_its_true_size(layout, listed, tmp_path, monkeypatch):
    texts = [f"Now, [{n}] is ___." for n in (1, 2, 3, "one", "two", "three")]
    rows = pl.DataFrame({"question": "q", "number": [1, 2, 3] * 2, "text": texts})
    rows = rows.with_columns(answer=pl.Series(["1", "2", "3", "a", "b", "c"]))
    rows = rows.with_columns(choices=[*"123abc"]) if listed else rows
    read = prompts(questions=(path := save_as(layout, rows, tmp_path)))
    size = sum(len(prompt.choices) for prompt in read)
    monkeypatch.setattr(skimming, "_LARGE", 0)
    monkeypatch.setattr(questions, "MAX_ANSWERS", size)
    assert len(read) == 6 and prompts(questions=path) == read
    monkeypatch.setattr(questions, "MAX_ANSWERS", size - 1)
    is_plain = layout in ("csv", "jsonl", "parquet")
    monkeypatch.delattr(question_tables, "read_table" if is_plain else "table_sentences")
    with pytest.raises(InputError, match=f"at least {size} answers"):
        prompts(questions=path)


ALONE = r"""
numbers = "1..3"
[questions.larger]
variables = { b = "1..3" }
where = "n != b"
templates = ['Which is larger \[1\], [{{ n }}] or {{ b }}?']
reply = "It is ___."
choices = ["{{ n }}", "{{ b }}", "a|b"]
answer = "max(n, b)"
label = "{{ 'first' if n > b else 'second' }}"
[questions.next]
templates = ["What follows?"]
reply = "After [{{ n }}] comes ___."
answer = "n + 1"
"""


def test_stimuli_lists_the_prompts_and_they_read_back(numgeom, tmp_path):
    (tmp_path / "s.toml").write_text(ALONE)
    printed = numgeom("stimuli", "s.toml", "--output-format", "csv").out
    (tmp_path / "q.csv").write_text(printed)
    assert prompts(questions=tmp_path / "q.csv") == prompts(tmp_path / "s.toml")
    assert numgeom("stimuli", "--questions", "q.csv", "--output-format", "csv").out == printed


def test_stimuli_checks_the_questions_without_a_model(numgeom, tmp_path):
    (tmp_path / "s.toml").write_text(broken := ALONE.replace("comes ___", "comes"))
    refused = numgeom("stimuli", "s.toml")
    assert refused.code == 2 and "questions.next.templates[0]" in refused.err
    (tmp_path / "s.toml").write_text(broken + "[tasks.t]\ntemplates = 'Take [{{ n }}]'")
    listed = numgeom("stimuli", "s.toml")
    assert listed.code == 0 and "Take [3]" in listed.out and "has no blank" in listed.err
