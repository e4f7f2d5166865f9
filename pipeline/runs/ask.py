"""`ask` and `intervene`: check everything first, then compute what each model lacks."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from ..store.warehouse import Warehouse
from ..study.assembly import assemble_questions, has_sentences
from ..study.study import Study, as_study
from .extract import study_contents
from .needs import Need, Questions, Vectors
from .question_units import Asked, Editing, choose_tasks, read_directions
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
    contents = study_contents(study, sweep.root, replace, sentences=False)
    return sweep.fill(contents, [Questions(Asked(prompts, None))])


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
    prompts, named = assemble_questions(settings), settings.interventions.tasks
    sweep = start_sweep(study, warehouse, replace, max_memory, scheduler)
    sentences = has_sentences(settings) if named is None else bool(named)
    contents = study_contents(study, sweep.root, replace, sentences=sentences)
    tasks = choose_tasks(contents, named) if sentences else {}
    editing = Editing(settings.interventions.layers, tasks, settings.seed, own)
    vectors: list[Need] = [Vectors(at_study_layers=False, editing=editing)] if tasks else []
    return sweep.fill(contents, [*vectors, Questions(Asked(prompts, editing))])
