"""`ask` and `intervene`: check everything first, then compute what each model lacks."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from ..messages import InputError, notice, series
from ..stimuli.questions import Prompt
from ..store.contents import Contents
from ..store.datasets import INTERVENTIONS
from ..store.edit_versions import OWN, TASK, read_inputs
from ..store.records import read_models
from ..store.warehouse import Warehouse
from ..study.assembly import assemble_questions, has_sentences
from ..study.settings import StudySettings
from ..study.study import Study, as_study
from .extract import fill, study_contents
from .needs import Need, Questions, Vectors
from .question_units import Directions, Editing, Questionnaire, choose_tasks, read_directions
from .study_record import cycles_of
from .sweep import start_sweep


def ask(
    study: Study | str | Path = "default",
    *,
    warehouse: str | PathLike[str] | None = None,
    replace: bool = False,
    max_memory: str | None = None,
    scheduler: str | None = None,
) -> Warehouse:
    """Store how each model scores the choices of a study's questions, as the view `answers`.

    Only what is missing is computed. The arguments and the errors are those of `extract`.
    """
    study = as_study(study)
    prompts = assemble_questions(study._settings)
    sweep = start_sweep(study, warehouse, replace, max_memory, scheduler)
    contents = study_contents(study, sweep.root, replace, sentences=False, prompts=prompts)
    return fill(sweep, contents, [Questions(Questionnaire(prompts, None))])


def intervene(
    study: Study | str | Path = "default",
    *,
    directions: Mapping[str, Any] | None = None,
    warehouse: str | PathLike[str] | None = None,
    replace: bool = False,
    max_memory: str | None = None,
    scheduler: str | None = None,
) -> Warehouse:
    """Store the answers, and what each edit of the marked number does to them (`interventions`).

    Task vectors that the edits need are extracted first. `directions` adds edits of your own:
    each name maps to a vector, a matrix with a direction in each row, or a dict of those by layer.
    The other arguments and the errors are those of `extract`.
    """
    study = as_study(study)
    settings, own = study._settings, read_directions({} if directions is None else directions)
    prompts = assemble_questions(settings)
    sweep = start_sweep(study, warehouse, replace, max_memory, scheduler)
    contents = study_contents(
        study, sweep.root, replace, sentences=uses_tasks(settings), prompts=prompts, directions=own
    )
    editing = editing_of(settings, contents, own, prompts, sweep.root)
    needs: list[Need] = (
        [Vectors(editing, at_study_layers=False)] if editing and editing.tasks else []
    )
    return fill(sweep, contents, [*needs, Questions(Questionnaire(prompts, editing))])


def uses_tasks(settings: StudySettings) -> bool:
    """Whether any of the study's edits is made from a task's vectors."""
    named = settings.interventions.needed_tasks
    return has_sentences(settings) if named is None else bool(named)


def editing_of(
    settings: StudySettings,
    contents: Contents,
    directions: Directions,
    prompts: Sequence[Prompt],
    root: Path,
) -> Editing | None:
    """None if the study chooses no edits."""
    chosen = settings.interventions
    if not (chosen.needed_edits or directions):
        return None
    tasks = choose_tasks(contents, chosen.needed_tasks) if uses_tasks(settings) else {}
    cycles = cycles_of(settings, (prompt.format for prompt in prompts))
    edits = _not_taken(chosen.needed_edits, directions, root)
    return Editing(chosen.layers, tasks, settings.seed, directions, edits, cycles)


def _not_taken(edits: Sequence[str], directions: Directions, root: Path) -> list[str]:
    """A name holds one kind of rows in a warehouse: a user's directions, or the built-in edit."""
    parts = [
        part for record in read_models(root).records for part in record.parts_of(INTERVENTIONS)
    ]
    built_in = {
        name for p in parts if p.group == OWN for name in read_inputs(p.unit, p.inputs).versions
    }
    if clash := sorted(built_in.intersection(directions)):
        raise InputError(
            f"directions: {root} holds built-in edits with these names: {series(clash)}. "
            "Give your directions other names."
        )
    users = {*directions, *(part.group for part in parts)} - {OWN, TASK}
    if taken := [name for name in edits if name in users]:
        notice(
            f"These built-in edits are left out, as your own directions have their names: "
            f"{series(taken)}. To get the verdicts that need them, give your directions other "
            "names, and run `intervene` with a new --warehouse."
        )
    return [name for name in edits if name not in users]
