"""What `numgeom stimuli` prints."""

from pathlib import Path

import polars as pl

from ..messages import notice
from ..models.sources import resolve_weights
from ..stimuli.marks import mark_row
from ..store.contents import stored_models
from ..store.layout import default_folder, locate
from ..store.stimulus_set import read_stimuli, read_summary
from ..study.assembly import assemble
from ..study.study import Study
from ..tabular.writing import print_rows

_COLUMNS = ["task", "category", "format", "number", "item", "label", "text"]


def print_stimuli(
    study: Study, warehouse: Path | None, with_tokens: bool, output_format: str
) -> None:
    root = locate(warehouse or default_folder(study.name))
    summary = read_summary(root)
    stimuli, _ = assemble(study._settings, read_stimuli(root), summary and summary.corpus)
    columns = list(_COLUMNS)
    if with_tokens:
        from ..runs.preparation import prepare

        spec = study._models[0]
        prepared = prepare(spec, resolve_weights(spec, stored_models(root))[0], stimuli)
        for text in prepared.notices:
            notice(text)
        stimuli = stimuli.with_columns(
            tokens=pl.Series([target.tokens for target in prepared.targets]),
            position=pl.Series([target.read.start for target in prepared.targets]),
        )
        columns += ["tokens", "position"]
    if output_format == "table":  # too wide for a column, and the same on many rows
        for source, count in (
            stimuli.group_by("source", maintain_order=True).len().drop_nulls().rows()
        ):
            notice(f"{count:,} stimuli from: {source}")
    else:
        columns += ["source", "document"]
    marked = pl.Series([mark_row(row) for row in stimuli.iter_rows(named=True)])
    print_rows(
        columns, stimuli.with_columns(text=marked).select(columns).iter_rows(), output_format
    )
