"""One drawing of several models: its rows in one format, and each model's words."""

import textwrap
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import polars as pl

from ..charts.drawing import Drawing
from ..inference.cautions import few
from .lineup import OWNER, JointFigure, Lineup

_MOST_NOTES = 3  # under a title, besides remarks and cautions
_MOST_NAMED = 6


@dataclass(frozen=True)
class JointDrawing(Drawing):
    figure: JointFigure  # pyright: ignore[reportIncompatibleVariableOverride]
    lineup: Lineup

    @property
    def selection(self) -> dict[str, Any]:
        return {"format": self.format} if "format" in self.figure.by else {}

    @cached_property
    def rows(self) -> pl.DataFrame:
        return self.every_row.filter(True, **self.selection)

    @property
    def caption(self) -> str:
        names = self.lineup.names
        kind = "checkpoints" if self.figure.name == "training" else "models"
        who = ", ".join(names) if len(names) <= 2 else f"{len(names)} {kind}"
        return " · ".join([who, *(f"format {format}" for format in self.selection.values())])

    @cached_property
    def _each(self) -> list[Drawing]:
        """Each model's own part, with the cautions of the layers at which its vectors are drawn."""
        figure = replace(self.figure, by=tuple(self.selection))
        parts = self.rows.partition_by(OWNER if OWNER in self.rows else "model", as_dict=True)
        found = []
        for model in self.lineup.models:
            rows, cautions = parts.get((model.name,), self.rows.clear()), self.every_caution
            layer = self.lineup.layer_of(model)
            if cautions is not None and not figure.of_answers:
                drawn = rows.filter(pl.col("question").is_null()) if "question" in rows else rows
                layers = [layer] if "layer" in self.figure.by else drawn["layer"].to_list()
                cautions = cautions.filter(pl.col("layer").is_in(layers), model=model.name)
            found.append(Drawing(figure, rows, model, layer, self.format, cautions))
        return found

    def _named(self, texts: list[list[str]]) -> list[str]:
        """Each distinct text once, after the models that have it."""
        owners: dict[str, list[str]] = {}
        everyone = "Both models" if len(texts) == 2 else "All models"
        for name, own in zip(self.lineup.names, texts, strict=True):
            for text in own:
                owners.setdefault(text, []).append(name)
        return [
            f"{everyone if len(names) == len(texts) > 1 else few(names, _MOST_NAMED)} – {text}"
            for text, names in owners.items()
        ]

    @cached_property
    def _essentials(self) -> list[str]:
        """What is never cut from a title."""
        of_one_layer = "layer" in self.figure.by
        stand_ins = [
            [m.stand_in]
            if of_one_layer and m.stand_in and self.lineup.layer_of(m) == m.layer
            else []
            for m in self.lineup.models
        ]
        return [
            *self.lineup.remarks,
            *self.figure.remarks(self.lineup, self.format),
            *self._named(stand_ins),
            *self._named([_cautions_by_layer(part) for part in self._each]),
        ]

    @cached_property
    def notes(self) -> list[str]:
        others = [part.notes[len(part.cautions) :] for part in self._each]
        return self._essentials + self._named(others)

    @cached_property
    def obstacle(self) -> str | None:
        if self.rows[self.figure.measure].is_not_null().any():
            return None
        return " ".join([self.figure.needs, *self.figure.remarks(self.lineup, self.format)])

    @property
    def _legend(self) -> list[str]:
        return [self.caption, *filter(None, [self.figure.key])]

    @property
    def title(self) -> dict[str, Any]:
        shown = self.notes[: max(len(self._essentials), _MOST_NOTES)]
        if rest := len(self.notes) - len(shown):
            shown.append(f"Further notes ({rest}) are in the report, with each model's figures.")
        lines = [line for text in self._legend + shown for line in textwrap.wrap(text, 110)]
        return {"text": self.figure.title, "subtitle": lines}


def _cautions_by_layer(part: Drawing) -> list[str]:
    """Many hold at layer 0 alone, and must not seem to hold for a whole curve."""
    lines = []
    for note, line in part.cautions.items():
        assert part.every_caution is not None
        layers = part.every_caution.filter(note=note, **part.selection)["layer"].unique().sort()
        if "depth" in part.rows and len(layers) < part.rows["layer"].drop_nulls().n_unique():
            where = f"layer{'s' * (len(layers) > 1)} {few(list(map(str, layers)))}"
            line = f"{line.removesuffix('.')} ({where})."
        lines.append(line)
    return lines


def drawings_of(figure: JointFigure, lineup: Lineup, formats: list[str]) -> list[JointDrawing]:
    rows, first = figure.rows(lineup).fill_nan(None), lineup.models[0]
    cautions = lineup.tables.get("cautions")
    # No one layer is that of all models, so none is marked.
    return [JointDrawing(figure, rows, first, -1, format, cautions, lineup) for format in formats]
