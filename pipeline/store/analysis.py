"""Storing an analysis whole, and knowing when it no longer matches the warehouse."""

import hashlib
import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path, PurePosixPath
from typing import Any

from ...analyses.settings import NEIGHBOURS
from ..messages import InputError, series
from .catalog import Catalog
from .datasets import DATASETS, EMBEDDINGS
from .files import checksum, fingerprint, flush, locked, read_json, remove_file, write_json
from .layout import METRICS, STAGING, STUDY_FILE
from .records import Identity

MANIFEST = f"{METRICS}/manifest.json"
REPORT = "report.html"
RECORDS = f"{METRICS}/figures"  # what the figures draw; its views are in the schema `figures`
_NEXT = f"{STAGING}/analysis"  # a manifest in here commits the files beside it


def inputs_of(catalog: Catalog, settings: Mapping[str, Any]) -> dict[str, str]:
    """Fingerprints of all that the metrics depend on."""
    vectors = [
        [model.record.name, model.record.n_layers, _identity(model.record.identity), files]
        for model in catalog.models
        if (files := sorted(part.sha256 for part in model.parts(whole_layers=True)))
    ]
    inputs = {"vectors": fingerprint(vectors), "settings": fingerprint(settings)}
    training = {m.record.name: m.record.training for m in catalog.models if m.record.training[1]}
    if training and settings.get("model_pairs") == NEIGHBOURS:
        inputs["steps"] = fingerprint(training)
    if descriptors := catalog.stimuli.descriptors:
        inputs["variables"] = descriptors
    for dataset in DATASETS.keys() - {EMBEDDINGS}:
        # The folder holds the model's and the question's names, which the file does not.
        files = catalog.parts(dataset, whole_layers=True)
        if found := sorted([part.path.rpartition("/")[0], part.sha256] for part in files):
            inputs[dataset] = fingerprint(found)
    return dict(sorted(inputs.items(), reverse=True))


def _identity(identity: Identity) -> dict[str, Any]:
    """The fields that 0.1.0 lacked count only where they are set."""
    later, unset = ("adapter", "correction", "chat", "system", "site"), asdict(Identity(None))
    return {
        k: value for k, value in asdict(identity).items() if k not in later or value != unset[k]
    }


def read_manifest(root: Path) -> dict[str, Any]:
    """Empty if there is none. An analysis that was cut off while it moved in is completed first."""
    if (root / _NEXT / MANIFEST).exists():
        with locked(root, "publishing"):
            _move_in(root)
    return read_json(root / MANIFEST) or {}


def stored_files(root: Path) -> dict[str, str]:
    """The files of the stored analysis and their checksums."""
    return _files_of(read_manifest(root))


def _files_of(manifest: Mapping[str, Any]) -> dict[str, str]:
    return {
        path: sha256
        for path, sha256 in manifest.get("files", {}).items()
        # The manifest may be somebody else's, and its files get deleted.
        if (path == REPORT or path.startswith((f"{METRICS}/", "figures/")))
        and ".." not in PurePosixPath(path).parts
        and "\\" not in path
    }


def is_intact(root: Path, path: str, sha256: str | None) -> bool:
    return (root / path).is_file() and checksum(root / path) == sha256


def table_files(root: Path) -> dict[str, str]:
    """Each stored table's name and file."""
    return {
        ".".join(PurePosixPath(path).with_suffix("").parts[1:]): path
        for path in stored_files(root)
        if path.startswith(f"{METRICS}/") and (root / path).is_file()
    }


def made_from(manifest: Mapping[str, Any], table: str | None) -> dict[str, str]:
    """The inputs of a table, which `analyze --only` may have made later than the rest."""
    return manifest.get("newer", {}).get(table, manifest.get("inputs", {}))


def changed_inputs(catalog: Catalog, tables: Collection[str] | None = None) -> list[str]:
    """Those that are not what the stored analysis, or these tables of it, were made from."""
    manifest, now = read_manifest(catalog.root), inputs_of(catalog, catalog.study.analysis)
    before = [made_from(manifest, t) for t in tables or [None, *manifest.get("newer", {})]]
    return [*{key: None for then in before for key in now | then if now.get(key) != then.get(key)}]


