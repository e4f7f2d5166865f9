"""`ask` and `intervene`, from the study to the stored rows."""

import gc
import signal
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import torch
from polars.testing import assert_frame_equal

from numgeom.analyses.behaviour.responses import LITTLE_MASS
from numgeom.analyses.behaviour.words import faint_choices
from numgeom.analyses.edits.registry import EDITS
from numgeom.pipeline import InputError, Study, Warehouse, ask, extract, intervene
from numgeom.pipeline.models import resources, streaming
from numgeom.pipeline.runs import driver, question_preparation
from numgeom.pipeline.runs.drift import drift
from numgeom.pipeline.store.catalog import read_catalog
from numgeom.pipeline.store.verification import verify
from tests.pipeline.models.oracle import watch_loads
from tests.support import asking_study, die_once_at, forking, snapshot
from tests.tiny_models import save_tiny

ORDER = {
    "answers": "model, question, format, item, number, choice",
    "interventions": "model, question, format, layer, edit, task, item, number, dose",
}
QUICK = {"formats": "digit", "interventions": {"layers": [2], "tasks": []}}


def assert_same(ours, theirs, where="true"):
    for view, order in ORDER.items():
        a, b = (
            Warehouse(w).sql(f"FROM {view} WHERE {where} ORDER BY {order}") for w in (ours, theirs)
        )
        assert a.height
        assert_frame_equal(a, b, abs_tol=2e-4)


def question(template, **more):
    return {"templates": [template], "answer": "n + 1", **more}


@pytest.fixture
def no_weights(monkeypatch):
    monkeypatch.setattr(driver, "load_weights", lambda *_: pytest.fail("weights were loaded"))


def test_every_edit_is_stored_with_the_vectors_that_it_needs(intervened_original):
    warehouse = Warehouse(intervened_original)
    rows = warehouse.sql("FROM interventions")
    too_few_numbers = {"as_circle", "as_local", "as_helix", "as_digits"}
    assert set(rows["edit"]) == set(EDITS) - too_few_numbers
    assert set(rows["task"]) == {None, "owning", "adding"}
    assert set(warehouse.sql("FROM embeddings")["layer"]) == {0, 2}
    assert verify(intervened_original) == []


def test_a_second_run_does_nothing(intervened, qwen, tiny_bert, no_weights, capsys):
    before = snapshot(intervened)
    for run in (intervene, ask):
        run(asking_study(qwen, tiny_bert), warehouse=intervened)
    assert capsys.readouterr().err.count("nothing to do") == 4
    assert snapshot(intervened) == before


@pytest.mark.slow
def test_steps_add_up_to_the_whole(qwen, intervened_original, tmp_path):
    ask(asking_study(qwen), warehouse=tmp_path)
    assert not (tmp_path / "embeddings").exists()
    intervene(
        asking_study(qwen, interventions={"layers": [2], "tasks": "adding"}), warehouse=tmp_path
    )
    files = {path: content for path, content in snapshot(tmp_path).items() if "part-" in path}
    intervene(asking_study(qwen), warehouse=tmp_path)
    assert files.items() <= snapshot(tmp_path).items()
    assert_same(tmp_path, intervened_original, "model = 'qwen'")


def test_a_changed_question_needs_replace(intervened, qwen):
    study = asking_study(qwen, questions={"next": question("Then [{{ n }}] and ___.")}, **QUICK)
    before = snapshot(intervened)
    with pytest.raises(InputError, match="--replace"):
        ask(study, warehouse=intervened)
    assert snapshot(intervened) == before
    warnings = drift(study, read_catalog(intervened), pl.DataFrame())
    assert "changed these questions: next." in " ".join(warnings)
    warehouse = ask(study, warehouse=intervened, replace=True)
    kept = warehouse.sql("SELECT DISTINCT model, question FROM interventions").rows()
    assert set(kept) == {("bert", "next"), ("bert", "parity")}  # the study has dropped parity
    assert verify(intervened) == []


@pytest.mark.slow
def test_streamed_and_chunked_runs_agree_with_a_held_one(
    qwen, tiny_bert, intervened_original, tmp_path, monkeypatch, capsys
):
    def small(*arguments, **options):
        return replace(resources.plan_budget(*arguments, **options), streamed=True, chunk_rows=4000)

    monkeypatch.setattr(question_preparation, "plan_budget", small)
    monkeypatch.setattr(streaming, "_HEAD_PIECE_VALUES", 32 * 250)
    study = asking_study(qwen, tiny_bert, formats="digit")
    intervene(study, warehouse=tmp_path)
    assert "dropped" not in capsys.readouterr().err
    assert_same(tmp_path, intervened_original, "format = 'digit'")


