"""Comparisons: choices that are templates, replies, labels, and max, min and abs."""

from fractions import Fraction

import pytest

from numgeom.pipeline import InputError, Study
from tests.pipeline.stimuli.test_questions import choices, correct, prompts

LARGER = {
    "variables": {"b": "1..4"},
    "where": "n != b",
    "templates": "Which is larger, [{{ n }}] or {{ b }}?",
    "reply": "The larger is ___.",
    "choices": ["{{ n }}", "{{ b }}"],
    "answer": "max(n, b)",
}


def compare(numbers="1..4", formats="digit", **question):
    return prompts(numbers=numbers, formats=formats, questions={"q": LARGER | question})


def operands(prompt):
    return [Fraction(text) for _, text in prompt.variables]


@pytest.mark.parametrize(
    "rule", [{}, {"answer": "{{ max(n, b) }}"}, {"answer": None, "correct": "choice > min(n, b)"}]
)
@pytest.mark.parametrize(
    ("format", "numbers"),
    [
        *((name, "1..4") for name in ("ordinal", "roman", "month", "letter")),
        *((name, [-2, 0, 9.11, 9.9]) for name in ("digit", "word", "percent", "scientific")),
        ("grouped:de", [0.5, 1000, 1500, 20000]),
        ("digit", ["1/3", "1/2", "2/3", "3/4"]),
    ],
)
def test_each_prompt_offers_its_operands(format, numbers, rule):
    found = compare(numbers, format, variables={"b": numbers}, **rule)
    assert len(found) == 12
    for prompt in found:
        n, b = operands(prompt)
        assert [choice.number for choice in prompt.choices] == [float(n), float(b)]
        assert prompt.text == "Which is larger, {} or {}? The larger is ___.".format(
            *choices(prompt)
        )
        assert prompt.correct == (int(b > n),)


def test_the_reply_ends_the_text_and_the_label_is_the_same_in_every_format():
    found = compare(formats="word", reply=r"\[{{ b }}\]? ___", label="{{ abs(n - b) }} apart")
    assert (found[2].reply, found[2].label) == ("[four]? ___", "3 apart")
    assert found[2].text == "Which is larger, one or four? [four]? ___"
    assert found[2].text[slice(*found[2].blank)] == "___"
    late = compare(templates="Compare with {{ b }}.", reply="[{{ n }}] or ___")[0]
    assert (late.marked, late.reply) == ("Compare with 2. [1] or ___", "1 or ___")


def test_versions_are_told_apart_by_their_text():
    found = compare(
        [1, 9, 10],
        variables={"b": [1, 9, 10]},
        templates="Which is later, [9.{{ n }}] or 9.{{ b }}?",
        number="n",
        choices=["9.{{ n }}", "9.{{ b }}", "neither"],
        answer="9.{{ max(n, b) }}",
    )
    assert " ".join("|".join(correct(p)) for p in found) == "9.9 9.10 9.9 9.10 9.10 9.10"
    assert found[1].choices == (("9.1", 9.1), ("9.10", 9.1), ("neither", None))


