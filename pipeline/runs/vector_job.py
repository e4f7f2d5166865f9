"""The dataset `embeddings`: the vectors that one model lacks, and how they are computed."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from ...analyses.inference.cautions import Caution, check_design, for_models
from ..forward.batches import sequence_of, split_chunks
from ..forward.passes import read_vectors
from ..forward.shortcuts import choose_shortcuts
from ..forward.tokens import Target, find_targets
from ..messages import InputError, counted, series
from ..models.components import loaded_components
from ..models.resources import expected_seconds, plan_budget, stored_bytes
from ..progress import progress
from ..stimuli.schema import describe
from ..store.datasets import EMBEDDINGS, Unit
from ..store.parts import with_vectors
from ..store.records import ModelRecord
from ..store.writer import Addition
from ..study.models import UNREADABLE
from .job import Change, Cost, Inspected, Job, Loaded
from .old_rows import fault_of_adapter
from .plan import Plan, plan_vectors
from .request import Request


@dataclass(eq=False)
class VectorJob(Job):
    layers: list[int]
    targets: list[Target]  # one for each stimulus

    def plan(self, request: Request, stored: ModelRecord | None) -> Plan:
        return plan_vectors(
            request, stored, self.layers, lambda _: fault_of_adapter(self.architecture)
        )

    def _missing(self, request: Request, plan: Plan) -> tuple[pl.DataFrame, list[Target]]:
        needed = plan.is_missing(request.contents.stimuli)
        return request.contents.stimuli.filter(needed), [self.targets[i] for i in needed.arg_true()]

    def cost(self, request: Request, plan: Plan, dtype: str | None) -> Cost:
        architecture, layers = self.architecture, plan.missing_layers
        _, targets = self._missing(request, plan)
        budget = plan_budget(
            request.spec,
            architecture,
            dtype=dtype,
            rows=len(targets),
            layers=len(layers),
            max_memory=request.max_memory,
        )
        chunks = split_chunks(
            targets,
            "tree" if architecture.looks_causal else "whole",
            max_tokens=budget.chunk_tokens,
            max_rows=budget.chunk_rows,
        )
        seconds = expected_seconds(architecture, budget, sum(n for _, n in chunks), max(layers))
        work = f"{counted(len(targets), 'sentence')} at {counted(len(layers), 'layer')}"
        return Cost(
            budget, work, seconds, stored_bytes(architecture, plan.missing_vectors), "vectors"
        )

    def try_shortcuts(self, request: Request, plan: Plan, model: Any, plain: Loaded) -> Loaded:
        name, architecture = request.spec.name, self.architecture
        depth = plain.budget.probe_depth(architecture, max(plan.layers))
        runner = choose_shortcuts(name, plain.runner, architecture, self.targets, depth)
        if site := request.spec.settings.site:
            found = loaded_components(runner.body, runner.blocks, architecture, runner.device)
            if absent := [k for k in plan.layers if not found[k].has(site)]:
                raise InputError(
                    f"At layer {series(absent)}, {name} {request.spec.why_unread}. Choose other "
                    "`layers`, or another `site`."
                )
            runner = replace(runner, components=found, site=site)
        return plain._replace(runner=runner)

    def compute(
        self, request: Request, record: ModelRecord, plan: Plan, loaded: Loaded
    ) -> Iterator[Change]:
        runner, budget = loaded.runner, loaded.budget
        stimuli, targets = self._missing(request, plan)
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
                yield Change(_additions(plan, rows, vectors))
                del vectors  # or two chunks would be in memory at once
                done += tokens


def prepare_vectors(request: Request, model: Inspected, layers: list[int]) -> VectorJob:
    spec, stimuli, architecture = request.spec, request.contents.stimuli, model.architecture
    if not layers:
        raise InputError(f"{spec.name} {UNREADABLE} at each of its layers.")
    targets, notices = find_targets(spec, model.splitter, stimuli, causal=architecture.looks_causal)
    if (
        unread := architecture.without_site[:-1] or architecture.unreadable
    ) and spec.layers == "all":
        notices.append(
            f"{spec.name} {spec.why_unread} at these layers, which are left out: {series(unread)}."
        )
    cautions = _cautions(stimuli, targets, architecture.looks_causal) if targets else []
    return VectorJob(architecture, notices + for_models([(spec.name, cautions)]), layers, targets)


def _cautions(stimuli: pl.DataFrame, targets: list[Target], causal: bool) -> list[Caution]:
    """Sentences give identical vectors where the model sees the same tokens."""
    labels: dict[tuple, int] = {}
    seen = (
        (number, target.read, sequence_of(target, "prefix" if causal else "whole"))
        for number, target in zip(stimuli["number"], targets, strict=True)
    )
    rows = stimuli.drop("text").with_columns(  # `assemble` has checked the texts
        position=pl.Series([target.read.start for target in targets], dtype=pl.Int32),
        n_tokens=pl.Series([len(target.read) for target in targets], dtype=pl.Int32),
        seen_as=pl.Series([labels.setdefault(key, len(labels)) for key in seen], dtype=pl.Int64),
    )
    return check_design(rows.sort("format", "task", "number", "item"))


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
