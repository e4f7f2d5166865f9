"""What a figure declares, and the one model's data from which it takes its rows."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import polars as pl

from ..inference.outline import Model, Outline

if TYPE_CHECKING:
    from .parts import Panels

THIS_LAYER, LAYER_ZERO = "this layer", "layer 0"
THIS_MODEL, TWIN, TRAINED = "this model", "random twin", "trained model"
PSEUDO_SERIES, NULL_SERIES = "pseudo sentences", "null"
CEILING, THRESHOLD = "within the task", "threshold"
NOISE_CEILING, EVEN_LINE, CHOSEN_TASK = "noise ceiling", "even line", "chosen task"

NEEDS_TWO_TASKS = "It needs two or more tasks that are not corpus tasks."


class NothingToDraw(ValueError):
    """The study lacks what a figure needs. The message says what."""


@dataclass(frozen=True)
class Figure:
    name: str
    title: str
    reading: str  # two sentences on how to read it
    reads: tuple[str, ...]  # the tables and records that `rows` is given
    rows: Callable[[Subject], pl.DataFrame]
    draw: Callable[[Outline], Panels]
    section: str = "controls"  # of the report
    place: int = 100  # within its section
    needs: str = "No task has enough numbers."  # why it is not drawn where it has no rows at all
    by: tuple[str, ...] = ("layer", "format")  # what picks one drawing, besides the model
    measure: str = "value"  # the column that is NULL throughout where nothing can be drawn
    key: str = ""  # explains marks that have no legend, in a chart that stands on its own
    one_layer: bool = False  # costly, so the report has it at the paper layer only
    follows_task: bool = False  # the signal `highlight` changes it; others pool tasks or have none
    # For a figure that pools the tasks: each task's own rows, which the report adds when chosen.
    task_rows: Callable[[Subject], pl.DataFrame] | None = None
    # Sentences on what only some drawings have, each after the condition that some row must meet.
    hints: Sequence[tuple[pl.Expr, str]] = field(default=(), compare=False)

    @property
    def of_answers(self) -> bool:
        return self.section == "causal"

    @property
    def number(self) -> int | None:
        """In the paper."""
        return self.place if self.section == "paper" else None


@dataclass(frozen=True)
class Subject:
    outline: Outline
    model: Model
    layers: list[int]  # those that are drawn
    tables: Mapping[str, pl.DataFrame]  # the rows of the model and its relatives

    def with_relatives(self, table: str) -> pl.DataFrame:
        """A table for the model and its twins or its original; `series` says which."""
        relative = TWIN if self.model.twin_of is None else TRAINED
        own = pl.col("model") == self.model.name
        return self.tables[table].with_columns(
            series=pl.when(own).then(pl.lit(THIS_MODEL)).otherwise(pl.lit(relative))
        )

    def own(self, table: str) -> pl.DataFrame:
        """A table for the model alone."""
        return self.tables[table].filter(pl.col("layer").is_in(self.layers), model=self.model.name)

    def beside(self, table: str) -> pl.DataFrame:
        """For each layer, in `shown_at`: its rows, those of layer 0 and those of the relatives."""
        rows = self.with_relatives(table)
        same_layer = rows.filter(pl.col("layer").is_in(self.layers)).with_columns(
            pl.col("series").replace(THIS_MODEL, THIS_LAYER), shown_at="layer"
        )
        above_zero = pl.DataFrame({"shown_at": [layer for layer in self.layers if layer]})
        zero = rows.filter(series=THIS_MODEL, layer=0).with_columns(series=pl.lit(LAYER_ZERO))
        zero = zero.join(above_zero.cast(pl.Int32), how="cross", maintain_order="left_right")
        return pl.concat([same_layer, zero], how="vertical_relaxed")
