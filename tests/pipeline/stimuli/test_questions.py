"""Questions in study files and in tables."""

import polars as pl
import pytest

from numgeom.pipeline import InputError, Study
from numgeom.pipeline.study.assembly import assemble_questions
from numgeom.pipeline.study.study import provenance

TEMPLATE = "After [{{ n }}] comes ___."


def prompts(*source, **settings):
    return assemble_questions(Study(*source, **settings)._settings)


def one(numbers="1..3", formats="digit", **question):
    question = {"templates": TEMPLATE, **question}
    return prompts(numbers=numbers, formats=formats, questions={"q": question})


def choices(prompt):
    return [choice.text for choice in prompt.choices]


def correct(prompt):
    return [prompt.choices[index].text for index in prompt.correct]


@pytest.mark.parametrize(
    ("numbers", "answer", "expected"),
    [
        ("1..3", "n", "0 1 2 3 4"),
        ("1..3", "2 * n", "0 1 2 3 4 6"),
        ([1, 2, 10], "n", "0 1 2 3 10"),
        ("0.1..0.3 step 0.1", "n + 0.1", "0.1 0.2 0.3 0.4"),
        (["1/4", "1/2"], "n / 2", "1/8 1/4 1/2"),
        ("1..3", "'even' if n is even else 'odd'", "odd even"),
    ],
)
def test_the_choices_when_none_are_given(numbers, answer, expected):
    assert choices(one(numbers, answer=answer)[0]) == expected.split()


def test_numbers_are_written_in_the_format_and_texts_as_they_are():
    first = one(formats="word", answer="n + 1", choices=["2..4", "007", "many"])[0]
    assert first.marked == "After [one] comes ___."
    assert first.choices == (("two", 2), ("three", 3), ("four", 4), ("007", None), ("many", None))
    assert correct(first) == ["two"]


def test_several_choices_may_be_correct():
    found = one(correct="choice > n", choices="0..4", where="n < 3")
    assert list(map(correct, found)) == [["2", "3", "4"], ["3", "4"]]


def test_an_answer_that_the_format_cannot_write_is_left_out(capsys):
    found = one(formats="roman", answer="n - 1")
    assert [(p.number, *correct(p)) for p in found] == [(2, "I"), (3, "II")]
    assert "cannot write the answer (n = 1)" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("question", "words"),
    [
        ({"templates": "After [{{ n }}] comes"}, r"questions.q.templates\[0\].*has no blank"),
        ({"templates": "___ [{{ n }}] ___"}, r"templates\[0\].*has 2 blanks"),
        ({"templates": [TEMPLATE, "After {{ n }} ___"]}, r"templates\[1\].*square brackets"),
        ({"templates": "After {{ n }} [___]"}, "blank in brackets"),
        ({"choices": "1..3"}, "questions.q: for n = 3 the answer, 4, is not among the choices"),
        ({"choices": ["1..4", 2]}, "choice '2' twice"),
        ({"choices": ["1..4", "two"]}, "format word: has the choice 'two' twice"),
        ({"choices": [True]}, "questions.q.choices: should be such as"),
        ({"choices": "1..900000"}, "past the limit"),
        ({"answer": "3", "choices": [3]}, "two choices or more"),
        ({"answer": "odd"}, "'odd' is unknown.*quote a text"),
        ({"answer": None, "correct": "{{ n }} +"}, "write it bare"),
        ({"answer": "n > 2"}, "a condition goes in `correct`"),
        ({"answer": "1 / (n - 2)"}, "questions.q: "),
        ({"answer": "n if n < 2"}, "gives no value"),
        ({"answer": None}, "needs either"),
        ({"correct": "choice > n"}, "needs either"),
        ({"answer": None, "correct": "choice > 9"}, "no choice is correct"),
        ({"anwser": "n"}, "Did you mean 'answer'"),
    ],
)
def test_a_faulty_question_is_refused_by_name(question, words):
    with pytest.raises(InputError, match=words):
        one(formats=["digit", "word"], **{"answer": "n + 1", **question})


def test_questions_merge_like_tasks():
    def names(**settings):
        return list(Study("default", **settings)._settings.questions)

    assert names(questions=["repeat"]) == ["repeat"]
    assert names(questions={"next": False}) == ["previous", "repeat"]
    assert names(questions=False) == []
    changed = prompts("default", questions={"next": {"correct": "choice > n"}})[0]
    assert (changed.marked[:11], len(changed.correct)) == ("Chapter [1]", 9)
    with pytest.raises(InputError, match="no question 'nxt'. Did you mean 'next'"):
        names(questions=["nxt"])


def test_extraction_knows_nothing_of_the_questions():
    broken = {"next": {"choices": [1, 2]}, "new": {"templates": "no blank", "answer": "n"}}
    settings = {"numbers": ["1/2", 1000], "corpus": False, "tasks": ["quantity"]}
    with_them = Study("default", questions=broken, interventions={"layers": [99]}, **settings)
    without = Study("default", questions=False, **settings)
    assert with_them.stimuli().equals(without.stimuli())
    assert provenance(with_them) == provenance(without)


def test_a_table_of_the_default_questions_gives_the_same_prompts(tmp_path):
    expected = prompts("default")
    rows = [(p.question, p.number, p.marked, *correct(p)) for p in expected]
    table = pl.DataFrame(rows, ["question", "number", "text", "answer"], orient="row")
    table.write_excel(tmp_path / "mine.xlsx")
    assert Study("default", questions=tmp_path / "mine.xlsx").name == "mine"
    assert prompts("default", questions=str(tmp_path / "mine.xlsx")) == expected


def from_table(folder, *lines):
    (folder / "q.csv").write_text("\n".join(["question,number,text,answer,choices", *lines]))
    return prompts(questions=folder / "q.csv")


def test_a_tables_choices_are_given_once(tmp_path):
    found = from_table(
        tmp_path,
        "more,2,More than [two] is ___.,three | four,1..4|lots",
        "more,3,More than three is ___.,four,",
        "kind,2,The number [2] is ___.,even,",
        "kind,3,The number [3] is ___.,odd,",
    )
    assert choices(found[1]) == ["one", "two", "three", "four", "lots"]
    assert list(map(correct, found)) == [["three", "four"], ["four"], ["even"], ["odd"]]
    assert choices(found[2]) == ["even", "odd"]


def test_a_tables_faults_are_listed_by_row(tmp_path):
    with pytest.raises(InputError) as error:
        from_table(
            tmp_path,
            "q,1,After [1] comes,2,1..4",
            "q,2,After [2] comes ___.,9,",
            "q,3,After [3] comes ___.,,",
            "q,4,After it comes ___.,4,",
            "q,5,After [5] comes ___.,6,6|6",
            "r,1,After [1] comes ___.,a,a;b",
        )
    lines = sorted(str(error.value).splitlines()[1:])
    words = ["no blank", "not among", "no answer", "square brackets", "twice", "by |"]
    for row, (line, word) in enumerate(zip(lines, words, strict=True), start=2):
        assert f"row {row}" in line and word in line
