"""Outdated rows are named by every reader, deleted only on request, and never others' rows."""

import errno
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch

from numgeom.pipeline import InputError, Study, Warehouse, ask, extract, intervene, run
from numgeom.pipeline.runs.question_units import read_directions
from numgeom.pipeline.store import corrections, files
from numgeom.pipeline.store.analysis import changed_inputs
from numgeom.pipeline.store.catalog import read_catalog
from numgeom.pipeline.store.corrections import Correction
from numgeom.pipeline.store.records import RULES, write_model, write_study
from numgeom.pipeline.store.verification import verify
from tests.support import slow, snapshot, words_of
from tests.surface import DATA

NEXT = {"answer": "n + 1", "templates": ["After [{{ n }}] comes ___.", "Step [{{ n }}], ___."]}
SAME = NEXT | {"answer": "n"}
TASKS = {"a": {"templates": "I own [{{ n }}] cats"}, "b": {"templates": "We saw [{{ n }}]"}}
MINE = {"mine": np.arange(32)}
SAID = "are outdated, as"


def study(model, layer=1, edit_tasks=None, **settings):
    edits = {"layers": [layer], "edits": ["task"], "tasks": edit_tasks}
    usual = {"numbers": "1..3", "formats": "digit", "layers": [1], "tasks": TASKS, "draws": 19}
    usual |= {"questions": {"next": NEXT, "same": SAME}, "interventions": edits}
    return Study(**{"name": "mine", "models": [model], **usual, **settings})


@pytest.fixture(scope="module")
def original(qwen, tmp_path_factory):
    folder = tmp_path_factory.mktemp("currency") / "w"
    return intervene(study(qwen), directions=MINE, warehouse=folder).path


@pytest.fixture
def root(original, tmp_path):
    return shutil.copytree(original, tmp_path / "w")


def as_of_release_2(root):
    catalog = read_catalog(root)
    write_study(root, replace(catalog.study, scopes=[]))
    for model in catalog.models:
        model.record.parts = [replace(part, rules=0) for part in model.record.parts]
        write_model(root, model.record)


def outdated(root):
    return {part.unit for own in read_catalog(root).outdated.values() for part in own}


def units(root):
    return {part.unit for part in read_catalog(root).parts(None, whole_layers=False)}


@pytest.mark.parametrize(
    ("change", "goes"),
    [
        ({"questions": {"next": NEXT}}, lambda unit: unit.question == "same"),
        ({"edit_tasks": ["a"]}, lambda unit: unit.question and unit.task == "b"),
    ],
)
def test_what_a_study_drops_is_named_and_goes_with_replace(change, goes, root, qwen, capsys):
    before = units(root)
    intervene(study(qwen, **change), warehouse=root)
    assert "no longer asks for them" in capsys.readouterr().err
    assert units(root) == before and outdated(root) == set(filter(goes, before)) != set()
    intervene(study(qwen), warehouse=root)
    assert outdated(root) == set()
    intervene(study(qwen, **change), warehouse=root, replace=True)
    assert units(root) == before - set(filter(goes, before))
    assert outdated(root) == set() and verify(root) == []


@pytest.mark.parametrize(
    ("seed", "directions", "groups"),
    [(1, None, {"own", "mine"}), slow(0, {"mine": np.ones(32)}, {"mine"}), slow(0, MINE, set())],
)
def test_another_seed_or_direction_outdates_the_other_layers(seed, directions, groups, root, qwen):
    later = study(qwen, 2, seed=seed)
    intervene(later, directions=directions, warehouse=root)
    expected = {unit for unit in units(root) if unit.layer == 1 and unit.group in groups}
    assert outdated(root) == expected
    before = units(root)
    intervene(later, warehouse=root, replace=True)
    assert units(root) == before - expected and outdated(root) == set()


