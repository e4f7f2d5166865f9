"""`import`: merging vectors into a warehouse, wholly or not at all."""

import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from ..messages import InputError, counted, notice, refuse_if_any, series
from ..names import name_faults
from ..stimuli.schema import DESCRIPTORS, KEY, check_set, in_order
from ..store.catalog import damage, units_text
from ..store.contents import Contents, check_writable, store_contents, stored_models
from ..store.datasets import ANSWERS, DATASETS, EMBEDDINGS, Unit
from ..store.edit_versions import renewal
from ..store.layout import (
    FORMAT_VERSION,
    STIMULI_FILE,
    STUDY_FILE,
    check_place,
    default_folder,
    locate,
    model_folders,
    record_path,
)
from ..store.parts import read_part
from ..store.records import RULES, ModelRecord, Part, read_study
from ..store.stimulus_set import changes, read_stimuli, read_summary, summarise
from ..store.writer import Addition, commit, foreign_files, writing_model
from .archives import unpack
from .comparison import check_vectors, compare_layer
from .from_export import read_export
from .from_npz import read_npz
from .from_parquet import PARQUET_SUFFIXES, read_vector_files
from .from_pickle import read_authors_pickle
from .incoming import Incoming, IncomingModel

_REMEDY = "Nothing was imported. Import into another --warehouse to keep both."


@dataclass(frozen=True)
class _Merge:
    model: IncomingModel
    record: ModelRecord
    damaged: list[Part]  # stored files that the import makes good


def import_vectors(source: Path, warehouse: Path | None) -> Path:
    with _opened(source) as incoming:
        root = locate(warehouse or default_folder(incoming.study.name))
        check_writable(root)
        notice(f"Warehouse: {root}")
        _check_alone(root, source, incoming)
        with ExitStack() as locks:
            models = sorted(incoming.models, key=lambda model: model.record.name.lower())
            stored = [locks.enter_context(writing_model(root, m.record.name)) for m in models]
            contents = _merged_contents(root, source, incoming)
            _check_questions(root, source, incoming)
            merges = [
                _plan(root, source, model, record, contents.stimuli)
                for model, record in zip(models, stored, strict=True)
            ]
            store_contents(root, contents, replace=False, remedy=_REMEDY)
            for merge in merges:
                _carry_out(root, merge, contents.stimuli)
    return root


@contextmanager
def _opened(source: Path) -> Iterator[Incoming]:
    suffix = source.suffix.lower()
    if not source.exists():
        raise InputError(f"{source} does not exist.")
    if (source / STUDY_FILE).is_file():
        yield read_export(source.resolve(), source)
    elif source.is_dir() or suffix in PARQUET_SUFFIXES:
        yield read_vector_files(source)
    elif suffix == ".zip":
        with tempfile.TemporaryDirectory(prefix="numgeom-") as folder:
            yield read_export(unpack(source, Path(folder)), source)
    elif suffix in (".pkl", ".pickle"):
        yield read_authors_pickle(source)
    elif suffix == ".npz":
        yield read_npz(source)
    else:
        raise InputError(
            f"{source} is not an export (a folder or .zip), or a .parquet, .npz or .pkl file."
        )


def _check_alone(root: Path, source: Path, incoming: Incoming) -> None:
    """What can be refused before the warehouse is touched."""
    check_set(incoming.stimuli, str(source))
    names = [record.name for record in [*stored_models(root), *(m.record for m in incoming.models)]]
    refuse_if_any(f"{source} cannot be imported:", name_faults("model", names))
    for model in incoming.models:
        for layer in model.record.layers:
            check_vectors(source, model.record, layer, model.read_layer(layer), incoming.stimuli)
        for part, read in model.units.items():
            check_place(root, DATASETS[part.dataset])
            read()
        faults = name_faults("question", (part.question for part in model.units))
        refuse_if_any(f"{source} cannot be imported:", faults)


