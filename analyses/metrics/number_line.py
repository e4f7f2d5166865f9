"""Where each number's centroid lies on the first two axes of its task."""

from collections.abc import Iterator

from ..charts.number_line import NUMBER_LINE_FIGURE
from ..declaration import TASK, Metric
from ..inference.columns import real, text
from ..inference.resampling import Resampling
from ..inference.rows import Row
from ..inference.tasks import Task, note_counts
from ..measures.scaling import main_axes


def _compute(common: Row, resampling: Resampling, task: Task) -> Iterator[Row]:
    note_counts(common, task)
    places = [(None, None)] * len(task.numbers)
    with common.attempt():
        line = main_axes(task.gram)
        common.put(share_1=line.shares[0], share_2=line.shares[1])
        places = line.places.tolist()
    for number, name, (first, second) in zip(task.numbers, task.names, places, strict=True):
        yield common.but(number=number, number_name=name, axis_1=first, axis_2=second)


NUMBER_LINE = Metric(
    "number_line",
    TASK,
    text("number_name") | real("axis_1", "axis_2", "share_1", "share_2"),
    _compute,
    [NUMBER_LINE_FIGURE],
    keys=real("number"),
    settings=(),
)
