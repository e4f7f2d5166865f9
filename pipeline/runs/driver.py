"""The order in which one model is loaded, locked and written, for every dataset.

The same function runs here and on a cluster's worker.
"""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice

from ..forward.passes import make_runner
from ..messages import counted, duration_text
from ..models.architecture import body_of
from ..models.kernels import exact_arithmetic
from ..models.loading import ONE_AT_A_TIME
from ..models.resources import check_disk
from ..store.contents import store_contents
from ..store.parts import read_part
from ..store.records import ModelRecord
from ..store.stimulus_set import current_rows
from ..store.writer import Addition, commit, set_aside, writing_model
from .job import Job, Loaded
from .model_record import updated_record
from .needs import Need
from .plan import Plan, checked_plan
from .preparation import forecast, plan_jobs, prepare_jobs
from .request import REPLACE_REMEDY, Request


def fill_model(request: Request, needs: Sequence[Need], jobs: Sequence[Job] | None = None) -> str:
    """Compute and store what the model lacks. Gives a line that says what was done.

    A cluster's worker is given no `jobs`, and prepares its own.
    """
    name, removed, added = request.spec.name, 0, 0
    with ONE_AT_A_TIME, exact_arithmetic():
        start = time.monotonic()
        jobs = prepare_jobs(request, needs) if jobs is None else jobs
        # Loading comes first, so that weights which are refused leave no trace in the warehouse.
        stored = request.stored()
        loaded = load(request, plan_jobs(request, jobs, stored), stored)
        with writing_model(request.root, name) as stored:
            for job in jobs:
                # Another process may have written since, even in another dtype.
                plan = checked_plan(request, job.plan, stored, locked=True)
                dtype = request.identity(stored).dtype
                if job not in loaded or dtype not in (None, loaded[job].budget.dtype):
                    loaded |= load(request, {job: plan} if plan.has_work else {}, stored)
                stored, rows = carry_out(request, job, stored, plan, loaded.get(job))
                removed, added = removed + plan.removed_rows, added + rows
    removal = f"removed {counted(removed, 'row')} and " if removed else ""
    took, remarks = duration_text(time.monotonic() - start), "".join(job.remark for job in jobs)
    return f"{name}: {removal}stored {counted(added, 'row')} in {took}.{remarks}"


def load(
    request: Request, plans: Mapping[Job, Plan], stored: ModelRecord | None
) -> dict[Job, Loaded]:
    """Load the weights once, and let each job find its shortcuts on them."""
    if not plans:
        return {}
    expected, loader = forecast(request, plans, stored), next(iter(plans))
    check_disk(expected.disk)
    model, architecture = loader.load(request, expected.budgets[loader]), loader.architecture
    body = body_of(model, architecture.top) if architecture.head else model
    loaded = {}
    for job, budget in expected.budgets.items():
        plain = Loaded(make_runner(body, architecture, budget), budget)
        loaded[job] = job.try_shortcuts(request, plans[job], model, plain)
    return loaded


def carry_out(
    request: Request, job: Job, stored: ModelRecord | None, plan: Plan, loaded: Loaded | None
) -> tuple[ModelRecord, int]:
    """Gives the model's new record, and the count of rows added. The caller holds its lock."""
    root, loaded = request.root, loaded if plan.has_work else None
    # Rows that are kept bring their history along, though their files are discarded.
    history = replace(plan, discard=[]) if plan.kept else plan
    record = updated_record(request, job.architecture, stored, history, loaded and loaded.runner)
    changes = job.compute(request, record, plan, loaded) if loaded else iter(())
    # Old rows go only once the first new ones exist, in case the model cannot compute them.
    first = list(islice(changes, 1)) if plan.discard or plan.thin else []
    store_contents(root, request.contents, replace=request.replace, remedy=REPLACE_REMEDY)
    set_aside(root, plan.foreign)
    commit(root, record, remove=plan.discard)
    if plan.thin:
        stimuli = request.contents.stimuli
        kept = (Addition(p.unit, current_rows(read_part(root, p), stimuli)) for p in plan.thin)
        commit(root, record, kept, remove=plan.thin)
    before = set(record.parts)
    for change in chain(first, changes):
        record.wanted = [unit for unit in record.wanted if unit not in change.settles]
        commit(root, record, change.add, change.remove)
    written = sum(part.rows for part in record.parts if part not in before)
    return record, written - sum(rows.height for rows in plan.kept.values())