def _check_questions(root: Path, source: Path, incoming: Incoming) -> None:
    """In each format, a name is one question for all models. No result pools its formats.

    `_plan` compares a model with its own stored rows.
    """
    stored = [(r.name, part) for r in stored_models(root) for part in r.parts if part.question]
    theirs = [(m.record.name, part) for m in incoming.models for part in m.units]
    names = {part.question: None for _, part in stored + theirs}
    refuse_if_any(f"{source} cannot be imported:", name_faults("question", names), _REMEDY)
    held: dict[Unit, dict[str, str]] = defaultdict(dict)
    for model, part in stored:
        if part.dataset == ANSWERS:
            held[part.unit][model] = part.inputs
    faults = {
        f"question {part.question}, format {part.format}: {model} was asked other prompts than "
        f"{series(others, 4)}": None
        for model, part in theirs
        if (others := held.get(part.unit)) and model not in others
        if part.inputs not in others.values()
    }
    refuse_if_any(f"{source} has other questions than {root}:", list(faults), _REMEDY)


def _merged_contents(root: Path, source: Path, incoming: Incoming) -> Contents:
    stored, study, new = read_stimuli(root), read_study(root), incoming.stimuli
    corpus = incoming.corpus
    if stored is not None:
        if not incoming.exported:
            new = _without_known_sentences(new, stored)
        remedy = _REMEDY
        if new["text"].has_nulls():
            remedy += " If the sentences are the stored ones, say so in a `text` column."
        refuse_if_any(
            f"{source} has other sentences than {root}:",
            changes(stored, new, removals=False),
            remedy,
        )
        added = new.join(stored, on=KEY, how="anti", maintain_order="left")
        new = pl.concat([_with_descriptors(stored, incoming.stimuli, source), added])
        check_set(new, f"{root} and {source} together")
        corpus = (summary.corpus if (summary := read_summary(root)) else None) or corpus
    elif (root / STIMULI_FILE).exists():
        notice(f"{root / STIMULI_FILE} is damaged, and is written anew from {source}.")
    if study and incoming.exported and study.analysis != incoming.study.analysis:
        notice(f"{source} has other analysis settings than the warehouse, which keeps its own.")
    study = study or replace(incoming.study, models=[m.record.name for m in incoming.models])
    return Contents(replace(study, format_version=FORMAT_VERSION), new, summarise(new, corpus))


def _with_descriptors(stored: pl.DataFrame, new: pl.DataFrame, source: Path) -> pl.DataFrame:
    """The stored stimuli, which gain the variables, names and cycles that only `new` gives."""
    if not any(new[name].count() for name in DESCRIPTORS):
        return stored
    theirs = stored.select(KEY).join(new, on=KEY, how="left", maintain_order="left")
    differing = set()

    def merged(name: str, own: Any, other: Any) -> Any:
        if own is None or other is None:
            return other if own is None else own
        both = in_order(other | own) if name == "variables" else own
        if (both | other if name == "variables" else other) != both:
            differing.add(name)
        return both

    columns = [
        pl.Series(
            name,
            list(map(partial(merged, name), stored[name].to_list(), theirs[name].to_list())),
            stored[name].dtype,
        )
        for name in DESCRIPTORS
    ]
    if differing:
        notice(
            f"{source} differs from the warehouse, which keeps its own, in: "
            f"{series(sorted(differing))}."
        )
    return stored.with_columns(columns)


def _without_known_sentences(new: pl.DataFrame, stored: pl.DataFrame) -> pl.DataFrame:
    """Drop the stimuli that give a stored key and text, and contradict nothing else about them."""
    details = ("span_start", "span_stop", "category", "label")
    known = new.join(stored, on=[*KEY, "text"], nulls_equal=True).filter(
        pl.col(name).is_null() | pl.col(name).eq_missing(pl.col(f"{name}_right"))
        for name in details
    )
    return new.join(known, on=KEY, how="anti", maintain_order="left")


