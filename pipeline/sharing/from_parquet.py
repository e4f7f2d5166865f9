"""Reading vectors that were made elsewhere, as a long table."""

from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from ..limits import MAX_MAGNITUDE
from ..messages import InputError, first_line, refuse_if_any, series
from ..stimuli.marks import unmark
from ..stimuli.schema import KEY, SCHEMA, Stimulus, check_count, describe, to_frame
from ..store.records import Identity, ModelRecord, StudyRecord
from ..study.assembly import builtin_categories
from ..study.study import Study, analysis_settings
from .incoming import VECTOR_COLUMNS, Incoming, IncomingModel

_REQUIRED = ("model", "layer", *KEY, "vector")
_TYPES: dict[str, Any] = {
    "model": pl.String,
    "layer": pl.Int32,
    "n_layers": pl.Int32,
    **{name: SCHEMA[name] for name in Stimulus._fields},
    "tokens": pl.List(pl.String),
    "position": pl.Int32,
    "vector": pl.List(pl.Float32),
}


def read_vector_file(path: Path) -> Incoming:
    try:
        return read_vectors(pl.scan_parquet(path, glob=False, hive_partitioning=False), path)
    except pl.exceptions.PolarsError as error:
        raise InputError(
            f"{path} cannot be read as a table of vectors ({first_line(error)})."
        ) from None


def read_vectors(table: pl.LazyFrame, path: Path) -> Incoming:
    table = _typed(table, path)
    stimuli = _stimuli(table, path)
    summaries = table.group_by("model", maintain_order=True).agg(
        pl.col("layer").unique().sort(),
        pl.col("task").unique(maintain_order=True),
        pl.col("n_layers").drop_nulls().unique(),
    )
    models = []
    for name, layers, tasks, depths in summaries.collect().iter_rows():
        if len(depths) > 1 or (depths and depths[0] < layers[-1]):
            raise InputError(
                f"{path}: n_layers of {name} must be one number, at least {layers[-1]}."
            )
        rows = table.filter(pl.col("model") == name)
        width = rows.select(pl.col("vector").list.len()).head(1).collect().item()
        depth = depths[0] if depths else None
        record = ModelRecord(name, path.name, Identity(None), depth, width or 0, layers, tasks)
        models.append(IncomingModel(record, partial(_read_layer, rows, path)))
    study = StudyRecord(path.stem, analysis_settings(Study()))
    return Incoming(study, stimuli, None, models, exported=False)


def _typed(table: pl.LazyFrame, path: Path) -> pl.LazyFrame:
    """The table with every known column in its stored type. No key is rounded on the way."""
    schema = table.collect_schema()
    if missing := [name for name in _REQUIRED if name not in schema]:
        raise InputError(
            f"{path} has no column {series(missing)}. "
            f"A table of vectors needs {series(_REQUIRED)}; "
            "a table of sentences goes to `numgeom extract --stimuli`."
        )
    if not isinstance(schema["vector"], pl.List | pl.Array):
        raise InputError(f"{path}: vector must be a list of numbers, and is {schema['vector']}.")
    if schema["number"] == pl.Float32:  # through text, 0.1 stays 0.1
        table = table.cast({"number": pl.String})
    number = pl.col("number").cast(pl.Float64)
    faulty = {f"has no {name}": pl.col(name).is_null() for name in _REQUIRED[:-1]}
    faulty["has a number that is not finite and below 1e15"] = ~(number.abs() < MAX_MAGNITUDE)
    for name in ("layer", "item"):
        value = pl.col(name).cast(pl.Float64)
        faulty[f"has a {name} that is not a whole number from 0 up"] = (value % 1 != 0) | (
            value < 0
        )
    firsts = (
        table.select(
            rows=pl.len(), **{fault: rows.arg_true().first() for fault, rows in faulty.items()}
        )
        .collect()
        .row(0, named=True)
    )
    if not firsts.pop("rows"):
        raise InputError(f"{path} has no rows.")
    faults = [f"row {index + 1}: {fault}" for fault, index in firsts.items() if index is not None]
    refuse_if_any(f"{path} cannot be used:", faults)
    return table.select(
        (pl.col(name) if name in schema else pl.lit(None)).cast(dtype).alias(name)
        for name, dtype in _TYPES.items()
    )


def _stimuli(table: pl.LazyFrame, path: Path) -> pl.DataFrame:
    check_count(table.select(pl.struct(KEY).n_unique()).collect().item(), str(path))
    distinct = table.select(Stimulus._fields).unique(maintain_order=True).collect()
    categories = builtin_categories()
    stimuli, faults = [], []
    for row in distinct.iter_rows():
        stimulus = Stimulus(*row)
        try:
            stimulus = _with_span(stimulus)
        except ValueError as error:
            faults.append(f"{describe(stimulus._asdict())}: {stimulus.text!r} {error}")
        stimuli.append(
            stimulus._replace(category=stimulus.category or categories.get(stimulus.task))
        )
    refuse_if_any(f"{path} cannot be used:", faults)
    return to_frame(stimuli)


def _with_span(stimulus: Stimulus) -> Stimulus:
    start, stop = stimulus.span_start, stimulus.span_stop
    if start is None and stop is None:
        text, span = unmark(stimulus.text) if stimulus.text else (None, None)
        start, stop = span or (None, None)
        return stimulus._replace(text=text, span_start=start, span_stop=stop)
    if start is None or stop is None or not 0 <= start < stop <= len(stimulus.text or ""):
        raise ValueError("has no target between span_start and span_stop")
    return stimulus


def _read_layer(rows: pl.LazyFrame, path: Path, layer: int) -> pl.DataFrame:
    try:
        return rows.filter(pl.col("layer") == layer).select(VECTOR_COLUMNS).collect()
    except pl.exceptions.PolarsError as error:
        raise InputError(f"{path}: layer {layer} cannot be read ({first_line(error)}).") from None
