"""Extracting one model. The same function runs here and on a cluster's worker."""

import time
from collections.abc import Iterator

import numpy as np
import polars as pl

from ..forward.batches import split_chunks
from ..forward.passes import Runner, make_runner, read_vectors
from ..forward.shortcuts import choose_shortcuts
from ..messages import InputError, counted, duration_text
from ..models.kernels import exact_arithmetic
from ..models.loading import ONE_AT_A_TIME, load_weights
from ..models.resources import Budget, check_disk
from ..models.sources import fetch_weights
from ..progress import progress
from ..stimuli.schema import describe
from ..store.contents import store_contents
from ..store.datasets import EMBEDDINGS, Unit
from ..store.layout import record_path
from ..store.parts import read_part, with_vectors
from ..store.records import ModelRecord, read_model
from ..store.stimulus_set import current_rows
from ..store.writer import Addition, commit, set_aside, writing_model
from .model_record import updated_record
from .plan import Plan
from .preparation import Prepared, forecast, prepare
from .request import REPLACE_REMEDY, Request


def extract_model(request: Request, prepared: Prepared | None = None) -> str:
    """Compute and store what the model lacks. Gives a line that says what was done."""
    root, spec = request.root, request.spec
    with ONE_AT_A_TIME, exact_arithmetic():
        start = time.monotonic()
        prepared = prepared or prepare(spec, request.weights, request.contents.stimuli)
        depth = prepared.architecture.depth
        # Loading comes first, so that weights which are refused leave no trace in the warehouse.
        stored = read_model(record_path(root, spec.name))
        loaded = load_model(request, prepared, stored, request.plan(stored, *depth))
        with writing_model(root, spec.name) as stored:
            plan = request.plan(stored, *depth, locked=True)  # another may have written meanwhile
            dtype = request.identity(stored).dtype
            if loaded is None or dtype not in (None, loaded[1].dtype):
                loaded = load_model(request, prepared, stored, plan)
            fill_model(request, prepared, stored, plan, loaded)
    removed = f"removed {counted(plan.removed_rows, 'row')} and " if plan.removed_rows else ""
    took = duration_text(time.monotonic() - start)
    return f"{spec.name}: {removed}stored {counted(plan.missing_vectors, 'row')} in {took}."


def load_model(
    request: Request, prepared: Prepared, stored: ModelRecord | None, plan: Plan
) -> tuple[Runner, Budget] | None:
    if not plan.missing:
        return None
    expected = forecast(request, prepared, plan, request.identity(stored).dtype)
    check_disk(expected.disk)
    fetch_weights(request.spec, request.weights, prepared.architecture.files)
    body = load_weights(request.spec, prepared.architecture, expected.budget)
    runner = make_runner(body, prepared.architecture, expected.budget)
    depth = expected.budget.probe_depth(prepared.architecture, max(plan.layers))
    runner = choose_shortcuts(
        request.spec.name, runner, prepared.architecture, prepared.targets, depth
    )
    return runner, expected.budget


def fill_model(
    request: Request,
    prepared: Prepared,
    stored: ModelRecord | None,
    plan: Plan,
    loaded: tuple[Runner, Budget] | None,
) -> None:
    """Carry out the plan, storing chunk by chunk. The caller holds the model's lock."""
    runner = loaded[0] if loaded and plan.missing else None
    record = updated_record(request, prepared.architecture, stored, plan, runner)
    chunks = _compute(request, prepared, plan, *loaded) if loaded and plan.missing else iter(())
    # Old rows go only once the first new ones exist, in case the model cannot compute them.
    first = next(chunks, None) if plan.removed_rows else None
    store_contents(request.root, request.contents, replace=request.replace, remedy=REPLACE_REMEDY)
    set_aside(request.root, plan.foreign)
    commit(request.root, record, remove=plan.discard)
    _thin(request, record, plan)
    if first is not None:
        commit(request.root, record, first)
    for additions in chunks:
        commit(request.root, record, additions)


def _thin(request: Request, record: ModelRecord, plan: Plan) -> None:
    """Rewrite the files that hold both outdated and current rows."""
    root, stimuli = request.root, request.contents.stimuli
    kept = (Addition(p.unit, current_rows(read_part(root, p), stimuli)) for p in plan.thin)
    if plan.thin:
        commit(root, record, kept, remove=plan.thin)


def _compute(
    request: Request, prepared: Prepared, plan: Plan, runner: Runner, budget: Budget
) -> Iterator[Iterator[Addition]]:
    needed = plan.is_missing(request.contents.stimuli)
    targets = [prepared.targets[index] for index in needed.arg_true()]
    stimuli = request.contents.stimuli.filter(needed)
    chunks = list(
        split_chunks(
            targets, runner.layout, max_tokens=budget.chunk_tokens, max_rows=budget.chunk_rows
        )
    )
    total, done = sum(tokens for _, tokens in chunks), 0
    with progress(request.spec.name) as report:

        def report_chunk(share: float) -> None:
            report((done + share * tokens) / total)

        for span, tokens in chunks:
            chunk = targets[span.start : span.stop]
            rows = stimuli[span.start : span.stop].with_columns(
                tokens=pl.Series([target.tokens for target in chunk], dtype=pl.List(pl.String)),
                position=pl.Series([target.read.start for target in chunk]),
            )
            vectors = read_vectors(runner, chunk, plan.missing_layers, report_chunk)
            _check_usable(request.spec.name, budget.dtype, plan, rows, vectors)
            yield _additions(plan, rows, vectors)
            del vectors  # or two chunks would be in memory at once
            done += tokens


def _check_usable(
    name: str, dtype: str, plan: Plan, rows: pl.DataFrame, vectors: np.ndarray
) -> None:
    for layer, matrix in zip(plan.missing_layers, vectors, strict=True):
        unusable = ~np.isfinite(matrix).all(axis=1) | ~matrix.any(axis=1)
        if unusable.any():
            row = rows.row(int(unusable.argmax()), named=True)
            remedy = "Check its weights." if dtype == "float32" else 'Set dtype = "float32".'
            raise InputError(
                f"{name} gives a vector that is not finite, or all zero, in {dtype} at layer "
                f"{layer} ({describe(row)}). It was not stored. {remedy}"
            )


def _additions(plan: Plan, rows: pl.DataFrame, vectors: np.ndarray) -> Iterator[Addition]:
    for (task,), of_task in rows.with_row_index().group_by("task", maintain_order=True):
        for layer, matrix in zip(plan.missing_layers, vectors, strict=True):
            if (layer, task) in plan.missing:
                new = of_task.filter(
                    pl.col("stimulus_id").is_in(plan.missing[layer, task].implode())
                )
                if new.height:
                    unit = Unit(EMBEDDINGS, layer=layer, task=task)
                    yield Addition(unit, with_vectors(new, matrix[new["index"].to_numpy()]))
