"""`export`: a self-contained copy of a warehouse, or of a part of it."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from ..messages import InputError, notice, refuse_if_any, series
from ..store.analysis import (
    MANIFEST,
    changed_inputs,
    corrected_tables,
    is_intact,
    stored_files,
    table_files,
)
from ..store.catalog import Catalog, StoredModel, damage, read_catalog, require_three_keys
from ..store.datasets import EMBEDDINGS, NO_LAYER, Unit
from ..store.files import checksum, fingerprint, read_json, write_json
from ..store.layout import ALL_KEYS, METRICS, PARTITION_KEYS, STIMULI_FILE, unit_folder
from ..store.parts import read_part, write_part
from ..store.records import ModelRecord, Part, write_model, write_study
from ..store.stimulus_set import read_stimuli, write_stimuli
from ..store.views import script_at
from .archives import EXPORT, pack, scratch_folder
from .card import dataset_card
from .hub_copy import write_hub_copy

Selection = Mapping[str, Sequence[Any]]  # key -> the values to keep; a missing key keeps all

_DAMAGED = "Nothing was exported. `numgeom verify` gives the remedy."


def export(
    root: Path, destination: Path, selection: Selection, partition_by: Sequence[str], hub_copy: bool
) -> None:
    if tuple(partition_by) not in (PARTITION_KEYS, ALL_KEYS):
        raise InputError(f"--partition-by is {','.join(PARTITION_KEYS)} or {','.join(ALL_KEYS)}.")
    catalog = read_catalog(root)
    require_three_keys(root, catalog.study)
    destination = destination.expanduser().resolve()
    if destination.is_file() or (destination.is_dir() and any(destination.iterdir())):
        raise InputError(f"{destination} exists already. Choose a new name, or remove it first.")
    if destination.is_relative_to(root):
        raise InputError(f"{destination} lies inside the warehouse. Choose a place outside it.")
    for warning in catalog.warnings():
        notice(f"Warning: {warning}")
    stimuli, chosen = _select(catalog, selection)

    # Built beside its destination, an export appears whole or not at all.
    destination.parent.mkdir(parents=True, exist_ok=True)
    with scratch_folder(destination.parent) as scratch:
        folder = scratch / EXPORT
        names = [model.record.name for model, _ in chosen]
        write_study(folder, replace(catalog.study, models=names, partition_by=list(partition_by)))
        write_stimuli(folder, stimuli, catalog.stimuli.corpus)
        for model, parts in chosen:
            write_model(
                folder, _copy_model(root, folder, model.record, parts, selection, partition_by)
            )
        _copy_analysis(root, folder)
        _describe(folder, stimuli, hub_copy)
        if destination.suffix.lower() == ".zip":
            pack(folder, folder := scratch / f"{EXPORT}.zip")
        if destination.is_dir():
            destination.rmdir()
        folder.rename(destination)


def _select(
    catalog: Catalog, selection: Selection
) -> tuple[pl.DataFrame, list[tuple[StoredModel, list[Part]]]]:
    stimuli = read_stimuli(catalog.root)
    if stimuli is None:
        raise InputError(f"{catalog.root / STIMULI_FILE} is altered. {_DAMAGED}")
    units = [part.unit for part in catalog.parts(None, whole_layers=False)]
    stored = {
        "model": [model.record.name for model in catalog.models if model.finished],
        "layer": sorted({unit.layer for unit in units} - {NO_LAYER}),
        **{key: stimuli[key].unique(maintain_order=True).to_list() for key in ALL_KEYS[2:]},
    }
    stored["format"] += sorted({unit.format for unit in units} - {"", *stored["format"]})
    refuse_if_any(
        "The warehouse does not hold all that was asked for:",
        [
            f"--{key} {series(unknown)}: it has {series(stored[key], 30)}"
            for key, values in selection.items()
            if (unknown := [value for value in values if value not in stored[key]])
        ],
    )
    stimuli = _selected_rows(stimuli, selection)
    tasks = set(stimuli["task"])
    chosen = [
        (model, parts)
        for model in catalog.models
        if model.record.name in selection.get("model", stored["model"])
        and (
            parts := [
                part
                for part in model.parts(None, whole_layers=False)
                if _is_selected(part.unit, selection, tasks)
            ]
        )
    ]
    if not chosen:
        raise InputError("No finished data matches that selection. See `numgeom status`.")
    if "number" in selection and any(unit.dataset != EMBEDDINGS for unit in units):
        notice("With --number, answers, edits and traces are left out: they rest on all numbers.")
    return stimuli, chosen


def _is_selected(unit: Unit, selection: Selection, tasks: set[str]) -> bool:
    """A unit that has no layer, format or task goes with any choice of those."""
    if unit.task not in tasks if unit.dataset == EMBEDDINGS else "number" in selection:
        return False
    return all(
        getattr(unit, key) in (absent, *selection[key])
        for key, absent in (("layer", NO_LAYER), ("format", ""), ("task", ""))
        if key in selection
    )


def _selected_rows(rows: pl.DataFrame, selection: Selection) -> pl.DataFrame:
    return rows.filter(
        True, *(pl.col(key).is_in(list(values)) for key, values in selection.items() if key in rows)
    )


def _copy_model(
    root: Path,
    folder: Path,
    record: ModelRecord,
    parts: Sequence[Part],
    selection: Selection,
    partition_by: Sequence[str],
) -> ModelRecord:
    copies: list[Part] = []
    for part in parts:
        if problem := damage(root, part, thorough=True):
            raise InputError(f"{root / part.path} is {problem}. {_DAMAGED}")
        copies += _copy_part(root, folder, record.name, part, selection, partition_by[3:])
    layers = sorted({part.layer for part in copies if part.dataset == EMBEDDINGS})
    return replace(record, parts=copies, layers=layers, wanted=[], adding=[], removing=[])


def _copy_part(
    root: Path, folder: Path, model: str, part: Part, selection: Selection, row_keys: Sequence[str]
) -> Iterator[Part]:
    if part.dataset != EMBEDDINGS or not (row_keys or selection.keys() & {"format", "number"}):
        (folder / part.path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(root / part.path, folder / part.path)
        yield part
        return
    rows = _selected_rows(read_part(root, part), selection)
    groups = rows.partition_by(row_keys, as_dict=True) if row_keys else {(): rows}
    for values, group in groups.items():
        if group.height:
            keys = dict(zip(row_keys, values, strict=True))
            path = f"{unit_folder(model, part.unit, **keys)}/{Path(part.path).name}"
            yield write_part(
                folder / path, part.unit, group, rules=part.rules, path=path, omit=row_keys
            )


def _copy_analysis(root: Path, folder: Path) -> None:
    """The metrics go along only if they are the analysis of just the exported vectors."""
    files, manifest = stored_files(root), read_json(root / MANIFEST)
    if manifest is None:
        return
    write_json(folder / MANIFEST, manifest)
    intact = all(is_intact(root, path, sha256) for path, sha256 in files.items())
    catalog = read_catalog(folder)
    if not intact or manifest.get("undrawn") or changed_inputs(catalog):
        shutil.rmtree((folder / MANIFEST).parent)
        notice("The stored analysis is not that of the exported files, and is left out.")
        return
    # The report and figures cannot warn their reader, as the card and the views do.
    if corrected_tables(root) or catalog.outdated:
        files = {path: files[path] for path in files if path.startswith(f"{METRICS}/")}
        write_json(folder / MANIFEST, manifest | {"files": files})
        notice("The stored report and figures are outdated, and are left out.")
    for path in files:
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(root / path, folder / path)


def _describe(folder: Path, stimuli: pl.DataFrame, hub_copy: bool) -> None:
    catalog, tables = read_catalog(folder), table_files(folder)
    files = {table: Path(path) for table, path in tables.items()}
    script = script_at(Path(), catalog, files, whole_layers=False)
    heading = "-- The views of this dataset. In this folder, run: duckdb -init views.sql\n"
    warnings = list(catalog.warnings())
    if corrected := corrected_tables(folder):
        warnings.append(
            f"These tables are stale, and so are their verdicts: {', '.join(corrected)}. "
            "Run `numgeom analyze` before you use them."
        )
        notice(f"Warning: {warnings[-1]}")
    heading += "".join(f"-- {' '.join(warning.split())}\n" for warning in warnings)
    on_hub = write_hub_copy(catalog, stimuli) if hub_copy else []
    (folder / "views.sql").write_text(heading + script, "utf-8", newline="\n")
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    sums = {path.relative_to(folder).as_posix(): checksum(path) for path in files}
    card = dataset_card(catalog, stimuli, tables, on_hub, warnings, fingerprint(sums))
    (folder / "README.md").write_text(card, "utf-8", newline="\n")
    sums["README.md"] = checksum(folder / "README.md")
    lines = [f"{sha256}  {path}\n" for path, sha256 in sorted(sums.items())]
    (folder / "SHA256SUMS").write_text("".join(lines), "utf-8", newline="\n")
