"""Variables, marks on any text, and what a frame is."""

import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from numgeom.analyses.inference.layer import LayerRows
from numgeom.analyses.inference.tasks import make_task
from numgeom.pipeline import InputError, Study, extract, intervene
from numgeom.pipeline.stimuli.marks import mark_row
from numgeom.pipeline.study.assembly import assemble_questions

SUM = {"variables": {"b": "1..3"}, "templates": "{{ n }} + {{ b }} [=]", "number": "n + b"}
ROOT = Path(__file__).parents[3]


def stimuli(numbers="1..4", formats="digit", /, **task):
    return Study(numbers=numbers, formats=formats, tasks={"t": task}).stimuli()


def prompts(numbers, formats="digit", **question):
    study = Study(numbers=numbers, formats=formats, questions={"q": question})
    return assemble_questions(study._settings)


def marked(rows):
    return [mark_row(row) for row in rows.iter_rows(named=True)]


def test_a_template_runs_with_every_combination():
    rows = stimuli("1..4", "word", **SUM, label="{{ 'carry' if n + b > 5 else n + b }}")
    words = ["zero", "one", "two", "three", "four"]
    assert list(zip(marked(rows), rows["number"], rows["variables"].to_list(), strict=True)) == [
        (f"{words[n]} + {words[b]} [=]", n + b, {"n": str(n), "b": str(b)})
        for n in range(1, 5)
        for b in range(1, 4)
    ]
    assert rows["label"][[0, -1]].to_list() == ["2", "carry"]


def test_texts_conditions_and_a_tasks_own_numbers():
    rows = stimuli(
        variables={"n": [7, 8], "pet": ["cat", "007"]},
        templates="{{ n }} {{ plural(n, pet) }} [here]",
        where="pet == 'cat' or n == 8",
    )
    assert marked(rows) == ["7 cats [here]", "8 cats [here]", "8 007s [here]"]
    unused = stimuli(variables={"a": "1..2"}, templates="x [{{ a }}]", number="a")
    assert unused["variables"].to_list() == [{"a": "1"}, {"a": "2"}]


@pytest.mark.parametrize(("number", "fixed"), [("n + b", "b"), ("n", "b"), ("b", "n")])
def test_a_frame_fixes_all_but_the_variable_that_the_number_runs_with(number, fixed):
    rows = stimuli(**SUM | {"number": number})
    pairs = {(item, v[fixed]) for item, v in rows["item", "variables"].rows()}
    assert len(pairs) == len(dict(pairs)) == len({value for _, value in pairs})


@pytest.mark.parametrize("number", ["n + b", "b", "(n * b) % 3", "5"])
def test_ids_stay_when_ranges_and_templates_grow(number):
    before = stimuli(**SUM | {"number": number})
    more = {"templates": [SUM["templates"], "{{ n }} and {{ b }} [make]"], "number": number}
    one_to_one = number in ("n + b", "b")
    after = stimuli("-2..9" if one_to_one else "1..9", variables={"b": "0..7"}, **more)
    assert set(before["stimulus_id"]) < set(after["stimulus_id"])
    assert after.height == 2 * 8 * (12 if one_to_one else 9)


def test_items_are_part_of_the_stored_format():
    assert stimuli("1", **SUM)["item"].to_list() == [1706636571632, 1957341446556, 1831490496744]


def test_intervals_leave_out_whole_templates():
    def groups(templates):
        rows = stimuli(**SUM | {"templates": templates}).sort("number", "item")
        task = make_task(LayerRows(rows, np.eye(rows.height), True), np.arange(rows.height))
        return task, rows.with_columns(group=task.groups, start=pl.col("text").str.head(1))

    task, rows = groups([f"{start} {SUM['templates']}" for start in "abcd"])
    assert task.n_groups == len(task.replicates) == rows["group", "start"].n_unique() == 4
    assert groups(SUM["templates"])[0].n_groups == 3


def test_a_mark_on_another_number_must_be_meant(capsys):
    task = {"variables": {"b": [9]}, "templates": "{{ n }} + [{{ b }}]"}
    assert stimuli(**task).height == 4
    assert "marks '9' for n = 1, b = 9, and is counted as the number n" in capsys.readouterr().err
    assert stimuli(**task, number="n").height == 4
    assert not capsys.readouterr().err
    assert marked(stimuli("12", templates="1[{{ n % 10 }}]", number="n")) == ["1[2]"]


