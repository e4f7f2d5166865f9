"""Choosing edits, adding one, and renewing one: only what is missing is computed."""

import importlib
import sys
from dataclasses import replace

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from numgeom.analyses import edits
from numgeom.analyses.edits import registry
from numgeom.analyses.edits.registry import EDITS
from numgeom.pipeline import InputError, Study, Warehouse, intervene
from numgeom.pipeline.runs import question_rows
from numgeom.pipeline.runs.question_units import Editing, Questionnaire
from numgeom.pipeline.store.catalog import read_catalog
from numgeom.pipeline.store.datasets import INTERVENTIONS, Unit
from numgeom.pipeline.store.edit_versions import renewal, task_fingerprints
from numgeom.pipeline.store.verification import verify
from numgeom.pipeline.study.assembly import assemble_questions
from tests.support import asking_study, snapshot
from tests.surface import DATA

HALFWAY = """
from .declaration import Edit, Needs

HALFWAY = Edit(
    "halfway",
    "What does half of the difference do?",
    lambda base, donor, subspaces: (donor.state - base.state) / 2,
    needs=Needs.DONOR,
)
"""


def study(qwen, names=None):
    return asking_study(qwen, interventions={"layers": [2], "edits": names})


def stored(folder):
    return Warehouse(folder).sql(
        "FROM interventions WHERE model = 'qwen' AND layer = 2 "
        "ORDER BY question, format, edit, task, item, number, dose"
    )


@pytest.fixture
def passes(monkeypatch):
    """The count of edited passes in each call of the scorer."""
    counts, score = [], question_rows.score

    def counting(scorer, prompts, *more, **options):
        counts.extend([len(prompts)] if options.get("relative") else [])
        return score(scorer, prompts, *more, **options)

    monkeypatch.setattr(question_rows, "score", counting)
    return counts


@pytest.fixture
def new_file(tmp_path, monkeypatch):
    """The registry, as it is with one more file in its package."""
    (tmp_path / "more").mkdir()
    (tmp_path / "more" / "halfway.py").write_text(HALFWAY)
    monkeypatch.setattr(edits, "__path__", [*edits.__path__, str(tmp_path / "more")])
    found = importlib.reload(registry).EDITS
    registry.EDITS = EDITS  # the one that other modules have imported
    monkeypatch.setitem(EDITS, "halfway", found["halfway"])
    yield
    del sys.modules[f"{edits.__name__}.halfway"]


def test_a_study_gets_the_named_edits_and_later_the_rest(
    qwen, intervened_original, tmp_path, passes, capsys
):
    intervene(study(qwen, ["magnitude", "steer"]), warehouse=tmp_path)
    first = stored(tmp_path)
    assert set(first["edit"]) == {
        *("magnitude", "whole", "wrong_donor", "random", "steer", "steer_random"),
        *("as_linear", "as_log", "centroid", "as_shuffled"),
    }
    assert not (tmp_path / "embeddings").exists()
    intervene(study(qwen), warehouse=tmp_path)
    every = stored(tmp_path)
    assert_frame_equal(every, stored(intervened_original), abs_tol=2e-4)
    assert sum(passes) == every.height
    assert every.filter(pl.col("edit").is_in(first["edit"].implode())).equals(first)
    capsys.readouterr()
    for names in (None, "own"):  # a shorter list removes nothing
        intervene(study(qwen, names), warehouse=tmp_path)
    assert capsys.readouterr().err.count("nothing to do") == 1
    assert stored(tmp_path).equals(every) and sum(passes) == every.height
    assert verify(tmp_path) == []


def test_a_new_edit_is_one_file_and_is_computed_alone(qwen, intervened, new_file, passes):
    before, answers = stored(intervened), snapshot(intervened / "answers")
    intervene(study(qwen), warehouse=intervened)
    new, old = (
        stored(intervened).filter((pl.col("edit") == "halfway") == b) for b in (True, False)
    )
    assert old.equals(before) and snapshot(intervened / "answers") == answers
    whole = old.filter(edit="whole")
    assert sum(passes) == new.height == whole.height
    assert (new["margin"] - whole["margin"]).abs().max() > 1e-3
    assert verify(intervened) == []


