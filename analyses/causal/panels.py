"""The panels of the figures of answers and edits, one for each question."""

from __future__ import annotations

import polars as pl

from ..charts.figure import Subject
from ..edits.registry import EDITS
from ..inference.cautions import few
from ..inference.outline import figure_layer
from ..inference.rows import NOTE_SEPARATOR

BOUNDS = (-0.5, 1.5)  # of the recovery that is drawn
CONTROLS = [edit.control for edit in EDITS.values() if edit.control]
_ABILITIES = {True: "", False: "cannot do it, ", None: "may be guessing, "}


def of_questions(subject: Subject, table: str) -> pl.DataFrame:
    """The model's rows, with a `panel` that names the question and how well it is done."""
    percent = (100 * pl.col("accuracy")).round().cast(int)
    doubt = pl.col("can_do").replace_strict(_ABILITIES, return_dtype=pl.String)
    panels = subject.tables["behaviour"].select(
        "model",
        "question",
        "format",
        panel=pl.format("{}: {}{}% right", "question", doubt, percent),
    )
    rows = subject.tables[table].filter(model=subject.model.name)
    return rows.join(panels, ["model", "question", "format"], maintain_order="left")


def at_shown_layers(subject: Subject, rows: pl.DataFrame) -> pl.DataFrame:
    """The rows for each layer that is drawn, which is in `shown_at`.

    The report offers only the layers that have vectors, so the nearest edited layer stands in for
    one that is not edited. A layer that only other formats edit gets a row that says so.
    """
    parts = [rows.clear().with_columns(shown_at=pl.lit(None, pl.Int32))]
    for (format,), own in rows.partition_by("format", as_dict=True).items():
        edited = sorted(set(own["layer"]))
        stored = f"edits are stored only at layer{'s' * (len(edited) > 1)} "
        stored += few(list(map(str, edited)), 12)
        for layer in subject.layers:
            if layer in edited:
                part = own.filter(layer=layer)
            elif layer in subject.model.layers:
                gap = {"model": subject.model.name, "layer": layer, "format": format}
                part = pl.DataFrame([gap | {"note": stored}], own.schema)
            else:
                nearest = figure_layer(edited, layer)
                why = pl.lit(f"{stored}, so layer {nearest} stands in for layer {layer}")
                note = pl.concat_str(why, "note", separator=NOTE_SEPARATOR, ignore_nulls=True)
                part = own.filter(layer=nearest).with_columns(note=note)
            parts.append(part.with_columns(shown_at=pl.lit(layer, pl.Int32)))
    return pl.concat(parts)
