"""One task's shape in two formats, or in two models."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations

import numpy as np
import polars as pl

from ..charts.dot_rows import KEYS, OWN, dot_rows, stacked
from ..charts.dots import DOT_HINTS, dot_panels
from ..charts.figure import CHOSEN_TASK, PSEUDO_SERIES, Figure, Subject
from ..declaration import LAYER, BetweenModels, Layer, Metric, Record
from ..inference.columns import NUMBERS, count, real, text
from ..inference.outline import PSEUDO
from ..inference.resampling import COSTLY, LIGHT, Resampling
from ..inference.rows import CORRELATION, SHARE, Row
from ..inference.tasks import Task, require_other_tokens
from ..measures.checks import Undefined, require_at_least
from ..measures.shapes import Shape

# Each with its value, its test, the cost of that test, and its range.
_MEASURES = {
    "rsa": (Shape.rank_correlation, Shape.rsa, LIGHT, CORRELATION),
    "cka": (Shape.gram_cosine, Shape.cka, LIGHT, SHARE),
    "disparity": (Shape.disparity, Shape.procrustes, COSTLY, SHARE),
}
_TITLES = {"rsa": "RSA", "cka": "Linear CKA", "disparity": "Procrustes disparity"}


@dataclass(frozen=True, eq=False)
class _Side:
    """What alignment needs of a task: far smaller than its vectors."""

    numbers: np.ndarray
    frames_key: str
    shapes: list[Shape]  # of the task, and then of the stack of its replicates
    why: str  # the reason, if either is missing

    @property
    def shape(self) -> Shape:
        if not self.shapes:
            raise Undefined(self.why)
        return self.shapes[0]

    @property
    def left_out(self) -> "_Side":
        return replace(self, shapes=self.shapes[1:])

    def on(self, numbers: np.ndarray) -> "_Side":
        if len(numbers) == len(self.numbers):
            return self
        kept = np.isin(self.numbers, numbers)
        shapes = [Shape(shape.coordinates[..., kept, :]) for shape in self.shapes]
        return replace(self, numbers=numbers, shapes=shapes)


def _side(task: Task, resampling: Resampling) -> _Side:
    shapes, row = [], Row()
    with row.attempt():
        shapes.append(task.shape)
        # These shapes are stored for each layer, so they count as costly.
        if resampling.allows(COSTLY, len(task.numbers), row):
            shapes.append(task.left_out.shape)
    return _Side(task.numbers, task.frames_key, shapes, "".join(row.notes))


def _compare(row: Row, first: _Side, second: _Side, resampling: Resampling) -> None:
    """The values hold for both orders."""
    numbers = np.intersect1d(first.numbers, second.numbers)
    row.put(n_numbers=len(numbers))
    require_at_least(3, len(numbers), "shared numbers")
    first, second = first.on(numbers), second.on(numbers)
    shapes = first.shape, second.shape
    for name, (measure, test, cost, bounds) in _MEASURES.items():
        with row.attempt(name):
            estimate = resampling.estimate(COSTLY, row, partial(_value, measure), first, second)
            row.put_estimate(name, estimate, bounds)
            if len(orders := resampling.orders(cost, len(numbers), row)):
                row.put_test(test(*shapes, orders), f"null_{name}", f"{name}_p")


def _value(measure: Callable[..., np.ndarray], first: _Side, second: _Side) -> np.ndarray:
    return measure(first.shape, second.shape)


def _between_formats(_: Row, resampling: Resampling, layer: Layer) -> Iterator[Row]:
    for first, second in combinations(layer.tasks, 2):
        if first.name == second.name:
            row = Row(task=first.name)
            with row.attempt():
                require_other_tokens(first, second)
                _compare(row, _side(first, resampling), _side(second, resampling), resampling)
            yield row.but(format=first.format, other_format=second.format)
            yield row.but(format=second.format, other_format=first.format)
            layer.tidy()


def _shapes(layer: Layer, resampling: Resampling) -> pl.DataFrame:
    def record(task: Task) -> tuple:
        side, keys = _side(task, resampling), {"format": task.format, "task": task.name}
        points = [shape.coordinates.tobytes() for shape in side.shapes]
        notes = layer.notes_on("alignment", keys)
        return *keys.values(), notes, task.numbers.tobytes(), task.frames_key, points, side.why

    schema = text("format", "task") | {"notes": pl.List(pl.String), "numbers": pl.Binary()}
    schema |= text("frames") | {"points": pl.List(pl.Binary)} | text("why")
    return pl.DataFrame(list(map(record, layer.tasks)), schema, orient="row")


def _between_models(one: pl.DataFrame, two: pl.DataFrame, resampling: Resampling) -> Iterator[Row]:
    def side(
        row: Row, notes: list[str], numbers: bytes, frames: str, points: list, why: str
    ) -> _Side:
        row.note(*notes)
        values = np.frombuffer(numbers)
        arrays = [np.frombuffer(points[0]).reshape(len(values), -1)] if points else []
        arrays += [np.frombuffer(stack).reshape(-1, *arrays[0].shape) for stack in points[1:]]
        shapes = list(map(Shape, arrays))
        return _Side(values, frames, shapes, why)

    for format, task, *sides in one.join(two, ["format", "task"], maintain_order="left").rows():
        row = Row(format=format, other_format=format, task=task)
        with row.attempt():
            _compare(row, side(row, *sides[:5]), side(row, *sides[5:]), resampling)
        yield row


def _with_partners(subject: Subject) -> pl.DataFrame:
    across_formats = pl.col("other_model") == pl.col("model")
    rows = subject.beside("alignment").filter(
        across_formats | (pl.col("other_model") != subject.model.name)
    )
    partner = (
        pl.when(across_formats).then("format " + pl.col("other_format")).otherwise("other_model")
    )
    return rows.with_columns(partner=partner).sort(~across_formats, "partner", maintain_order=True)


def _rows(subject: Subject) -> pl.DataFrame:
    rows = _with_partners(subject)
    pseudo = rows.filter(OWN, task=PSEUDO).with_columns(series=pl.lit(PSEUDO_SERIES))
    rows = pl.concat([rows.filter(pl.col("task").is_in(subject.outline.magnitude_tasks)), pseudo])
    return stacked(
        *(dot_rows(rows, title, name, "partner", f"{name}_q") for name, title in _TITLES.items())
    )


def _task_rows(subject: Subject) -> pl.DataFrame:
    rows = _with_partners(subject).filter(OWN).with_columns(series=pl.lit(CHOSEN_TASK))
    return pl.concat(
        rows.select(*KEYS, "partner", "task", measure=pl.lit(title), value=name, q=f"{name}_q")
        for name, title in _TITLES.items()
    ).drop_nulls("value")


ALIGNMENT = Metric(
    "alignment",
    LAYER,
    NUMBERS
    | real("rsa", "null_rsa", "rsa_p", "rsa_q")
    | real("cka", "null_cka", "cka_p", "cka_q")
    | real("disparity", "null_disparity", "disparity_p", "disparity_q")
    | count("draws"),
    _between_formats,
    [
        Figure(
            "alignment",
            title="Alignment with other formats and models",
            reading="A circle is the mean over magnitude tasks of how well the numbers' "
            "arrangement matches that in the row's format or model, at the same relative depth; a "
            "chosen task gets a point of its own. High RSA and CKA and low disparity mean a match, "
            "as far as they differ from the null.",
            hints=DOT_HINTS,
            reads=("alignment",),
            rows=_rows,
            draw=lambda _: dot_panels(3, "partner", step=28, scales="independent"),
            place=80,
            needs="It needs a magnitude task, and a second format or model.",
            follows_task=True,
            task_rows=_task_rows,
        )
    ],
    keys=text("format", "task", "other_model") | count("other_layer") | text("other_format"),
    added=real(*(f"{name}_{end}" for name in _MEASURES for end in ("low", "high"))),
    between_models=BetweenModels(
        Record("shapes", _shapes, version=2, settings=("nulls_everywhere",)), _between_models
    ),
)
