"""`ask` and `intervene`: check everything first, then compute what each model lacks."""

import dataclasses
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ..messages import CannotAnswerError, InputError, notice
from ..store.contents import Contents
from ..store.warehouse import Warehouse
from ..study.assembly import assemble_questions, has_sentences
from ..study.study import Study, as_study
from .extract import study_contents
from .question_units import Asked, Editing, choose_tasks, read_directions
from .request import Request
from .sweep import Sweep, is_current, start_sweep, stored_record
from .vectors import check_vectors, compute_vectors

if TYPE_CHECKING:
    from .preparation import Prepared
    from .question_preparation import PreparedQuestions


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
    return _examine(sweep, contents, Asked(prompts, None))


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
    return _examine(sweep, contents, Asked(prompts, editing))


class _Lacking(NamedTuple):
    questions: "PreparedQuestions | None"
    vectors: "tuple[Request, Prepared] | None" = None


def _examine(sweep: Sweep, contents: Contents, asked: Asked) -> Warehouse:
    left_out: dict[str, str] = {}

    def leave_out(name: str, error: Exception) -> None:
        left_out[name] = f"{name} is left out, as {error}."
        notice(left_out[name])

    def check(request: Request) -> _Lacking | None:
        try:
            lacking = _check(request, asked)
        except CannotAnswerError as error:
            return leave_out(request.spec.name, error)
        if not any(lacking):
            notice(f"{request.spec.name}: nothing to do.")
        return lacking

    checked = sweep.check(contents, check)
    compute_vectors(sweep, [lacking.vectors for _, lacking in checked if lacking.vectors])
    jobs = [
        (request, lacking.questions)
        for request, lacking in checked
        if lacking.questions and request.spec.name not in sweep.failures
    ]
    if jobs:
        from .question_job import ask_model
        from .question_preparation import forecast_missing_units

        sweep.forecast(jobs, forecast_missing_units)
        sweep.run(ask_model, jobs, asked)
    for name, error in list(sweep.failures.items()):
        if isinstance(error, CannotAnswerError):  # its weights showed it
            leave_out(name, sweep.failures.pop(name))
    # Or they would count as unfinished for ever.
    answering = [name for name in contents.study.models if name not in left_out]
    if not answering:
        raise InputError(
            "No model of the study can answer. Name a causal or a masked model that was saved "
            "with its head, or change the questions."
        )
    study = dataclasses.replace(contents.study, models=answering)
    return sweep.finish(dataclasses.replace(contents, study=study))


def _check(request: Request, asked: Asked) -> _Lacking:
    prepared = _check_questions(request, asked)
    if not (asked.editing and asked.editing.tasks) or (
        prepared and not prepared.architecture.editable
    ):
        return _Lacking(prepared)
    stored = stored_record(request)
    if prepared:
        depth = prepared.architecture.depth
    else:
        assert stored and stored.n_layers
        depth = (stored.n_layers, stored.unreadable)
    spec = dataclasses.replace(
        request.spec, layers=asked.editing.layer_numbers(request.spec, depth)
    )
    for_vectors = dataclasses.replace(request, spec=spec)
    vectors = check_vectors(for_vectors)
    return _Lacking(prepared, (for_vectors, vectors) if vectors else None)


def _check_questions(request: Request, asked: Asked) -> "PreparedQuestions | None":
    """None if the model has it all, which needs no model and no network to tell."""
    spec, stored = request.spec, stored_record(request)
    if stored and stored.n_layers and 0 not in stored.unreadable and is_current(request, stored):
        depth = (stored.n_layers, stored.unreadable)
        if asked.editing:
            asked.editing.check_directions(spec, depth, stored.width)
        plan = request.plan_units(stored, asked.units(spec, depth))
        if not (plan.units or plan.conflicts) and plan.wanted == stored.wanted:
            return None
    from .question_preparation import prepare_questions  # torch loads only when there is work

    prepared = prepare_questions(request, asked)
    request.plan_units(stored, prepared.wanted)
    for text in prepared.notices:
        notice(text)
    return prepared
