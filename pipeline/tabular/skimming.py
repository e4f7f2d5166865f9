"""A quick look at some columns of a large table, to refuse it before its rows are built."""

import csv
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from ..limits import MAX_STIMULI
from .grids import column_name, find_delimiter
from .reading import file_kind
from .records import parquet_frame

_LARGE, _TOP = 1_000_000, 100_000  # bytes
_LONGEST_RECORD = 2_000  # bytes; the library aborts on JSON that is nested far deeper than this


def skim(path: Path, required: Sequence[str], optional: Sequence[str]) -> pl.DataFrame | None:
    """Those of the columns that it has, as texts, with | between the elements of a list.

    None unless the table is laid out plainly. `read_table` alone says what a table holds.
    """
    kind, wanted = file_kind(path), {*required, *optional}
    if kind == "workbook" or (kind != "parquet" and path.stat().st_size < _LARGE):
        return None
    try:
        if kind == "parquet":
            rows = parquet_frame(path)
        else:
            rows = _json_lines(path, wanted) if kind == "json" else _plain(path, required, wanted)
        rows = rows.select(
            _as_texts(name, dtype).alias(column_name(name))
            for name, dtype in rows.schema.items()
            if column_name(name) in wanted
        )
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, csv.Error):
        return None
    return rows if {*required} <= {*rows.columns} and rows.height <= MAX_STIMULI else None


def _as_texts(name: str, dtype: pl.DataType) -> pl.Expr:
    if isinstance(dtype, pl.List):
        return pl.col(name).cast(pl.List(pl.String)).list.join("|")
    return pl.col(name).cast(pl.String)


def _plain(path: Path, required: Sequence[str], wanted: set[str]) -> pl.DataFrame:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        header = file.readline(_TOP)
    delimiter = find_delimiter(header, required)
    names = [*map(column_name, next(csv.reader([header], delimiter=delimiter), []))]
    if delimiter == " " or not {*required} <= {*names} or len(names) > 10 * len(wanted):
        return pl.DataFrame()
    # All columns are read, so that a row with more cells than the header is an error.
    most = MAX_STIMULI + 1
    return pl.read_csv(path, separator=delimiter, infer_schema=False, glob=False, n_rows=most)


def _json_lines(path: Path, wanted: set[str]) -> pl.DataFrame:
    with path.open("rb") as file:
        if any(len(line) > _LONGEST_RECORD or line[:1] != b"{" for line in file):
            return pl.DataFrame()
        file.seek(0)
        schema = dict.fromkeys(wanted, pl.String)
        return pl.read_ndjson(file, schema=schema, n_rows=MAX_STIMULI + 1)
