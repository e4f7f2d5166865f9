"""After a change to a question, only what it reaches is computed, and the rows are as if fresh."""

import shutil

import numpy as np
import pytest

from numgeom.pipeline import Warehouse, ask, intervene
from numgeom.pipeline.runs import question_rows, question_units
from numgeom.pipeline.store.verification import verify
from tests.pipeline.runs.test_ask import assert_same
from tests.support import asking_study

A, B, C = "After [{{ n }}] comes ___.", "We saw [{{ n }}] and then ___ more", "Step [{{ n }}], ___."
NEW = "We know that [{{ n }}] is followed by ___."
DIRECTIONS = {"mine": np.arange(32)}
ALONE = "edit IN ('whole', 'task', 'mine', 'mine_random')"  # of the other frames


def study(model, templates=(A, B, C), question=None, **settings):
    questions = {"next": {"answer": "n + 1", "templates": list(templates), **(question or {})}}
    defaults = {"formats": "digit", "interventions": {"layers": [2], "tasks": "owning"}}
    return asking_study(model, questions=questions, **defaults | settings)


@pytest.fixture(scope="module")
def original(qwen, tmp_path_factory):
    folder = tmp_path_factory.mktemp("kept") / "w"
    return intervene(study(qwen), directions=DIRECTIONS, warehouse=folder).path


@pytest.fixture
def scored(monkeypatch):
    """The count of prompts that were asked, and of edited passes."""
    counts, score = {"answers": 0, "edits": 0}, question_rows.score

    def counting(scorer, prompts, *more, **options):
        counts["edits" if options.get("relative") else "answers"] += len(prompts)
        return score(scorer, prompts, *more, **options)

    monkeypatch.setattr(question_rows, "score", counting)
    return counts


def pairs(folder, where):
    query = f"SELECT edit, item, number, donor, dose FROM interventions WHERE {where}"
    return set(Warehouse(folder).sql(query).rows())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "asked", "stays"),
    [
        ({"templates": (A, NEW, C)}, 6, f"item <> 1 AND {ALONE}"),
        ({"templates": (A, B, C, NEW)}, 6, ALONE),  # some donors change
        ({"templates": (A, NEW, C), "seed": 1}, 6, "item <> 1 AND edit = 'task'"),
        ({"templates": (A, B)}, 0, ALONE),
        ({"templates": (B, A, C)}, 12, f"item = 2 AND {ALONE}"),
        ({"question": {"choices": "0..14"}}, 18, "false"),
    ],
)
def test_a_changed_question_equals_a_fresh_one(
    change, asked, stays, qwen, original, scored, tmp_path
):
    changed, ours = study(qwen, **change), shutil.copytree(original, tmp_path / "w")
    intervene(changed, directions=DIRECTIONS, warehouse=ours, replace=True)
    counts = dict(scored)
    fresh = intervene(changed, directions=DIRECTIONS, warehouse=tmp_path / "fresh").path
    assert_same(ours, fresh)
    kept = pairs(original, stays) & pairs(fresh, stays)
    assert bool(kept) == (stays != "false")
    assert counts == {"answers": asked, "edits": len(pairs(fresh, "true")) - len(kept)}
    assert verify(ours) == []


def test_a_masked_model_with_variables_and_names(tiny_bert, scored, tmp_path, capsys):
    def named(last):
        templates = ["In {{ b }} we saw \\[ [{{ n }}] and then ___ more", last]
        question = {"variables": {"b": [2, 1]}}
        return study(tiny_bert, templates, question, numbers="1..3", formats=["digit", "month"])

    ask(named("Step {{ b }} [{{ n }}], ___."), warehouse=tmp_path / "w")
    scored["answers"], changed = 0, named("Take {{ b }} [{{ n }}], ___.")
    capsys.readouterr()
    ours = ask(changed, warehouse=tmp_path / "w", replace=True).sql("FROM answers ORDER BY ALL")
    assert scored["answers"] == 12  # of 24
    said = capsys.readouterr().err
    assert "bert: 12 prompts" in said
    assert f"removed {ours.height // 2} rows and stored {ours.height // 2} rows" in said
    fresh = ask(changed, warehouse=tmp_path / "fresh").sql("FROM answers ORDER BY ALL")
    assert ours.drop("log_probability").rows() == fresh.drop("log_probability").rows()
    np.testing.assert_allclose(ours["log_probability"], fresh["log_probability"], atol=2e-4)


@pytest.mark.parametrize("cause", ["weights", "scoring"])
def test_nothing_stays_of_other_weights_or_another_way_of_scoring(
    cause, qwen, other_qwen, original, scored, tmp_path, monkeypatch
):
    if cause == "scoring":
        monkeypatch.setattr(question_units, "_VERSION", question_units._VERSION + 1)
    model = {"source": other_qwen if cause == "weights" else qwen, "name": "qwen"}
    ours = shutil.copytree(original, tmp_path / "w")
    intervene(study(model, (A, NEW, C)), warehouse=ours, replace=True)
    assert scored == {"answers": 18, "edits": len(pairs(ours, "true"))}
