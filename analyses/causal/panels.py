"""The panels of the figures of answers and edits, one for each question."""

from __future__ import annotations

import polars as pl

from ..charts.figure import Subject
from ..edits.registry import EDITS
from ..inference.cautions import few

BOUNDS = (-0.5, 1.5)  # of the recovery that is drawn
CONTROLS = [edit.control for edit in EDITS.values() if edit.control]


def of_questions(subject: Subject, table: str) -> pl.DataFrame:
    """The model's rows, with a `panel` that names the question and how well it is done."""
    percent = (100 * pl.col("accuracy")).round().cast(int)
    failed = (
        pl.when(pl.col("can_do").eq_missing(False))
        .then(pl.lit(": fails, "))
        .otherwise(pl.lit(": "))
    )
    panels = subject.tables["behaviour"].select(
        "model", "question", "format", panel=pl.format("{}{}{}% right", "question", failed, percent)
    )
    rows = subject.tables[table].filter(model=subject.model.name)
    return rows.join(panels, ["model", "question", "format"], maintain_order="left")


def at_shown_layers(subject: Subject, rows: pl.DataFrame) -> pl.DataFrame:
    """The rows of the layers that are drawn. A layer that has none gets one that says why."""
    gaps = []
    for (format,), own in rows.partition_by("format", as_dict=True).items():
        edited = sorted(set(own["layer"]))
        note = f"edits are stored only at layer{'s' * (len(edited) > 1)} "
        note += few(list(map(str, edited)), 12)
        gaps += [
            {"model": subject.model.name, "layer": layer, "format": format, "note": note}
            for layer in subject.layers
            if layer not in edited
        ]
    shown = rows.filter(pl.col("layer").is_in(subject.layers))
    return pl.concat([shown, pl.DataFrame(gaps, shown.schema)])