def test_layers_and_edits_add_up_with_a_notice(root, qwen, capsys):
    ask(study(qwen, interventions={"layers": [2], "edits": "whole"}), warehouse=root, replace=True)
    said = capsys.readouterr().err
    assert "stay and are analysed: edits context_free" in said and "edits at layers 1." in said
    assert outdated(root) == set() and any(unit.group == "task" for unit in units(root))


def test_a_warehouse_that_noted_no_study_loses_no_question(root, qwen, capsys, monkeypatch):
    monkeypatch.setattr(corrections, "CORRECTIONS", [])
    as_of_release_2(root)
    before = units(root)
    intervene(study(qwen, questions={"next": NEXT}, edit_tasks="a"), warehouse=root, replace=True)
    assert {(unit.question, unit.task) for unit in before - units(root)} == {("next", "b")}
    assert "remove --question same" in capsys.readouterr().err


def test_rows_are_current_again_when_the_seed_returns(root, qwen):
    ask(study(qwen, seed=1), warehouse=root)
    assert {unit.group for unit in outdated(root)} == {"own", "mine"}
    ask(study(qwen), warehouse=root)
    assert outdated(root) == set()


@pytest.mark.slow
def test_directions_of_other_layers_and_models_stay(root, qwen, other_qwen):
    intervene(study(qwen, 2), directions={"mine": {2: np.ones(32)}}, warehouse=root)
    intervene(study(other_qwen), directions={"mine": np.ones(32)}, warehouse=root)
    assert outdated(root) == set()


@pytest.mark.slow
def test_a_format_that_gains_a_cycle_outdates_its_edits(qwen, tmp_path):
    def spelled(cyclic):
        spellings = {"own": {"values": ["one", "two", "three"], "cyclic": cyclic}}
        return study(qwen, spellings=spellings, formats="own", questions={"same": SAME})

    intervene(spelled(False), warehouse=tmp_path)
    with pytest.raises(InputError, match="(?s)cycle has changed.*--replace"):
        intervene(spelled(True), warehouse=tmp_path)
    intervene(spelled(True), warehouse=tmp_path, replace=True)
    assert outdated(tmp_path) == set() and any(unit.group == "own" for unit in units(tmp_path))


def test_a_question_that_changes_for_one_model_outdates_the_others(root, other_qwen):
    ask(study(other_qwen, questions={"next": SAME, "same": SAME}), warehouse=root)
    (found,) = read_catalog(root).outdated.values()
    assert {part.unit for part in found} == {u for u in units(root) if u.question == "next"}
    assert all("model=qwen" in part.path for part in found)


def test_sentences_that_change_outdate_what_rests_on_them(root, qwen, numgeom):
    later = study(qwen, tasks=TASKS | {"a": {"templates": "Take [{{ n }}] more"}})
    ask(later, warehouse=root)
    assert outdated(root) == {unit for unit in units(root) if unit.task == "a"}
    extract(later, warehouse=root, replace=True)
    assert outdated(root) == {unit for unit in units(root) if unit.task == "a" and unit.question}
    for reader in (["status"], ["verify"], ["sql", "FROM interventions"], ["export", "out"]):
        done = numgeom(*reader, "--warehouse", root)
        assert done.code == 0 and "earlier sentences" in done.err
        assert "subspaces of a. To mend them, repeat `numgeom intervene`" in done.err
    assert all(
        SAID in (root.parent / "out" / name).read_text() for name in ("README.md", "views.sql")
    )
    assert "outdated" in numgeom("status", "--warehouse", root).out
    assert numgeom("import", "out", "--warehouse", "copy").code == 0
    assert outdated(root.parent / "copy") == outdated(root)
    intervene(later, warehouse=root, replace=True)
    assert outdated(root) == set()


