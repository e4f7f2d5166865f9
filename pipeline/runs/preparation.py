"""All that can be known and refused about a model before its weights are loaded."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from huggingface_hub import constants

from ..forward.tokens import load_splitter
from ..messages import CannotAnswerError, duration_text, size_text
from ..models.components import with_site
from ..models.inspection import check_weights, inspect_model
from ..models.resources import Budget, emulates_bfloat16
from ..models.sources import pending_download
from ..store.records import ModelRecord
from .job import Inspected, Job
from .needs import Need
from .plan import Plan, checked_plan
from .request import Request


def inspect(request: Request, *, with_head: bool) -> Inspected:
    """Raises CannotAnswerError if the head is wanted, and the model can be asked nothing."""
    spec, weights = request.spec, request.weights
    if with_head and spec.settings.site:
        raise CannotAnswerError("with a `site` it is one part of a model")
    architecture = check_weights(spec, weights, inspect_model(spec, weights, answering=with_head))
    architecture = with_site(spec, architecture)
    splitter = load_splitter(spec, architecture)
    if architecture.head == "masked" and splitter.mask is None:
        raise CannotAnswerError("it is a masked model, and its tokenizer has no mask token")
    return Inspected(architecture, splitter)


def prepare_jobs(request: Request, needs: Sequence[Need]) -> list[Job]:
    model = inspect(request, with_head=any(need.uses_head for need in needs))
    return [job for need in needs if (job := need.prepare(request, model))]


def plan_jobs(request: Request, jobs: Sequence[Job], stored: ModelRecord | None) -> dict[Job, Plan]:
    """Of the jobs that have rows to compute. Refuses any conflict with the stored rows."""
    plans = {job: checked_plan(request, job.plan, stored) for job in jobs}
    return {job: plan for job, plan in plans.items() if plan.has_work}


class Forecast(NamedTuple):
    budgets: dict[Job, Budget]
    disk: list[tuple[Path, float, str]]  # folder, bytes, what
    text: str


def forecast(request: Request, plans: Mapping[Job, Plan], stored: ModelRecord | None) -> Forecast:
    """How the missing rows will be computed on this machine, and at what cost.

    The jobs share their weights, so all get one dtype, and all stream if one must.
    """
    first, *others = plans
    costs = [first.cost(request, plans[first], request.identity(stored).dtype or request.dtype)]
    dtype, device = costs[0].budget.dtype, costs[0].budget.device
    costs += [job.cost(request, plans[job], dtype) for job in others]
    streamed = any(cost.budget.streamed for cost in costs)
    direct = not streamed and any(cost.budget.direct for cost in costs)
    budgets = [replace(cost.budget, streamed=streamed, direct=direct) for cost in costs]
    download = pending_download(request.spec, request.weights, first.architecture.files)
    disk = [(Path(constants.HF_HUB_CACHE), download, "downloads")]
    disk += [(request.root, cost.size, cost.rows) for cost in costs]
    text = (
        f"{request.spec.name}: {' and '.join(cost.work for cost in costs)}, in {dtype} on {device}"
        f"{', one block at a time' if streamed else ''}. Expect "
        f"{size_text(download) if download else 'nothing'} to download, "
        f"{size_text(sum(cost.size for cost in costs))} on disk, "
        f"{size_text(max(budget.memory for budget in budgets))} of memory and about "
        f"{duration_text(sum(cost.seconds for cost in costs))}."
    )
    if dtype == "bfloat16" and emulates_bfloat16(device):
        text += ' This card emulates bfloat16, which is slow; dtype = "float16" would be faster.'
    return Forecast(dict(zip(plans, budgets, strict=True)), disk, text)
