"""The JSON records of a warehouse: one of the study, and one for each model."""

import json
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from pathlib import Path, PurePosixPath
from typing import Any

from ..messages import InputError
from .files import read_json, write_json
from .layout import (
    FORMAT_VERSION,
    MODELS,
    PARTITION_KEYS,
    STUDY_FILE,
    partition_folder,
    record_path,
)


@dataclass(frozen=True)
class Identity:
    """What decides a model's vectors. One name never holds two identities."""

    weights: str | None  # a commit, or the fingerprint of a folder; None for outside vectors
    pooling: str | None = None
    dtype: str | None = None
    start_token: bool = False
    twin_seed: int | None = None

    def differences(self, new: "Identity") -> list[str]:
        """A dtype that `new` leaves open is none."""
        return [
            f"{key} was {old}, and is now {getattr(new, key)}"
            for key, old in asdict(self).items()
            if old != getattr(new, key) and (key != "dtype" or new.dtype is not None)
        ]


@dataclass(frozen=True)
class Part:
    """One immutable file of vectors."""

    path: str  # relative to the warehouse
    layer: int
    task: str
    rows: int
    digest: int  # of its stimuli; see `stimulus_set.digest`
    size: int
    sha256: str


@dataclass
class ModelRecord:
    name: str
    source: str
    identity: Identity
    n_layers: int | None
    width: int
    layers: list[int]  # those that it should hold, finished or not
    tasks: list[str] | None = None  # likewise; None means all
    requested_revision: str | None = None
    folder_stamp: str | None = None  # spares reading a local folder's weights on every run
    twin_signature: float | None = None  # shows whether a seed still gives the same weights
    devices: list[str] = field(default_factory=list)
    libraries: list[dict[str, str]] = field(default_factory=list)
    parts: list[Part] = field(default_factory=list)
    next_part: int = 0  # file names are never reused, so an open reader cannot meet new content
    # The journal of a change under way, which the next writer completes.
    adding: list[Part] = field(default_factory=list)
    removing: list[str] = field(default_factory=list)


@dataclass
class StudyRecord:
    name: str
    analysis: dict[str, Any]  # the fields of `analyses.settings.Settings`
    study: dict[str, Any] = field(default_factory=dict)  # the resolved study file, as provenance
    models: list[str] = field(default_factory=list)  # those that the last extraction asked for
    partition_by: list[str] = field(default_factory=lambda: list(PARTITION_KEYS))
    format_version: int = FORMAT_VERSION
    numgeom: str = field(default_factory=lambda: version("numgeom"))


def write_model(root: Path, record: ModelRecord) -> None:
    write_json(record_path(root, record.name), asdict(record))


def read_model(path: Path) -> ModelRecord | None:
    """None if the record is missing or damaged."""
    content = read_json(path)
    if content is None:
        return None
    try:
        content["identity"] = Identity(**content["identity"])
        for key in ("parts", "adding"):
            content[key] = [Part(**part) for part in content[key]]
        record = ModelRecord(**content)
    except (KeyError, TypeError):
        return None
    # Records travel between people, and their paths get read and deleted.
    own = partition_folder(model=record.name) + "/"
    paths = [part.path for part in record.parts + record.adding] + record.removing
    inside = all(
        p.startswith(own) and ".." not in PurePosixPath(p).parts and "\\" not in p for p in paths
    )
    return record if inside and path.name == record_path(path, record.name).name else None


def model_files(root: Path) -> list[Path]:
    return sorted(path for path in (root / MODELS).glob("*.json") if not path.name.startswith("."))


def write_study(root: Path, record: StudyRecord) -> None:
    write_json(root / STUDY_FILE, asdict(record))


def read_study(root: Path) -> StudyRecord | None:
    """None if the record is missing or damaged. A later format is refused, whatever its shape."""
    try:
        found = json.loads((root / STUDY_FILE).read_bytes())["format_version"]
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return None
    if isinstance(found, int) and found > FORMAT_VERSION:
        raise InputError(
            f"{root} has format version {found}, and this numgeom reads up to version "
            f"{FORMAT_VERSION}. Upgrade numgeom to open it."
        )
    content = read_json(root / STUDY_FILE)
    try:
        return StudyRecord(**content) if content else None
    except TypeError:
        return None
