"""Data as the page carries it: tables by column, as JSON, gzipped, in base64.

No character of base64 can end a script element, whatever the sentences hold.
"""

import base64
import gzip
import json
from collections.abc import Sequence
from typing import Any

import polars as pl

from ..charts.drawing import Drawing

DIGITS = 6


def columns(rows: pl.DataFrame) -> dict[str, list[Any]]:
    """A table by column. Measured values keep six significant digits, which halves the page."""
    table = rows.to_dict(as_series=False)
    for name, kind in rows.schema.items():
        if kind == pl.Float64 and name != "number":
            short = {value: _rounded(value) for value in set(table[name])}
            table[name] = [short[value] for value in table[name]]
    return table


def _rounded(value: float | None) -> float | None:
    return value if value is None or value.is_integer() else float(f"{value:.{DIGITS}g}")


def figure_record(rows: pl.DataFrame, drawings: Sequence[Drawing]) -> dict[str, Any]:
    """One model's rows for a figure, and for each drawing which rows it takes and what it says."""
    parts = ("selection", "caption", "title", "obstacle")
    return {
        "rows": columns(rows),
        "drawings": [
            {part: getattr(d, part) for part in parts} | {"notes": [*d.notes, *d.hints]}
            for d in drawings
        ],
    }


def pack(value: Any) -> str:
    text = json.dumps(value, separators=(",", ":"), allow_nan=False)
    return base64.b64encode(gzip.compress(text.encode(), compresslevel=6, mtime=0)).decode()
