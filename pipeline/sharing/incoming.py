"""Vectors on their way into a warehouse, whatever file they came in."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from ..store.datasets import Unit
from ..store.records import ModelRecord, Part, StudyRecord

# What a source gives for each row. The rest of a stored row comes from its stimulus.
VECTOR_COLUMNS = ["task", "format", "number", "item", "tokens", "position", "vector"]


@dataclass(frozen=True)
class IncomingModel:
    record: ModelRecord  # without parts
    read_layer: Callable[[int], pl.DataFrame]  # one layer at a time keeps memory level
    # Its answers, edits and traces, which are taken file by file.
    units: dict[Part, Callable[[], pl.DataFrame]] = field(default_factory=dict)
    rules: dict[Unit, int] = field(default_factory=dict)  # of its vectors, if numgeom made them


@dataclass(frozen=True)
class Incoming:
    study: StudyRecord
    stimuli: pl.DataFrame
    corpus: dict[str, Any] | None
    models: list[IncomingModel]
    exported: bool  # else made elsewhere, with stimuli that may be described only in part
