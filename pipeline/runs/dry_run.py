"""What each command would do with a model. No weights are downloaded."""

from dataclasses import replace

from ..forward.prompts import place
from ..forward.tokens import NO_TEXT, Splitter, load_splitter
from ..messages import CannotAnswerError, InputError, bullets, notice, series, size_text
from ..models.inspection import check_weights
from ..models.resources import check_disk
from ..study.assembly import assemble_questions
from ..study.settings import TraceSettings
from ..study.study import Study
from .ask import editing_of
from .job import Job
from .preparation import forecast, inspect
from .question_job import QuestionJob
from .question_preparation import NOT_EDITABLE, encode_questions
from .question_units import Questionnaire
from .request import Request
from .trace_job import prepare_traces
from .trace_units import Tracing
from .vector_job import VectorJob


def dry_run(study: Study, request: Request, vectors: VectorJob) -> None:
    """A fault of the model is an error. A lack of room is a notice: another machine may have it."""
    name = request.spec.name
    architecture = check_weights(request.spec, request.weights, vectors.architecture)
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
    commands: dict[str, list[Job]] = {}
    if vectors.targets:
        if request.spec.settings.chat:
            splitter = load_splitter(request.spec, architecture)
            text = splitter.wrap(request.contents.stimuli["text"][0]).text
            _show_chat(f"{name} gets the first sentence as", splitter, text)
        commands["extract"] = [replace(vectors, architecture=architecture)]
    try:
        commands |= _questions(study, request)
    except CannotAnswerError as error:
        notice(f"{name} cannot be asked, as {error}.")
    except InputError as error:  # the study may be meant for `extract` alone
        notice(f"numgeom ask or intervene would stop: {error}")
    commands["run"] = commands.get("extract", []) + commands.get(
        "intervene", commands.get("ask", [])
    )
    commands["run"] += commands.get("trace", [])[1:] if study._settings.trace else []
    for command, jobs in commands.items():
        _forecast(command, request, jobs)


def _show_chat(heading: str, splitter: Splitter, wrapped: str) -> None:
    assert splitter.chat is not None
    [pieces] = splitter.split([wrapped])
    tokens = [
        *(str(splitter.text.id_to_token(i)).removeprefix(NO_TEXT) for i in splitter.before),
        *map(splitter.chat.readable, pieces.tokens),
    ]
    notice(f"{heading}:\n  {splitter.chat.readable(wrapped)!r}\n  Tokens: {tokens}")


def _forecast(command: str, request: Request, jobs: list[Job]) -> None:
    stored = request.stored()
    plans = {job: job.plan(request, stored) for job in jobs}
    if conflicts := [conflict for plan in plans.values() for conflict in plan.conflicts]:
        if command == "extract":
            notice(f"The warehouse conflicts with this study:\n{bullets(conflicts)}")
        command += " --replace"
    if not (plans := {job: plan for job, plan in plans.items() if plan.has_work}):
        notice(f"numgeom {command}: nothing to do.")
        return
    try:
        expected = forecast(request, plans, stored)
        notice(f"numgeom {command}: {expected.text}")
        check_disk(expected.disk)
    except InputError as error:
        notice(f"numgeom {command} would stop here: {error}")


def _questions(study: Study, request: Request) -> dict[str, list[Job]]:
    settings, commands = study._settings, {}
    prompts = assemble_questions(settings) if settings.questions else []
    for question, last in {prompt.question: prompt for prompt in prompts}.items():
        right = series([last.choices[place].text for place in last.correct])
        notice(f"Question {question}, for example: {last.marked!r}, with the answer {right}.")
    model = inspect(request, with_head=True)
    architecture = model.architecture
    if prompts:
        editing = editing_of(settings, request.contents, {}, prompts, request.root)
        prepared, notices = encode_questions(request.spec, model, Questionnaire(prompts, editing))
        for text in notices:
            notice(text)
        if model.splitter.chat:
            for question, last in {
                p.question: p for own in prepared.encoded.values() for p in own
            }.items():
                text, _, (start, stop) = place(model.splitter, last)
                answered = text[:start] + last.choices[last.correct[0]].text + text[stop:]
                heading = f"{request.spec.name} gets question {question}, with its answer, as"
                _show_chat(heading, model.splitter, answered)
        commands["ask"] = [QuestionJob(architecture, [], prepared.without_edits())]
        if architecture.editable:
            commands["intervene"] = [QuestionJob(architecture, [], prepared)]
            tracing = Tracing(Questionnaire(prompts, None), settings.trace or TraceSettings())
            if traces := prepare_traces(request, model, tracing):
                commands["trace"] = [*commands["ask"], traces]
                for text in traces.notices:
                    notice(text)
    edits = ", and edited" if architecture.editable else f", but not edited, as {NOT_EDITABLE}"
    notice(f"{request.spec.name} can be asked as a {architecture.head} model{edits}.")
    return commands
