"""Reading an export, or another warehouse, for import."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import polars as pl

from ..messages import InputError, first_line, notice, refuse_if_any
from ..store.catalog import POINTER, PULL, damage, read_catalog, units_text
from ..store.datasets import EMBEDDINGS
from ..store.layout import PARTITION_KEYS
from ..store.parts import read_with_keys
from ..store.records import Part
from ..store.stimulus_set import read_stimuli
from .incoming import VECTOR_COLUMNS, Incoming, IncomingModel


def read_export(root: Path, origin: Path) -> Incoming:
    catalog, stimuli = read_catalog(root), read_stimuli(root)
    faults = [
        f"{part.path} is {problem}"
        for model in catalog.models
        for part in model.record.parts
        if (problem := damage(root, part, thorough=True))
    ]
    faults += [f"models/{path.name} is altered" for path in catalog.unreadable]
    faults += ["stimuli.parquet is altered"] * (stimuli is None)
    remedy = f"First {PULL}" if any(f.endswith(POINTER) for f in faults) else "Copy it again"
    refuse_if_any(f"{origin} is damaged:", faults, f"Nothing was imported. {remedy}.")
    assert stimuli is not None
    for warning in catalog.warnings():
        notice(f"Warning: in {origin}, {warning}")
    models = []
    for model in catalog.models:
        # Only the source's own record of its studies shows these to be outdated.
        reasons = catalog.outdated.get(model.record.name, {})
        left_out = {part for part, why in reasons.items() if why.of_study and part.question}
        if left_out:
            text = units_text(sorted(part.unit for part in left_out))
            notice(f"{model.record.name}: these outdated rows are not imported: {text}.")
        if finished := [p for p in model.parts(None, whole_layers=False) if p not in left_out]:
            parts = model.parts(whole_layers=False)
            record = replace(
                model.record,
                layers=sorted({part.layer for part in parts}),
                wanted=[],
                parts=[],
                next_part=0,
                adding=[],
                removing=[],
            )
            units = {p: partial(_read, root, p) for p in finished if p.dataset != EMBEDDINGS}
            rules = {p.unit: p.rules for p in sorted(parts, key=lambda p: -p.rules)}  # the oldest
            models.append(IncomingModel(record, partial(_read_layer, root, parts), units, rules))
    if not models:
        raise InputError(f"{origin} holds no finished vectors or answers.")
    study = replace(catalog.study, partition_by=list(PARTITION_KEYS))
    return Incoming(study, stimuli, catalog.stimuli.corpus, models, exported=True)


def _read(root: Path, part: Part) -> pl.DataFrame:
    try:
        return read_with_keys(root, part)
    except pl.exceptions.PolarsError as error:
        reason = first_line(error)
        raise InputError(f"{part.path} cannot be read ({reason}). Nothing was imported.") from None


def _read_layer(root: Path, parts: list[Part], layer: int) -> pl.DataFrame:
    return pl.concat(_read(root, p).select(VECTOR_COLUMNS) for p in parts if p.layer == layer)
