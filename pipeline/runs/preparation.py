"""All that can be known and refused about a model before its weights are loaded."""

from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl
from huggingface_hub import constants

from ...analyses.inference.cautions import Caution, check_design, for_models
from ..forward.batches import sequence_of, split_chunks
from ..forward.tokens import Target, find_targets, load_splitter
from ..messages import counted, duration_text, series, size_text
from ..models.architecture import Architecture
from ..models.inspection import check_weights, inspect_model
from ..models.resources import Budget, expected_seconds, plan_budget, stored_bytes
from ..models.sources import Weights, pending_download
from ..store.records import ModelRecord
from ..study.models import UNREADABLE, ModelSpec
from .plan import Plan
from .request import Request


@dataclass(frozen=True)
class Prepared:
    architecture: Architecture
    targets: list[Target]  # one for each stimulus
    notices: list[str]
    dtype: str | None = None  # once a forecast has named it


@dataclass(frozen=True)
class Forecast:
    budget: Budget
    disk: list[tuple[Path, float, str]]  # folder, bytes, what
    text: str


def prepare(spec: ModelSpec, weights: Weights, stimuli: pl.DataFrame) -> Prepared:
    prepared = prepare_tokens(spec, weights, stimuli)
    architecture = check_weights(spec, weights, prepared.architecture)
    notices = [*architecture.notices, *prepared.notices]
    return replace(prepared, architecture=architecture, notices=notices)


def prepare_tokens(spec: ModelSpec, weights: Weights, stimuli: pl.DataFrame) -> Prepared:
    architecture = inspect_model(spec, weights)
    splitter = load_splitter(spec, architecture)
    targets, notices = find_targets(spec, splitter, stimuli, causal=architecture.looks_causal)
    if architecture.unreadable and spec.layers == "all":
        notices.append(
            f"{spec.name} {UNREADABLE} at these layers, which are left out: "
            f"{series(architecture.unreadable)}."
        )
    cautions = _cautions(stimuli, targets, architecture.looks_causal) if targets else []
    return Prepared(architecture, targets, notices + for_models([(spec.name, cautions)]))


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


def forecast_missing(
    request: Request, prepared: Prepared, stored: ModelRecord | None
) -> Forecast | None:
    plan, dtype = request.plan(stored, *prepared.architecture.depth), request.identity(stored).dtype
    return forecast(request, prepared, plan, dtype) if plan.missing else None


def forecast(request: Request, prepared: Prepared, plan: Plan, dtype: str | None) -> Forecast:
    """How the missing vectors will be computed on this machine, and at what cost."""
    architecture, layers = prepared.architecture, plan.missing_layers
    targets = [prepared.targets[i] for i in plan.is_missing(request.contents.stimuli).arg_true()]
    budget = plan_budget(
        request.spec,
        architecture,
        dtype=dtype or prepared.dtype,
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
    download = pending_download(request.spec, request.weights, architecture.files)
    stored = stored_bytes(architecture, plan.missing_vectors)
    work = f"{counted(len(targets), 'stimulus', 'stimuli')} at {counted(len(layers), 'layer')}"
    text = forecast_text(request.spec.name, work, budget, download, stored, seconds)
    disk = [
        (Path(constants.HF_HUB_CACHE), download, "downloads"),
        (request.root, stored, "vectors"),
    ]
    return Forecast(budget, disk, text)


def forecast_text(
    name: str, work: str, budget: Budget, download: float, stored: float, seconds: float
) -> str:
    return (
        f"{name}: {work}, in {budget.dtype} on {budget.device}"
        f"{', one block at a time' if budget.streamed else ''}. Expect "
        f"{size_text(download) if download else 'nothing'} to download, "
        f"{size_text(stored)} on disk, "
        f"{size_text(budget.memory)} of memory and about {duration_text(seconds)}."
    )
