"""What a stimulus is, and the frame that holds a set of them."""

import hashlib
import json
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import polars as pl

from ...sql.summaries import NOT_MAGNITUDE
from ..limits import MAX_STIMULI
from ..messages import InputError, counted, number_text, refuse_if_any, series
from ..names import name_faults

KEY = ["task", "format", "number", "item"]
SCHEMA = pl.Schema(
    {
        "task": pl.String,
        "category": pl.String,
        "format": pl.String,
        "number": pl.Float64,
        "item": pl.Int64,
        "label": pl.String,
        "text": pl.String,
        "span_start": pl.Int32,
        "span_stop": pl.Int32,
        "source": pl.String,
        "document": pl.String,
        "stimulus_id": pl.String,
        "variables": pl.Map(pl.String, pl.String),
        "number_name": pl.String,
        "cycle": pl.Int32,
    }
)
# No vector depends on these, and format 1 lacks them.
DESCRIPTORS = ["variables", "number_name", "cycle"]


class Stimulus(NamedTuple):
    task: str
    category: str | None
    format: str
    number: float
    item: int
    label: str | None = None
    text: str | None = None  # imported vectors may come without
    span_start: int | None = None
    span_stop: int | None = None
    source: str | None = None
    document: str | None = None
    variables: Mapping[str, str] | None = None
    number_name: str | None = None  # what figures show in place of the number
    cycle: int | None = None  # after how many numbers the format comes round


def to_frame(stimuli: Sequence[Stimulus]) -> pl.DataFrame:
    columns = {name: [s[place] for s in stimuli] for place, name in enumerate(Stimulus._fields)}
    columns["stimulus_id"] = list(map(_stimulus_id, stimuli))
    columns["variables"] = [stimulus.variables or None for stimulus in stimuli]
    # Column by column: from rows, Polars turns every map into a null.
    return pl.DataFrame([pl.Series(name, columns[name], dtype) for name, dtype in SCHEMA.items()])


def in_order(variables: Mapping[str, str]) -> dict[str, str]:
    """Maps are equal in SQL only if their keys come in the same order."""
    return dict(sorted(variables.items(), key=lambda item: (item[0] != "n", item[0])))


def _stimulus_id(s: Stimulus) -> str:
    # Part of the stored format: another recipe would make every stored row look changed.
    fields = [s.task, s.format, number_text(s.number), s.item, s.text, s.span_start, s.span_stop]
    return hashlib.sha256(json.dumps(fields).encode()).hexdigest()[:16]


def describe(row: dict[str, Any]) -> str:
    number = number_text(row["number"])
    return f"task {row['task']}, format {row['format']}, number {number}, item {row['item']}"


def check_count(count: int, origin: str, noun: str = "sentence") -> None:
    if count > MAX_STIMULI:
        raise InputError(
            f"{origin} gives {counted(count, noun)}, past the limit of {MAX_STIMULI:,}. "
            f"Use fewer numbers or {noun}s, or split the study."
        )


def check_set(stimuli: pl.DataFrame, origin: str) -> None:
    """Refuse a set that could not be stored or would be analysed ambiguously."""
    check_count(stimuli.height, origin)
    faults = name_faults("task", stimuli["task"].unique(maintain_order=True))
    faults += name_faults("format", stimuli["format"].unique(maintain_order=True))
    repeated = stimuli.filter(pl.struct(KEY).is_duplicated()).unique(KEY, maintain_order=True)
    faults += [f"{describe(row)} occurs more than once" for row in repeated.iter_rows(named=True)]
    categories = stimuli.group_by("task", maintain_order=True).agg(
        pl.col("category").unique(maintain_order=True)
    )
    faults += [
        f"task {task} has several categories ({series(found)}); give it one"
        for task, found in categories.iter_rows()
        if len(found) > 1
    ]
    refuse_if_any(f"The sentences of {origin} cannot be used:", faults + _near_misses(stimuli))


def _near_misses(stimuli: pl.DataFrame) -> list[str]:
    """Slips of the keyboard that would quietly change which rows an analysis groups."""
    faults = [
        f"category '{category}' is not '{_plain(category)}'; write it so, or choose another name"
        for category in stimuli["category"].drop_nulls().unique(maintain_order=True)
        if _plain(category) in NOT_MAGNITUDE and category not in NOT_MAGNITUDE
    ]
    seen: dict[tuple[str, str], str] = {}
    for task, label in (
        stimuli.select("task", "label").drop_nulls().unique(maintain_order=True).rows()
    ):
        if (other := seen.setdefault((task, _plain(label)), label)) != label:
            faults.append(f"task {task} has the labels '{other}' and '{label}'; write them alike")
    return faults


def _plain(word: str) -> str:
    return unicodedata.normalize("NFKC", word).casefold().strip(" .")
