"""A matrix whose rows and columns are headed by numbers, as a table of its cells."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from ..limits import MAX_STIMULI
from ..messages import InputError, refuse_if_any
from .encoding import read_text
from .grids import DELIMITERS, Grid, delimited_grid, first_lines
from .guard import unguard
from .reading import file_kind
from .records import Records, as_text, json_records, parquet_records
from .table import Rows, Table, is_missing, shortened
from .workbooks import only_sheet, workbook_grids

Heading = Callable[[str], float | None]  # the number that a cell names, if any


def read_matrix(path: Path, heading: Heading, encoding: str | None) -> Table | None:
    """Its filled cells as `a` (the row), `b` and `value`. None if the file holds no matrix."""
    kind = file_kind(path)
    if kind == "workbook":
        sheets = workbook_grids(path)
        grid = only_sheet(path, {n: g for n, g in sheets.items() if _corner(g, heading)})
    elif kind == "parquet":
        grid = _of_records(parquet_records(path), heading)
    elif kind == "json":
        grid = _of_records(json_records(path, read_text(path, encoding)), heading)
    else:
        text = read_text(path, encoding)
        found = next((g for g in _beginnings(path, text) if _corner(g, heading)), None)
        grid = found and delimited_grid(path, text, found.delimiter or ",")
    if grid is None or (corner := _corner(grid, heading)) is None:
        return None
    return Table(_cells(path, grid, *corner, heading), grid.delimiter)


def _beginnings(path: Path, text: str) -> Iterator[Grid]:
    top = "".join(line.rstrip("\n") + "\n" for line in first_lines(text))
    for delimiter in DELIMITERS:
        with suppress(InputError):
            yield delimited_grid(path, top, delimiter)


def _of_records(records: Records, heading: Heading) -> Grid | None:
    """pandas saves the rows' headings as one more column, which need not be the first."""
    if not all(isinstance(record, dict) for _, record in records):
        return None
    keys = dict.fromkeys(key for _, record in records for key in record)
    names = sorted(keys, key=lambda key: heading(key) is not None)
    try:
        rows = [(n, [as_text(record.get(name)) for name in names]) for n, record in records]
    except ValueError:
        return None
    return Grid([(0, names), *rows])


def _corner(grid: Grid, heading: Heading) -> tuple[int, int, list[str]] | None:
    """The header's index, the column of the rows' headings, and the columns' headings."""
    top = grid.top
    for index, (cells, below) in enumerate(zip(top, top[1:], strict=False)):
        left = next(place for place, cell in enumerate(below) if cell.strip())
        if heading(below[left]) is None or not (filled := _trimmed(cells[left:])):
            continue
        if heading(filled[0]) is None:
            names = filled[1:]
        elif left == 0 and len(below) == len(cells) + 1:  # R's write.table writes no corner
            names = filled
        else:
            return None  # numbers from the corner on, so one cannot tell headings from values
        if len(names) > 1 and all(heading(name) is not None for name in names):
            return index, left, names
    return None


def _trimmed(cells: list[str]) -> list[str]:
    return cells[: max((place + 1 for place, cell in enumerate(cells) if cell.strip()), default=0)]


def _cells(path: Path, grid: Grid, top: int, left: int, names: list[str], heading: Heading) -> Rows:
    numbers, rows, faults = [heading(name) for name in names], [], []
    if len(set(numbers)) < len(numbers):
        faults.append("its header names a number twice")
    if (size := len(names) * (len(grid.rows) - top - 1)) > MAX_STIMULI:
        raise InputError(
            f"{path} has {size:,} cells, past the limit of {MAX_STIMULI:,} for a matrix."
        )
    for place, cells in grid.rows[top + 1 :]:
        name, *values = cells[left:] or [""]
        if cells == grid.rows[top][1]:  # of a matrix that was appended
            continue
        if (number := heading(name)) is None and len(_trimmed(cells)) == 1:
            continue  # a note below the matrix
        if number is None:
            faults.append(f"row {place}: begins with '{shortened(name)}', which is no number")
        elif len(_trimmed(values)) > len(names):
            faults.append(f"row {place}: has more cells than the header has columns")
        elif len(values) < len(names) and number in numbers[: max(0, len(values) - 1)]:
            # A lower triangle's rows may end early. An upper one's cells would be misplaced.
            faults.append(f"row {place}: is short, so write its missing cells as NA")
        rows += [
            (
                f"row {place}, column {other.strip()}",
                {"a": name, "b": other, "value": unguard(cell)},
            )
            for other, cell in zip(names, values, strict=False)
            if not is_missing(cell)
        ]
    refuse_if_any(f"{path} looks like a matrix, but cannot be used:", faults)
    return rows
