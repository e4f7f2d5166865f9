"""Asking and editing one model. The same function runs here and on a cluster's worker."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

import polars as pl
import torch

from ..forward.passes import make_runner
from ..forward.scoring import Scorer
from ..forward.scoring_shortcuts import choose_scorer
from ..forward.spans import Centroids, orthonormal
from ..messages import InputError, counted, duration_text
from ..models.architecture import body_of
from ..models.kernels import exact_arithmetic
from ..models.loading import ONE_AT_A_TIME, load_weights
from ..models.resources import Budget, check_disk
from ..models.sources import fetch_weights
from ..progress import progress
from ..store.catalog import damage, finished_units
from ..store.contents import store_contents
from ..store.datasets import ANSWERS, EMBEDDINGS, Unit
from ..store.layout import record_path
from ..store.parts import read_part, vectors_of
from ..store.records import ModelRecord, read_model
from ..store.writer import Addition, commit, set_aside, writing_model
from .model_record import updated_record
from .plan import Plan
from .question_preparation import (
    NOT_EDITABLE,
    PreparedQuestions,
    forecast_questions,
    prepare_questions,
    unit_work,
)
from .question_rows import Examination
from .question_units import OWN, TASK, Asked
from .request import REPLACE_REMEDY, Request


class Loaded(NamedTuple):
    scorer: Scorer
    budget: Budget


def ask_model(request: Request, asked: Asked, prepared: PreparedQuestions | None = None) -> str:
    """Compute and store what the model lacks. Gives a line that says what was done."""
    root, name, remark = request.root, request.spec.name, ""
    with ONE_AT_A_TIME, exact_arithmetic():
        start = time.monotonic()
        prepared = prepared or prepare_questions(request, asked)
        # Loading comes first, so that weights which are refused leave no trace in the warehouse.
        stored = read_model(record_path(root, name))
        loaded = load_scorer(request, prepared, stored, request.plan_units(stored, prepared.wanted))
        if loaded and loaded.scorer.runner.blocks is None and _layers(list(prepared.wanted)):
            answers = {u: inputs for u, inputs in prepared.wanted.items() if u.dataset == ANSWERS}
            prepared = replace(prepared, wanted=answers)
            remark = f" Its edits are left out, as {NOT_EDITABLE}."
        with writing_model(root, name) as stored:
            plan = request.plan_units(stored, prepared.wanted, locked=True)
            if loaded is None or request.identity(stored).dtype not in (None, loaded.budget.dtype):
                loaded = load_scorer(request, prepared, stored, plan)  # another has written since
            rows = fill_units(request, asked, prepared, stored, plan, loaded)
    removed = f"removed {counted(plan.removed_rows, 'row')} and " if plan.removed_rows else ""
    took = duration_text(time.monotonic() - start)
    return f"{name}: {removed}stored {counted(rows, 'row')} in {took}.{remark}"


def load_scorer(
    request: Request, prepared: PreparedQuestions, stored: ModelRecord | None, plan: Plan
) -> Loaded | None:
    if not plan.units:
        return None
    spec, architecture = request.spec, prepared.architecture
    expected = forecast_questions(request, prepared, plan.units, request.identity(stored).dtype)
    check_disk(expected.disk)
    fetch_weights(spec, request.weights, architecture.files)
    model = load_weights(spec, architecture, expected.budget)
    runner = make_runner(body_of(model, architecture.top), architecture, expected.budget)
    # Judged on all that is wanted, so that a resumed run takes the same shortcuts.
    prompts = [tokens for group in prepared.encoded.values() for tokens in group.values()]
    layers = _layers(list(prepared.wanted))
    depth = expected.budget.probe_depth(architecture, architecture.n_layers)
    scorer = choose_scorer(spec.name, model, runner, architecture, prompts, layers, depth)
    return Loaded(scorer, expected.budget)


def fill_units(
    request: Request,
    asked: Asked,
    prepared: PreparedQuestions,
    stored: ModelRecord | None,
    plan: Plan,
    loaded: Loaded | None,
) -> int:
    """Carry out the plan, and count the rows stored. The caller holds the model's lock."""
    runner = loaded.scorer.runner if loaded and plan.units else None
    record = updated_record(request, prepared.architecture, stored, plan, runner)
    changes = _compute(request, asked, prepared, record, plan.units, loaded) if loaded else iter(())
    # Old rows go only once the first new ones exist, in case the model cannot compute them.
    first = [next(changes)] if plan.removed_rows and plan.units else []
    store_contents(request.root, request.contents, replace=request.replace, remedy=REPLACE_REMEDY)
    set_aside(request.root, plan.foreign)
    commit(request.root, record, remove=plan.discard)
    rows = 0
    for source in (first, changes):
        for additions in source:
            commit(request.root, record, additions)
            rows += sum(addition.rows.height for addition in additions)
    return rows


def _layers(units: Sequence[Unit]) -> list[int]:
    return sorted({unit.layer for unit in units if unit.dataset != ANSWERS})


def _compute(
    request: Request,
    asked: Asked,
    prepared: PreparedQuestions,
    record: ModelRecord,
    units: Sequence[Unit],
    loaded: Loaded,
) -> Iterator[list[Addition]]:
    """The answers to a question in a format, then its edits layer by layer: what a crash loses."""
    total, done, share = sum(unit_work(prepared, unit) for unit in units), 0.0, 0.0
    with progress(request.spec.name) as report:

        def report_step(part: float) -> None:
            report((done + part * share) / total)

        for answers, group in groupby(units, key=lambda unit: unit.answers):
            own = list(group)
            examination = Examination(
                request.spec.name,
                loaded.scorer,
                prepared.encoded[answers],
                layers=_layers(own),
                pooling=request.spec.settings.pooling,
                seed=asked.editing.seed if asked.editing else 0,
                max_states=loaded.budget.chunk_rows // 2,  # a pass copies them
            )
            for whole, step in groupby(own, key=lambda unit: unit.whole):
                step = list(step)
                share = sum(unit_work(prepared, unit) for unit in step)
                if whole == answers:
                    rows = {answers: examination.answers(report_step)}
                else:
                    bases = {unit: _basis(request, asked, record, unit) for unit in step}
                    rows = examination.interventions(bases, report_step)
                yield [Addition(unit, rows[unit], prepared.wanted[unit]) for unit in step]
                done += share


def _basis(request: Request, asked: Asked, record: ModelRecord, unit: Unit) -> torch.Tensor | None:
    assert asked.editing is not None
    if unit.group == OWN:
        return None
    if unit.group != TASK:
        return orthonormal(torch.tensor(asked.editing.direction(unit.group, unit.layer)))
    vectors = Unit(EMBEDDINGS, layer=unit.layer, task=unit.task)
    own = replace(record, parts=[part for part in record.parts if part.unit == vectors])
    parts = finished_units(request.root, own, request.contents.summary.tasks).get(vectors)
    if not parts or any(damage(request.root, part, thorough=True) for part in parts):
        raise InputError(
            f"{record.name}: the vectors of task {unit.task} at layer {unit.layer} are damaged, or "
            "changed during this run. Run the same command again, with --replace."
        )
    rows = pl.concat(read_part(request.root, p, ["format", "number", "vector"]) for p in parts)
    rows = rows.filter(format=unit.format)
    return Centroids(rows["number"].to_list(), torch.tensor(vectors_of(rows))).span
