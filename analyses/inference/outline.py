"""What a study holds, as far as its tables and figures depend on it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from statistics import median
from typing import Any

import polars as pl
from duckdb import DuckDBPyConnection

from ...sql.summaries import NOT_MAGNITUDE
from .. import settings

PSEUDO = "pseudo_sentence"
CATEGORIES = ("quantity", "comparison", "arithmetic", "property", "ordinal", "corpus")


def is_corpus(category: str | None) -> bool:
    return category == "corpus"


def is_magnitude(category: str | None) -> bool:
    """Every task but the property and corpus ones, also one with no or an unknown category."""
    return category not in NOT_MAGNITUDE


def task_categories(con: DuckDBPyConnection) -> dict[str, str | None]:
    """Each task's category, in category order and then in the study's. Corpus tasks come last."""
    stimuli = con.sql("SELECT task, category FROM stimuli").pl()
    tasks = stimuli.group_by("task", maintain_order=True).agg(pl.col("category").min())
    places: dict[str | None, float] = {name: place for place, name in enumerate(CATEGORIES)}
    return dict(sorted(tasks.rows(), key=lambda row: places.get(row[1], places["corpus"] - 0.5)))


def figure_layer(stored_layers: Sequence[int], paper_layer: int | None) -> int:
    """The paper layer, or else the nearest stored one (the deeper of two).

    Where the model's depth is unknown, its deepest stored layer is taken to be its last.
    """
    wanted = settings.paper_layer(max(stored_layers)) if paper_layer is None else paper_layer
    return min(stored_layers, key=lambda layer: (abs(layer - wanted), -layer))


@dataclass(frozen=True)
class Outline:
    categories: dict[str, str | None]  # task -> category, in the order in which charts list tasks
    formats: list[str]
    numbers: list[float]
    names: dict[str, dict[float, str]] = field(default_factory=dict)  # in formats that have any
    cycles: dict[str, int] = field(default_factory=dict)  # likewise

    @property
    def tasks(self) -> list[str]:
        return list(self.categories)

    @property
    def magnitude_tasks(self) -> list[str]:
        return [task for task, category in self.categories.items() if is_magnitude(category)]

    @property
    def crowding(self) -> float:
        """How much wider than one digit a mark must be to hold the longest numeral."""
        return self._longest(self.short_names) ** 0.4

    @property
    def longest_label(self) -> int:
        return self._longest(self.names)

    def _longest(self, names: dict[str, dict[float, str]]) -> int:
        labels = [name for own in names.values() for name in own.values()]
        return max(map(len, [*labels, *map(numeral, self.numbers)]), default=1)

    @cached_property
    def short_names(self) -> dict[str, dict[float, str]]:
        """To go on a mark: the first three letters, or as many as keep a format's names apart."""
        short = {}
        for format, names in self.names.items():
            whole = set(names.values())
            length = next(k for k in count(3) if len({name[:k] for name in whole}) == len(whole))
            short[format] = {number: name[:length] for number, name in names.items()}
        return short

    @cached_property
    def log_unit(self) -> float | None:
        """The least size of a number, if they are so uneven that a linear axis would hide most."""
        sizes = [abs(number) for number in self.numbers if number]
        return min(sizes) if sizes and max(sizes) > 20 * median(sizes) else None

    def place(self, column: str = "task") -> pl.Expr:
        """A sort key that puts a column of tasks in order."""
        return place_in(self.tasks, column)


@dataclass(frozen=True)
class Model:
    name: str
    layers: list[int]
    n_layers: int | None
    paper_layer: int | None
    twin_of: str | None
    twins: list[str]
    step: int | None = None
    series: str | None = None
    site: str | None = None  # with one, layer 0 is another component, and no baseline
    shown_layer: int | None = None  # where one figure has another rule than the paper layer

    @property
    def relatives(self) -> list[str]:
        """The models that its figures set it beside."""
        return self.twins if self.twin_of is None else [self.twin_of]

    def depth(self, layer: int) -> float:
        return layer / max(self.n_layers or self.layers[-1], 1)

    @property
    def layer(self) -> int:
        """The layer that figures show unless they are asked for another."""
        if self.shown_layer is not None:
            return self.shown_layer
        return figure_layer(self.layers or [self.paper_layer or 0], self.paper_layer)

    @property
    def stand_in(self) -> str | None:
        """Why that layer is not the paper layer, if it is not."""
        if self.layer in (self.paper_layer, self.shown_layer):
            return None
        if self.paper_layer is None:
            return f"The paper layer is unknown, so layer {self.layer} stands in."
        return f"Paper layer {self.paper_layer} is not stored, so layer {self.layer} stands in."


def read_outline(con: DuckDBPyConnection) -> Outline:
    stimuli = con.sql("SELECT format, number, number_name, cycle FROM stimuli").pl()
    asked = con.sql("SELECT DISTINCT format FROM answers ORDER BY ALL").pl()
    formats = [*dict.fromkeys([*stimuli["format"].unique(maintain_order=True), *asked["format"]])]
    cycles = dict(stimuli.select("format", "cycle").drop_nulls().unique().sort("format").rows())
    named = stimuli.drop("cycle").drop_nulls().unique().sort("format", "number", "number_name")
    names = {own[0, 0]: dict(own.drop("format").rows()) for own in named.partition_by("format")}
    return Outline(
        task_categories(con), formats, stimuli["number"].unique().sort().to_list(), names, cycles
    )


def read_models(con: DuckDBPyConnection, *, also_asked: bool = False) -> list[Model]:
    """The models that have a stored layer, by name, each followed by its twins.

    `also_asked` adds those that have only answers.
    """
    rows = con.execute(
        """SELECT model, list_sort(layers), n_layers, paper_layer, twin_of, twins, step, series,
                  site
           FROM models
           WHERE len(layers) > 0 OR ?
           ORDER BY coalesce(twin_of, model), twin_of IS NOT NULL, model""",
        [also_asked],
    ).fetchall()
    return [Model(*row) for row in rows]


def named_layer(con: DuckDBPyConnection, keys: Mapping[str, Any]) -> tuple[str, int]:
    """The model and layer that a user's keys name: by default the only one, as figures show it."""
    models = {model.name: model for model in read_models(con)}
    name = keys.get("model", next(iter(models)) if len(models) == 1 else None)
    if name not in list(models):
        raise ValueError(f"model must be one of {list(models)}; got {name!r}.")
    model = models[str(name)]
    if (layer := keys.get("layer", model.layer)) not in model.layers:
        raise ValueError(
            f"No vectors are stored for layer {layer!r} of {name}: only {model.layers}."
        )
    return model.name, int(layer)


def place_in(order: list[str], column: str) -> pl.Expr:
    """Where a column's values stand in `order`. Values that it lacks come last."""
    places = {name: place for place, name in enumerate(order)}
    return pl.col(column).replace_strict(places, default=len(order), return_dtype=pl.Int32)


def numeral(number: float) -> str:
    """As charts write it: a whole number exactly, as 1984 or 30k, and any other to three digits."""
    text = str(int(number)) if float(number).is_integer() else f"{number:.3g}"
    for zeros, suffix in ((9, "G"), (6, "M"), (3, "k")):
        if abs(number) >= 10_000 and text.endswith("0" * zeros):
            text = text[:-zeros] + suffix
    return text.replace("-", "−")
