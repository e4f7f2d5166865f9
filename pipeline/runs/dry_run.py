"""What `extract`, `ask` and `intervene` would do with a model. No weights are downloaded."""

from collections.abc import Callable
from dataclasses import replace

from ..messages import CannotAnswerError, InputError, bullets, notice, series, size_text
from ..models.inspection import check_weights
from ..models.resources import check_disk
from ..store.records import ModelRecord
from ..study.assembly import assemble_questions
from ..study.study import Study
from .plan import make_plan, plan_units
from .preparation import Forecast, Prepared, forecast
from .question_preparation import (
    NOT_EDITABLE,
    forecast_questions,
    prepare_head,
    prepare_questions,
)
from .question_units import Asked, Editing, choose_tasks
from .request import Request
from .sweep import stored_record


def dry_run(study: Study, request: Request, prepared: Prepared) -> None:
    """A fault of the model is an error. A lack of room is a notice: another machine may have it."""
    name, stored = request.spec.name, stored_record(request)
    architecture = check_weights(request.spec, request.weights, prepared.architecture)
    for text in architecture.notices:
        notice(text)
    adapter = f", as an adapter of {request.weights.base.name}" * bool(request.weights.adapter)
    notice(
        f"{name}: {architecture.config.model_type} with layers 0 to {architecture.n_layers} of "
        f"width {architecture.width:,}{adapter}."
    )
    held, streamed = (
        size_text(4 * count)
        for count in (architecture.parameters, architecture.streamed_parameters)
    )
    notice(
        f"{name} cannot be streamed, as {architecture.unstreamable}."
        if architecture.unstreamable
        else f"{name} can be streamed, with {streamed} of its {held} in memory (in float32)."
    )
    steps = [_extraction(request, replace(prepared, architecture=architecture), stored)]
    try:
        steps += _questions(study, request, stored)
    except CannotAnswerError as error:
        notice(f"{name} cannot be asked, as {error}.")
    except InputError as error:  # the study may be meant for `extract` alone
        notice(f"numgeom ask or intervene would stop: {error}")
    for command, expect in filter(None, steps):
        try:
            expected = expect()
            notice(f"numgeom {command}: {expected.text if expected else 'nothing to do.'}")
            check_disk(expected.disk if expected else [])
        except InputError as error:
            notice(f"numgeom {command} would stop here: {error}")


Step = tuple[str, Callable[[], Forecast | None]]  # a command, and its forecast


def _extraction(request: Request, prepared: Prepared, stored: ModelRecord | None) -> Step | None:
    contents, identity = request.contents, request.identity(stored)
    if contents.stimuli.is_empty():
        return None
    layers = request.spec.layer_numbers(*prepared.architecture.depth)
    asked = (layers, contents.stimuli, contents.summary.tasks)
    plan = make_plan(request.root, request.spec.name, stored, identity, *asked, thorough=False)
    if plan.conflicts:
        notice(f"The warehouse conflicts with this study:\n{bullets(plan.conflicts)}")
    command = "extract" + " --replace" * bool(plan.conflicts)
    return (
        command,
        lambda: forecast(request, prepared, plan, identity.dtype) if plan.missing else None,
    )


def _questions(study: Study, request: Request, stored: ModelRecord | None) -> list[Step]:
    settings, name, steps = study._settings, request.spec.name, []
    if settings.questions:
        tasks = choose_tasks(request.contents, settings.interventions.tasks)
        editing = Editing(settings.interventions.layers, tasks, settings.seed, {})
        prompts = assemble_questions(settings)
        for question, last in {prompt.question: prompt for prompt in prompts}.items():
            right = series([last.choices[place].text for place in last.correct])
            notice(f"Question {question}, for example: {last.marked!r}, with the answer {right}.")
        prepared = prepare_questions(request, Asked(prompts, editing))
        architecture, identity = prepared.architecture, request.identity(stored)
        for text in prepared.notices[len(architecture.notices) :]:
            notice(text)
        plan = plan_units(request.root, name, stored, identity, prepared.wanted, thorough=False)

        def step(command: str, units: list) -> Step:
            command += " --replace" * bool(plan.conflicts)
            return (
                command,
                lambda: (
                    forecast_questions(request, prepared, units, identity.dtype) if units else None
                ),
            )

        steps.append(step("ask", [unit for unit in plan.units if unit == unit.answers]))
        steps += [step("intervene", plan.units)] * architecture.editable
    else:
        architecture, _ = prepare_head(request.spec, request.weights)
    edits = ", and edited" if architecture.editable else f", but not edited, as {NOT_EDITABLE}"
    notice(f"{name} can be asked as a {architecture.head} model{edits}.")
    return steps
