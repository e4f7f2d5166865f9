"""One task's shape in two formats, or in two models."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import polars as pl

from ..charts.dot_rows import OWN, dot_rows, stacked
from ..charts.dots import dot_panels
from ..charts.figure import (
    PSEUDO_SERIES,
    Figure,
    Subject,
)
from ..declaration import (
    LAYER,
    BetweenModels,
    Layer,
    Metric,
    Record,
)
from ..inference.columns import NUMBERS, count, real, text
from ..inference.outline import PSEUDO
from ..inference.resampling import COSTLY, LIGHT, Resampling
from ..inference.rows import Row
from ..inference.tasks import Task
from ..measures.checks import Undefined, require_at_least
from ..measures.shapes import Shape

_MEASURES = {
    "rsa": (Shape.rsa, LIGHT),
    "cka": (Shape.cka, LIGHT),
    "disparity": (Shape.procrustes, COSTLY),
}


@dataclass(frozen=True, eq=False)
class _Side:
    """What alignment needs of a task: far smaller than its vectors."""

    numbers: np.ndarray
    shape: Shape | str  # or why there is none

    def on(self, numbers: np.ndarray) -> Shape:
        if isinstance(self.shape, str):
            raise Undefined(self.shape)
        if len(numbers) == len(self.numbers):
            return self.shape
        return Shape(self.shape.coordinates[np.isin(self.numbers, numbers)])


def _side(task: Task) -> _Side:
    try:
        return _Side(task.numbers, task.shape)
    except Undefined as reason:
        return _Side(task.numbers, str(reason))


def _compare(first: _Side, second: _Side, resampling: Resampling) -> Row:
    """The values of a row, without its keys. They hold for both orders."""
    numbers = np.intersect1d(first.numbers, second.numbers)
    row = Row(n_numbers=len(numbers))
    with row.attempt():
        require_at_least(3, len(numbers), "shared numbers")
        shapes = first.on(numbers), second.on(numbers)
        for name, (measure, cost) in _MEASURES.items():
            with row.attempt(name):
                found = measure(*shapes, resampling.orders(cost, len(numbers), row))
                row.values[name] = found.value
                row.put_test(found, f"null_{name}", f"{name}_p")
    return row


def _between_formats(_: Row, resampling: Resampling, layer: Layer) -> Iterator[Row]:
    for first, second in combinations(layer.tasks, 2):
        if first.name == second.name:
            row = _compare(_side(first), _side(second), resampling).but(task=first.name)
            yield row.but(format=first.format, other_format=second.format)
            yield row.but(format=second.format, other_format=first.format)
            layer.tidy()


def _shapes(layer: Layer, resampling: Resampling) -> pl.DataFrame:
    def record(task: Task) -> dict:
        shape, keys = _side(task).shape, {"format": task.format, "task": task.name}
        why, points = (shape, np.empty(0)) if isinstance(shape, str) else ("", shape.coordinates)
        return keys | {"numbers": task.numbers.tobytes(), "points": points.tobytes(), "why": why}

    return pl.DataFrame(map(record, layer.tasks))


def _between_models(one: pl.DataFrame, two: pl.DataFrame, resampling: Resampling) -> Iterator[Row]:
    def side(numbers: bytes, points: bytes, why: str) -> _Side:
        values = np.frombuffer(numbers)
        return _Side(values, why or Shape(np.frombuffer(points).reshape(len(values), -1)))

    for format, task, *sides in one.join(two, ["format", "task"], maintain_order="left").rows():
        row = _compare(side(*sides[:3]), side(*sides[3:]), resampling)
        yield row.but(format=format, other_format=format, task=task)


def _rows(subject: Subject) -> pl.DataFrame:
    across_formats = pl.col("other_model") == pl.col("model")
    rows = subject.beside("alignment").filter(
        across_formats | (pl.col("other_model") != subject.model.name)
    )
    partner = (
        pl.when(across_formats).then("format " + pl.col("other_format")).otherwise("other_model")
    )
    rows = rows.with_columns(partner=partner).sort(~across_formats, "partner", maintain_order=True)
    pseudo = rows.filter(OWN, task=PSEUDO).with_columns(series=pl.lit(PSEUDO_SERIES))
    rows = pl.concat([rows.filter(pl.col("task").is_in(subject.outline.magnitude_tasks)), pseudo])
    titles = {"rsa": "RSA", "cka": "Linear CKA", "disparity": "Procrustes disparity"}
    return stacked(
        *(dot_rows(rows, title, name, "partner", f"{name}_q") for name, title in titles.items())
    )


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
            reading="Each mark is the mean over magnitude tasks of how well the numbers' "
            "arrangement matches that in another format, or in another model at the same relative "
            "depth. High RSA and CKA and low disparity mean a match, as far as they differ from "
            "the null.",
            reads=("alignment",),
            rows=_rows,
            draw=lambda _: dot_panels(3, "partner", step=28, scales="independent"),
            place=80,
            needs="It needs a magnitude task, and a second format or model.",
        )
    ],
    keys=text("format", "task", "other_model") | count("other_layer") | text("other_format"),
    between_models=BetweenModels(Record("shapes", _shapes), _between_models),
)
