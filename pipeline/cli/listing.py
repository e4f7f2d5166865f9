"""What `numgeom stimuli` prints."""

import sys
from collections.abc import Sequence
from contextlib import nullcontext
from operator import itemgetter
from pathlib import Path
from typing import Any

import polars as pl

from ..messages import InputError, collecting_notices, counted, notice, series
from ..models.sources import resolve_weights
from ..stimuli.marks import escape, mark, mark_row
from ..stimuli.questions import Prompt
from ..stimuli.schema import DESCRIPTORS, to_frame
from ..store.contents import Contents, stored_models
from ..store.layout import default_folder, locate
from ..store.records import StudyRecord
from ..store.stimulus_set import read_stimuli, read_summary, summarise
from ..study.assembly import assemble, assemble_questions, has_sentences
from ..study.study import Study
from ..tabular.writing import print_rows

_COLUMNS = ["task", "category", "format", "number", "item", "label", "text"]
_PROMPT_COLUMNS = ["question", *_COLUMNS[2:], "reply", "answer", "choices", "variables"]
_OPTIONAL = ("label", "reply", "variables")


def print_stimuli(
    study: Study,
    warehouse: Path | None,
    with_model: bool,
    max_memory: str | None,
    output_format: str,
    *,
    asks: bool,
) -> None:
    """With `asks`, or where there are no sentences, the prompts stand in their place."""
    root = locate(warehouse or default_folder(study.name))
    summary, settings = read_summary(root), study._settings
    alone = bool(settings.questions) and not has_sentences(settings)
    if asks or alone:
        # The dry run reads the questions again, and gives their notices.
        with collecting_notices() if with_model else nullcontext():
            _print_prompts(assemble_questions(settings), output_format)
        if not with_model:
            return
    if alone:
        stimuli, corpus = to_frame([]), None
    else:
        stimuli, corpus = assemble(settings, read_stimuli(root), summary and summary.corpus)
    if not with_model:
        _print(stimuli, [], output_format)
        _check_questions(study)
        return
    from ..forward.tokens import load_splitter
    from ..models.components import with_site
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
    architecture = with_site(spec, inspect_model(spec, weights))
    model = Inspected(architecture, load_splitter(spec, architecture))
    prepared = prepare_vectors(request, model, spec.layer_numbers(*architecture.depth))
    stimuli = stimuli.with_columns(
        tokens=pl.Series([target.tokens for target in prepared.targets], dtype=pl.List(pl.String)),
        position=pl.Series([target.read.start for target in prepared.targets], dtype=pl.Int64),
    )
    if not (asks or alone):
        _print(stimuli, ["tokens", "position"], output_format)
    sys.stdout.flush()  # what follows belongs below the rows
    for text in prepared.notices:
        notice(text)
    dry_run(study, request, prepared)
    if others:
        notice(f"Only {spec.name} was tried. Stored with it: {series(s.name for s in others)}.")


def _check_questions(study: Study) -> None:
    """A fault is a notice, as the study may be meant for `extract` alone."""
    sys.stdout.flush()
    try:
        with collecting_notices():
            if study._settings.questions:
                assemble_questions(study._settings)
    except InputError as error:
        notice(f"numgeom ask or intervene would stop: {error}")


def _print_prompts(prompts: Sequence[Prompt], output_format: str) -> None:
    """In the columns of a table of questions, so that they read back."""
    unused = {name for name in _OPTIONAL if not any(getattr(p, name) for p in prompts)}
    unused |= {"variables"} if output_format == "table" else set()
    columns = [name for name in _PROMPT_COLUMNS if name not in unused]
    print_rows(columns, map(itemgetter(*columns), map(_cells, prompts)), output_format)


def _cells(prompt: Prompt) -> dict[str, Any]:
    text, reply = prompt.marked, None
    if prompt.reply is not None:
        cut, (start, stop) = len(prompt.text) - len(prompt.reply), prompt.span
        text, reply = prompt.text[: cut - 1], prompt.reply
        if start < cut:
            text, reply = mark(text, start, stop), escape(reply)
        else:
            text, reply = escape(text), mark(reply, start - cut, stop - cut)
    choices = [choice.text for choice in prompt.choices]
    return prompt._asdict() | {
        "text": text,
        "reply": reply,
        "answer": [choices[place] for place in prompt.correct],
        "choices": choices,
        "variables": dict(prompt.variables),
    }


def _print(stimuli: pl.DataFrame, more: list[str], output_format: str) -> None:
    columns = [*_COLUMNS, *more]
    if output_format == "table":  # too wide for a column, and the same on many rows
        for source, count in (
            stimuli.group_by("source", maintain_order=True).len().drop_nulls().rows()
        ):
            notice(f"{counted(count, 'sentence')} from: {source}")
    else:
        columns += ["source", "document", *(name for name in DESCRIPTORS if stimuli[name].count())]
    marked = pl.Series([mark_row(row) for row in stimuli.iter_rows(named=True)], dtype=pl.String)
    print_rows(
        columns, stimuli.with_columns(text=marked).select(columns).iter_rows(), output_format
    )
