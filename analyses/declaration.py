"""What a file in `metrics/` declares: a table of values, or the records that a figure draws."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations, permutations, product
from typing import Any

import polars as pl
from duckdb import DuckDBPyConnection

from .charts.figure import Figure, NothingToDraw
from .inference.cautions import KINDS, Caution, check_design
from .inference.columns import Columns, count, real, text
from .inference.layer import LayerRows
from .inference.outline import Outline
from .inference.resampling import LIGHT, RESAMPLING, Resampling
from .inference.rows import Row, to_frame
from .inference.tasks import Task, split_tasks
from .settings import Settings

# Part of every version. Raise it with a change of the sample, the intervals or the cautions.
SHARED_VERSION = 3
PLACE = text("model") | count("layer")  # every table of vectors begins with these


class Layer:
    """What the metrics of one layer share: its tasks, which remember what was derived of them."""

    def __init__(self, sentences: LayerRows, outline: Outline) -> None:
        self.outline, self.stored = outline, sentences.compared()
        self.sentences = self.stored.distinct()
        self.formats = split_tasks(self.sentences)
        self.shared: dict[Hashable, Any] = {}  # what a metric leaves for a record
        self.tasks = [task for tasks in self.formats.values() for task in tasks]
        self._is_large = max(len(task.numbers) for task in self.tasks) > LIGHT[0]

    @cached_property
    def cautions(self) -> list[Caution]:
        return check_design(self.stored.rows, self.stored.vectors, self.stored.contextual)

    def notes_on(self, table: str, keys: Mapping[str, Any]) -> list[str]:
        """The notes of the cautions that affect a row with these keys."""
        tasks = {keys.get("task"), keys.get("other")} - {None}
        formats = {keys.get("format"), keys.get("other_format")} - {None}
        if not tasks and "number" not in keys:
            tasks = {task.name for task in self.tasks if task.is_magnitude}
        return [
            KINDS[caution.kind].note
            for caution in self.cautions
            if (not tasks or caution.task in tasks)
            and (not formats or caution.format in formats)
            and caution.affects([table])
            and KINDS[caution.kind].concerns(keys)
        ]

    def tidy(self) -> None:
        """What tasks remember grows with the square of their numbers."""
        for task in self.tasks if self._is_large else ():
            task.forget()


@dataclass(frozen=True)
class Scope:
    """What one call of a metric is about."""

    keys: Columns
    groups: Callable[[list[Task]], Iterable[tuple]] | None  # of one format's tasks
    mirrored: bool = False  # a row holds for both orders of its pair
    of_answers: bool = False


_PAIR = text("format", "task", "other")
LAYER = Scope({}, None)
ANSWERS = Scope({}, None, of_answers=True)  # one model's answers and edits, in place of a layer
FORMAT = Scope(text("format"), lambda tasks: [(tasks,)] if tasks else [])
TASK = Scope(text("format", "task"), lambda tasks: [(task,) for task in tasks])
PAIR = Scope(_PAIR, lambda tasks: combinations(tasks, 2), mirrored=True)
ORDERED_PAIR = Scope(_PAIR, lambda tasks: permutations(tasks, 2))
PAIR_OR_SELF = Scope(_PAIR, lambda tasks: product(tasks, repeat=2))


def not_corpus(task: Task) -> bool:
    return not task.is_corpus


@dataclass(frozen=True)
class Sample:
    """What a table or record of answers is computed from, if not the answers with their edits."""

    load: Callable[[DuckDBPyConnection, str], Any]  # given one model's views, and its name
    datasets: tuple[str, ...]  # all that it reads: their files key its results


@dataclass(frozen=True)
class Record:
    """Rows that a figure draws, or that a metric of two models needs. They are not public."""

    name: str
    compute: Callable[[Any, Resampling], pl.DataFrame]  # of a `Layer`
    figures: Sequence[Figure] = ()
    version: int | str = 1
    settings: Sequence[str] = ()
    every_layer: bool = True  # or only the one that the saved figures show
    of_answers: bool = False  # of one model's answers and edits instead
    sample: Sample | None = None

    def frame(self, layer: Any, resampling: Resampling) -> pl.DataFrame:
        try:
            rows = self.compute(layer, resampling)
        except NothingToDraw as reason:
            rows = pl.DataFrame([(None, str(reason))], real("x") | text("note"), orient="row")
        return rows.with_columns(seed=resampling.seed) if "seed" in self.settings else rows


@dataclass(frozen=True)
class BetweenModels:
    """Rows that compare two layers of different models, from one record of each."""

    record: Record
    compute: Callable[[pl.DataFrame, pl.DataFrame, Resampling], Iterable[Row]]  # for both orders


@dataclass(frozen=True)
class Metric:
    """A public table.

    `compute(row, resampling, *group)` fills in a row that holds the scope's keys, or gives several
    copies of it (`row.but`). Raising `Undefined` leaves the rest NULL, with the reason as a note.
    """

    name: str
    scope: Scope
    columns: Columns
    compute: Callable[..., Iterable[Row] | None]
    figures: Sequence[Figure] = ()
    keys: Columns = field(default_factory=dict)  # besides the scope's
    added: Columns = field(default_factory=dict)  # since its release: they go last, after `note`
    requires: Callable[[Task], bool] = lambda task: True  # other tasks get no rows
    version: int | str = 1  # raise it with any change of the values: stored ones are then stale
    settings: Sequence[str] = RESAMPLING  # all that it reads
    between_models: BetweenModels | None = None
    # Completes the whole table from the other tables' views.
    finish: Callable[[DuckDBPyConnection, pl.DataFrame, Settings], pl.DataFrame] | None = None
    needs: Sequence[str] = ()  # the tables and records that `finish` reads
    sample: Sample | None = None  # in the scope ANSWERS

    @property
    def of_answers(self) -> bool:
        return self.scope.of_answers

    @property
    def _place(self) -> Columns:
        return text("model") if self.of_answers else PLACE

    @property
    def full_version(self) -> str:
        return f"{SHARED_VERSION}.{self.version}"

    @cached_property
    def key_names(self) -> list[str]:
        return [*self._place, *self.scope.keys, *self.keys]

    @cached_property
    def schema(self) -> pl.Schema:
        return pl.Schema(
            self._place | self.scope.keys | self.keys | self.columns | text("note") | self.added
        )

    def frame(self, layer: Any, resampling: Resampling) -> pl.DataFrame:
        rows = list(self._rows(layer, resampling))
        for row in (
            rows if not self.of_answers and layer.cautions and self.name != "cautions" else ()
        ):
            row.note(*layer.notes_on(self.name, row.values))
        return to_frame(self.schema, rows)

    def _rows(self, layer: Layer, resampling: Resampling) -> Iterator[Row]:
        if self.scope.groups is None:
            yield from self._filled(Row(), resampling, layer)
            return
        for name, tasks in layer.formats.items():
            for group in self.scope.groups(list(filter(self.requires, tasks))):
                named = zip(list(self.scope.keys)[1:], group, strict=False)
                row = Row(format=name, **{key: task.name for key, task in named})
                for found in self._filled(row, resampling, *group):
                    yield found
                    if self.scope.mirrored:
                        yield found.but(task=group[1].name, other=group[0].name)
                if len(group) == 1:
                    layer.tidy()
            layer.tidy()

    def _filled(self, row: Row, resampling: Resampling, *group: object) -> Iterable[Row]:
        with row.attempt():
            if (rows := self.compute(row, resampling, *group)) is not None:
                return list(rows)
        return [row]
