"""`extract`: check everything first, then compute what the warehouse lacks, model by model."""

from os import PathLike
from pathlib import Path

from ..limits import MAX_NUMBERS_ANALYSED
from ..messages import InputError, notice, series
from ..stimuli.schema import to_frame
from ..store.contents import Contents, check_stimuli, stored_models
from ..store.datasets import EMBEDDINGS
from ..store.layout import STIMULI_FILE
from ..store.records import StudyRecord, read_study
from ..store.stimulus_set import read_stimuli, read_summary, summarise
from ..store.warehouse import Warehouse
from ..study.assembly import assemble
from ..study.study import Study, analysis_settings, as_study, provenance
from .drift import changed_settings
from .needs import Vectors
from .request import REPLACE_REMEDY
from .sweep import start_sweep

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
    """Store the vectors of a study's targets, computing only those that are missing.

    `warehouse` is `warehouse/<study name>` unless given. `replace` allows removing stored rows
    whose stimulus or model has changed, or whose file is damaged. `max_memory`, such as "6GB",
    decides whether weights are held or streamed. `scheduler` is the address of a Dask cluster.

    Raises InputError for input that cannot be used, and RuntimeError if some models failed
    after others were stored.
    """
    study = as_study(study)
    sweep = start_sweep(study, warehouse, replace, max_memory, scheduler)
    return sweep.fill(study_contents(study, sweep.root, replace), [Vectors()])


def study_contents(study: Study, root: Path, replace: bool, *, sentences: bool = True) -> Contents:
    """What to store of the study. Each model in `study.models` is unfinished until it has a record.

    A run that stores no vectors passes `sentences=False`: the stored stimuli, or none, then stay.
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
    names = [spec.name for spec in study._models]
    record = StudyRecord(study.name, analysis_settings(study, stimuli), settings, names)
    if old and (changed := changed_settings(old.analysis, record.analysis)):
        notice(f"Study {study.name} changes the stored analysis settings: {series(changed)}.")
    # Frames that come back through a table are still that corpus's, and under its licence.
    if corpus is None and before and before.corpus and before.corpus["source"] in stimuli["source"]:
        corpus = before.corpus
    return Contents(record, stimuli, summarise(stimuli, corpus))
