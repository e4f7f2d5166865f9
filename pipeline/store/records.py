"""The JSON records of a warehouse: one of the study, and one for each model."""

import json
from dataclasses import asdict, dataclass, field, replace
from importlib.metadata import version
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple
from urllib.parse import unquote

from pydantic import TypeAdapter, ValidationError

from ..messages import InputError
from ..names import encode
from ..study.checkpoints import Training, read_again, read_step, series_of
from .datasets import EMBEDDINGS, NO_LAYER, Unit
from .files import read_json, write_json
from .layout import (
    FORMAT_VERSION,
    MODELS,
    PARTITION_KEYS,
    STUDY_FILE,
    model_folders,
    record_path,
)
from .scopes import Scope

RULES = 1  # by which this release computes rows; see `corrections`
FOLDER_PREFIX = "sha256:"  # tells the fingerprint of a folder from a commit
_STEPS_READ = "steps_read"  # marks a record whose step and series need no correction
_CHECKED = "checked by numgeom"
MISREADINGS = {
    "layers": "each layer but the last holds the states of the next one",
    "adapter": "its adapter was ignored, or applied to weights that may hold it already",
    "tokens": "its tokenizer's dropout chose the tokens at random",
}


@dataclass(frozen=True)
class Identity:
    """What decides a model's vectors. One name never holds two identities."""

    weights: str | None  # a commit, or the fingerprint of a folder; None for outside vectors
    pooling: str | None = None
    dtype: str | None = None
    start_token: bool = False
    twin_seed: int | None = None
    adapter: str | None = None  # like `weights`, which are then its base's
    correction: str | None = None  # a key of MISREADINGS, if 0.1.0 misread such a model
    chat: bool = False
    system: str | None = None
    site: str | None = None  # the component whose output is stored in place of the state

    def differences(self, new: "Identity") -> list[str]:
        """In words. If `new` leaves the dtype open, any stored one fits."""
        found = [
            f"{key} was {old}, and is now {getattr(new, key)}"
            for key, old in asdict(self).items()
            if old != getattr(new, key) and (key != "dtype" or new.dtype is not None)
            if key != "correction"
        ]
        if self.correction != new.correction and self.weights == new.weights:
            reason = MISREADINGS.get(self.correction or new.correction or "", "its record says")
            found.append(f"numgeom 0.1.0 misread it, as {reason}")
        return found


@dataclass(frozen=True)
class Part:
    """One immutable file of a unit. Format 1 has only the fields that vectors need."""

    path: str  # relative to the warehouse
    rows: int
    size: int
    sha256: str
    dataset: str = EMBEDDINGS
    question: str = ""
    format: str = ""
    layer: int = NO_LAYER
    task: str = ""
    group: str = ""
    digest: int = 0  # of its stimuli, for vectors; see `stimulus_set.digest`
    inputs: str = ""  # its writer's fingerprint, for the others
    rules: int = 0  # the `RULES` that computed its rows; 0 for release 0.2.0 or before

    @property
    def unit(self) -> Unit:
        return Unit(self.dataset, self.question, self.format, self.layer, self.task, self.group)


@dataclass
class ModelRecord:
    name: str
    source: str
    identity: Identity
    n_layers: int | None
    width: int
    layers: list[int]  # those whose vectors it should hold, finished or not
    tasks: list[str] | None = None  # likewise; None means all
    wanted: list[Unit] = field(default_factory=list)  # likewise, of the other datasets
    requested_revision: str | None = None
    folder_stamp: str | None = None  # spares reading a local folder's weights on every run
    base: str | None = None  # what an adapter runs on: a folder's name, or NAME@REVISION on the Hub
    base_stamp: str | None = None
    model_type: str | None = None  # 0.1.0 recorded none
    unreadable: list[int] = field(default_factory=list)  # layers whose states have another shape
    step: int | None = None
    series: str | None = None
    chat_template: str | None = None
    twin_signature: float | None = None  # shows whether a seed still gives the same weights
    devices: list[str] = field(default_factory=list)
    libraries: list[dict[str, str]] = field(default_factory=list)
    parts: list[Part] = field(default_factory=list)
    next_part: int = 0  # file names are never reused, so an open reader cannot meet new content
    # The journal of a change under way, which the next writer completes.
    adding: list[Part] = field(default_factory=list)
    removing: list[str] = field(default_factory=list)

    @property
    def training(self) -> tuple[int | None, str | None]:
        """Its step and series. Where 0.1.0 recorded none, the names may tell."""
        if self.model_type or not self.identity.weights:
            return self.step, self.series
        revision = self.requested_revision
        folder = self.source if self.identity.weights.startswith(FOLDER_PREFIX) else ""
        step = read_step(revision or folder)
        is_twin = self.identity.twin_seed is not None
        return (None if is_twin else step), series_of(self.source, revision)

    @property
    def is_unchecked(self) -> bool:
        """Whether 0.1.0 computed some rows, and no `extract` has checked them since."""
        return any(map(_is_unchecked, self.libraries))

    def mark_checked(self) -> None:
        """The mark is on each run, so that unchecked rows which are imported later still show."""
        mark = {_CHECKED: version("numgeom")}
        self.libraries = [run | mark if _is_unchecked(run) else run for run in self.libraries]

    def parts_of(self, *datasets: str) -> list[Part]:
        return [part for part in self.parts if part.dataset in datasets]


