"""Storing an analysis, and knowing when it no longer matches the warehouse."""

import shutil
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path, PurePosixPath
from typing import Any

from .catalog import Catalog
from .files import checksum, fingerprint, read_json, remove_file, replacing, write_json
from .layout import METRICS

MANIFEST = f"{METRICS}/manifest.json"


def inputs_of(catalog: Catalog, settings: Mapping[str, Any]) -> dict[str, str]:
    """Fingerprints of all that the metrics depend on."""
    vectors = [
        [model.record.name, model.record.n_layers, asdict(model.record.identity), files]
        for model in catalog.models
        if (files := sorted(part.sha256 for part in model.parts(whole_layers=True)))
    ]
    return {"vectors": fingerprint(vectors), "settings": fingerprint(settings)}


def stored_files(root: Path) -> dict[str, str]:
    """The files of the stored analysis and their checksums."""
    manifest = read_json(root / MANIFEST) or {}
    return {
        path: sha256
        for path, sha256 in manifest.get("files", {}).items()
        # The manifest may be somebody else's, and its files get deleted.
        if (path == "report.html" or path.startswith((f"{METRICS}/", "figures/")))
        and ".." not in PurePosixPath(path).parts
        and "\\" not in path
    }


def table_files(root: Path) -> dict[str, str]:
    """Each stored table's name and file."""
    return {
        PurePosixPath(path).stem: path
        for path in stored_files(root)
        if path.startswith(f"{METRICS}/") and (root / path).is_file()
    }


def staleness(catalog: Catalog) -> str | None:
    """Why the stored metrics are stale; None if they are current or there are none."""
    manifest = read_json(catalog.root / MANIFEST)
    if manifest is None:
        return None
    now = inputs_of(catalog, catalog.study.analysis)
    changed = [key for key in now if now[key] != manifest["inputs"].get(key)]
    return f"the {' and the '.join(changed)} have changed since" if changed else None


def publish(staged: Path, root: Path, inputs: dict[str, str]) -> None:
    """Put a finished analysis in the place of the last one. Users' own files stay."""
    files = {
        path.relative_to(staged).as_posix(): checksum(path)
        for path in sorted(staged.rglob("*"))
        if path.is_file()
    }
    outdated = stored_files(root)
    # Without a manifest there are no metric views, so a crash cannot mix two analyses.
    (root / MANIFEST).unlink(missing_ok=True)
    for path in outdated:
        remove_file(root, root / path)
    for path in files:
        with replacing(root / path) as temporary:
            shutil.copyfile(staged / path, temporary)
    write_json(root / MANIFEST, {"inputs": inputs, "files": files})
