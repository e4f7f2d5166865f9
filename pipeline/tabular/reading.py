"""The one reader of users' tables. Every cell comes out as text, so that 007 stays 007."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import polars as pl

from ..limits import MAX_MAGNITUDE, MAX_STIMULI, MAX_TABLE_BYTES
from ..messages import InputError, notice, number_text, refuse_if_any, series, size_text
from .encoding import read_text
from .grids import Grid, column_name, delimited_grid, header_row, workbook_grid
from .guard import unguard
from .numbers import parse_number

Row = dict[str, str]  # empty cells are absent
Rows = list[tuple[str, Row]]  # each with its place, such as "row 7"

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet", *JSON_SUFFIXES)


@dataclass(frozen=True)
class Table:
    rows: Rows
    delimiter: str | None = None

    def number(self, row: Row, column: str) -> Fraction:
        """Raises ValueError for a cell that is no number, or could be two."""
        text = row.get(column, "").strip().removeprefix("'")
        if not text:
            raise ValueError(f"has no {column}")
        # Semicolons are what spreadsheets write where the comma is decimal and the dot groups.
        marks = ",." if self.delimiter == ";" else ","
        if re.fullmatch(rf"[+−-]?[1-9]\d{{0,2}}[{marks}]\d{{3}}", text):
            raise ValueError(
                f"{column} '{text}' is ambiguous: write thousands without a separator, "
                "or add a fourth decimal"
            )
        if re.fullmatch(r"[+−-]?\d{1,3}([\s'’]\d{3})+([.,]\d+)?", text):  # 1 200, 1'200
            text = re.sub(r"[\s'’]", "", text)
        value = parse_number(text.replace(",", "."))
        if value is None:
            raise ValueError(
                f"{column} '{text}' is not a number such as 3, -0.5 or 3/4 "
                "(a spreadsheet keeps a fraction from becoming a date only in a text cell)"
            )
        if abs(value) >= MAX_MAGNITUDE:
            raise ValueError(f"{column} '{text}' is too large to store exactly; stay below 1e15")
        return value

    def whole_number(self, row: Row, column: str) -> int | None:
        if not row.get(column, "").strip():
            return None
        value = self.number(row, column)
        if value.denominator != 1 or value < 0:
            raise ValueError(f"{column} '{row[column]}' is not a whole number from 0 up")
        return int(value)


def read_table(
    path: Path, required: Sequence[str], optional: Sequence[str] = (), encoding: str | None = None
) -> Table:
    check_size(path)
    with path.open("rb") as file:
        magic = file.read(4)
    delimiter = None
    if magic == b"PAR1" or path.suffix.lower() == ".parquet":
        rows = _record_rows(path, _parquet_records(path), required, optional)
    elif magic == b"PK\3\4" or path.suffix.lower() in (".xlsx", ".xls"):
        rows = _grid_rows(path, workbook_grid(path, required), required, optional)
    elif path.suffix.lower() in JSON_SUFFIXES:
        rows = _record_rows(path, _json_records(path, encoding), required, optional)
    else:
        grid, delimiter = delimited_grid(path, required, encoding)
        rows = _grid_rows(path, grid, required, optional)
    if not rows:
        raise InputError(f"{path} has no rows below its header.")
    return Table(rows, delimiter)


def check_size(path: Path) -> None:
    if not path.is_file():
        raise InputError(f"{path} is not a file.")
    if (size := path.stat().st_size) > MAX_TABLE_BYTES:
        raise InputError(
            f"{path} is {size_text(size)}, past the limit of {size_text(MAX_TABLE_BYTES)} "
            "for a table. Split it."
        )


def _check_length(path: Path, rows: int) -> None:
    if rows > MAX_STIMULI:
        raise InputError(f"{path} has {rows:,} rows, past the limit of {MAX_STIMULI:,}. Split it.")


def _check_columns(
    path: Path, names: Sequence[str], required: Sequence[str], optional: Sequence[str]
) -> None:
    named = [name for name in names if name]
    if missing := [name for name in required if name not in named]:
        raise InputError(
            f"{path} has no column {series(missing)}. It needs a header with {series(required)}, "
            f"and has: {series(name[:30] for name in named) or 'nothing'}."
        )
    if twice := [name for name in (*required, *optional) if named.count(name) > 1]:
        raise InputError(f"{path} has more than one column {series(twice)}. Keep one.")
    if unused := [name for name in named if name not in (*required, *optional)]:
        notice(f"{path.name}: these columns are not used: {series(unused)}.")


def _grid_rows(path: Path, grid: Grid, required: Sequence[str], optional: Sequence[str]) -> Rows:
    _, top = header_row(grid, required)
    names = [column_name(cell) for cell in grid[top]] if grid else []
    _check_columns(path, names, required, optional)
    _check_length(path, len(grid) - top - 1)
    # Cells beyond the last heading are most likely the rest of a sentence that held a delimiter.
    width = max(index for index, name in enumerate(names) if name) + 1
    rows, faults = [], []
    for place, cells in enumerate(grid[top + 1 :], start=top + 2):
        if not "".join(cells).strip() or list(map(column_name, cells)) == names:
            continue  # an empty row, or the header of a file that was appended
        if "".join(cells[width:]).strip():
            faults.append(f"row {place}: has more cells than the header has columns")
        row = {
            name: unguard(cell) for name, cell in zip(names, cells, strict=False) if cell.strip()
        }
        rows.append((f"row {place}", row))
    refuse_if_any(f"{path} cannot be used:", faults, "Put text that holds the delimiter in quotes.")
    return rows


def _record_rows(
    path: Path,
    records: Iterable[tuple[str, Any]],
    required: Sequence[str],
    optional: Sequence[str],
) -> Rows:
    rows: Rows = []
    names: dict[str, None] = {}
    for place, record in records:
        if not isinstance(record, dict):
            raise InputError(f"{path}, {place}: is not an object with {series(required)}.")
        _check_length(path, len(rows) + 1)
        cells = {column_name(key): _text(value) for key, value in record.items()}
        names.update(dict.fromkeys(cells))
        rows.append((place, {name: cell for name, cell in cells.items() if cell.strip()}))
    _check_columns(path, list(names), required, optional)
    return rows


def _text(value: Any) -> str:
    if value is None or value != value:  # pandas writes a missing value as NaN
        return ""
    return number_text(value) if isinstance(value, float) else str(value)


def _json_records(path: Path, encoding: str | None) -> Iterator[tuple[str, Any]]:
    text = read_text(path, encoding)
    as_array = text.lstrip().startswith("[")
    for line, piece in enumerate([text] if as_array else text.split("\n"), start=1):
        try:
            if as_array:
                yield from ((f"row {i}", row) for i, row in enumerate(json.loads(piece), start=1))
            elif piece.strip():
                yield f"row {line}", json.loads(piece)
        except json.JSONDecodeError as error:
            raise InputError(
                f"{path}, line {line + error.lineno - 1}: is not valid JSON ({error.msg}). "
                "Write one object a line, or one array of objects."
            ) from None


def _parquet_records(path: Path) -> Iterator[tuple[str, Any]]:
    try:
        table = pl.scan_parquet(path, glob=False, hive_partitioning=False)
        _check_length(path, table.select(pl.len()).collect().item())
        # Through text, a float32 0.1 stays 0.1.
        frame = table.with_columns(pl.col(pl.Float32).cast(pl.String)).collect()
    except pl.exceptions.PolarsError as error:
        raise InputError(f"{path} is not a readable Parquet file ({error}).") from None
    return ((f"row {i}", row) for i, row in enumerate(frame.iter_rows(named=True), start=1))
