"""The models that one figure shows, and what such a figure declares."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from ..charts.figure import Figure, Subject
from ..charts.parts import Panels
from ..inference.outline import Model, Outline, place_in

MOST_MODELS = 12  # in a figure that gives each its own colour or panel
OWNER = "shown_with"  # the column that says whose twin or null a row is


@dataclass(frozen=True)
class Lineup:
    outline: Outline
    models: list[Model]
    tables: Mapping[str, pl.DataFrame]  # their rows and their relatives'; some may be missing
    layer: int | None = None  # if one was asked for
    remarks: Sequence[str] = ()  # on how the models were chosen

    @property
    def names(self) -> list[str]:
        return [model.name for model in self.models]

    def layer_of(self, model: Model) -> int:
        return model.layer if self.layer is None else self.layer

    def label(self, model: Model) -> str:
        return f"{model.name} · layer {self.layer_of(model)}"

    def own(self, table: str) -> pl.DataFrame | None:
        """A table for these models, in their order. None if the analysis has no such table."""
        if table not in self.tables:
            return None
        rows = self.tables[table].filter(pl.col("model").is_in(self.names))
        return rows.sort(place_in(self.names, "model"), maintain_order=True)

    def subject(self, model: Model) -> Subject:
        family = pl.col("model").is_in([model.name, *model.relatives])
        tables = {name: table.filter(family) for name, table in self.tables.items()}
        return Subject(self.outline, model, [self.layer_of(model)], tables)

    def depth(self, column: str = "model") -> pl.Expr:
        """Each row's relative depth: its layer over the blocks of the model in that column."""
        blocks = {model.name: blocks_of(model) for model in self.models}
        return pl.col("layer") / pl.col(column).replace_strict(blocks, return_dtype=pl.Int32)


def blocks_of(model: Model) -> int:
    """As `Model.depth` takes them."""
    return max(model.n_layers or max(model.layers, default=1), 1)


def unknown_depths(lineup: Lineup) -> list[str]:
    return [
        f"The depth of {model.name} is unknown, so its layer {blocks_of(model)} counts as the last."
        for model in lineup.models
        if model.n_layers is None
    ]


# Given the models, and whether they were named: those that are drawn, and remarks on the rest.
Cast = Callable[[Sequence[Model], bool], tuple[list[Model], list[str]]]


@dataclass(frozen=True)
class JointFigure(Figure):
    """Its specification names its models, so it is drawn anew for each lineup and its rows."""

    rows: Callable[[Lineup], pl.DataFrame]  # pyright: ignore[reportIncompatibleVariableOverride]
    draw: Callable[[Lineup, pl.DataFrame], Panels]  # pyright: ignore[reportIncompatibleMethodOverride]
    cast: Cast = field(default=lambda models, _: (list(models), []), kw_only=True)
    # What a drawing in one format must say, above all of models that it leaves out.
    remarks: Callable[[Lineup, str], list[str]] = field(default=lambda *_: [], kw_only=True)


def without_twins(models: Sequence[Model]) -> list[Model]:
    twins = {twin for model in models for twin in model.twins}
    return [model for model in models if model.twin_of is None and model.name not in twins]


def series_in(models: Sequence[Model]) -> dict[str, list[Model]]:
    """The checkpoints of each series that has two or more, by step. A finished model comes last."""
    runs: dict[str, list[Model]] = {}
    for model in sorted(models, key=lambda model: (model.step is None, model.step or 0)):
        if model.series is not None:
            runs.setdefault(model.series, []).append(model)
    return {name: run for name, run in sorted(runs.items()) if len(run) > 1}


def compared(models: Sequence[Model]) -> bool:
    """Whether a study has anything to set side by side."""
    return len(without_twins(models)) > 1


def one_for_each_series(models: Sequence[Model], named: bool) -> tuple[list[Model], list[str]]:
    """A series stands by its last checkpoint, unless a few of them were asked for by name."""
    shown, remarks = list(models) if named else without_twins(models), []
    for name, run in series_in(shown).items():
        if not named or len(run) > MOST_MODELS:
            shown = [model for model in shown if model.series != name or model is run[-1]]
            remarks.append(
                f"{run[-1].name} is the last of {len(run)} checkpoints of {name}; "
                "the figure “training” has them all."
            )
    return shown, remarks
