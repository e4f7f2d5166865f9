"""`run`: store all that a study describes, with each model loaded once, and analyse it."""

import gc
from collections.abc import Callable
from os import PathLike
from pathlib import Path

from ..messages import FailedModelsError
from ..models.heap import return_freed_memory
from ..store.warehouse import Warehouse
from ..study.assembly import assemble_questions, has_sentences
from ..study.study import Study, as_study
from .analyze import Analysis, raise_failures, run_analysis
from .ask import editing_of, uses_tasks
from .extract import fill, study_contents
from .needs import Need, Questions, Traces, Vectors
from .question_units import Questionnaire
from .sweep import Sweep, start_sweep
from .trace_units import Tracing


def run(
    study: Study | str | Path = "default",
    *,
    warehouse: str | PathLike[str] | None = None,
    replace: bool = False,
    max_memory: str | None = None,
    scheduler: str | None = None,
) -> Warehouse:
    """Store the vectors of a study's sentences and its questions' answers and edits, then analyse.

    A study that has `trace` is traced too. Only what is missing is computed, and each model is
    loaded once. A model that cannot answer gives its vectors alone. The arguments and the errors
    are those of `extract`; if some models fail, the others are analysed before the error is raised.
    """
    return run_sweep(start_sweep(as_study(study), warehouse, replace, max_memory, scheduler))


def run_sweep(sweep: Sweep, show: Callable[[Analysis], None] = lambda _: None) -> Warehouse:
    """`show` is given the analysis, even if an error follows."""
    errors = []
    try:
        store_study(sweep)
    except FailedModelsError as error:
        if len(sweep.failures) + len(sweep.left_out) == len(sweep.study._models):
            raise
        errors.append(str(error))
    gc.collect()  # the last model's weights, whose memory the analysis needs
    return_freed_memory()
    analysis = run_analysis(sweep.study, sweep.root, scheduler=sweep.scheduler, after_storing=True)
    show(analysis)
    try:
        raise_failures(analysis)
    except FailedModelsError as error:
        errors.append(str(error))
    if errors:
        raise FailedModelsError("\n".join(errors))
    return Warehouse(sweep.root)


def store_study(sweep: Sweep) -> None:
    study, settings = sweep.study, sweep.study._settings
    if not settings.questions:
        fill(sweep, study_contents(study, sweep.root, sweep.replace), [Vectors()])
        return
    prompts, sentences = (
        assemble_questions(settings),
        has_sentences(settings) or uses_tasks(settings),
    )
    contents = study_contents(
        study, sweep.root, sweep.replace, sentences=sentences, prompts=prompts, directions={}
    )
    editing = editing_of(settings, contents, {}, prompts, sweep.root)
    needs: list[Need] = [Questions(Questionnaire(prompts, editing))]
    if settings.trace:
        needs.append(Traces(Tracing(Questionnaire(prompts, None), settings.trace)))
    if sentences:
        vectors = Vectors(editing if editing and editing.tasks else None)
        fill(sweep, contents, [vectors, *needs], otherwise=[Vectors()])
    else:
        fill(sweep, contents, needs)