def test_only_an_edit_whose_version_rose_is_redone(qwen, intervened, monkeypatch, passes, numgeom):
    before = stored(intervened)
    monkeypatch.setitem(EDITS, "input", replace(EDITS["whole"], name="input", version=2))
    assert "defines input otherwise" in numgeom("status", "--warehouse", intervened).err
    with pytest.raises(InputError, match="(?s)defined otherwise: input.*--replace"):
        intervene(study(qwen), warehouse=intervened)
    intervene(study(qwen), warehouse=intervened, replace=True)
    after, others = stored(intervened), pl.col("edit") != "input"
    assert after.filter(others).equals(before.filter(others))
    renewed, whole = (after.filter(edit=edit)["margin"].to_list() for edit in ("input", "whole"))
    assert renewed == pytest.approx(whole, abs=1e-4) and sum(passes) == len(whole)
    # The other layer and the other model still hold the earlier version.
    assert "defines input otherwise" in numgeom("status", "--warehouse", intervened).err


def test_an_altered_file_is_not_copied_into_a_new_one(qwen, intervened, new_file):
    for part in read_catalog(intervened).parts("interventions", whole_layers=True):
        content = (intervened / part.path).read_bytes()
        (intervened / part.path).write_bytes(content[:50] + b"wrong" + content[55:])
    with pytest.raises(InputError, match="is altered.*--replace"):
        intervene(study(qwen), warehouse=intervened)


def test_format_2_lacks_the_new_edits_and_nothing_else(new_file):
    old = Study(DATA / "format-2.toml", models=["any"])
    tasks = task_fingerprints(old.stimuli(), ["größer/als"])
    asked = Questionnaire(assemble_questions(old._settings), Editing([2], tasks, 0, {}))
    wanted = asked.units(old._models[0], (2, []))
    later = {"halfway", "wrong_donor", "context_free", "centroid"}
    later |= {name for name in EDITS if name.startswith("as_")}
    for model in read_catalog(DATA / "format-2").models:
        parts = model.record.parts_of("answers", "interventions")
        assert {part.unit for part in parts} == set(wanted)
        for part in parts:
            missing, outdated, _ = renewal(part.unit, part.inputs, wanted[part.unit])
            assert (set(missing), outdated) == (later if part.group == "own" else set(), [])


def test_an_unknown_edit_is_refused_with_the_study():
    with pytest.raises(InputError, match="interventions.edits.*'heldot'. Did you mean 'heldout'"):
        Study("default", interventions={"edits": ["whole", "heldot"]})


@pytest.mark.slow
def test_further_edits_that_were_cut_off_leave_the_model_unfinished(qwen, tmp_path, monkeypatch):
    folder = intervene(study(qwen, ["whole"]), warehouse=tmp_path / "some").path
    real, calls = question_rows.Examination.interventions, iter([1])

    def stopping(*arguments):
        if next(calls, None) is None:
            raise KeyboardInterrupt
        return real(*arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(question_rows.Examination, "interventions", stopping)
        intervene(study(qwen, ["own"]), warehouse=folder)
    assert "unfinished" in " ".join(read_catalog(folder).warnings())
    intervene(study(qwen, ["own"]), warehouse=folder)
    assert verify(folder) == [] and list(read_catalog(folder).warnings()) == []


@pytest.mark.slow
def test_an_import_may_hold_fewer_edits_but_not_more(qwen, tmp_path, numgeom):
    few, many = (
        intervene(study(qwen, names), warehouse=tmp_path / names[0]).path
        for names in (["whole"], ["own"])
    )
    before = stored(many)
    assert numgeom("import", few, "--warehouse", many).code == 0
    assert_frame_equal(stored(many), before)
    refused = numgeom("import", many, "--warehouse", few)
    assert refused.code == 2 and "edits that the stored ones lack" in refused.err


@pytest.mark.parametrize("tail", ['{"whole": ', "[1]", '{"whole": "new"}'])
def test_versions_that_cannot_be_read_match_no_study(tail):
    unit = Unit(INTERVENTIONS, "next", "digit", 2, group="own")
    assert renewal(unit, f"abc {tail}", "abc") is None
