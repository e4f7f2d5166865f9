"""The value that a frozen probe of log magnitude gives each held-out number."""

from collections.abc import Iterator

import numpy as np

from ..charts.readouts import READOUTS_FIGURE
from ..declaration import LAYER, Layer, Metric, not_corpus
from ..inference.columns import real, text
from ..inference.resampling import Resampling
from ..inference.rows import Row
from ..inference.tasks import Task
from .probes import PLACES, compared, names_read, places, readings

_MOST_TASKS = 4  # their pairs grow with the square, and each has a row for every number
_LARGEST_LOG = 700  # whose exponential is a float


def _compute(_: Row, resampling: Resampling, layer: Layer) -> Iterator[Row]:
    for common, task, other in places(layer):
        count = sum(map(not_corpus, layer.formats[task.format]))
        if task.name == other.name or count <= _MOST_TASKS:
            yield from _rows(common, task, other)
    layer.tidy()


def _rows(common: Row, task: Task, other: Task) -> Iterator[Row]:
    logs: dict[float, float] = {}
    names = dict(zip(other.numbers, other.names, strict=True))
    with common.attempt():
        sides = compared(common, task, other, "log_magnitude")
        logs = dict(zip(sides[1].numbers, readings("log_magnitude", *sides).frozen, strict=True))
        names |= zip(sides[1].numbers, names_read(sides[1]), strict=True)
    if not len(shared := np.intersect1d(task.numbers, other.numbers)):
        yield common
    for number in shared:
        row = common.but(number=number, number_name=names[number])
        if number <= 0:
            row.note("only numbers above 0 have a logarithm")
        elif logs and abs(logs[number]) > _LARGEST_LOG:
            row.note("the prediction is too far off to be written as a number")
        elif logs:
            row.put(predicted=np.exp(logs[number]))
        yield row


READOUTS = Metric(
    "readouts",
    LAYER,
    text("number_name") | real("predicted"),
    _compute,
    [READOUTS_FIGURE],
    keys=PLACES | real("number"),
    settings=(),
)