def _plan(
    root: Path,
    source: Path,
    model: IncomingModel,
    stored: ModelRecord | None,
    stimuli: pl.DataFrame,
) -> _Merge:
    new, heading = model.record, f"{source} conflicts with {root}:"
    foreign = foreign_files(root, model_folders(new.name), [stored] if stored else [])
    faults = [f"{path} is foreign; move it away" for path in foreign if path.endswith(".parquet")]
    if stored is None and record_path(root, new.name).exists():
        faults.append(f"{record_path(root, new.name)} is damaged; move it away")
    refuse_if_any(heading, faults, _REMEDY)
    if stored is None or not stored.parts:
        return _Merge(model, replace(new, next_part=stored.next_part if stored else 0), [])

    faults = stored.identity.differences(new.identity)
    faults += [f"width was {stored.width}, and is now {new.width}"] * (stored.width != new.width)
    if None not in (stored.n_layers, new.n_layers) and stored.n_layers != new.n_layers:
        faults.append(f"n_layers was {stored.n_layers}, and is now {new.n_layers}")
    refuse_if_any(heading, [f"{new.name}: {fault}" for fault in faults], _REMEDY)
    damaged: list[Part] = []
    for layer in new.layers:
        rows = model.read_layer(layer)
        parts = [
            p for p in stored.parts_of(EMBEDDINGS) if p.layer == layer and p.task in rows["task"]
        ]
        broken = [part for part in parts if damage(root, part, thorough=True)]
        sound = [part for part in parts if part not in broken]
        faults += compare_layer(root, stored, layer, sound, rows, stimuli)
        damaged += broken
    inputs = {part.unit: part.inputs for part in model.units}
    shared = [part for part in stored.parts if part.unit in inputs]
    damaged += [part for part in shared if damage(root, part, thorough=True)]
    needed = {part.unit: renewal(part.unit, part.inputs, inputs[part.unit]) for part in shared}
    if other := [unit for unit, found in needed.items() if found is None]:
        faults.append(f"{new.name}: these were made from other inputs: {units_text(other)}")
    if more := [unit for unit, found in needed.items() if found and found.missing]:
        faults.append(
            f"{new.name}: these hold edits that the stored ones lack, which `numgeom intervene` "
            f"can add and `import` cannot: {units_text(more)}"
        )
    refuse_if_any(heading, faults, _REMEDY)
    record = replace(
        stored,
        n_layers=stored.n_layers or new.n_layers,
        layers=sorted({*stored.layers, *new.layers}),
        tasks=stored.tasks and new.tasks and list(dict.fromkeys(stored.tasks + new.tasks)),
    )
    return _Merge(model, record, damaged)


def _carry_out(root: Path, merge: _Merge, stimuli: pl.DataFrame) -> None:
    record, new, skipped = merge.record, merge.model.record, 0
    sound = [part for part in record.parts if part not in merge.damaged]

    def additions() -> Iterator[Addition]:
        nonlocal skipped
        for layer in new.layers:
            rows = merge.model.read_layer(layer).join(stimuli, on=KEY)
            for (task,), of_task in rows.group_by("task", maintain_order=True):
                unit = Unit(EMBEDDINGS, layer=layer, task=task)
                for part in (part for part in sound if part.unit == unit):
                    ids = read_part(root, part, ["stimulus_id"])
                    fresh = of_task.join(ids, on="stimulus_id", how="anti")
                    skipped, of_task = skipped + of_task.height - fresh.height, fresh
                if of_task.height:
                    yield Addition(unit, of_task, rules=merge.model.rules.get(unit, RULES))
        held = {part.unit for part in sound}
        for part, read in merge.model.units.items():
            if part.unit in held:
                skipped += part.rows
            else:
                yield Addition(part.unit, read(), part.inputs, part.rules)

    def with_provenance(addition: Addition) -> Addition:
        record.devices = list(dict.fromkeys(record.devices + new.devices))
        record.libraries += [run for run in new.libraries if run not in record.libraries]
        return addition

    before = set(record.parts)
    commit(root, record, map(with_provenance, additions()), remove=merge.damaged)
    added = sum(part.rows for part in record.parts if part not in before)
    repaired = f", in place of {counted(len(merge.damaged), 'damaged file')}" * bool(merge.damaged)
    notice(
        f"{record.name}: added {counted(added, 'row')}{repaired}; skipped {skipped:,} identical."
    )
