"""Rows as a terminal table, CSV or JSON, and the choice among all writers."""

import csv
import json
import math
import shutil
import sys
from collections.abc import Iterable, Sequence
from decimal import Decimal
from functools import partial
from itertools import islice
from typing import Any, TextIO

from ..messages import notice, number_text
from .guard import guard
from .manuscript import write_latex, write_markdown

_MOST_TABLE_ROWS = 5_000
_MOST_LIST_ITEMS = 6


def write_csv(
    file: TextIO, columns: Sequence[str], rows: Iterable[Sequence[Any]], delimiter: str = ","
) -> None:
    writer = csv.writer(file, delimiter=delimiter, lineterminator="\n")
    writer.writerow(map(guard, columns))
    writer.writerows(map(_csv_cell, row) for row in rows)


def _csv_cell(value: Any) -> Any:
    if isinstance(value, str):
        return guard(value)
    if isinstance(value, float) and abs(value) < 1e15:
        return number_text(value)
    return _json(value) if isinstance(value, list | tuple | dict) else value


def write_json(file: TextIO, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    file.write("[")
    for index, row in enumerate(rows):
        file.write((",\n" if index else "\n") + _json(dict(zip(columns, row, strict=True))))
    file.write("\n]\n")


def _json(value: Any) -> str:
    return json.dumps(_finite(value), ensure_ascii=False, default=str)


def _finite(value: Any) -> Any:
    """JSON has no NaN."""
    if isinstance(value, float | Decimal):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, dict):
        return {str(key): _finite(item) for key, item in value.items()}
    return [_finite(item) for item in value] if isinstance(value, list | tuple) else value


def write_table(file: TextIO, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Aligned columns that are never cut or wrapped, so that no digit is lost."""
    from rich.cells import cell_len

    rows = iter(rows)
    shown = list(islice(rows, _MOST_TABLE_ROWS))
    grid = [list(columns), *([_table_cell(value) for value in row] for row in shown)]
    widths = [max(map(cell_len, column)) for column in zip(*grid, strict=True)]
    numeric = [
        any(isinstance(row[index], int | float | Decimal) for row in shown)
        for index in range(len(columns))
    ]
    grid.insert(1, ["-" * min(width, shutil.get_terminal_size().columns) for width in widths])
    for cells in grid:
        padded = [
            " " * (width - cell_len(cell)) + cell
            if right
            else cell + " " * (width - cell_len(cell))
            for cell, width, right in zip(cells, widths, numeric, strict=True)
        ]
        file.write("  ".join(padded).rstrip() + "\n")
    if next(rows, None) is not None:
        notice(f"These are the first {_MOST_TABLE_ROWS:,} rows; --output-format csv gives all.")


def _table_cell(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, float):
        return number_text(value) if value.is_integer() and abs(value) < 1e15 else f"{value:.6g}"
    if isinstance(value, list | tuple):
        items = [_table_cell(item) for item in value[:_MOST_LIST_ITEMS]]
        more = f", ... {len(value):,} in all" if len(value) > _MOST_LIST_ITEMS else ""
        return f"[{', '.join(items)}{more}]"
    # Control characters in users' text would otherwise drive the terminal.
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(value))


WRITERS = {
    "table": write_table,
    "csv": write_csv,
    "tsv": partial(write_csv, delimiter="\t"),
    "json": write_json,
    "latex": write_latex,
    "markdown": write_markdown,
}


def print_rows(columns: Sequence[str], rows: Iterable[Sequence[Any]], output_format: str) -> None:
    WRITERS[output_format](sys.stdout, columns, rows)