def test_a_computed_choice_goes_round_and_one_that_cannot_be_written_costs_its_prompt(capsys):
    around = {"templates": "After [{{ n }}]?", "choices": ["{{ n - 1 }}", "{{ n + 1 }}"]}
    around |= {"answer": "n + 1", "variables": {}, "where": None}
    (december,) = compare([12], "month", **around)
    assert (december.choices, december.correct) == ((("November", 11), ("January", 1)), (1,))
    assert [prompt.number for prompt in compare("1..2", "roman", **around)] == [2]
    assert "roman cannot write a choice (n = 1)" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("question", "words"),
    [
        ({"where": None}, "for n = 1, b = 1 two choices come out as '1'.*n != b"),
        ({"choices": ["{{ n }}", "{{ b }}", 4]}, "b = 4 two choices come out as '4'"),
        ({"choices": ["{{ n }}", "{{ n }}.0"], "answer": "n"}, "are one number"),
        ({"choices": ["{{ n }} km", "{{ b }} km"]}, "answer, 2, is not among.*as a template"),
        ({"choices": ["{{ max(n, b) }}"]}, "two choices or more"),
        ({"choices": ["{{ n }}", "{{ c }}"]}, r"in choices\[1\], 'c' is unknown"),
        ({"choices": ["{{ n }}", "{{ b"]}, "questions.q.choices: "),
        ({"choices": ["{{ n }}", "{% if b > 9 %}a{% endif %}"]}, "empty choice"),
        ({"choices": [f"{{{{ n + {k} }}}}" for k in range(101)]}, "past the limit of 100"),
        ({"templates": "[{{ n }}] or {{ b }}: ___", "reply": "Sure."}, "move ___ into `reply`"),
        ({"templates": "[{{ n }}] or {{ b }}: ___"}, "has 2 blanks"),
        ({"choices": ["{{ n }}", "{{ b | center(10 ** 9) }}"]}, "questions.q costs too much"),
        ({"reply": "Sure."}, "has no blank"),
        ({"reply": "a] ___"}, "the reply 'a] ___' has an unmatched bracket"),
        ({"label": "{{ c }}"}, "in label, 'c' is unknown"),
        ({"answer": "abs(n, b)"}, r"as in abs\(n - b\)"),
        ({"answer": "max()"}, r"as in max\(n, b\)"),
    ],
)
def test_a_faulty_comparison_is_refused(question, words):
    with pytest.raises(InputError, match=words):
        compare(**question)


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("{{ max(n, max) }} {{ min(n, max, 2) }} {{ abs(n - max) }}", "5 2 2"),
        ("{{ max }} {{ max([0.1, n / 2]) }} {{ min(max(1, 2), 7) }}", "5 1.5 2"),
        ("{% macro abs(x) %}own{% endmacro %}{{ abs(max) }}", "own"),
    ],
)
def test_max_min_and_abs_leave_their_names_to_variables_and_macros(template, expected):
    task = {"templates": "[{{ n }}] " + template, "variables": {"max": [5]}}
    (text,) = Study(numbers=[3], formats="digit", tasks={"t": task}).stimuli()["text"]
    assert text == f"3 {expected}"


def test_a_table_has_replies_and_labels(tmp_path):
    (tmp_path / "q.csv").write_text(
        "question,number,text,reply,label,answer\n"
        "q,1,What follows 1?,After 1 comes ___.,low,2\n"
        "q,2,What follows 2?,After [2] comes ___.,high,3\n"
        "q,3,After [3] comes ___.,,,4\n"
    )
    assert [(p.marked, p.reply, p.label) for p in prompts(questions=tmp_path / "q.csv")] == [
        ("What follows [1]? After 1 comes ___.", "After 1 comes ___.", "low"),
        ("What follows 2? After [2] comes ___.", "After 2 comes ___.", "high"),
        ("After [3] comes ___.", None, None),
    ]


@pytest.mark.parametrize(
    ("where", "kept"),
    [("n == 9.1", [9.1]), ("n > 9.1", [9.11, 9.9]), ("9.11 <= n < 9.9", [9.11])]
    + [("n not in [9.1, 9.9]", [9.11])],
)
def test_a_decimal_is_compared_as_it_is_written(where, kept):
    found = compare([9.1, 9.11, 9.9], variables={"b": [1]}, where=where)
    assert [prompt.number for prompt in found] == kept


@pytest.mark.parametrize(
    ("numbers", "said"),
    [
        (["9.1", "9.10"], "9.10 is 9.1"),
        ([9.1, 9.10], "9.1 comes twice"),
        (["9.1..9.9 step 0.1", 9.10, 9.11], "9.1 comes twice"),
        (["9.20", "9.3"], "9.20 is 9.2"),
        ([0.5, 1.0, "1..3", "2..4", 4], None),
    ],
)
def test_a_number_that_will_not_show_as_typed_gets_a_notice(numbers, said, capsys):
    Study(numbers=numbers, questions={"q": LARGER | {"variables": {"b": numbers}}})
    notices = capsys.readouterr().err.splitlines()
    places = ["numbers", "questions.q.variables.b"] if said else []
    assert [text.split(",")[0] for text in notices] == [f"{place}: {said}" for place in places]


def test_a_leading_zero_gets_a_notice_too(capsys):
    Study(numbers=["07", "7"])
    assert "numbers: 07 is 7" in capsys.readouterr().err


def test_the_notices_remedy_keeps_both():
    spellings = {"version": {"values": ["9.1", "9.10"]}}
    question = LARGER | {"variables": {"b": "1..2"}}
    found = prompts(spellings=spellings, formats=["version"], questions={"q": question})
    assert [(p.number_name, correct(p)) for p in found] == [("9.1", ["9.10"]), ("9.10", ["9.10"])]
