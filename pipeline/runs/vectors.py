"""The vectors that models lack: for `extract`, and for the task edits of `intervene`."""

from typing import TYPE_CHECKING

from ..messages import notice
from .request import Request
from .sweep import Sweep, is_current, stored_record

if TYPE_CHECKING:
    from .preparation import Prepared


def check_vectors(request: Request) -> "Prepared | None":
    """None if the model has them all, which needs no model and no network to tell."""
    stored = stored_record(request)
    if stored and stored.n_layers is not None and is_current(request, stored):
        plan = request.plan(stored, stored.n_layers, stored.unreadable)
        if plan.layers == stored.layers and not (plan.missing or plan.conflicts):
            return None
    from .preparation import prepare  # torch and transformers load only when there is work

    prepared = prepare(request.spec, request.weights, request.contents.stimuli)
    request.plan(stored, *prepared.architecture.depth)
    for text in prepared.notices:
        notice(text)
    return prepared


def compute_vectors(sweep: Sweep, jobs: list[tuple[Request, "Prepared"]]) -> None:
    if jobs:
        from .preparation import forecast_missing
        from .vector_job import extract_model

        sweep.forecast(jobs, forecast_missing)
        sweep.run(extract_model, jobs)
