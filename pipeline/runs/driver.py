"""The order in which one model is loaded, locked and written, for every dataset.

The same function runs here and on a cluster's worker.
"""

import gc
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from weakref import WeakSet

from ..forward.passes import make_runner
from ..messages import collecting_notices, counted, duration_text, notice
from ..models.architecture import body_of
from ..models.heap import return_freed_memory
from ..models.kernels import exact_arithmetic
from ..models.loading import ONE_AT_A_TIME, load_weights
from ..models.resources import check_disk
from ..models.sources import fetch_weights, resolve_weights
from ..models.watching import Watch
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

_IN_MEMORY: WeakSet[object] = WeakSet()  # the models that this process has loaded, and not freed


def fill_model(request: Request, needs: Sequence[Need], jobs: Sequence[Job] | None = None) -> str:
    """Compute and store what the model lacks. Gives a line that says what was done.

    A cluster's worker is given no `jobs`, and prepares its own.
    """
    with ONE_AT_A_TIME, exact_arithmetic():
        start = time.monotonic()
        if (current := _as_it_is_now(request)) is not request:
            request, jobs = current, None
        with Watch(request.spec, request.weights) as watch:
            jobs = prepare_jobs(request, needs) if jobs is None else jobs
            removed, added = _fill(request, jobs, watch)
    removal = f"removed {counted(removed, 'row')} and " if removed else ""
    took, remarks = duration_text(time.monotonic() - start), "".join(job.remark for job in jobs)
    return f"{request.spec.name}: {removal}stored {counted(added, 'row')} in {took}.{remarks}"


def _as_it_is_now(request: Request) -> Request:
    """Hours may pass between a model's check and its turn, in which a trainer may write."""
    watch = Watch(request.spec, request.weights)
    if not watch.changed():
        return request
    if not (request.spec.folder or Path()).is_dir():
        raise watch.error()
    stored = request.stored()
    with collecting_notices():  # they have been given
        weights = resolve_weights(request.spec, [stored] if stored else [])
    current = replace(request, weights=weights)
    if current.identity(None) != request.identity(None):
        if stored and stored.parts and not request.differences(stored):
            raise watch.error()  # its needs were judged by rows that are now outdated
        notice(f"{request.spec.name} has changed since it was checked, and is read as it is now.")
    return current


def _fill(request: Request, jobs: Sequence[Job], watch: Watch) -> tuple[int, int]:
    """Gives the counts of rows removed and added."""
    # Loading comes first, so that weights which are refused leave no trace in the warehouse.
    stored, removed, added = request.stored(), 0, 0
    with watch.loading():
        loaded = load(request, plan_jobs(request, jobs, stored), stored)
    with writing_model(request.root, request.spec.name) as stored:
        for job in jobs:
            # Another process may have written since, even in another dtype.
            plan = checked_plan(request, job.plan, stored, locked=True)
            dtype = request.identity(stored).dtype
            is_loaded = job in loaded and dtype in (None, loaded[job].budget.dtype)
            if plan.has_work and not is_loaded:
                with watch.loading():
                    loaded |= load(request, {job: plan}, stored)
            stored, rows = carry_out(request, job, stored, plan, loaded.get(job), watch)
            removed, added = removed + plan.removed_rows, added + rows
    return removed, added


def load(
    request: Request, plans: Mapping[Job, Plan], stored: ModelRecord | None
) -> dict[Job, Loaded]:
    """Load the weights once, and let each job find its shortcuts on them."""
    if not plans:
        return {}
    if _IN_MEMORY:
        gc.collect()  # streaming, edits and swaps leave a model in a reference cycle
    return_freed_memory()
    expected, first = forecast(request, plans, stored), next(iter(plans))
    check_disk(expected.disk)
    architecture = first.architecture
    fetch_weights(request.spec, request.weights, architecture.files)
    model = load_weights(request.spec, architecture, expected.budgets[first])
    body = body_of(model, architecture.top) if architecture.head else model
    _IN_MEMORY.add(body)
    loaded = {}
    with collecting_notices() as notices:
        for job, budget in expected.budgets.items():
            plain = Loaded(make_runner(body, architecture, budget), budget)
            loaded[job] = job.try_shortcuts(request, plans[job], model, plain)
    for text in dict.fromkeys(notices):  # several jobs may drop the same shortcut
        notice(text)
    return loaded


def carry_out(
    request: Request,
    job: Job,
    stored: ModelRecord | None,
    plan: Plan,
    loaded: Loaded | None,
    watch: Watch | None = None,
) -> tuple[ModelRecord, int]:
    """Gives the model's new record, and the count of rows added. The caller holds its lock."""
    root, loaded = request.root, loaded if plan.has_work else None
    # Rows that are kept bring their history along, though their files are discarded.
    history = replace(plan, discard=[]) if plan.kept else plan
    record = updated_record(request, job.architecture, stored, history, loaded and loaded.runner)
    changes = job.compute(request, record, plan, loaded) if loaded else iter(())
    if watch and loaded:
        changes = watch.vouched(changes, streamed=loaded.budget.streamed)
    # Old rows go only once the first new ones exist, in case the model cannot compute them.
    first = list(islice(changes, 1)) if plan.discard or plan.thin else []
    store_contents(root, request.contents, replace=request.replace, remedy=REPLACE_REMEDY)
    set_aside(root, plan.foreign)
    commit(root, record, remove=plan.discard)
    if plan.thin:
        stimuli = request.contents.stimuli
        kept = (
            Addition(p.unit, current_rows(read_part(root, p), stimuli), rules=p.rules)
            for p in plan.thin
        )
        commit(root, record, kept, remove=plan.thin)
    before = set(record.parts)
    for change in chain(first, changes):
        record.wanted = [unit for unit in record.wanted if unit not in change.settles]
        commit(root, record, change.add, change.remove)
    written = sum(part.rows for part in record.parts if part not in before)
    return record, written - sum(rows.height for rows in plan.kept.values())
