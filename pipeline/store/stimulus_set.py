"""The one stimulus set of a warehouse: storing it, and comparing it with another."""

import hashlib
import io
import json
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import polars as pl

from ..stimuli.marks import mark_row
from ..stimuli.schema import DESCRIPTORS, KEY, SCHEMA, describe
from .files import fingerprint, replacing
from .layout import STIMULI_FILE

# A stored row is current while these match its stimulus. The id covers key, text and span.
CONTENT = ["stimulus_id", "category", "label"]
DIGEST_MODULUS = 2**52  # stays exact in any JSON reader
_METADATA_KEY = "numgeom"
# The file's own SHA-256, taken with a blank in its place. It covers the footer, by whose statistics
# readers skip rows. Format 1 has none.
_SEAL_KEY, _BLANK_SEAL = "numgeom.sha256", "?" * 64


@dataclass(frozen=True)
class Summary:
    """Kept in the file's footer, so that it changes in the same instant as the rows."""

    tasks: dict[str, list[int]]  # task -> [rows, digest], in the order of the study
    corpus: dict[str, Any] | None  # where the corpus frames came from
    checksum: str
    descriptors: str | None = None  # their fingerprint: analyses depend on them, vectors do not


def digest(stimuli: pl.DataFrame) -> int:
    """A hash of a set of stimuli that adds up over its subsets.

    A task is complete when the digests of its files sum to the task's own. No mark of
    completeness is stored, so none can outlive a change of the stimuli.
    """
    rows = zip(*(stimuli[name].to_list() for name in CONTENT), strict=True)
    return sum(map(_row_hash, rows)) % DIGEST_MODULUS


@lru_cache(maxsize=8192)  # each layer's file holds the same stimuli
def _row_hash(row: tuple[str | None, ...]) -> int:
    return int.from_bytes(hashlib.sha256(json.dumps(row).encode()).digest()[:8])


def summarise(stimuli: pl.DataFrame, corpus: dict[str, Any] | None) -> Summary:
    by_task = stimuli.partition_by("task", maintain_order=True)
    tasks = {rows["task"][0]: [rows.height, digest(rows)] for rows in by_task}
    checksum = fingerprint([stimuli.select(SCHEMA.names()).drop(DESCRIPTORS).rows(), corpus])
    described = stimuli.filter(pl.any_horizontal(pl.col(DESCRIPTORS).is_not_null()))
    rows = described.select(*KEY, *DESCRIPTORS).sort(KEY).rows()
    return Summary(tasks, corpus, checksum, fingerprint(rows) if rows else None)


def write_stimuli(root: Path, stimuli: pl.DataFrame, corpus: dict[str, Any] | None) -> None:
    summary = json.dumps(vars(summarise(stimuli, corpus)))
    metadata = {_METADATA_KEY: summary, _SEAL_KEY: _BLANK_SEAL}
    stimuli.select(SCHEMA.names()).write_parquet(file := io.BytesIO(), metadata=metadata)
    seal = hashlib.sha256(file.getvalue()).hexdigest()
    with replacing(root / STIMULI_FILE) as temporary:
        temporary.write_bytes(_with_seal(file.getvalue(), _BLANK_SEAL, seal))


def _with_seal(content: bytes, old: str, new: str) -> bytes:
    return new.encode().join(content.rsplit(old.encode(), 1))


def read_summary(root: Path) -> Summary | None:
    """None if the file is missing or broken."""
    try:
        with (root / STIMULI_FILE).open("rb") as file:
            return Summary(**json.loads(pl.read_parquet_metadata(file)[_METADATA_KEY]))
    except (FileNotFoundError, pl.exceptions.PolarsError, KeyError, ValueError, TypeError):
        return None


def read_stimuli(root: Path) -> pl.DataFrame | None:
    """None if the file is missing, broken or altered."""
    try:
        content = (root / STIMULI_FILE).read_bytes()  # once, as a writer may replace it
        metadata = pl.read_parquet_metadata(content)
        seal = metadata.get(_SEAL_KEY)
        if seal and seal != hashlib.sha256(_with_seal(content, seal, _BLANK_SEAL)).hexdigest():
            return None
        summary = Summary(**json.loads(metadata[_METADATA_KEY]))
        stimuli = pl.read_parquet(content)
        stimuli = stimuli.with_columns(
            pl.lit(None, SCHEMA[name]).alias(name) for name in DESCRIPTORS if name not in stimuli
        )
        return stimuli if summarise(stimuli, summary.corpus) == summary else None
    except (
        FileNotFoundError,
        pl.exceptions.PolarsError,
        pl.exceptions.PanicException,
        KeyError,
        ValueError,
        TypeError,
    ):
        return None


def current_rows(rows: pl.DataFrame, stimuli: pl.DataFrame) -> pl.DataFrame:
    return rows.join(stimuli, on=CONTENT, how="semi", nulls_equal=True)


def changes(stored: pl.DataFrame, new: pl.DataFrame, *, removals: bool) -> list[str]:
    """The stored stimuli that `new` changes, and with `removals` those that it lacks."""
    lost = stored.join(new, on=CONTENT, how="anti", nulls_equal=True, maintain_order="left")
    successors = {
        tuple(row[key] for key in KEY): row
        for row in new.join(lost, on=KEY, how="semi").iter_rows(named=True)
    }
    lines = []
    for old in lost.iter_rows(named=True):
        now = successors.get(tuple(old[key] for key in KEY))
        if now is None:
            lines += [f"removed: {describe(old)}"] if removals else []
        elif now["stimulus_id"] != old["stimulus_id"]:
            lines.append(f"changed: {describe(old)}: {mark_row(old)!r} -> {mark_row(now)!r}")
        else:
            key = "label" if now["label"] != old["label"] else "category"
            lines.append(f"changed: {describe(old)}: {key} {old[key]!r} -> {now[key]!r}")
    return lines
