"""`extract`: check everything first, then compute what the warehouse lacks, model by model."""

import dataclasses
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from ..limits import MAX_NUMBERS_ANALYSED
from ..messages import InputError, notice, series
from ..stimuli.questions import Prompt
from ..stimuli.schema import to_frame
from ..store.catalog import read_catalog
from ..store.contents import Contents, check_stimuli, stored_models
from ..store.datasets import EMBEDDINGS
from ..store.layout import STIMULI_FILE
from ..store.records import StudyRecord, read_study
from ..store.removal import remove_outdated
from ..store.scopes import Scope, scope_named
from ..store.stimulus_set import read_stimuli, read_summary, summarise
from ..store.warehouse import Warehouse
from ..study.assembly import assemble
from ..study.study import Study, as_study, provenance
from .drift import changed_settings, unnamed_questions
from .needs import Need, Vectors
from .question_units import Directions
from .request import REPLACE_REMEDY
from .study_record import (
    earlier_scopes,
    given_settings,
    scope_name,
    settings_beside,
    with_changed_tasks,
    with_questions,
    with_scope,
)
from .sweep import Sweep, start_sweep

_SENTENCE_SETTINGS = (
    "tasks",
    "corpus",
    "stimuli",
    "numbers",
    "formats",
    "language",
    "layers",
    "spellings",
)


def extract(
    study: Study | str | Path = "default",
    *,
    warehouse: str | PathLike[str] | None = None,
    replace: bool = False,
    max_memory: str | None = None,
    scheduler: str | None = None,
) -> Warehouse:
    """Store the vectors of a study's sentences, computing only those that are missing.

    `warehouse` is `warehouse/<study name>` unless given. `replace` allows removing stored rows
    whose sentence or model has changed, or whose file is damaged. `max_memory`, such as "6GB",
    decides whether weights are held or streamed. `scheduler` is the address of a Dask cluster.

    Raises InputError for input that cannot be used, and RuntimeError if some models failed
    after others were stored.
    """
    study = as_study(study)
    sweep = start_sweep(study, warehouse, replace, max_memory, scheduler)
    return fill(sweep, study_contents(study, sweep.root, replace), [Vectors()], asks=False)


def fill(
    sweep: Sweep,
    contents: Contents,
    needs: Sequence[Need],
    otherwise: Sequence[Need] = (),
    *,
    asks: bool = True,
) -> Warehouse:
    """Meet the needs. If the run `asks`, --replace then deletes its other outdated rows."""
    warehouse = sweep.fill(contents, needs, otherwise)
    if asks and sweep.replace and (scope := scope_named(contents.study.scopes, contents.scope)):
        remove_outdated(sweep.root, contents.study.models, scope)
    catalog = read_catalog(sweep.root)
    if asks and (text := unnamed_questions(sweep.study, catalog)):
        notice(text)
    for warning in catalog.outdated_rows():
        notice(f"Warning: {warning}")
    return warehouse


def study_contents(
    study: Study,
    root: Path,
    replace: bool,
    *,
    sentences: bool = True,
    prompts: Sequence[Prompt] | None = None,
    directions: Directions | None = None,
) -> Contents:
    """What to store of the study. Each model in `study.models` is unfinished until it has a record.

    A run that stores no vectors passes `sentences=False`: the stored stimuli, or none, then stay.
    One that asks passes its `prompts`, and one that edits its `directions`, even if they are empty.
    """
    stored, before, old = read_stimuli(root), read_summary(root), read_study(root)
    settings, corpus = provenance(study), before.corpus if before else None
    if sentences:
        stimuli, corpus = assemble(study._settings, stored, corpus, resample=replace)
    elif stored is None and any(record.parts_of(EMBEDDINGS) for record in stored_models(root)):
        raise InputError(f"{root / STIMULI_FILE} is damaged. `numgeom verify` gives the remedy.")
    else:
        stimuli = to_frame([]) if stored is None else stored
        if old and stimuli.height:  # its account of the stored sentences stays true
            settings |= {key: old.study[key] for key in _SENTENCE_SETTINGS if key in old.study}
    if not replace:
        check_stimuli(root, stored, stimuli, REPLACE_REMEDY)
    if (count := stimuli["number"].n_unique()) > MAX_NUMBERS_ANALYSED:
        notice(
            f"`analyze` takes at most {MAX_NUMBERS_ANALYSED:,} numbers; this study has {count:,}."
        )
    scopes, name = earlier_scopes(study, old), scope_name(study)
    scope = scope_named(scopes, name) or Scope(name)
    given = given_settings(study)
    if name != study.name:  # with tables, it repeats the settings of the study that they join
        given = [k for k in given if not any(k in s.settings for s in scopes if s is not scope)]
    scope = dataclasses.replace(scope, settings=given)
    if sentences:
        tasks = stimuli["task"].unique(maintain_order=True).to_list()
        scope = dataclasses.replace(scope, tasks=tasks, changed_tasks={})
    else:
        scope = with_changed_tasks(scope, study, stimuli)
    scope = with_questions(scope, study, stimuli, stored_models(root), prompts, directions)
    analysis, kept = settings_beside(study, old, stimuli)
    record = StudyRecord(study.name, analysis, settings, [spec.name for spec in study._models])
    record.scopes = with_scope(scopes, scope, last=bool(prompts))
    joins = not sentences or (name != study.name and stored is not None and stimuli.equals(stored))
    if old and name != old.name and joins:  # it only adds questions
        record.name, record.study = old.name, old.study
    if kept:
        notice(f"The warehouse keeps these settings, which {name} does not give: {series(kept)}.")
    if old and (changed := changed_settings(old.analysis, record.analysis)):
        notice(f"Study {study.name} changes the stored analysis settings: {series(changed)}.")
    # Frames that come back through a table are still that corpus's, and under its licence.
    if corpus is None and before and before.corpus and before.corpus["source"] in stimuli["source"]:
        corpus = before.corpus
    return Contents(record, stimuli, summarise(stimuli, corpus), name)
