"""Whether each sentence frame keeps one item across the numbers, as the analyses assume."""

import polars as pl

from ..messages import number_text, series
from .marks import mark_row


def frame_warnings(stimuli: pl.DataFrame) -> list[str]:
    """A warning if sentences that differ only in their digits have different items.

    That happens to a table with no `item` column once it is sorted anew or loses a row.
    """
    text = pl.col("text")
    around = {
        "before": text.str.slice(0, pl.col("span_start")),
        "after": text.str.slice(pl.col("span_stop")),
    }
    frame = ["task", "format", *around]
    mixed = (
        stimuli.filter(pl.col("span_start").is_not_null(), pl.col("category").ne_missing("corpus"))
        .with_columns(**{k: side.str.replace_all(r"\d+", "0") for k, side in around.items()})
        # Two frames of one number that differ only in their other numbers cannot be told apart.
        .filter((pl.col("number").n_unique() == pl.len()).over(frame))
        .filter(pl.col("item").n_unique().over(frame) > 1)
    )
    if mixed.is_empty():
        return []
    first = mixed.row(0, named=True)
    other = mixed.filter(pl.col("item") != first["item"], **{key: first[key] for key in frame})
    examples = [
        f"{mark_row(row)!r} is item {row['item']} of {number_text(row['number'])}"
        for row in (first, other.row(0, named=True))
    ]
    return [
        f"One sentence frame has several items in {series(mixed['task'].unique().sort())}: "
        f"{', but '.join(examples)}. SVCCA, the controls and the intervals take one item to be one "
        "frame, so they will mislead. Give the table an `item` column that numbers its frames."
    ]