def test_states_that_do_not_fit_are_computed_chunk_by_chunk(
    qwen, intervened_original, tmp_path, monkeypatch
):
    monkeypatch.setattr(resources, "_CHUNK_BYTES", 4 * 32 * 200)
    intervene(asking_study(qwen, formats="digit"), warehouse=tmp_path)
    assert_same(tmp_path, intervened_original, "model = 'qwen' AND format = 'digit'")


@pytest.mark.parametrize("model", ["qwen", "tiny_bert"])
def test_a_twin_answers_with_the_body_that_gave_its_vectors(model, request, tmp_path, monkeypatch):
    bodies = []

    def keep(spec, *arguments, load=driver.load_weights):
        loaded = load(spec, *arguments)
        bodies.extend([loaded.base_model.state_dict()] if spec.twin_seed else [])
        return loaded

    monkeypatch.setattr(driver, "load_weights", keep)
    entry = {"source": str(request.getfixturevalue(model)), "twin_seed": 3}
    study = asking_study(entry, formats="digit", layers=[1])
    extract(study, warehouse=tmp_path)
    assert ask(study, warehouse=tmp_path).sql("FROM answers")["model"].n_unique() == 2
    read, asked = bodies
    assert all(torch.equal(read[name], asked[name]) for name in read)


@pytest.mark.parametrize("command, streamed", [(extract, False), (intervene, False), (ask, True)])
def test_a_model_is_freed_before_the_next_loads(
    command, streamed, qwen, other_qwen, tmp_path, monkeypatch
):
    def plan(*arguments, **options):
        return replace(resources.plan_budget(*arguments, **options), streamed=streamed)

    monkeypatch.setattr(question_preparation, "plan_budget", plan)
    events = watch_loads(monkeypatch)
    gc.disable()  # a collection that happens to come must not hide it
    try:
        command(asking_study(qwen, other_qwen, **QUICK), warehouse=tmp_path)
    finally:
        gc.enable()
    assert events[:3] == ["load", "freed", "load"]


def test_a_twin_is_not_cautioned_that_it_would_say_something_else(qwen, tmp_path):
    warehouse = ask(asking_study({"source": qwen, "twin_seed": 3}), warehouse=tmp_path)
    mass = warehouse.sql("SELECT model, max(mass) AS most FROM responses GROUP BY ALL")
    assert len(mass) == 2 and mass["most"].max() < LITTLE_MASS
    assert set(faint_choices(warehouse.connect())) == {("qwen", "digit"), ("qwen", "word")}


def test_models_and_questions_that_cannot_be_asked_are_left_out(qwen, tmp_path, capsys):
    others = [save_tiny(tmp_path / kind, kind) for kind in ("t5", "mistral")]
    questions = {
        "fine": question("After [{{ n }}] comes ___."),
        "backwards": question("We find ___ after [{{ n }}]"),
        "open": question("After [{{ n }}] comes ___"),
    }
    study = asking_study(*others, qwen, questions=questions, formats="digit")
    rows = ask(study, warehouse=tmp_path / "w").sql("SELECT DISTINCT model, question FROM answers")
    assert rows.rows() == [("qwen", "fine")]
    said = capsys.readouterr().err
    for words in ("encoder–decoder", "no trained head", "mark after the blank", "a full stop"):
        assert words in said
    assert "unfinished" not in said
    with pytest.raises(InputError, match="No model of the study can answer"):
        ask(asking_study(*others), warehouse=tmp_path / "none")


def test_a_model_without_separate_blocks_only_answers(tmp_path, capsys):
    albert = save_tiny(tmp_path / "albert", "albert", head="MaskedLM")
    warehouse = intervene(asking_study(albert, **QUICK), warehouse=tmp_path / "w")
    assert warehouse.sql("FROM answers").height and not warehouse.sql("FROM interventions").height
    said = capsys.readouterr().err
    assert "edits are left out" in said and "unfinished" not in said


def test_choices_with_the_same_tokens_are_refused_before_weights_load(tmp_path, no_weights):
    questions = {"size": question("A [{{ n }}] is ___.", answer="'big'", choices=["big", "Big"])}
    study = asking_study("google-bert/bert-base-uncased", questions=questions)
    with pytest.raises(InputError, match="question size.*'big' and 'Big', with the same tokens"):
        intervene(study, warehouse=tmp_path / "w")
    assert not (tmp_path / "w").exists()


