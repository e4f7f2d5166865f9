"""One drawing of several models: its rows in one format, and each model's words."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from ..charts.drawing import MOST_NOTES, Drawing, cautions_on
from ..charts.figure import Lineup
from ..charts.panels import OWNER
from ..inference.cautions import few
from .lineup import JointFigure

_MOST_NAMED = 6


@dataclass(frozen=True)
class JointDrawing(Drawing):
    figure: JointFigure  # pyright: ignore[reportIncompatibleVariableOverride]
    lineup: Lineup

    @property
    def selection(self) -> dict[str, Any]:
        return {"format": self.format} if "format" in self.figure.by else {}

    @property
    def caption(self) -> str:
        names = self.lineup.names
        who = ", ".join(names) if len(names) <= 2 else f"{len(names)} {self.figure.noun}"
        return " · ".join([who, *(f"format {format}" for format in self.selection.values())])

    @cached_property
    def _each(self) -> list[Drawing]:
        """Each model's own part, with the cautions of the layers at which its vectors are drawn."""
        parts = self.rows.partition_by(OWNER if OWNER in self.rows else "model", as_dict=True)
        found = []
        for model in self.lineup.models:
            rows, layer = parts.get((model.name,), self.rows.clear()), self.lineup.layer_of(model)
            drawn = rows.filter(pl.col("question").is_null()) if "question" in rows else rows
            layers = (
                {layer} if "layer" in self.figure.by else set(drawn.get_column("layer", default=[]))
            )
            cautions = [
                caution
                for caution in cautions_on(self.figure, model, self.lineup.tables.get("cautions"))
                if caution["layer"] in layers and self.selection.items() <= caution.items()
            ]
            found.append(Drawing(self.figure, rows, model, layer, self.format, cautions))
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
        return self._essentials + self._named([part.notes_of_rows for part in self._each])

    @cached_property
    def obstacle(self) -> str | None:
        if self.rows[self.figure.measure].count():
            return None
        return " ".join([self.figure.needs, *self.figure.remarks(self.lineup, self.format)])

    @property
    def _legend(self) -> list[str]:
        return [self.caption, *filter(None, [self.figure.key])]

    @property
    def title(self) -> dict[str, Any]:
        shown = self.notes[: max(len(self._essentials), MOST_NOTES)]
        if rest := len(self.notes) - len(shown):
            shown.append(f"Further notes ({rest}) are in the report, with each model's figures.")
        return self._titled(shown)


def _cautions_by_layer(part: Drawing) -> list[str]:
    """Many hold at layer 0 alone, and must not seem to hold for a whole curve."""
    lines = []
    for note, line in part.warnings.items():
        layers = sorted({caution["layer"] for caution in part.cautions if caution["note"] == note})
        if "depth" in part.rows and len(layers) < part.rows["layer"].drop_nulls().n_unique():
            where = f"layer{'s' * (len(layers) > 1)} {few(list(map(str, layers)))}"
            line = f"{line.removesuffix('.')} ({where})."
        lines.append(line)
    return lines


def joint_drawings(
    figure: JointFigure, lineup: Lineup, rows: pl.DataFrame, formats: list[str]
) -> list[JointDrawing]:
    """One for each format, of the rows that `figure.rows` gave."""
    parts = [rows.filter(format=format) if "format" in figure.by else rows for format in formats]
    # No one layer is that of all models, so none is marked.
    return [
        JointDrawing(figure, part, lineup.models[0], -1, format, [], lineup)
        for part, format in zip(parts, formats, strict=True)
    ]
