"""Delimited text as a grid of cells, and finding the header of a grid."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path

from ..limits import MAX_STIMULI, MAX_TABLE_CELLS
from ..messages import InputError, size_text
from .numbers import parse_number
from .sizes import check_rows, count_up

DELIMITERS = ",;\t| "
HEADER_SEARCH = 100  # rows that titles and notes may take
_LONGEST_HEADER, _LONGEST_CELL = 100_000, 10_000_000  # characters


@dataclass(frozen=True)
class Grid:
    rows: list[tuple[int, list[str]]]  # those that hold anything, each with its number from 1
    delimiter: str | None = None
    letters: Sequence[str] = ()  # of a sheet's columns

    @property
    def top(self) -> list[list[str]]:
        return [cells for _, cells in self.rows[:HEADER_SEARCH]]


@lru_cache(maxsize=1024)  # every record of a JSON file repeats the names
def column_name(cell: str) -> str:
    return re.sub(r"[\s_-]+", "_", cell.replace("\u200b", "").strip().strip('"').lower())


def header_row(top: Sequence[Sequence[str]], required: Sequence[str]) -> tuple[int, int, int]:
    """Of the likeliest header: how many required columns it has, how many in all, and its index."""
    likeliest = 0, 0, 0
    for index, cells in enumerate(top):
        names = [name for name in map(column_name, cells) if name]
        found = len(set(required) & set(names))
        if found == len(required):
            return found, len(names), index
        # A row of data may happen to hold a column's name, as the key "a" that somebody pressed.
        if (found, len(names)) > likeliest[:2] and all(parse_number(n) is None for n in names):
            likeliest = found, len(names), index
    return likeliest


def lines_of(text: str) -> Iterator[str]:
    """With their endings. StringIO would take four bytes a character, and a list far more."""
    return io.TextIOWrapper(io.BytesIO(text.encode()), encoding="utf-8", newline="")


def first_lines(text: str) -> list[str]:
    filled = (line for line in lines_of(text[: HEADER_SEARCH * _LONGEST_HEADER]) if line.strip())
    return [line[:_LONGEST_HEADER] for line in islice(filled, HEADER_SEARCH)]


def find_delimiter(text: str, required: Sequence[str]) -> str:
    """The delimiter that splits one of the first lines into the required columns."""
    top = first_lines(text)

    def fit(delimiter: str) -> tuple[int, int]:
        rows = [line.split(delimiter) for line in top]
        found, _, _ = header_row(rows, required)
        if found == len(required):
            return found, 0
        spaces = delimiter == " "  # any title has spaces, so they count only with a full header
        return (0, 0) if spaces else (found, sum(len(cells) > 1 for cells in rows))

    return max(DELIMITERS, key=fit)


def check_lines(path: Path) -> None:
    """Refuse a large file by its bytes where they suffice, as decoding it takes seconds."""
    with path.open(encoding="latin-1") as file:
        if "\0" in file.read(1000):  # UTF-16, whose bytes do not show its lines
            return
        file.seek(0)
        rows, quoted = -1, False
        while line := file.readline(4 * _LONGEST_CELL):
            if len(line) == 4 * _LONGEST_CELL:
                raise InputError(
                    f"{path} has a line past the limit of {size_text(len(line))}. Split it."
                )
            quoted ^= line.count('"') % 2 == 1
            rows += not quoted and bool(line.strip(DELIMITERS + '"\n'))
            check_rows(path, rows)


def delimited_grid(path: Path, text: str, delimiter: str, *, verbatim: bool = False) -> Grid:
    """`verbatim` keeps the spaces at the start of a cell."""
    if text.count(delimiter) > MAX_TABLE_CELLS:
        raise InputError(f"{path} has more cells than the limit of {MAX_TABLE_CELLS:,}. Split it.")
    csv.field_size_limit(_LONGEST_CELL)
    trim = delimiter == " " or not verbatim

    def quoted() -> Iterator[list[str]]:
        return csv.reader(lines_of(text), delimiter=delimiter, strict=True, skipinitialspace=trim)

    def unquoted() -> Iterator[list[str]]:
        return (line.rstrip("\r\n").split("\t") for line in lines_of(text))

    def grid(rows: Callable[[], Iterator[list[str]]]) -> Grid:
        if text.count("\n") > MAX_STIMULI:  # counting rows is far quicker than keeping them
            check_rows(path, count_up(_filled(rows())) - 1)
        return Grid(list(_filled(rows())), delimiter)

    try:
        return grid(quoted)
    except csv.Error as error:
        if delimiter != "\t":
            raise InputError(
                f'{path}, {error}. Put the whole cell in quotes, and double each " inside it.'
            ) from None
    return grid(unquoted)  # programs often write tab-separated text with no quoting at all


def _filled(rows: Iterable[list[str]]) -> Iterator[tuple[int, list[str]]]:
    number = 0
    try:
        for number, cells in enumerate(rows, start=1):
            if "".join(cells).strip():
                yield number, cells
    except csv.Error as error:
        cause = f"a quotation mark is out of place ({error})"
        if "field limit" in str(error):
            cause = f"a cell is past the limit of {_LONGEST_CELL:,} characters, or lacks a quote"
        raise csv.Error(f"row {number + 1}: {cause}") from None