def test_a_users_directions_are_edits_with_a_control(qwen, tmp_path):
    directions = {"all": np.eye(32)[::-1] * 3, "one": {2: torch.ones(32)}}
    warehouse = intervene(asking_study(qwen, **QUICK), directions=directions, warehouse=tmp_path)
    rows = warehouse.sql("FROM interventions ORDER BY question, item, number")
    margins = {edit: own["margin"].to_numpy() for (edit,), own in rows.group_by("edit")}
    assert margins["all"] == pytest.approx(margins["whole"], abs=1e-4)
    assert np.abs(margins["one"] - margins["one_random"]).max() > 1e-3
    with pytest.raises(InputError, match="--replace"):
        intervene(
            asking_study(qwen, **QUICK), directions={"one": np.arange(32)}, warehouse=tmp_path
        )


@pytest.mark.parametrize(
    ("settings", "directions", "words"),
    [
        ({}, {"own": np.ones(32)}, "cannot name an edit"),
        ({}, {"mine": np.ones(31)}, "has width 31, and the model 32"),
        ({}, {"mine": {3: np.ones(32)}}, "is for layer 3"),
        ({}, {"mine": np.zeros(32)}, "not all zero"),
        ({}, {"mine": "text"}, "should be a vector"),
        ({"interventions": {"layers": [5]}}, None, "has no layer 5"),
        ({"interventions": {"tasks": ["addin"]}}, None, "Did you mean 'adding'"),
        ({"questions": False}, None, "has no questions"),
    ],
)
def test_bad_input_leaves_no_trace(settings, directions, words, qwen, tmp_path, no_weights):
    with pytest.raises(InputError, match=words):
        intervene(asking_study(qwen, **settings), directions=directions, warehouse=tmp_path / "w")
    assert not (tmp_path / "w").exists()


def test_the_default_tasks_and_layers(qwen, tmp_path):
    study = Study(
        "default",
        models=[qwen],
        numbers="1..3",
        formats="digit",
        corpus={"pseudo": 2, "real": 0},
        questions="next",
    )
    rows = intervene(study, warehouse=tmp_path).sql("FROM interventions WHERE edit = 'task'")
    assert set(rows["layer"]) == {1, 2, 3, 4}
    assert set(rows["task"]) == {
        "quantity",
        "comparison_greater",
        "addition_pre",
        "parity",
        "successor",
    }


def test_a_table_alone_from_the_command_line(numgeom, qwen, tmp_path):
    lines = [f"next,{n},After [{n}] comes ___.,{n + 1}" for n in range(1, 5)]
    (tmp_path / "mine.csv").write_text("\n".join(["question,number,text,answer", *lines]))
    (tmp_path / "bare.toml").write_text("")
    options = ["bare.toml", "--questions", "mine.csv", "--model", qwen, "--layers", "1"]
    assert numgeom("ask", *options).code == 0
    result = numgeom("intervene", *options)
    assert result.code == 0 and "none in next" in result.err and "Expect" in result.err
    rows = Warehouse("warehouse/mine").sql("SELECT DISTINCT layer, edit FROM interventions")
    assert set(rows.rows()) == {(1, "whole"), (1, "wrong_donor"), (1, "context_free")}
    assert numgeom("export", "shared.zip").code == 0
    assert numgeom("import", "shared.zip", "--warehouse", "copy").code == 0
    assert_same("copy", "warehouse/mine")
    assert "stored 0 rows" in numgeom("intervene", *options, "--warehouse", "copy").err


PARITY_EDITS = "interventions/model=qwen/question=parity"


def dying(study, folder, marker):
    die_once_at(PARITY_EDITS, marker)
    intervene(study, warehouse=folder)


@pytest.mark.slow
def test_a_killed_run_resumes(qwen, intervened_original, tmp_path):
    arguments = (asking_study(qwen), tmp_path / "w", tmp_path / "killed")
    process = forking().Process(target=dying, args=arguments)
    process.start()
    process.join()
    assert process.exitcode == -signal.SIGKILL
    files = {p: content for p, content in snapshot(tmp_path / "w").items() if "question=next" in p}
    intervene(asking_study(qwen), warehouse=tmp_path / "w")
    assert files and files.items() <= snapshot(tmp_path / "w").items()
    assert_same(tmp_path / "w", intervened_original, "model = 'qwen'")
    assert verify(tmp_path / "w") == []


@pytest.mark.slow
def test_a_cluster_gives_the_same_rows(cluster, qwen, tiny_bert, intervened_original, tmp_path):
    cluster.run(die_once_at, PARITY_EDITS, tmp_path / "killed")
    study = asking_study(qwen, tiny_bert, save_tiny(tmp_path / "headless", "mistral"))
    intervene(study, warehouse=tmp_path / "w", scheduler=cluster.scheduler.address)
    assert (tmp_path / "killed").exists()
    assert_same(tmp_path / "w", intervened_original)
    assert verify(tmp_path / "w") == []