def corrected_tables(root: Path, tables: Collection[str] | None = None) -> list[str]:
    """Those of the stored tables, or of these, that this release computes differently."""
    from ...analyses.registry import METRICS as BUILT_IN

    versions = read_manifest(root).get("versions", {})
    built_in = [BUILT_IN[name] for name in sorted(tables or table_files(root)) if name in BUILT_IN]
    return [table.name for table in built_in if versions.get(table.name) != table.full_version]


def staleness(catalog: Catalog, tables: Collection[str] | None = None) -> str | None:
    """Why the stored analysis, or these tables of it, are stale; None if they are not."""
    manifest = read_manifest(catalog.root)
    if not manifest:
        return None
    changed = changed_inputs(catalog, tables)
    reasons = [f"the {' and the '.join(changed)} have changed since"] if changed else []
    if corrected := corrected_tables(catalog.root, tables):
        reasons.append(f"this release computes {series(corrected, 3)} differently")
    if failed := manifest.get("failed"):
        reasons.append(f"{series(failed)} failed in the last analysis")
    if manifest.get("undrawn") and not (reasons or tables):
        reasons.append("`analyze --only` has changed tables since the report was drawn")
    return ", and ".join(reasons) or None


def check_free(root: Path, paths: list[str], ours: Mapping[str, str]) -> None:
    """Outside a warehouse, refuse to write over a file that is not as an analysis left it."""
    if (root / STUDY_FILE).exists():
        return
    for path in paths:
        if (root / path).exists() and not (
            read_json(root / path) if path == MANIFEST else is_intact(root, path, ours.get(path))
        ):
            raise InputError(
                f"{root / path} was not written by `analyze`, or was changed since, and would be "
                "overwritten. Move it away, or choose another --output."
            )


class Publication:
    """The files of an analysis. Only those that differ from the stored ones are written."""

    def __init__(self, root: Path) -> None:
        self._root, self._before = root, stored_files(root)
        self.files: dict[str, str] = {}
        self.facts: dict[str, Any] = {}  # the rest of the manifest

    def save(self, path: str, content: bytes) -> None:
        self.files[path] = hashlib.sha256(content).hexdigest()
        if not is_intact(self._root, path, self.files[path]):
            check_free(self._root, [path], self._before)
            staged = self._root / _NEXT / path
            staged.parent.mkdir(parents=True, exist_ok=True)
            staged.write_bytes(content)
            flush(staged)


@contextmanager
def publishing(root: Path) -> Iterator[Publication]:
    """If the block succeeds, its files take the place of the last analysis. Users' files stay.

    Until all of them are on the disk, the old analysis is untouched. From then on only renames
    are left, which need no room, and which the next reader completes after a kill. The caller
    holds the lock of the metrics.
    """
    publication = Publication(root)
    shutil.rmtree(root / _NEXT, ignore_errors=True)
    try:
        yield publication
        for folder in {PurePosixPath(path).parent for path in publication.files}:
            (root / folder).mkdir(parents=True, exist_ok=True)
            if (root / _NEXT / folder).is_dir():
                flush(root / _NEXT / folder)
        manifest = {**publication.facts, "files": dict(sorted(publication.files.items()))}
        with locked(root, "publishing"):
            write_json(root / _NEXT / MANIFEST, manifest)
            _move_in(root)
    finally:
        if not (root / _NEXT / MANIFEST).exists():
            shutil.rmtree(root / _NEXT, ignore_errors=True)
            remove_file(root, root / _NEXT)


def _move_in(root: Path) -> None:
    manifest = read_json(root / _NEXT / MANIFEST)
    if manifest is None:  # another process has done it
        (root / _NEXT / MANIFEST).unlink(missing_ok=True)
        return
    files, before = _files_of(manifest), _files_of(read_json(root / MANIFEST) or {})
    # Outdated files go first: where case is ignored, one may have the name of a new one.
    for path in before.keys() - files.keys():
        if (root / STUDY_FILE).exists() or is_intact(root, path, before[path]):
            remove_file(root, root / path)
    for path in filter(lambda path: (root / _NEXT / path).exists(), files):
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / _NEXT / path).replace(root / path)
    for folder in {(root / path).parent for path in files}:
        flush(folder)
    (root / _NEXT / MANIFEST).replace(root / MANIFEST)
    flush(root / METRICS)
