"""The sheets of an .xlsx file as grids of text."""

import re
import zlib
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import IO, Any
from zipfile import BadZipFile, ZipFile

import polars as pl

from ..limits import MAX_TABLE_CELLS
from ..messages import InputError, first_line, series
from .grids import Grid
from .sizes import check_rows, check_unpacked, unpacked_size

# The address of a cell that has content: one with only a style closes itself.
_CELL = re.compile(rb"""<(?:\w+:)?c\s[^>]*?\br=["']([A-Z]{1,7})(\d{1,10})["'][^>/]*>""")
_SPARSE_CELLS, _SPARSE_COLUMNS = 5_000_000, 2_500


def workbook_grids(path: Path, *, verbatim: bool = False) -> dict[str, Grid]:
    import fastexcel

    try:
        with ZipFile(path) as archive:
            check_unpacked(path, unpacked_size(path, archive))
            for member in archive.namelist():
                if member.lower().endswith(".xml"):
                    with archive.open(member) as file:
                        _check_extent(path, file)
        book = fastexcel.read_excel(path)
        return {name: _grid(book, name, verbatim) for name in book.sheet_names}
    except (fastexcel.FastExcelError, BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        reason = first_line(error)
        raise InputError(f"{path} cannot be read ({reason}). Save it as .xlsx or CSV.") from None


def only_sheet(path: Path, fitting: Mapping[str, Grid]) -> Grid | None:
    if len(fitting) > 1:
        raise InputError(
            f"{path} has such a table on several sheets ({series(fitting)}), and it is ambiguous "
            "which to read. Put all rows on one sheet, or save each as a file of its own."
        )
    return next(iter(fitting.values()), None)


def _check_extent(path: Path, sheet: IO[bytes]) -> None:
    """The library lays a sheet out as one rectangle, and aborts if that does not fit in memory."""
    chunks = partial(sheet.read, 1 << 22)
    check_rows(path, sum(chunk.count(b"</c></row>") for chunk in iter(chunks, b"")) - 1)
    sheet.seek(0)
    count, rest = 0, b""
    rows: set[bytes] = set()
    columns: dict[bytes, bytes] = {}  # with the last row of each
    for chunk in iter(chunks, b""):
        text = rest + chunk
        end = text.rfind(b">") + 1
        cells, rest = _CELL.findall(text, 0, end), text[end:][-1000:]
        count += len(cells)
        rows.update(row for _, row in cells)
        columns.update(cells)
    if not count:
        return
    right, bottom = max(columns, key=_column_number), max(rows, key=int)
    width, height = _column_number(right), int(bottom)
    sparse = width * height > 10 * count
    wide = sparse and width > _SPARSE_COLUMNS
    if wide or width * height > (_SPARSE_CELLS if sparse else MAX_TABLE_CELLS):
        far_right = width / len(columns) > height / len(rows)
        column = right if far_right else max(columns, key=lambda c: int(columns[c]))
        raise InputError(
            f"{path}: cell {(column + columns[column]).decode()} stretches its sheet to "
            f"{height:,} rows by {width:,} columns, which is too large to read. Delete that cell, "
            "or copy the table to a new file."
        )


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))


def _letters(index: int) -> str:
    return (_letters(index // 26 - 1) if index >= 26 else "") + chr(65 + index % 26)


def _grid(book: Any, name: str, verbatim: bool) -> Grid:
    sheet, as_floats = (
        book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype)
        for dtype in ("string", "float")
    )
    texts = sheet.to_polars()
    if texts.is_empty():
        return Grid([])
    filled = texts.select(pl.any_horizontal(pl.all().str.strip_chars() != "")).to_series()
    places = filled.arg_true()
    rows = [
        (place + 1, [_cell(*pair, verbatim) for pair in zip(cells, numbers, strict=True)])
        for place, cells, numbers in zip(
            places, texts[places].rows(), as_floats.to_polars()[places].rows(), strict=True
        )
    ]
    return Grid(rows, None, [_letters(c.absolute_index) for c in sheet.selected_columns])


def _cell(text: str | None, number: float | None, verbatim: bool) -> str:
    # As text, the library cuts a numeric cell to nine decimals.
    if (
        text
        and number is not None
        and re.fullmatch(r"-?\d+(\.\d+)?", text)
        and float(text) != number
    ):
        return repr(number)
    return text or "" if verbatim else (text or "").replace("\r\n", "\n")
