"""A model's contrasts with other models, at the layer that it is shown at."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from duckdb import DuckDBPyConnection

from ..causal.words import rows_by
from ..claims.geometry import CLAIMS
from ..claims.numerals import with_interval
from ..comparison.lineup import without_twins
from ..inference.outline import Model


class Difference(NamedTuple):
    value: float
    text: str  # with its interval
    is_clear: bool  # which lies on one side of 0


class Rival(NamedTuple):
    name: str
    layer: int  # the nearest in depth
    differences: dict[str, Difference | None]  # by claim: the model's effect size minus the rival's


def rivals(con: DuckDBPyConnection, models: Sequence[Model]) -> dict[tuple[str, str], list[Rival]]:
    """By model and format."""
    shown = {model.name: model.layer for model in without_twins(models)}
    found: dict[tuple[str, str], list[Rival]] = {}
    contrasts = rows_by(con, "contrasts", "model", "layer", "format", "baseline")
    for (name, layer, format, other), rows in contrasts.items():
        if shown.get(name) == layer and other in shown:
            own = {row["claim"]: _difference(row) for row in rows}
            rival = Rival(other, rows[0]["baseline_layer"], {c: own.get(c) for c in CLAIMS})
            found.setdefault((name, format), []).append(rival)
    return found


def _difference(row: dict[str, Any]) -> Difference | None:
    if row["difference"] is None:
        return None
    low, high = row["difference_low"], row["difference_high"]
    is_clear = low is not None and (low > 0 or high < 0)
    return Difference(row["difference"], with_interval(row, "difference", 0), is_clear)
