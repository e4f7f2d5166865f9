"""A snapshot of what a warehouse holds, and which of it is finished."""

import json
import shlex
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from ...analyses.settings import paper_layer
from ..messages import InputError, counted, series
from ..stimuli.sampling import REAL, predates_rules
from .currency import DROPPED, DROPPED_TASK, LEFT_BEHIND, Currency, Reason
from .datasets import ANSWERS, DATASETS, EMBEDDINGS, INTERVENTIONS, NO_LAYER, TRACES, Unit
from .files import checksum, is_lfs_pointer
from .layout import HOME, PARTITION_KEYS, STIMULI_FILE, STUDY_FILE, record_path
from .records import FOLDER_PREFIX, ModelRecord, Part, StudyRecord, read_models, read_study
from .stimulus_set import DIGEST_MODULUS, Summary, read_summary

Partition = tuple[int, str]  # of vectors: layer, task

POINTER = "a Git LFS pointer"
PULL = "run `git lfs pull` in the repository"
_COMMANDS = {EMBEDDINGS: "extract", ANSWERS: "ask", INTERVENTIONS: "intervene", TRACES: "trace"}


def damage(root: Path, part: Part, *, thorough: bool) -> str | None:
    """What is wrong with a file, if anything. Only a thorough look reads it."""
    path = root / part.path
    try:
        size = path.stat().st_size
        if size != part.size or (thorough and checksum(path) != part.sha256):
            changed = "truncated" if size < part.size else "altered"
            return POINTER if is_lfs_pointer(path) else changed
    except FileNotFoundError:
        return "missing"
    return None


def finished_units(
    root: Path, record: ModelRecord, tasks: dict[str, list[int]]
) -> dict[Unit, list[Part]]:
    """The model's units whose files are there, and for vectors hold just the task's stimuli."""
    grouped: dict[Unit, list[Part]] = defaultdict(list)
    for part in record.parts:
        grouped[part.unit].append(part)
    return {
        unit: parts
        for unit, parts in sorted(grouped.items())
        if (unit.dataset != EMBEDDINGS or _totals(parts) == tasks.get(unit.task))
        and not any(damage(root, part, thorough=False) for part in parts)
    }


def _totals(parts: list[Part]) -> list[int]:
    return [sum(p.rows for p in parts), sum(p.digest for p in parts) % DIGEST_MODULUS]


def units_text(units: Iterable[Unit]) -> str:
    units, texts = list(units), []
    for dataset in DATASETS:
        own = [unit for unit in units if unit.dataset == dataset]
        layers = sorted({unit.layer for unit in own} - {NO_LAYER})
        kind = "task" if dataset == EMBEDDINGS else "question"
        if names := dict.fromkeys(getattr(unit, kind) for unit in own):
            texts.append(
                f"{dataset} for " * (dataset != EMBEDDINGS)
                + f"{counted(len(names), kind)} ({series(names, 4)})"
                + f" at layers {series(layers, 30)}" * bool(layers)
            )
    return "; ".join(texts)


def _narrowing(units: Sequence[Unit]) -> str:
    """What `units_text` leaves out, where the rest of a question may be right."""
    asked = [unit for unit in units if unit.question]
    if asked and all(unit.task for unit in asked):
        return f", in the subspaces of {series(sorted({unit.task for unit in asked}), 6)}"
    return f", in format {series(sorted({unit.format for unit in asked}), 6)}" * bool(asked)


def _remedy(reason: Reason, units: Collection[Unit]) -> str:
    datasets = {unit.dataset for unit in units}
    if len(datasets - {EMBEDDINGS}) > 1:  # a command that needs the answers stores them too
        datasets.discard(ANSWERS)
    commands = " and ".join(f"`numgeom {_COMMANDS[d]}`" for d in DATASETS if d in datasets)
    tasks = sorted({unit.task for unit in units})
    if reason.is_doubt:
        return (
            f"To check them, repeat {commands} for those models. If that finds wrong rows, add "
            "--replace to mend them."
        )
    if reason == DROPPED_TASK:
        return f"To delete them, run `{_removal('task', tasks)}`."
    if reason == DROPPED:
        return f"To delete them, repeat {commands} (or `run`) on the study with --replace."
    if reason == LEFT_BEHIND:
        return f"Run {commands} on the study with --replace, or `{_removal('task', tasks)}`."
    return f"To mend them, repeat {commands} for those models with --replace."


