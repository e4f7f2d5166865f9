"""Reading vectors that were made elsewhere, as a long table."""

import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from ..limits import MAX_MAGNITUDE
from ..messages import InputError, first_line, refuse_if_any, series
from ..stimuli.marks import unmark
from ..stimuli.schema import KEY, SCHEMA, Stimulus, check_count, describe, in_order, to_frame
from ..store.layout import STIMULI_FILE, STUDY_FILE
from ..store.records import Identity, ModelRecord, StudyRecord
from ..study.assembly import builtin_categories
from ..study.study import Study, analysis_settings
from ..tabular.records import as_text
from .incoming import VECTOR_COLUMNS, Incoming, IncomingModel

PARQUET_SUFFIXES = (".parquet", ".pq")
_REQUIRED = ("model", "layer", *KEY, "vector")
_TYPES: dict[str, pl.DataType] = {
    "model": pl.String(),
    "layer": pl.Int32(),
    "n_layers": pl.Int32(),
    **{name: SCHEMA[name] for name in Stimulus._fields},
    "variables": pl.String(),  # until the stimuli are made
    "tokens": pl.List(pl.String),
    "position": pl.Int32(),
    "vector": pl.List(pl.Float32),
}
# Those with one plain value a row.
KEY_COLUMNS = [name for name in _TYPES if name not in ("variables", "tokens", "vector")]


def read_vector_files(path: Path) -> Incoming:
    """One file, or a folder of parts whose subfolders may name keys, as in layer=3."""
    try:
        files = _parts(path) if path.is_dir() else [path]
        parts = [_scan(file, file.relative_to(path).parent.parts) for file in files]
        return read_vectors(pl.concat(parts, how="diagonal_relaxed"), path)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise InputError(
            f"{path} cannot be read as a table of vectors ({first_line(error)})."
        ) from None


def _parts(folder: Path) -> list[Path]:
    # Spark and Dask keep their own files under names such as _SUCCESS and _temporary.
    files = [
        path
        for path in sorted(folder.rglob("*"))
        if path.suffix.lower() in PARQUET_SUFFIXES
        and path.is_file()
        and not any(name.startswith((".", "_")) for name in path.relative_to(folder).parts)
    ]
    if not files or (folder / STIMULI_FILE).exists():
        nor = "" if files else " Nor does it hold a .parquet file of vectors."
        raise InputError(f"{folder} is no numgeom export: it has no {STUDY_FILE}.{nor}")
    return files


def _scan(file: Path, folders: Sequence[str]) -> pl.LazyFrame:
    """Keys from folder names stay text, so that the task 007 is not taken for 7."""
    table = plain_types(pl.scan_parquet(file, glob=False, hive_partitioning=False))
    pairs = (name.split("=", 1) for name in folders if "=" in name)
    keys = {unquote(key): unquote(value) for key, value in pairs}
    own = table.collect_schema()
    return table.with_columns(
        pl.lit(None if value == "__HIVE_DEFAULT_PARTITION__" else value, pl.String).alias(key)
        for key, value in keys.items()
        if key not in own
    )


def plain_types(table: pl.LazyFrame) -> pl.LazyFrame:
    """Through text, a category gives its value and not its code, and a float32 0.1 stays 0.1."""
    schema = table.collect_schema()
    return table.with_columns(
        pl.col(name).cast(pl.String)
        for name, dtype in schema.items()
        if name in _TYPES and dtype in (pl.Categorical, pl.Enum, pl.Float32, pl.Binary)
    )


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
    study = StudyRecord(path.resolve().stem, analysis_settings(Study()))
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
    faulty = {f"has no {name}": pl.col(name).is_null() for name in _REQUIRED[:-1]}
    columns = {name: pl.col(name) for name in _TYPES if name in schema}
    for name in (name for name in columns if _TYPES[name].is_numeric()):
        # pandas turns a column of integers into floats once a value is missing.
        value = pl.col(name).cast(pl.Float64, strict=False)
        if name == "number":
            kind, sound = (
                "a finite number below 1e15, such as 3 or -0.5",
                value.abs() < MAX_MAGNITUDE,
            )
        else:
            most = 2**53 if name == "item" else 2**31
            kind, sound = (
                "a whole number from 0 up",
                (value % 1 == 0) & (value >= 0) & (value < most),
            )
            if name not in _REQUIRED:
                sound, value = sound | value.is_nan(), value.fill_nan(None)
        faulty[f"has a {name} that is not {kind}"] = columns[name].is_not_null() & ~sound.fill_null(
            False
        )
        columns[name] = value
    if "variables" in schema:
        columns["variables"] = _variables(schema["variables"], path)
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
        columns.get(name, pl.lit(None)).cast(dtype).alias(name) for name, dtype in _TYPES.items()
    )


def _variables(dtype: pl.DataType, path: Path) -> pl.Expr:
    """As JSON, which can be compared from row to row."""
    column = pl.col("variables")
    if isinstance(dtype, pl.Map):
        column = column.cast(pl.List(pl.Struct({"key": dtype.key, "value": dtype.value})))
    elif dtype not in (pl.Struct, pl.Null):
        raise InputError(f"{path}: variables must be a map or a struct, and is {dtype}.")
    return pl.struct(column).struct.json_encode()


def _stimuli(table: pl.LazyFrame, path: Path) -> pl.DataFrame:
    check_count(table.select(pl.struct(KEY).n_unique()).collect().item(), str(path))
    distinct = table.select(Stimulus._fields).unique(maintain_order=True).collect()
    categories = builtin_categories()
    stimuli, faults = [], []
    for row in distinct.iter_rows(named=True):
        stimulus = Stimulus(**row)._replace(variables=_unpacked(row["variables"]))
        try:
            stimulus = _with_span(stimulus)
        except ValueError as error:
            faults.append(f"{describe(stimulus._asdict())}: {stimulus.text!r} {error}")
        stimuli.append(
            stimulus._replace(category=stimulus.category or categories.get(stimulus.task))
        )
    refuse_if_any(f"{path} cannot be used:", faults)
    return to_frame(stimuli)


def _unpacked(packed: str | None) -> dict[str, str]:
    found = json.loads(packed)["variables"] if packed else None
    pairs = found.items() if isinstance(found, dict) else (e.values() for e in found or ())
    return in_order({str(name): text for name, value in pairs if (text := as_text(value))})


def _with_span(stimulus: Stimulus) -> Stimulus:
    start, stop = stimulus.span_start, stimulus.span_stop
    if start is None and stop is None:
        text, span = unmark(stimulus.text) if stimulus.text else (None, None)
        start, stop = span or (None, None)
        return stimulus._replace(text=text, span_start=start, span_stop=stop)
    if start is None or stop is None or not 0 <= start < stop <= len(stimulus.text or ""):
        raise ValueError("has no mark between span_start and span_stop")
    return stimulus


def _read_layer(rows: pl.LazyFrame, path: Path, layer: int) -> pl.DataFrame:
    try:
        return rows.filter(pl.col("layer") == layer).select(VECTOR_COLUMNS).collect()
    except pl.exceptions.PolarsError as error:
        raise InputError(f"{path}: layer {layer} cannot be read ({first_line(error)}).") from None
