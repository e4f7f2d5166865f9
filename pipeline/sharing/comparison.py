"""Whether incoming vectors are usable, and whether they equal the stored ones."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from ..messages import InputError, counted
from ..stimuli.schema import KEY, describe
from ..store.parts import read_part, vectors_of
from ..store.records import ModelRecord, Part
from ..store.stimulus_set import CONTENT, current_rows

# Relative L2 errors that other batches or devices can cause. Pythia reaches 6e-4 in float32.
_ROUNDING = {"float16": 1e-2, "bfloat16": 5e-2}
_FLOAT32_ROUNDING = 2e-3


def check_vectors(
    source: Path, record: ModelRecord, layer: int, rows: pl.DataFrame, stimuli: pl.DataFrame
) -> None:
    def refuse(faulty: pl.DataFrame, fault: str) -> None:
        if faulty.height:
            place = f"model {record.name}, layer {layer}, {describe(faulty.row(0, named=True))}"
            raise InputError(f"{source}: {place} {fault}. Nothing was imported.")

    refuse(rows.filter(pl.struct(KEY).is_duplicated()), "occurs more than once")
    refuse(rows.join(stimuli, on=KEY, how="anti"), "is not among its sentences")
    width = pl.col("vector").list.len().fill_null(0)
    refuse(rows.filter(width == 0), "has no vector")
    refuse(rows.filter(width != record.width), f"is not {record.width} wide like the model's first")
    vectors = vectors_of(rows)
    not_finite = np.flatnonzero(~np.isfinite(vectors).all(axis=1))
    refuse(rows[not_finite], "has a value that is missing or not finite")
    refuse(rows[np.flatnonzero(~vectors.any(axis=1))], "is all zero, and so has no direction")


def compare_layer(
    root: Path,
    record: ModelRecord,
    layer: int,
    parts: Sequence[Part],
    rows: pl.DataFrame,
    stimuli: pl.DataFrame,
) -> list[str]:
    """How the incoming rows of a layer conflict with the stored parts."""
    tolerance = _ROUNDING.get(record.identity.dtype or "", _FLOAT32_ROUNDING)
    incoming = rows.join(stimuli, on=KEY).select("stimulus_id", other="vector")
    faults = []
    for part in parts:
        place = f"{record.name}, layer {layer}, task {part.task}"
        stored = read_part(root, part, [*CONTENT, "vector"])
        if current_rows(stored, stimuli).height < part.rows:
            faults.append(f"{place}: its sentences have changed; run `extract --replace` first")
        both = stored.join(incoming, on="stimulus_id")
        if both.height:
            ours = vectors_of(both).astype(np.float64)
            theirs = vectors_of(both.select(vector="other"))
            errors = np.linalg.norm(ours - theirs, axis=1) / np.linalg.norm(ours, axis=1)
            if differing := int((errors > tolerance).sum()):
                faults.append(
                    f"{place}: {counted(differing, 'vector differs', 'vectors differ')}, "
                    f"by up to {errors.max():.1%}"
                )
    return faults
