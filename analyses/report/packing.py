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
    measured = pl.selectors.by_dtype(pl.Float64) - pl.selectors.by_name("number", require_all=False)
    short = (
        pl.when(measured == measured.floor())
        .then(measured)
        .otherwise(measured.round_sig_figs(DIGITS))
    )
    return rows.with_columns(short).to_dict(as_series=False)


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
