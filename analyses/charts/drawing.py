"""One drawing of a figure: the rows for one model, layer and format, and the words with them."""

import textwrap
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from ..inference.cautions import KINDS, Caution, few
from ..inference.outline import Model
from ..inference.rows import NOTE_SEPARATOR
from .figure import Figure, Subject
from .vega import ROWS, choices

MOST_NOTES = 3  # under a title; the report and the rows have them all
_COLUMNS = {"layer": "shown_at", "format": "format"}  # by which a drawing's rows are picked


def figure_rows(figure: Figure, subject: Subject) -> pl.DataFrame:
    """All of a model's rows for a figure. `shown_at` is the layer whose drawing a row is in."""
    rows = figure.rows(subject)
    if "layer" in figure.by and "shown_at" not in rows.columns:
        rows = rows.with_columns(shown_at="layer")
    return rows.fill_nan(None)


def drawings_of(
    figure: Figure, subject: Subject, rows: pl.DataFrame, places: Iterable[tuple[int, str]]
) -> list["Drawing"]:
    """One for each layer and format in `places`, of the rows that `figure_rows` gave."""
    keys = [_COLUMNS[key] for key in figure.by]
    parts = rows.partition_by(keys, as_dict=True) if keys else {(): rows}
    cautions = cautions_on(figure, subject.model, subject.tables.get("cautions"))
    drawings = []
    for layer, format in places:
        at = {key: {"layer": layer, "format": format}[key] for key in figure.by}
        part = parts.get(tuple(at.values()), rows.clear()).drop("shown_at", strict=False)
        own = [caution for caution in cautions if at.items() <= caution.items()]
        drawings.append(Drawing(figure, part, subject.model, layer, format, own))
    return drawings


def cautions_on(figure: Figure, model: Model, table: pl.DataFrame | None) -> list[dict[str, Any]]:
    """The rows of `cautions` that affect a model's figure. 0.1.0 wrote no such table."""
    if table is None or figure.of_answers:
        return []
    return [
        row
        for row in table.filter(model=model.name).to_dicts()
        if Caution(row["format"], row["task"], row["caution"], row["detail"]).affects(figure.reads)
    ]


@dataclass(frozen=True)
class Drawing:
    figure: Figure
    rows: pl.DataFrame
    model: Model
    layer: int
    format: str
    cautions: list[dict[str, Any]]  # from `cautions_on`

    @property
    def selection(self) -> dict[str, Any]:
        """The values by which the report picks this drawing's rows."""
        at = {"layer": self.layer, "format": self.format}
        return {_COLUMNS[key]: at[key] for key in self.figure.by}

    @property
    def caption(self) -> str:
        keys = {"layer": self.layer, "format": self.format}
        if self.figure.of_edited_layer and len(self.rows):  # an edited layer may stand in
            keys["layer"] = self.rows["layer"][0]
        return " · ".join([self.model.name, *(f"{key} {keys[key]}" for key in self.figure.by)])

    @cached_property
    def warnings(self) -> dict[str, str]:
        """For each caution's note, the line that says so."""
        tasks: dict[str, dict[str, None]] = {}
        for caution in self.cautions:
            tasks.setdefault(caution["note"], {})[caution["task"]] = None
        return {note: f"Caution for {few(list(names))}: {note}." for note, names in tasks.items()}

    @cached_property
    def notes(self) -> list[str]:
        return [*self.warnings.values(), *self.notes_of_rows]

    @cached_property
    def notes_of_rows(self) -> list[str]:
        """Each distinct note once, after the tasks or claims that it is about, unless all."""
        if "note" not in self.rows or not self.rows["note"].count():
            return []
        about = next(
            (name for name in ("question", "task", "claim") if name in self.rows.columns), "model"
        )
        names, notes = self.rows[about].to_list(), self.rows["note"].to_list()
        everything = set(names) - {None}
        found: dict[str, dict[str, None]] = {}
        for name, note in dict.fromkeys(zip(names, notes, strict=True)):
            for part in note.split(NOTE_SEPARATOR) if note else ():
                found.setdefault(part.removesuffix("."), {})[name] = None
        # The table of cautions may have an earlier release's words, and the rows this one's.
        warned = {*self.warnings, *(KINDS[row["caution"]].note for row in self.cautions)}
        return [
            f"{note[0].upper()}{note[1:]}."
            if about == "model" or set(names) >= everything
            else f"{few(list(names))}: {note}."
            for note, names in found.items()
            if note not in warned
        ]

    @property
    def hints(self) -> list[str]:
        if not self.figure.hints:
            return []
        shown = self.rows.lazy().drop_nulls(self.figure.measure)
        met = shown.select(test.any().alias(hint) for test, hint in self.figure.hints).collect()
        return [hint.name for hint in met if hint.item()]

    @cached_property
    def obstacle(self) -> str | None:
        """Why there is nothing to draw, if so."""
        if self.rows[self.figure.measure].count():
            return None
        if not (self.model.layers or self.figure.of_answers):
            return "It needs vectors, which `numgeom extract` stores."
        return " ".join(self.notes_of_rows[:MOST_NOTES]) or self.figure.needs

    @property
    def _legend(self) -> list[str]:
        lines = [self.caption, *filter(None, [self.figure.key])]
        if "layer" in self.figure.by and self.layer == self.model.layer and self.model.stand_in:
            lines.append(self.model.stand_in)
        return lines

    @property
    def title(self) -> dict[str, Any]:
        """What makes a saved chart understood on its own."""
        shown = self.notes[: max(len(self.warnings), MOST_NOTES)]
        if rest := len(self.notes) - len(shown):
            shown.append(f"Further notes ({rest}) are in the report.")
        return self._titled(shown)

    def _titled(self, notes: list[str]) -> dict[str, Any]:
        texts = [*self._legend, " ".join(self.hints), *notes]
        lines = [line for text in texts for line in textwrap.wrap(text, 110)]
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
