"""The one reader of users' tables. Every cell comes out as text, so that 007 stays 007."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from ..messages import InputError, notice, refuse_if_any, series
from .encoding import read_text
from .grids import (
    HEADER_SEARCH,
    Grid,
    check_lines,
    column_name,
    delimited_grid,
    find_delimiter,
    header_row,
)
from .guard import unguard
from .records import Records, as_text, json_records, parquet_records
from .sizes import check_rows, check_size
from .table import Rows, Table
from .workbooks import only_sheet, workbook_grids

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet", *JSON_SUFFIXES)
# What pandas and R call the row numbers that they save beside the data.
_ROW_NUMBERS = re.compile(r"|unnamed:_\d+|_index_level_\d+_|\.\.\.\d+|_row")


class NoHeaderError(InputError):
    """The file lacks a required column."""


def file_kind(path: Path) -> Literal["parquet", "workbook", "json", "delimited"]:
    check_size(path)
    with path.open("rb") as file:
        magic, suffix = file.read(4), path.suffix.lower()
    if magic == b"PAR1" or suffix == ".parquet":
        return "parquet"
    if magic == b"PK\3\4" or suffix in (".xlsx", ".xls"):
        return "workbook"
    return "json" if suffix in JSON_SUFFIXES else "delimited"


def table_files(path: Path) -> list[Path]:
    """The file itself, or the tables in a folder."""
    if not path.is_dir():
        return [path]
    files = sorted(
        file
        for file in path.iterdir()
        if file.suffix.lower() in SUFFIXES and not file.name.startswith((".", "~$"))
    )
    if not files:
        raise InputError(f"{path} holds no table ({series(SUFFIXES)}).")
    return files


def read_table(
    path: Path,
    required: Sequence[str],
    optional: Sequence[str] = (),
    encoding: str | None = None,
    *,
    verbatim: bool = False,
) -> Table:
    """`verbatim` keeps what saving may have added to a cell: spaces, CRLF and an apostrophe."""
    kind = file_kind(path)
    if kind == "parquet":
        table = _of_records(path, parquet_records(path), required, optional)
    elif kind == "workbook":
        grid = _sheet(path, workbook_grids(path, verbatim=verbatim), required)
        table = _of_grid(path, grid, required, optional, verbatim)
    else:
        if kind == "delimited":
            check_lines(path)
        text = read_text(path, encoding, verbatim=verbatim)
        if kind == "json":
            table = _of_records(path, json_records(path, text), required, optional)
        else:
            grid = delimited_grid(path, text, find_delimiter(text, required), verbatim=verbatim)
            table = _of_grid(path, grid, required, optional, verbatim)
    if not table.rows:
        raise InputError(f"{path} has no rows below its header.")
    return table


def _sheet(path: Path, sheets: dict[str, Grid], required: Sequence[str]) -> Grid:
    """The one that has the required columns, or else the nearest to that."""
    found = {name: header_row(grid.top, required)[0] for name, grid in sheets.items()}
    complete = {name: sheets[name] for name in sheets if found[name] == len(required)}
    nearest = sheets[max(found, key=found.__getitem__)] if sheets else Grid([])
    return only_sheet(path, complete) or nearest


def _other_columns(
    path: Path, names: Sequence[str], required: Sequence[str], optional: Sequence[str]
) -> list[str]:
    counts = Counter(name for name in names if not _ROW_NUMBERS.fullmatch(name))
    if missing := [name for name in required if name not in counts]:
        raise NoHeaderError(
            f"{path} has no column {series(missing)}. It needs a header with {series(required)}, "
            f"and has: {series(name[:30] for name in counts) or 'nothing'}."
        )
    known = (*required, *optional)
    if twice := [name for name in known if counts[name] > 1]:
        raise InputError(f"{path} has more than one column {series(twice)}. Keep one.")
    if twice := [name for name, count in counts.items() if count > 1]:
        notice(f"{path.name}: these columns share a name, and are not used: {series(twice)}.")
    return [name for name, count in counts.items() if count == 1 and name not in known]


def _of_grid(
    path: Path, grid: Grid, required: Sequence[str], optional: Sequence[str], verbatim: bool
) -> Table:
    _, _, top = header_row(grid.top, required)
    last, header = grid.rows[top] if grid.rows else (0, [])
    names, body = [column_name(cell) for cell in header], grid.rows[top + 1 :]
    others = _other_columns(path, names, required, optional)
    check_rows(path, len(body))
    if _has_row_numbers([cells for _, cells in body], len(names)):
        names = ["", *names]
    width = max(index for index, name in enumerate(names) if name) + 1
    rows, faults, beside = [], [], []
    for place, cells in body:
        if column_name(cells[0]) == names[0] and list(map(column_name, cells)) == names:
            continue  # the header of a file that was appended
        if grid.letters:
            filled = [index for index, cell in enumerate(cells) if cell.strip()]
            far_below = len(filled) == 1 and place - last > HEADER_SEARCH
            strays = [index for index in filled if index >= width or far_below]
            beside += [f"{grid.letters[index]}{place}" for index in strays]
            if strays == filled:
                continue
        elif "".join(cells[width:]).strip():  # most likely the rest of a sentence with a delimiter
            faults.append(f"row {place}: has more cells than the header has columns")
        row = {
            name: cell if verbatim else unguard(cell)
            for name, cell in zip(names, cells, strict=False)
            if cell.strip()
        }
        rows.append((f"row {place}", row))
        last = place
    refuse_if_any(f"{path} cannot be used:", faults, "Put text that holds the delimiter in quotes.")
    if beside:
        notice(
            f"{path.name}: these cells lie outside the table, and are not used: {series(beside)}."
        )
    return Table(rows, grid.delimiter, others, any(cell.startswith(" ") for cell in header[1:]))


def _has_row_numbers(body: Sequence[list[str]], headings: int) -> bool:
    """R's `write.table` numbers the rows in a first column that the header lacks."""
    return len(body) > 1 and all(
        len(cells) == headings + 1 and cells[0] == str(number) and cells[-1].strip()
        for number, cells in enumerate(body, start=1)
    )


def _of_records(
    path: Path, records: Records, required: Sequence[str], optional: Sequence[str]
) -> Table:
    rows: Rows = []
    names: Counter[str] = Counter()  # the most times that each stands in one record
    for number, record in records:
        if not isinstance(record, dict):
            raise InputError(f"{path}, row {number}: is not an object with {series(required)}.")
        try:
            cells = {column_name(as_text(key)): as_text(value) for key, value in record.items()}
            if isinstance(record.get("text"), list | dict):  # its brackets would pass for marks
                raise ValueError("its text is a list or an object")
        except ValueError as error:
            raise InputError(f"{path}, row {number}: {error}. Give it plain text.") from None
        if len(cells) < len(record) or not cells.keys() <= names.keys():
            names |= Counter(column_name(as_text(key)) for key in record)
        rows.append((f"row {number}", {name: cell for name, cell in cells.items() if cell.strip()}))
    return Table(rows, None, _other_columns(path, list(names.elements()), required, optional))