@pytest.mark.parametrize(
    ("task", "words"),
    [
        ({"variables": {"b": "1..3", "c": "1..3"}}, "nothing uses the variable 'c'"),
        ({"variables": {"c": "1..3"}}, r"templates\[0\], 'b' is unknown"),
        ({"variables": {"b": []}}, "tasks.t.variables.b: should be such as"),
        ({"variables": {"b": [True]}}, "should be such as"),
        ({"variables": {"b": "3..1"}}, "must run upwards"),
        ({"variables": {"b": [0.5, "1/2"]}}, "the same number"),
        ({"variables": {"b": 1, "a b": 1}}, "cannot name a variable"),
        ({"variables": {"b": ["x"]}}, "tasks.t, for n = 1, b = x"),
        ({"number": "n > b"}, "no number to file under"),
        ({"number": "{{ n }}"}, "write it bare"),
        ({"formats": "wrod"}, "tasks.t.formats.*Did you mean 'word'"),
        ({"variables": {"b": "1..999999999999"}}, "3,999,999,999,996 sentences, past the limit"),
    ],
)
def test_faults(task, words):
    with pytest.raises(InputError, match=words):
        stimuli(**SUM | task)


def test_a_task_may_keep_to_some_formats(capsys):
    tasks = {name: {"templates": "[{{ n }}]", "formats": name} for name in ("word", "roman")}
    rows = Study(numbers="1", formats=["digit", "word:de"], tasks=tasks).stimuli()
    assert rows["task", "text"].rows() == [("word", "eins")]
    assert "Left out tasks.roman" in capsys.readouterr().err


def test_a_question_about_the_last_two_digits_of_a_year():
    found = prompts(
        [1732, 1805],
        variables={"noun": ["war", "reign"]},
        templates="The {{ noun }} ran from [{{ n }}] to {{ n // 100 }}___",
        choices="00..99",
        correct="choice > n % 100",
    )
    last = found[-1]
    assert len(found) == 4 and last.marked == "The reign ran from [1805] to 18___"
    assert last.choices == tuple((f"{k:02}", k) for k in range(100))
    assert last.correct == tuple(range(6, 100))
    assert last.variables == (("n", "1805"), ("noun", "reign"))
    assert found[1].item == last.item != found[0].item


@pytest.mark.parametrize("answer", ["n % 100", "'%02d' % (n % 100)"])
def test_an_answer_among_padded_choices(answer):
    [prompt] = prompts(1807, templates="[{{ n }}] ends in ___", choices="00..20", answer=answer)
    assert prompt.correct == (7,)


def test_too_many_answers_are_refused_before_the_prompts_are_made():
    with pytest.raises(InputError, match="past the limit of 10,000,000"):
        prompts("1..999", variables={"b": "1..999"}, templates="[{{ n }}] ___", answer="n + b")


@pytest.mark.slow
def test_the_manuals_query_splits_the_sums_by_whether_they_are_solved(qwen, tmp_path):
    manual = (ROOT / "docs" / "studies.md").read_text("utf-8")
    (tmp_path / "s.toml").write_text(re.search(r'(?s)title="sums.toml"\n(.*?)```', manual)[1])
    study = Study(tmp_path / "s.toml", models=[qwen], layers=[2], interventions={"layers": [2]})
    extract(study, warehouse=tmp_path / "w")
    warehouse = intervene(study, warehouse=tmp_path / "w")
    found = warehouse.sql(re.search(r'(?s)warehouse/sums "(.*?)"', manual)[1])

    answers = warehouse.sql("FROM answers ORDER BY log_probability").to_dicts()
    right = {re.sub(r"[][]| ___,", "", row["text"]): row["is_correct"] for row in answers}
    rows = warehouse.sql("FROM unit_embeddings WHERE task = 'sum'").to_dicts()
    cosines = {True: [], False: []}
    for one in rows:
        others = [r for r in rows if r["number"] == one["number"] and r is not one]
        cosines[right[one["text"]]] += [np.dot(one["vector"], r["vector"]) for r in others]
    assert dict(found["is_right", "cosine"].rows()) == pytest.approx(
        {is_right: np.mean(values) for is_right, values in cosines.items()}, abs=1e-5
    )
    assert found["sums"].sum() == 34  # 1 + 1 and 6 + 6 are alone with their sums
    # A donor is the same sum with another first operand.
    assert not warehouse.sql(
        """FROM answers AS base JOIN answers AS giver USING (item, choice)
           WHERE giver.number = base.donor AND giver.variables['b'] <> base.variables['b']"""
    ).height
    assert all(row["donor"] for row in answers)


def test_the_printed_stimuli_read_back_with_their_variables_and_names(numgeom, tmp_path):
    (tmp_path / "s.toml").write_text("""formats = ["digit", "weekday"]
        tasks.t = {variables.b = "1..2", templates = "{{ n }} + [{{ b }}]", number = "n + b"}""")
    (tmp_path / "s.csv").write_text(numgeom("stimuli", "s.toml", "--output-format", "csv").out)
    assert Study(stimuli=tmp_path / "s.csv").stimuli().equals(Study(tmp_path / "s.toml").stimuli())
