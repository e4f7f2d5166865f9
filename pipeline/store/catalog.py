"""A snapshot of what a warehouse holds, and which of it is finished."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from ...analyses.settings import paper_layer
from ..messages import InputError, counted, series
from .files import checksum
from .layout import HOME, PARTITION_KEYS, STIMULI_FILE, STUDY_FILE, record_path
from .records import ModelRecord, Part, StudyRecord, model_files, read_model, read_study
from .stimulus_set import DIGEST_MODULUS, Summary, read_summary

Partition = tuple[int, str]  # layer, task


def damage(root: Path, part: Part, *, thorough: bool) -> str | None:
    """What is wrong with a file, if anything. Only a thorough look reads it."""
    try:
        size = (root / part.path).stat().st_size
        if size < part.size:
            return "truncated"
        if size > part.size or (thorough and checksum(root / part.path) != part.sha256):
            return "altered"
    except FileNotFoundError:
        return "missing"
    return None


def complete_partitions(
    root: Path, record: ModelRecord, tasks: dict[str, list[int]]
) -> dict[Partition, list[Part]]:
    """The model's partitions whose files are there and hold exactly the task's stimuli."""
    grouped: dict[Partition, list[Part]] = defaultdict(list)
    for part in record.parts:
        grouped[part.layer, part.task].append(part)
    return {
        (layer, task): parts
        for (layer, task), parts in grouped.items()
        if [sum(p.rows for p in parts), sum(p.digest for p in parts) % DIGEST_MODULUS]
        == tasks.get(task)
        and not any(damage(root, part, thorough=False) for part in parts)
    }


@dataclass(frozen=True)
class StoredModel:
    record: ModelRecord
    complete: dict[Partition, list[Part]]
    unfinished: list[Partition]

    @cached_property
    def finished_layers(self) -> list[int]:
        """The layers that hold every task."""
        started = {layer for layer, _ in self.complete}
        return sorted(started - {layer for layer, _ in self.unfinished})

    def parts(self, *, whole_layers: bool) -> list[Part]:
        return [
            part
            for (layer, _), parts in sorted(self.complete.items())
            if not whole_layers or layer in self.finished_layers
            for part in parts
        ]

    def unfinished_text(self) -> str:
        layers = sorted({layer for layer, _ in self.unfinished})
        tasks = dict.fromkeys(task for _, task in self.unfinished)
        return f"{counted(len(tasks), 'task')} ({series(tasks, 4)}) at layers {series(layers, 30)}"


@dataclass(frozen=True)
class Catalog:
    root: Path
    study: StudyRecord
    stimuli: Summary
    models: list[StoredModel]
    unreadable: list[Path]  # damaged model records

    @property
    def not_started(self) -> list[str]:
        return [name for name in self.study.models if not record_path(self.root, name).exists()]

    def warnings(self) -> Iterator[str]:
        for model in self.models:
            if model.unfinished:
                yield (
                    f"{model.record.name} is unfinished, and what it lacks is left out: "
                    f"{model.unfinished_text()}. `numgeom status` says how to finish it."
                )
        for name in self.not_started:
            yield f"{name} is unfinished: it has no vectors yet. Run `numgeom extract` again."
        for path in self.unreadable:
            yield f"{path} is damaged, so its model is left out. Run `numgeom verify`."

    def model_rows(self, *, whole_layers: bool) -> list[dict[str, Any]]:
        """The content of the `models` view."""
        shown = [(m.record, m.parts(whole_layers=whole_layers)) for m in self.models]
        records = [record for record, parts in shown if parts]
        return [
            {
                "model": record.name,
                "source": record.source,
                "revision": record.identity.weights,
                "n_layers": record.n_layers,
                "width": record.width,
                "paper_layer": None if record.n_layers is None else paper_layer(record.n_layers),
                "layers": sorted({part.layer for part in parts}),
                "pooling": record.identity.pooling,
                "dtype": record.identity.dtype,
                "start_token": record.identity.start_token,
                "twin_seed": record.identity.twin_seed,
                "twin_of": _trained_model(record, records),
                "device": ", ".join(record.devices) or None,
                "libraries": json.dumps(_library_versions(record)),
            }
            for record, parts in shown
            if parts
        ]


def _trained_model(twin: ModelRecord, records: list[ModelRecord]) -> str | None:
    if twin.identity.twin_seed is None:
        return None
    for record in records:
        differences = record.identity.differences(twin.identity)
        if record.identity.twin_seed is None and len(differences) == 1:
            return record.name
    return None


def _library_versions(record: ModelRecord) -> dict[str, str]:
    versions: dict[str, dict[str, None]] = defaultdict(dict)
    for run in record.libraries:
        for library, version in run.items():
            versions[library][version] = None
    return {library: ", ".join(found) for library, found in versions.items()}


def nothing_stored(root: Path) -> InputError:
    if not root.exists() and (HOME / root.name / STUDY_FILE).is_file():
        return InputError(f"{root} does not exist. Did you mean --warehouse {HOME / root.name}?")
    return InputError(
        f"{root} holds no finished vectors. Run `numgeom extract` (or `make extract`) first, "
        "or name another folder with --warehouse."
    )


def require_three_keys(root: Path, study: StudyRecord) -> None:
    if tuple(study.partition_by) != PARTITION_KEYS:
        raise InputError(
            f"{root} is an export partitioned by {series(study.partition_by)}. "
            f"Run `numgeom import {root}` and use the warehouse that this fills."
        )


def read_catalog(root: Path) -> Catalog:
    study, stimuli = read_study(root), read_summary(root)
    if study is None or stimuli is None:
        if not model_files(root):
            raise nothing_stored(root)
        name = STUDY_FILE if study is None else STIMULI_FILE
        raise InputError(f"{root / name} is missing or damaged. `numgeom verify` gives the remedy.")
    models, unreadable = [], []
    for path in model_files(root):
        record = read_model(path)
        if record is None:
            unreadable.append(path)
            continue
        complete = complete_partitions(root, record, stimuli.tasks)
        tasks = [task for task in stimuli.tasks if record.tasks is None or task in record.tasks]
        wanted = [(layer, task) for layer in record.layers for task in tasks]
        models.append(StoredModel(record, complete, [p for p in wanted if p not in complete]))
    return Catalog(root, study, stimuli, models, unreadable)
