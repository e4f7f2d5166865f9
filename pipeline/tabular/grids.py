"""Delimited text and workbooks as grids of text, in which a header has yet to be found."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from ..limits import MAX_TABLE_BYTES
from ..messages import InputError, first_line, series, size_text
from .encoding import read_text

Grid = list[list[str]]

_DELIMITERS = ",;\t|"
_HEADER_SEARCH = 100  # rows that titles and notes may take


def column_name(cell: str) -> str:
    return re.sub(r"[\s_-]+", "_", cell.replace("\u200b", "").strip().strip('"').lower())


def header_row(grid: Grid, required: Sequence[str]) -> tuple[int, int]:
    """How many required columns the likeliest header has, and its index."""
    scores = [len(set(required) & set(map(column_name, row))) for row in grid[:_HEADER_SEARCH]]
    best = max(scores, default=0)
    return best, scores.index(best) if scores else 0


def delimited_grid(path: Path, required: Sequence[str], encoding: str | None) -> tuple[Grid, str]:
    """The cells of a CSV or TSV file, and the delimiter under which its header appears."""
    text = read_text(path, encoding)
    csv.field_size_limit(MAX_TABLE_BYTES)
    top = list(islice(io.StringIO(text), _HEADER_SEARCH))
    delimiter = max(
        _DELIMITERS, key=lambda d: header_row([line.split(d) for line in top], required)[0]
    )
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, strict=True, skipinitialspace=True)
    grid: Grid = []
    try:
        grid.extend(reader)
    except csv.Error as error:
        if delimiter != "\t":
            raise InputError(
                f"{path}, row {len(grid) + 1}: a quotation mark is out of place ({error}). "
                'Put the whole cell in quotes, and double each " inside it.'
            ) from None
        # Programs often write tab-separated text with no quoting at all.
        grid = [line.split("\t") for line in text.split("\n")]
    return grid, delimiter


def workbook_grid(path: Path, required: Sequence[str]) -> Grid:
    """The cells of the one sheet that has the required columns."""
    import fastexcel

    try:
        with ZipFile(path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        if unpacked > 5 * MAX_TABLE_BYTES:  # XML takes about five times the room of its cells
            raise InputError(f"{path} unpacks to {size_text(unpacked)}, past the limit. Split it.")
        sheets = dict(_sheets(path))
    except (fastexcel.FastExcelError, BadZipFile) as error:
        reason = first_line(error)
        raise InputError(f"{path} cannot be read ({reason}). Save it as .xlsx or CSV.") from None
    scores = {name: header_row(grid, required)[0] for name, grid in sheets.items()}
    complete = [name for name, score in scores.items() if score == len(required)]
    if len(complete) > 1:
        raise InputError(
            f"{path} has such a table on several sheets ({series(complete)}), and it is ambiguous "
            "which to read. Put all rows on one sheet, or save each as a file of its own."
        )
    return sheets[max(scores, key=scores.__getitem__)] if scores else []


def _sheets(path: Path) -> Iterator[tuple[str, Grid]]:
    import fastexcel

    book = fastexcel.read_excel(path)
    for name in book.sheet_names:
        texts, numbers = (
            book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype).to_polars().rows()
            for dtype in ("string", "float")
        )
        yield name, [list(map(_cell, *pair)) for pair in zip(texts, numbers, strict=True)]


def _cell(text: str | None, number: float | None) -> str:
    # As text, the library cuts a numeric cell to nine decimals.
    if (
        text
        and number is not None
        and re.fullmatch(r"-?\d+(\.\d+)?", text)
        and float(text) != number
    ):
        return repr(number)
    return (text or "").replace("\r\n", "\n")