@pytest.mark.slow
def test_the_analysis_and_its_readers_say_so(root, qwen, numgeom, capsys):
    from numgeom.analyses import chart

    run(study(qwen), warehouse=root)
    assert SAID not in words_of(root)
    ask(study(qwen, questions={"next": NEXT}), warehouse=root)
    assert "report and figures are outdated" in numgeom("export", "out", "--warehouse", root).err
    done = numgeom("analyze", "--warehouse", root)
    assert SAID in done.err and SAID in " ".join(done.out.split()) and SAID in words_of(root)
    drawn = numgeom("figure", "variance", "--output", "a.svg", "--warehouse", root)
    assert drawn.code == 0 and SAID in drawn.err
    chart(Warehouse(root).connect(), "variance")
    assert SAID in capsys.readouterr().err
    behaviour = run(study(qwen, questions={"next": NEXT}), warehouse=root, replace=True)
    assert set(behaviour.sql("FROM behaviour")["question"]) == {"next"}
    assert SAID not in words_of(root)


@pytest.mark.parametrize("table", ["extra.csv", slow("mine.csv")])
def test_a_table_of_questions_joins_a_study_and_nothing_is_lost(
    table, root, qwen, numgeom, tmp_path
):
    (tmp_path / "people.csv").write_text("a,b,value\n1,2,5\n1,3,4\n2,3,6\n")
    own = study(qwen, rank=2, predictors={"people": "people.csv"})
    ask(own, warehouse=root)
    before, stored = read_catalog(root).study, units(root)
    lines = [f"more,{n},After [{n}] comes ___.,{n + 1}" for n in range(1, 4)]
    (tmp_path / table).write_text("\n".join(["question,number,text,answer", *lines]))
    options = ["--questions", table, "--model", qwen, "--warehouse", root, "--replace"]
    assert numgeom("ask", *options).code == 0
    after = read_catalog(root).study
    assert (after.name, after.study, after.analysis) == (before.name, before.study, before.analysis)
    intervene(own, warehouse=root, replace=True)
    assert {unit.question for unit in units(root) - stored} == {"more"} and stored < units(root)
    assert outdated(root) == set()
    ask(study(qwen), warehouse=root)  # what a study has set, it can unset
    assert read_catalog(root).study.analysis["rank"] is None


def test_two_studies_share_a_warehouse(root, qwen, capsys):
    other = study(qwen, name="other", questions={"same": SAME}, edit_tasks=["a"], rank=2)
    before = units(root)
    for own in (other, study(qwen, questions={"next": NEXT}, edit_tasks=["a", "b"]), other):
        intervene(own, warehouse=root, replace=True)
        assert read_catalog(root).study.analysis["rank"] == 2
    assert before - units(root) == {u for u in before if (u.question, u.task) == ("same", "b")}
    assert "remove --question next" in capsys.readouterr().err and outdated(root) == set()


def test_an_import_may_not_bring_another_question_of_one_name(root, qwen, other_qwen, numgeom):
    def theirs(**questions):
        folder = root.parent / "-".join(questions)
        return ask(study(other_qwen, questions=questions), warehouse=folder).path

    before = snapshot(root)
    refused = numgeom("import", theirs(next=SAME), "--warehouse", root)
    assert refused.code == 2 and "question next, format digit: other was asked other" in refused.err
    assert snapshot(root) == before
    assert numgeom("import", theirs(next=NEXT, new=SAME), "--warehouse", root).code == 0
    intervene(study(qwen), warehouse=root, replace=True)
    assert "new" in {unit.question for unit in units(root)} and outdated(root) == set()


@pytest.mark.slow
def test_a_namesake_in_another_format_is_imported_and_judged_apart(root, qwen, numgeom):
    def behaviour(folder):
        assert numgeom("analyze", "--only", "behaviour", "--warehouse", folder).code == 0
        return Warehouse(folder).sql("SELECT question, format, accuracy, can_do FROM behaviour")

    theirs = ask(study(qwen, questions={"next": SAME}, formats="word"), warehouse="theirs").path
    apart = {*behaviour(root).rows(), *behaviour(theirs).rows()}
    assert numgeom("import", theirs, "--warehouse", root).code == 0
    assert {*behaviour(root).rows()} == apart and outdated(root) == set()


