"""One drawing of a figure: the rows for one model, layer and format, and the words with them."""

import textwrap
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from ..inference.cautions import Caution, few
from ..inference.outline import Model
from ..inference.rows import NOTE_SEPARATOR
from .figure import Figure, Subject
from .parts import ROWS, choices

_MOST_NOTES = 3  # under a title; the report and the rows have them all


def figure_rows(figure: Figure, subject: Subject) -> pl.DataFrame:
    """All of a model's rows for a figure. `shown_at` is the layer whose drawing a row is in."""
    rows = figure.rows(subject)
    if "layer" in figure.by and "shown_at" not in rows.columns:
        rows = rows.with_columns(shown_at="layer")
    return rows.fill_nan(None)


@dataclass(frozen=True)
class Drawing:
    figure: Figure
    every_row: pl.DataFrame  # from `figure_rows`
    model: Model
    layer: int
    format: str
    every_caution: pl.DataFrame | None  # the table, unless the analysis is older than it

    @property
    def selection(self) -> dict[str, Any]:
        """The values by which this drawing's rows are picked."""
        keys = {"layer": ("shown_at", self.layer), "format": ("format", self.format)}
        return dict(keys[key] for key in self.figure.by)

    @cached_property
    def rows(self) -> pl.DataFrame:
        return self.every_row.filter(**self.selection).drop("shown_at", strict=False)

    @property
    def caption(self) -> str:
        keys = {"layer": self.layer, "format": self.format}
        return " · ".join([self.model.name, *(f"{key} {keys[key]}" for key in self.figure.by)])

    @cached_property
    def cautions(self) -> dict[str, str]:
        """The note of each that affects this drawing, and its line."""
        if self.every_caution is None or self.figure.of_answers:
            return {}
        shown = {key: getattr(self, key) for key in self.figure.by}
        rows = self.every_caution.filter(model=self.model.name, **shown)
        tasks: dict[str, dict[str, None]] = {}
        for *found, note in rows.select("format", "task", "caution", "detail", "note").rows():
            if Caution(*found).affects(self.figure.reads):
                tasks.setdefault(note, {})[found[1]] = None
        return {note: f"Caution for {few(list(names))}: {note}." for note, names in tasks.items()}

    @cached_property
    def notes(self) -> list[str]:
        """Each distinct note once, after the tasks or claims that it is about, unless all."""
        about = next(
            (name for name in ("question", "task", "claim") if name in self.rows.columns), "model"
        )
        names, notes = self.rows[about].to_list(), self.rows["note"].to_list()
        everything = set(names) - {None}
        found: dict[str, dict[str, None]] = {}
        for name, note in dict.fromkeys(zip(names, notes, strict=True)):
            for part in note.split(NOTE_SEPARATOR) if note else ():
                found.setdefault(part.removesuffix("."), {})[name] = None
        return [*self.cautions.values()] + [
            f"{note[0].upper()}{note[1:]}."
            if about == "model" or set(names) >= everything
            else f"{few(list(names))}: {note}."
            for note, names in found.items()
            if note not in self.cautions
        ]

    @property
    def hints(self) -> list[str]:
        shown = self.rows.filter(pl.col(self.figure.measure).is_not_null())
        return [hint for met, hint in self.figure.hints if len(shown.filter(met))]

    @cached_property
    def obstacle(self) -> str | None:
        """Why there is nothing to draw, if so."""
        if self.rows[self.figure.measure].is_not_null().any():
            return None
        if not (self.model.layers or self.figure.of_answers):
            return "It needs vectors, which `numgeom extract` stores."
        return " ".join(self.notes[len(self.cautions) :][:_MOST_NOTES]) or self.figure.needs

    @property
    def _legend(self) -> list[str]:
        lines = [self.caption, *filter(None, [self.figure.key])]
        if "layer" in self.figure.by and self.layer == self.model.layer and self.model.stand_in:
            lines.append(self.model.stand_in)
        return lines

    @property
    def title(self) -> dict[str, Any]:
        """What makes a saved chart understood on its own."""
        lines = self._legend
        for count, note in enumerate(self.notes):
            if len(lines) > _MOST_NOTES and count >= len(self.cautions):
                lines.append(f"Further notes ({len(self.notes) - count}) are in the report.")
                break
            lines.append(note)
        lines = [part for line in lines for part in textwrap.wrap(line, 110)]
        return {"text": self.figure.title, "subtitle": lines}

    @property
    def filling(self) -> dict[str, Any]:
        """What the figure's Vega-Lite specification lacks: this drawing's title and rows."""
        return {
            "title": self.title,
            "description": "\n".join([*self._legend, *self.hints, *self.notes]),  # none left out
            "params": choices(self.layer),
            "datasets": {ROWS: self.rows.to_dicts()},
        }
