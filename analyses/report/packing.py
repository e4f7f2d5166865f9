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
    measured = [
        name for name, kind in rows.schema.items() if kind == pl.Float64 and name != "number"
    ]
    # Going through text gives the float with the shortest digits, which arithmetic rounding may miss.
    short = rows.with_columns(
        pl.col(measured).round_sig_figs(DIGITS).cast(pl.Float32).cast(pl.String).cast(pl.Float64)
    )
    return short.to_dict(as_series=False)


def figure_record(drawings: Sequence[Drawing]) -> dict[str, Any]:
    """One model's rows for a figure, and for each drawing which rows it takes and what it says."""
    parts = ("selection", "caption", "title", "notes", "obstacle")
    return {
        "rows": columns(drawings[0].every_row),
        "drawings": [{part: getattr(drawing, part) for part in parts} for drawing in drawings],
    }


def pack(value: Any) -> str:
    text = json.dumps(value, separators=(",", ":"), allow_nan=False)
    return base64.b64encode(gzip.compress(text.encode(), compresslevel=6, mtime=0)).decode()