def _removal(kind: str, names: Iterable[str]) -> str:
    return shlex.join(["numgeom", "remove", *(w for name in names for w in (f"--{kind}", name))])


@dataclass(frozen=True)
class StoredModel:
    record: ModelRecord
    finished: dict[Unit, list[Part]]
    lacking: list[Unit]

    @property
    def unfinished(self) -> list[Partition]:
        """The vectors among what it lacks."""
        return [(unit.layer, unit.task) for unit in self.lacking if unit.dataset == EMBEDDINGS]

    @cached_property
    def finished_layers(self) -> list[int]:
        """The layers that hold every task."""
        return sorted({part.layer for part in self.parts(whole_layers=True)})

    def parts(self, dataset: str | None = EMBEDDINGS, *, whole_layers: bool) -> list[Part]:
        """The finished files of a dataset, or with None of all.

        `whole_layers` leaves out a layer that lacks a task, and a question's layer that lacks an
        edit or the answers.
        """
        broken = {unit.whole for unit in self.lacking} if whole_layers else set()
        return [
            part
            for unit, parts in self.finished.items()
            if dataset in (None, unit.dataset) and broken.isdisjoint([unit.whole, unit.answers])
            for part in parts
        ]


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

    def parts(self, dataset: str | None, *, whole_layers: bool) -> list[Part]:
        return [p for model in self.models for p in model.parts(dataset, whole_layers=whole_layers)]

    def awaits_pull(self, model: StoredModel) -> bool:
        absent = (part for part in model.record.parts if part.unit not in model.finished)
        return any(is_lfs_pointer(self.root / part.path) for part in absent)

    def misreadings(self) -> Iterator[str]:
        """One notice, while there are rows of release 0.1.0 that may be wrong."""
        records = [model.record for model in self.models if model.record.parts]
        unchecked = [f"the vectors of {record.name}" for record in records if record.is_unchecked]
        if records and REAL in self.stimuli.tasks and predates_rules(self.stimuli.corpus):
            unchecked.append(f"the frames of {REAL}")
        if unchecked:
            yield (
                f"numgeom 0.1.0 got some models and sentences wrong, and it stored these: "
                f"{series(unchecked)}. To check them, repeat the `numgeom extract` that made them. "
                "If that finds wrong rows, add --replace to mend them."
            )

    @cached_property
    def outdated(self) -> dict[str, dict[Part, Reason]]:
        """The files that no longer follow from their inputs, by model."""
        models = [(model.record, model.parts(None, whole_layers=False)) for model in self.models]
        return Currency(self.root, self.study, self.stimuli, models).outdated()

    def outdated_rows(self) -> Iterator[str]:
        """A warning for each reason, with the command that mends those rows."""
        for reason in dict.fromkeys(r for own in self.outdated.values() for r in own.values()):
            models = [name for name, own in self.outdated.items() if reason in own.values()]
            units = sorted(
                {p.unit for name in models for p, r in self.outdated[name].items() if r == reason}
            )
            yield (
                f"Some rows of {series(models, 6)} {'may be' if reason.is_doubt else 'are'} "
                f"outdated, as {reason.why}: "
                f"{units_text(units)}{_narrowing(units)}. {_remedy(reason, units)}"
            )

    def warnings(self) -> Iterator[str]:
        yield from self.misreadings()
        yield from self.outdated_rows()
        for model in self.models:
            if self.awaits_pull(model):
                yield f"{model.record.name} has Git LFS pointers in the place of files: {PULL}."
            elif model.lacking:
                yield (
                    f"{model.record.name} is unfinished, and what it lacks is left out: "
                    f"{units_text(model.lacking)}. `numgeom status` says how to finish it."
                )
        for name in self.not_started:
            yield f"{name} is unfinished: it has nothing yet. Repeat the command that began it."
        for path in self.unreadable:
            yield f"{path} is damaged, so its model is left out. Run `numgeom verify`."

    def model_rows(self, *, whole_layers: bool) -> list[dict[str, Any]]:
        """The content of the `models` view."""
        shown = [(m.record, m.parts(None, whole_layers=whole_layers)) for m in self.models]
        records = [record for record, parts in shown if parts]
        runs = {record.training[1] for record in records}
        twins = [record for record in records if record.identity.twin_seed is not None]
        return [
            {
                "model": record.name,
                "source": record.source,
                "revision": record.identity.weights,
                "n_layers": record.n_layers,
                "width": record.width,
                "paper_layer": None if record.n_layers is None else paper_layer(record.n_layers),
                "layers": sorted({p.layer for p in parts if p.dataset == EMBEDDINGS}),
                "pooling": record.identity.pooling,
                "dtype": record.identity.dtype,
                "start_token": record.identity.start_token,
                "twin_seed": record.identity.twin_seed,
                "twin_of": _trained_model(record, records),
                "device": ", ".join(record.devices) or None,
                "libraries": json.dumps(_library_versions(record)),
                "twins": [twin.name for twin in twins if _serves(twin, record)],
                "step": record.training[0],
                "series": _series(record, runs),
                "base": record.base,
                "adapter": record.identity.adapter,
                "site": record.identity.site,
                "chat": record.identity.chat,
                "system": record.identity.system,
                "chat_template": record.chat_template,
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


def _series(record: ModelRecord, runs: set[str | None]) -> str | None:
    """A model `run` beside `run@step10` is the end of the series `run`, though it has no step."""
    if record.identity.twin_seed is not None:
        return None
    return record.training[1] or (record.name if record.name in runs else None)


def _serves(twin: ModelRecord, trained: ModelRecord) -> bool:
    """Whether the twin is a control for this model, or for another checkpoint of it.

    Two folders may have one name by chance, so only a Hub source or a series ties them together.
    """
    ours, theirs = twin.identity, trained.identity
    from_hub = not any(
        (i.weights or FOLDER_PREFIX).startswith(FOLDER_PREFIX) for i in (ours, theirs)
    )
    one_run = twin.series is not None and twin.series == (trained.series or trained.name)
    one_shape = (twin.n_layers, twin.width) == (trained.n_layers, trained.width)
    if one_shape and (one_run or (from_hub and twin.source == trained.source)):
        ours = replace(ours, weights=theirs.weights, adapter=theirs.adapter)
    return replace(ours, twin_seed=None) == theirs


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
        f"{root} holds no finished vectors or answers. Run `numgeom extract` (or `make extract`) "
        "first, or name another folder with --warehouse."
    )


def require_three_keys(root: Path, study: StudyRecord) -> None:
    if tuple(study.partition_by) != PARTITION_KEYS:
        raise InputError(
            f"{root} is an export partitioned by {series(study.partition_by)}. "
            f"Run `numgeom import {root}` and use the warehouse that this fills."
        )


def read_catalog(root: Path) -> Catalog:
    study, stimuli, found = read_study(root), read_summary(root), read_models(root)
    if study is None or stimuli is None:
        path = root / (STUDY_FILE if study is None else STIMULI_FILE)
        if is_lfs_pointer(path):
            raise InputError(f"{path} is {POINTER}: {PULL}.")
        if not any(found):
            raise nothing_stored(root)
        raise InputError(f"{path} is missing or damaged. `numgeom verify` gives the remedy.")
    models = []
    for record in found.records:
        finished = finished_units(root, record, stimuli.tasks)
        tasks = [task for task in stimuli.tasks if record.tasks is None or task in record.tasks]
        wanted = [Unit(EMBEDDINGS, layer=n, task=task) for n in record.layers for task in tasks]
        wanted += record.wanted + [p.unit for p in record.parts if p.dataset != EMBEDDINGS]
        lacking = [unit for unit in dict.fromkeys(wanted) if unit not in finished]
        models.append(StoredModel(record, finished, lacking))
    return Catalog(root, study, stimuli, models, found.damaged)
