"""`trace`: check everything first, then compute the answers and swaps that each model lacks."""

from os import PathLike
from pathlib import Path

from ..store.warehouse import Warehouse
from ..study.assembly import assemble_questions
from ..study.settings import TraceSettings
from ..study.study import Study, as_study
from .extract import fill, study_contents
from .needs import Questions, Traces
from .question_units import Questionnaire
from .sweep import start_sweep
from .trace_units import Tracing


def trace(
    study: Study | str | Path = "default",
    *,
    warehouse: str | PathLike[str] | None = None,
    replace: bool = False,
    max_memory: str | None = None,
    scheduler: str | None = None,
) -> Warehouse:
    """Store the answers, and how they move when a state, head or MLP is swapped (`traces`).

    The study's `trace` chooses the sites. Only what is missing is computed. The arguments and the
    errors are those of `extract`.
    """
    study = as_study(study)
    prompts = assemble_questions(study._settings)
    sweep = start_sweep(study, warehouse, replace, max_memory, scheduler)
    contents = study_contents(study, sweep.root, replace, sentences=False, prompts=prompts)
    asked = Questionnaire(prompts, None)
    tracing = Tracing(asked, study._settings.trace or TraceSettings())
    return fill(sweep, contents, [Questions(asked), Traces(tracing)])
