"""What a figure of several models declares, and which of a study's models it shows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import polars as pl

from ..charts.figure import Figure, Lineup
from ..charts.panels import Panels
from ..inference.outline import Model

MOST_MODELS = 12  # in a figure that gives each its own colour or panel

# Given the models, and whether they were named: those that are drawn, and remarks on the rest.
Cast = Callable[[Sequence[Model], bool], tuple[list[Model], list[str]]]


@dataclass(frozen=True)
class JointFigure(Figure):
    """Its specification names its models, so it is drawn anew for each lineup and its rows."""

    rows: Callable[[Lineup], pl.DataFrame]  # pyright: ignore[reportIncompatibleVariableOverride]
    draw: Callable[[Lineup, pl.DataFrame], Panels]  # pyright: ignore[reportIncompatibleMethodOverride]
    section: str = "models"
    by: tuple[str, ...] = ("format",)
    noun: str = "models"  # what its caption calls them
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