def test_an_import_leaves_out_what_its_source_has_dropped(root, qwen, numgeom, tmp_path):
    ask(study(qwen, questions={"next": NEXT}), warehouse=root)
    assert "are not imported" in numgeom("import", root, "--warehouse", "copy").err
    assert units(tmp_path / "copy") == units(root) - outdated(root) != units(root)


@pytest.mark.parametrize("dataset", ["answers", slow("embeddings"), slow("interventions")])
def test_rows_that_a_release_corrects(dataset, root, qwen, numgeom, monkeypatch):
    def concerns(_root, _record, part):
        return part.dataset == dataset and (part.question == "next" or part.task == "a")

    monkeypatch.setattr(corrections, "CORRECTIONS", [Correction(RULES, "it erred", concerns)])
    assert outdated(root) == set()
    as_of_release_2(root)
    wrong = {u for u in units(root) if concerns(0, 0, u) or concerns(0, 0, u.answers)}
    numgeom("export", "out", "--warehouse", root, "--format", "digit")
    numgeom("import", "out", "--warehouse", "copy")
    assert outdated(root) == outdated(root.parent / "copy") == wrong
    before = {part.path: part.unit for part in read_catalog(root).parts(None, whole_layers=False)}
    with pytest.raises(InputError, match="(?s)as it erred.*--replace"):
        intervene(study(qwen), warehouse=root)
    intervene(study(qwen), directions=MINE, warehouse=root, replace=True)
    assert {unit for path, unit in before.items() if not (root / path).exists()} == wrong
    assert outdated(root) == set() and units(root) == set(before.values())


@pytest.mark.parametrize("fixture", ["format-1", "format-2"])
def test_earlier_formats_have_not_changed_by_being_opened(fixture, monkeypatch):
    monkeypatch.setattr(corrections, "CORRECTIONS", [])
    catalog = read_catalog(DATA / fixture)
    assert catalog.outdated == {} and changed_inputs(catalog) == []


@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize(
    ("arguments", "goes"),
    [
        (["qwen"], lambda unit: True),
        (["--question", "same"], lambda unit: unit.question == "same"),
        (["--task", "a"], lambda unit: unit.task == "a"),
    ],
)
def test_remove_takes_a_model_a_question_or_a_task(
    arguments, goes, full, root, numgeom, monkeypatch
):
    def size():
        return sum(path.stat().st_size for path in root.rglob("*") if path.is_file())

    def flush(path):
        if size() > room:
            raise OSError(errno.ENOSPC, "No space left on device")

    before, room = units(root), size() if full else 1e9
    monkeypatch.setattr(files, "flush", flush)
    assert numgeom("remove", *arguments, "--warehouse", root, "--yes").code == 0
    assert units(root) == before - set(filter(goes, before))
    assert verify(root) == [] and outdated(root) == set()
    assert ("a" in read_catalog(root).stimuli.tasks) == ("a" not in arguments)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Name what to remove"),
        (["--question", "nxt"], "Did you mean 'next'?"),
        (["--question", "next", "--task", "c"], "no such task"),
        (["qwen", "--task", "a"], "--task takes no model"),
    ],
)
def test_remove_refuses_what_is_unclear(arguments, message, root, numgeom):
    before = snapshot(root)
    done = numgeom("remove", *arguments, "--warehouse", root, "--yes")
    assert done.code == 2 and message in done.err and snapshot(root) == before


def test_directions_may_be_any_tensor():
    vector = torch.arange(4.0, requires_grad=True)
    given = {"a": vector, "b": {1: vector.bfloat16()}, "c": [vector * 1]}
    for by_layer in read_directions(given).values():
        assert [rows.tolist() for rows in by_layer.values()] == [[[0, 1, 2, 3]]]
