"""How evenly each number's activity is spread over dimensions, in all tasks together."""

from collections.abc import Iterator

from ..declaration import LAYER, Layer, Metric
from ..inference.columns import count, real, text
from ..inference.resampling import Resampling
from ..inference.rows import Row
from ..measures.activity import sparseness
from ..measures.checks import require_at_least


def _compute(_: Row, resampling: Resampling, layer: Layer) -> Iterator[Row]:
    groups = layer.sentences.rows.with_row_index("place").group_by("format", "number").agg("place")
    for number_format, number, places in groups.sort("format", "number").rows():
        row = Row(format=number_format, number=number, n_sentences=len(places))
        vectors = layer.sentences.vectors[places]
        for column, rectified in (("sparseness", False), ("sparseness_rectified", True)):
            with row.attempt(column):
                values = sparseness(vectors, rectified=rectified)
                row.values[column] = float(values.mean())
                require_at_least(2, len(values), "sentences for an SD")
                row.values[f"{column}_sd"] = float(values.std(ddof=1))
        yield row


SPARSENESS = Metric(
    "sparseness",
    LAYER,
    count("n_sentences")
    | real("sparseness", "sparseness_sd", "sparseness_rectified", "sparseness_rectified_sd"),
    _compute,
    keys=text("format") | real("number"),
    settings=(),
)
