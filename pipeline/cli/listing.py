"""What `numgeom stimuli` prints."""

import sys
from pathlib import Path

import polars as pl

from ..messages import notice, series
from ..models.sources import resolve_weights
from ..stimuli.marks import mark_row
from ..stimuli.schema import DESCRIPTORS, to_frame
from ..store.contents import Contents, stored_models
from ..store.layout import default_folder, locate
from ..store.records import StudyRecord
from ..store.stimulus_set import read_stimuli, read_summary, summarise
from ..study.assembly import assemble, has_sentences
from ..study.study import Study
from ..tabular.writing import print_rows

_COLUMNS = ["task", "category", "format", "number", "item", "label", "text"]


def print_stimuli(
    study: Study,
    warehouse: Path | None,
    with_model: bool,
    max_memory: str | None,
    output_format: str,
) -> None:
    root = locate(warehouse or default_folder(study.name))
    summary, settings = read_summary(root), study._settings
    if with_model and settings.questions and not has_sentences(settings):
        stimuli, corpus = to_frame([]), None
    else:
        stimuli, corpus = assemble(settings, read_stimuli(root), summary and summary.corpus)
    if not with_model:
        _print(stimuli, [], output_format)
        return
    from ..forward.tokens import load_splitter
    from ..models.inspection import inspect_model
    from ..runs.dry_run import dry_run
    from ..runs.job import Inspected
    from ..runs.request import Request
    from ..runs.sweep import memory_size
    from ..runs.vector_job import prepare_vectors

    spec, *others = study._models
    limit = memory_size(max_memory) if max_memory else None
    contents = Contents(StudyRecord(study.name, {}), stimuli, summarise(stimuli, corpus))
    weights = resolve_weights(spec, stored_models(root))
    request = Request(root, contents, spec, weights, False, limit)
    # The tokens are shown before the weights are checked, which may refuse the model.
    architecture = inspect_model(spec, weights)
    model = Inspected(architecture, load_splitter(spec, architecture))
    prepared = prepare_vectors(request, model, spec.layer_numbers(*architecture.depth))
    stimuli = stimuli.with_columns(
        tokens=pl.Series([target.tokens for target in prepared.targets], dtype=pl.List(pl.String)),
        position=pl.Series([target.read.start for target in prepared.targets], dtype=pl.Int64),
    )
    _print(stimuli, ["tokens", "position"], output_format)
    sys.stdout.flush()  # what follows belongs below the rows
    for text in prepared.notices:
        notice(text)
    dry_run(study, request, prepared)
    if others:
        notice(f"Only {spec.name} was tried. Stored with it: {series(s.name for s in others)}.")


def _print(stimuli: pl.DataFrame, more: list[str], output_format: str) -> None:
    columns = [*_COLUMNS, *more]
    if output_format == "table":  # too wide for a column, and the same on many rows
        for source, count in (
            stimuli.group_by("source", maintain_order=True).len().drop_nulls().rows()
        ):
            notice(f"{count:,} stimuli from: {source}")
    else:
        columns += ["source", "document", *(name for name in DESCRIPTORS if stimuli[name].count())]
    marked = pl.Series([mark_row(row) for row in stimuli.iter_rows(named=True)], dtype=pl.String)
    print_rows(
        columns, stimuli.with_columns(text=marked).select(columns).iter_rows(), output_format
    )
