"""What a figure declares, and the data of one or several models that its rows come from."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from ..inference.outline import Model, Outline, place_in
from .panels import OWNER, Panels

THIS_LAYER, LAYER_ZERO = "this layer", "layer 0"
THIS_MODEL, TWIN, TRAINED = "this model", "random twin", "trained model"
PSEUDO_SERIES, NULL_SERIES = "pseudo sentences", "null"
CEILING, THRESHOLD = "within the task", "threshold"
NOISE_CEILING, EVEN_LINE, CHOSEN_TASK = "noise ceiling", "even line", "chosen task"
CANNOT_TELL = "cannot tell"

_ASKED = ["model", "question", "format"]
NEEDS_TWO_TASKS = "It needs two or more tasks that are not corpus tasks."


class NothingToDraw(ValueError):
    """The study lacks what a figure needs. The message says what."""


class EditedModel(Model):
    """Its `layers` are those that were edited."""

    @property
    def stand_in(self) -> str | None:
        why = super().stand_in
        return why and why.replace("not stored", "not edited")


@dataclass(frozen=True)
class Together:
    """How a figure shows several models. Left as it is, each model gets a column of panels."""

    # Given each model's own rows, one model after the other.
    rows: Callable[[Lineup, pl.DataFrame], pl.DataFrame] = lambda _, rows: rows
    draw: Callable[[Lineup, pl.DataFrame], Panels] | None = None
    by_depth: bool = False  # the rows come with `depth` and `marked`, from `Lineup.with_depths`
    key: str | None = None  # for other marks than the figure's own, in place of its key and hints
    scales: str = ""  # added to the key, where the models' panels cannot be compared
    needs: str | None = None
    remarks: Callable[[Lineup, str], list[str]] = lambda *_: []  # on one format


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
    at_half_depth: bool = False  # shown at the edited layer nearest to it, not the paper layer
    follows_task: bool = False  # the signal `highlight` changes it; others pool tasks or have none
    # For a figure that pools the tasks: each task's own rows, which the report adds when chosen.
    task_rows: Callable[[Subject], pl.DataFrame] | None = None
    # Sentences on what only some drawings have, each after the condition that some row must meet.
    hints: Sequence[tuple[pl.Expr, str]] = field(default=(), compare=False)
    together: Together = Together()
    # For a kind of study that most are not: the report has it only if its first table has rows,
    # or such rows as meet a condition.
    optional: bool | pl.Expr = field(default=False, compare=False)

    @property
    def of_answers(self) -> bool:
        return self.section == "causal"

    @property
    def of_edited_layer(self) -> bool:
        """It shows one of the layers that were edited, which need not have vectors."""
        return self.of_answers and "layer" in self.by

    def is_reported(self, tables: Mapping[str, pl.DataFrame]) -> bool:
        if self.optional is False:
            return True
        return self.reads[0] in tables and len(tables[self.reads[0]].filter(self.optional)) > 0

    def placed(self, model: Model, tables: Mapping[str, pl.DataFrame]) -> Model:
        """The model, with the layers that this figure can show and the one that it shows."""
        if not self.of_edited_layer:
            return model
        edited = sorted(set(tables["causal_effects"].filter(model=model.name)["layer"]))
        if not edited:
            return model
        shown = halfway(model, edited) if self.at_half_depth else None
        return EditedModel(**vars(model) | {"layers": edited, "shown_layer": shown})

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
        later = [layer for layer in self.layers if layer and not self.model.site]
        above_zero = pl.DataFrame({"shown_at": later})
        zero = rows.filter(series=THIS_MODEL, layer=0).with_columns(series=pl.lit(LAYER_ZERO))
        zero = zero.join(above_zero.cast(pl.Int32), how="cross", maintain_order="left_right")
        return pl.concat([same_layer, zero], how="vertical_relaxed")


@dataclass(frozen=True)
class Lineup:
    """The models that one figure shows."""

    outline: Outline
    models: list[Model]
    tables: Mapping[str, pl.DataFrame]  # their rows and their relatives'; some may be missing
    layer: int | None = None  # if one was asked for
    remarks: Sequence[str] = ()  # on how the models were chosen

    @property
    def names(self) -> list[str]:
        return [model.name for model in self.models]

    @property
    def labels(self) -> dict[str, str]:
        """Each model's name with its layer."""
        return {model.name: f"{model.name} · layer {self.layer_of(model)}" for model in self.models}

    def layer_of(self, model: Model) -> int:
        return model.layer if self.layer is None else self.layer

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

    @property
    def unable(self) -> dict[str, dict[str, list[str]]]:
        """By format and model, the questions that it cannot do, if its edits are in the tables."""
        behaviour, edits = self.own("behaviour"), self.own("causal_effects")
        found: dict[str, dict[str, list[str]]] = {}
        if behaviour is not None and edits is not None:
            failed = behaviour.filter(can_do=False).join(edits, _ASKED, "semi").sort("question")
            for model, question, format in failed[_ASKED].rows():
                found.setdefault(format, {}).setdefault(model, []).append(question)
        return found

    def with_labels(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Adds `row`, for a chart that gives each model one: its name with its layer."""
        return rows.with_columns(row=pl.col(OWNER).replace(self.labels))

    def with_depths(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Adds `depth`, the layer over the model's blocks, and `marked`, for its paper layer."""
        whose = pl.col(OWNER if OWNER in rows else "model")
        blocks = {model.name: blocks_of(model) for model in self.models}
        papers = {model.name: model.paper_layer for model in self.models}
        return rows.with_columns(
            depth=pl.col("layer") / whose.replace_strict(blocks, return_dtype=pl.Int32),
            marked=whose.replace_strict(papers, return_dtype=pl.Int32).eq_missing(pl.col("layer")),
        )

    @property
    def unknown_depths(self) -> list[str]:
        return [
            f"The depth of {m.name} is unknown, so its layer {blocks_of(m)} counts as the last."
            for m in self.models
            if m.n_layers is None
        ]


def blocks_of(model: Model) -> int:
    """Where a model's depth is unknown, its deepest stored layer counts as its last."""
    return max(model.n_layers or max(model.layers, default=1), 1)


def halfway(model: Model, edited: list[int]) -> int:
    """The edited layer nearest to half the depth, and the deeper of two. No result has a say."""
    return min(edited, key=lambda layer: (abs(layer - blocks_of(model) / 2), -layer))
