"""Checking every file of a warehouse against its records."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from ..messages import notice
from .analysis import MANIFEST, is_intact, stored_files
from .catalog import POINTER, PULL, Catalog, damage, nothing_stored, read_catalog, units_text
from .files import is_lfs_pointer, read_json
from .layout import STIMULI_FILE, STUDY_FILE, model_folders, record_path
from .records import Models, read_models, read_study
from .stimulus_set import read_stimuli
from .writer import datasets_in_use, foreign_files

_AGAIN = "repeat the `numgeom extract` (or `ask`, `intervene`, `trace`, `import`) that made it"
_RECOMPUTE = f"{_AGAIN}, with --replace but for import: only the damaged files are computed again"
_SET_ASIDE = "move it out of the dataset's folder, or let `numgeom extract --replace` set it aside"
_KEEP_ONE = "delete it; if it is the record that matches the files, give it the original's name"


class Fault(NamedTuple):
    file: str
    problem: str
    remedy: str


def verify(root: Path) -> list[Fault]:
    study, models = read_study(root), read_models(root)
    if study is None and not any(models):
        raise nothing_stored(root)
    faults = [
        Fault(name, _missing_or_altered(root / name), f"{_AGAIN}: no vector is computed again")
        for name, content in ((STUDY_FILE, study), (STIMULI_FILE, read_stimuli(root)))
        if content is None
    ]
    readable = not faults
    faults += _data_faults(root, models)
    if readable:
        catalog = read_catalog(root)
        faults += _unfinished(catalog, faults)
        for warning in (*catalog.misreadings(), *catalog.outdated_rows()):
            notice(f"Warning: {warning}")
    return [
        Fault(fault.file, POINTER, PULL) if is_lfs_pointer(root / fault.file) else fault
        for fault in [*faults, *_analysis_faults(root)]
    ]


def _missing_or_altered(path: Path) -> str:
    return "altered" if path.exists() else "missing"


def _data_faults(root: Path, models: Models) -> Iterator[Fault]:
    for path in models.damaged:
        remedy = f"restore it from a copy, or {_AGAIN} with --replace to compute the model again"
        yield Fault(path.relative_to(root).as_posix(), "altered", remedy)
    for path in models.copies:
        yield Fault(path.relative_to(root).as_posix(), "a copy of a record", _KEEP_ONE)
    for record in models.records:
        for part in record.parts:
            if problem := damage(root, part, thorough=True):
                yield Fault(part.path, problem, _RECOMPUTE)
    unreadable = tuple(f for path in models.damaged for f in model_folders(unquote(path.stem)))
    for path in foreign_files(root, datasets_in_use(models.records), models.records):
        if not path.startswith(unreadable):
            yield Fault(path, "foreign", _SET_ASIDE)


def _unfinished(catalog: Catalog, faults: list[Fault]) -> list[Fault]:
    """The models that lack rows for another reason than a damaged file."""
    root, damaged = catalog.root, {fault.file for fault in faults}
    problems = dict.fromkeys(catalog.not_started, "unfinished: nothing stored yet")
    for model in catalog.models:
        explained = {part.unit for part in model.record.parts if part.path in damaged}
        if set(model.lacking) - explained:
            problems[model.record.name] = f"unfinished: {units_text(model.lacking)}"
    remedy = f"{_AGAIN}: it carries on where it stopped"
    return [Fault(_record_file(root, name), text, remedy) for name, text in problems.items()]


def _record_file(root: Path, name: str) -> str:
    return record_path(root, name).relative_to(root).as_posix()


def _analysis_faults(root: Path) -> Iterator[Fault]:
    remedy = "run `numgeom analyze`"
    if (root / MANIFEST).exists() and read_json(root / MANIFEST) is None:
        yield Fault(MANIFEST, "altered", remedy)
    for path, sha256 in stored_files(root).items():
        if not is_intact(root, path, sha256):
            yield Fault(path, _missing_or_altered(root / path), remedy)