def _is_unchecked(run: dict[str, str]) -> bool:
    return run.get("numgeom") == "0.1.0" and _CHECKED not in run


@dataclass
class StudyRecord:
    name: str
    analysis: dict[str, Any]  # the fields of `analyses.settings.Settings`
    study: dict[str, Any] = field(default_factory=dict)  # the resolved study file, as provenance
    models: list[str] = field(default_factory=list)  # those that the last extraction asked for
    partition_by: list[str] = field(default_factory=lambda: list(PARTITION_KEYS))
    format_version: int = FORMAT_VERSION
    numgeom: str = field(default_factory=lambda: version("numgeom"))
    scopes: list[Scope] = field(default_factory=list)  # in the order in which they last asked


class Models(NamedTuple):
    """What the files in models/ turn out to be."""

    records: list[ModelRecord]
    damaged: list[Path]
    copies: list[Path]  # such as a syncing program's "gpt2 (conflicted copy).json"


_MODEL, _STUDY = TypeAdapter(ModelRecord), TypeAdapter(StudyRecord)


def write_model(root: Path, record: ModelRecord) -> None:
    content = _MODEL.dump_python(record, mode="json", exclude_defaults=True)
    write_json(record_path(root, record.name), content | {_STEPS_READ: True})


def _parse_model(path: Path) -> ModelRecord | None:
    try:
        record = _MODEL.validate_python(content := read_json(path))
    except ValidationError:
        return None
    if content and _STEPS_READ not in content:
        stored = Training(record.step, record.series)
        record.step, record.series = read_again(stored, record.source, record.requested_revision)
    # Records travel between people, and their paths get read and deleted.
    parts, folders = record.parts + record.adding, model_folders(record.name)
    inside = all(
        p.startswith(folders) and ".." not in PurePosixPath(p).parts and "\\" not in p
        for p in [part.path for part in parts] + record.removing
    )
    placed = all(part.path.partition("/")[0] == part.dataset for part in parts)
    return record if inside and placed else None


def read_model(path: Path) -> ModelRecord | None:
    """None if the record is missing or damaged."""
    record = _parse_model(path)
    return record if record and encode(record.name) == path.stem else None


def read_models(root: Path) -> Models:
    models = Models([], [], [])
    for path in sorted(p for p in (root / MODELS).glob("*.json") if not p.name.startswith(".")):
        record = _parse_model(path)
        if encode(record.name if record else unquote(path.stem)) != path.stem:
            models.copies.append(path)
        elif record:
            models.records.append(record)
        else:
            models.damaged.append(path)
    return models


def write_study(root: Path, record: StudyRecord) -> None:
    write_json(root / STUDY_FILE, asdict(replace(record, format_version=FORMAT_VERSION)))


def read_study(root: Path) -> StudyRecord | None:
    """None if the record is missing or damaged. A later format is refused, whatever its shape."""
    try:
        found = json.loads((root / STUDY_FILE).read_bytes())["format_version"]
    except (FileNotFoundError, ValueError, KeyError, TypeError, RecursionError):
        return None
    if isinstance(found, int) and found > FORMAT_VERSION:
        raise InputError(
            f"{root} has format version {found}, and this numgeom reads up to version "
            f"{FORMAT_VERSION}. Upgrade numgeom to open it."
        )
    try:
        return _STUDY.validate_python(read_json(root / STUDY_FILE))
    except ValidationError:
        return None
