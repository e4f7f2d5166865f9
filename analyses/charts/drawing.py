"""One drawing of a figure: the rows for one model, layer and format, and the words above them."""

import textwrap
from dataclasses import dataclass
from typing import Any

import polars as pl

from ..projections.subject import NothingToDraw, Subject
from .catalogue import Figure
from .parts import ROWS, choices

_MOST_NOTES = 3  # under a title; the report and the tables have them all


def figure_rows(figure: Figure, subject: Subject) -> pl.DataFrame:
    """All of a model's rows for a figure. `shown_at` is the layer whose drawing a row is in."""
    try:
        rows = figure.rows(subject)
    except NothingToDraw as reason:
        empty = {"layer": subject.layer, figure.measure: None, "note": str(reason)}
        rows = pl.DataFrame([{"model": subject.model.name, **empty}])
    if "layer" in figure.by and "shown_at" not in rows.columns:
        rows = rows.with_columns(shown_at="layer")
    return rows.fill_nan(None)


@dataclass(frozen=True)
class Drawing:
    figure: Figure
    rows: pl.DataFrame
    layer: int
    caption: str

    @property
    def notes(self) -> list[str]:
        return self.rows["note"].drop_nulls().unique(maintain_order=True).to_list()

    @property
    def obstacle(self) -> str | None:
        """Why there is nothing to draw, if so."""
        if self.rows[self.figure.measure].is_not_null().any():
            return None
        return self.notes[0] if self.notes else self.figure.needs

    def filling(self) -> dict[str, Any]:
        """The properties that turn the figure's empty chart into this drawing."""
        notes = self.notes[:_MOST_NOTES]
        if more := len(self.notes) - len(notes):
            notes.append(f"And {more} more in the tables' notes.")
        lines = [line for text in (self.caption, *notes) for line in textwrap.wrap(text, 100)]
        return {
            "title": {"text": self.figure.title, "subtitle": lines},
            "params": [choice.to_dict(validate=False) for choice in choices(self.layer)],
            "datasets": {ROWS: self.rows.to_dicts()},
        }


def pick(
    figure: Figure, rows: pl.DataFrame, subject: Subject, format: str, remark: str | None
) -> Drawing:
    """The drawing at the subject's layer, in one format if the figure shows one at a time."""
    caption = [subject.model.name]
    if "layer" in figure.by:
        rows = rows.filter(shown_at=subject.layer).drop("shown_at")
        caption.append(f"layer {subject.layer}")
    if "format" in figure.by:
        rows = rows.filter(format=format)
        caption.append(f"format {format}")
    return Drawing(figure, rows, subject.layer, " · ".join(caption + ([remark] if remark else [])))
