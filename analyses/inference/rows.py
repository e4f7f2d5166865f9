"""A row of a metric table while it is being filled."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import polars as pl

from ..measures.checks import Undefined
from ..measures.permutation import Statistic
from .jackknife import Estimate

SHARE = 0.0, 1.0
CORRELATION = -1.0, 1.0
R2 = -math.inf, 1.0
UNBOUNDED = -math.inf, math.inf

NOTE_SEPARATOR = "; "
SUPPORTED, NOT_SUPPORTED, UNDETERMINED = "supported", "not supported", "undetermined"


class Row:
    def __init__(self, **values: Any) -> None:
        self.values = values
        self.notes: list[str] = []

    def put(self, **values: Any) -> None:
        self.values.update(values)

    def put_estimate(self, column: str, estimate: Estimate, bounds: tuple[float, float]) -> None:
        self.values[column] = estimate.value
        if estimate.replicates is not None:
            low, high = estimate.interval()
            self.values[f"{column}_low"] = max(low, bounds[0])
            self.values[f"{column}_high"] = min(high, bounds[1])

    def put_test(self, statistic: Statistic, null: str | None, p: str = "p") -> None:
        if len(statistic.null):
            self.values |= {p: statistic.p, "draws": len(statistic.null)}
            if null:
                self.values[null] = statistic.null_mean

    def note(self, *texts: str) -> None:
        for text in texts:
            text = text.replace(NOTE_SEPARATOR, ", ")  # so that a stored note gives its parts back
            if text not in self.notes:
                self.notes.append(text)

    @contextmanager
    def attempt(self, what: str = "") -> Iterator[None]:
        """Leave the block's remaining values NULL, with the reason, if one is undefined."""
        try:
            yield
        except Undefined as reason:
            self.note(f"{what}: {reason}" if what else str(reason))

    def but(self, **values: Any) -> "Row":
        """A copy with some values changed."""
        row = Row(**(self.values | values))
        row.notes = list(self.notes)
        return row


def to_frame(schema: pl.Schema, rows: Iterable[Row]) -> pl.DataFrame:
    records = [row.values | {"note": NOTE_SEPARATOR.join(row.notes) or None} for row in rows]
    if unknown := set().union(*records) - set(schema):
        raise KeyError(f"the table has no column {sorted(unknown)}")
    columns = {column: [record.get(column) for record in records] for column in schema}
    real = pl.col(pl.Float64)
    return pl.DataFrame(columns, schema=schema).with_columns(pl.when(real.is_finite()).then(real))
