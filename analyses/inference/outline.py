"""What a study holds, as far as its figures depend on it."""

from dataclasses import dataclass

import polars as pl
from duckdb import DuckDBPyConnection

from ..projections.queries import fetch
from .layer import figure_layer, is_magnitude, task_categories

PSEUDO = "pseudo_sentence"


@dataclass(frozen=True)
class Outline:
    categories: dict[str, str | None]  # task -> category, in the order in which charts list tasks
    formats: list[str]
    numbers: list[float]

    @property
    def tasks(self) -> list[str]:
        return list(self.categories)

    @property
    def magnitude_tasks(self) -> list[str]:
        return [task for task, category in self.categories.items() if is_magnitude(category)]

    @property
    def crowding(self) -> float:
        """How much wider than one digit a mark must be to hold the longest numeral."""
        return max(len(numeral(number)) for number in self.numbers) ** 0.4

    def place(self, column: str = "task") -> pl.Expr:
        """A sort key that puts a column of tasks in order."""
        return place_in(self.tasks, column)


@dataclass(frozen=True)
class Model:
    name: str
    layers: list[int]
    paper_layer: int | None
    twin_of: str | None
    twins: list[str]

    @property
    def layer(self) -> int:
        """The layer that figures show unless they are asked for another."""
        return figure_layer(self.layers, self.paper_layer)

    @property
    def stand_in(self) -> str | None:
        """Why that layer is not the paper layer, if it is not."""
        if self.layer == self.paper_layer:
            return None
        if self.paper_layer is None:
            return f"The paper layer is unknown, so layer {self.layer} stands in."
        return f"Paper layer {self.paper_layer} is not stored, so layer {self.layer} stands in."


def read_outline(con: DuckDBPyConnection) -> Outline:
    stimuli = fetch(con, "SELECT format, number FROM stimuli")
    formats = stimuli["format"].unique(maintain_order=True).to_list()
    return Outline(task_categories(con), formats, stimuli["number"].unique().sort().to_list())


def read_models(con: DuckDBPyConnection) -> list[Model]:
    """The models that have a stored layer, by name, each followed by its twins."""
    rows = con.execute(
        """SELECT model, list_sort(layers), paper_layer, twin_of FROM models WHERE len(layers) > 0
           ORDER BY coalesce(twin_of, model), twin_of IS NOT NULL, model"""
    ).fetchall()
    return [
        Model(name, layers, paper_layer, twin_of, [row[0] for row in rows if row[3] == name])
        for name, layers, paper_layer, twin_of in rows
    ]


def place_in(order: list[str], column: str) -> pl.Expr:
    """Where a column's values stand in `order`. Values that it lacks come last."""
    places = {name: place for place, name in enumerate(order)}
    return pl.col(column).replace_strict(places, default=len(order), return_dtype=pl.Int32)


def numeral(number: float) -> str:
    """A number as charts write it: whole numbers in full, others to three digits."""
    text = str(int(number)) if float(number).is_integer() else f"{number:.3g}"
    return text.replace("-", "−")
