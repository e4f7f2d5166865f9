"""The table `cautions`: what the check of the design finds in each layer."""

from collections.abc import Iterator

from ..declaration import LAYER, Layer, Metric
from ..inference.cautions import KINDS
from ..inference.columns import text
from ..inference.resampling import Resampling
from ..inference.rows import Row


def _compute(_: Row, resampling: Resampling, layer: Layer) -> Iterator[Row]:
    for format, task, kind, detail in layer.cautions:
        row = Row(format=format, task=task, caution=kind, detail=detail, remedy=KINDS[kind].remedy)
        row.note(KINDS[kind].note)
        yield row


CAUTIONS = Metric(
    "cautions",
    LAYER,
    text("detail", "remedy"),
    _compute,
    keys=text("format", "task", "caution"),
    settings=(),
)
