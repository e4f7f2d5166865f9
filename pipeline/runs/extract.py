"""`extract`: check everything first, then compute what the warehouse lacks, model by model."""

from collections.abc import Iterator
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import ByteSize, TypeAdapter, ValidationError

from ..limits import MAX_NUMBERS_ANALYSED
from ..messages import (
    FailedModelsError,
    InputError,
    bullets,
    counted,
    explain,
    notice,
    refuse_if_any,
    series,
)
from ..models.sources import resolve_weights
from ..names import name_faults
from ..stimuli.schema import to_frame
from ..store.contents import (
    Contents,
    check_stimuli,
    check_writable,
    is_stored,
    store_contents,
    stored_models,
)
from ..store.datasets import EMBEDDINGS
from ..store.files import locked
from ..store.layout import STIMULI_FILE, default_folder, locate
from ..store.records import ModelRecord, StudyRecord, read_study
from ..store.stimulus_set import read_stimuli, read_summary, summarise
from ..store.warehouse import Warehouse
from ..store.writer import set_aside, stray_files
from ..study.assembly import assemble
from ..study.study import Study, analysis_settings, as_study, provenance
from .drift import changed_settings, unnamed_models
from .executor import workers
from .request import REPLACE_REMEDY, Request

if TYPE_CHECKING:
    from .preparation import Prepared

_SENTENCE_SETTINGS = ("tasks", "corpus", "stimuli", "numbers", "formats", "language", "layers")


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
    if not study._models:
        raise InputError(f"Study {study.name} names no model. Add `models`, or pass --model.")
    limit = _memory_size(max_memory) if max_memory else None
    root = locate(warehouse or default_folder(study.name))
    check_writable(root)
    notice(f"Warehouse: {root}")
    contents = study_contents(study, root, replace)
    records = stored_models(root)
    names = [record.name for record in records] + contents.study.models
    refuse_if_any(f"{root} cannot hold these models:", name_faults("model", names))
    if text := unnamed_models(study.name, contents.study.models, records):
        notice(text)

    failures: dict[str, Exception] = {}
    jobs: list[tuple[Request, Prepared]] = []
    for spec in study._models:
        try:
            request = Request(root, contents, spec, *resolve_weights(spec, records), replace, limit)
            stored = next((record for record in records if record.name == spec.name), None)
            if _is_finished(request, stored):
                notice(f"{spec.name}: nothing to do.")
            else:
                jobs.append((request, _check(request, stored)))
        except InputError as error:
            failures[spec.name] = error
    # A sweep on a cluster goes on without a bad model; here its user is at hand to mend it.
    if failures and not scheduler:
        raise InputError("\n".join(dict.fromkeys(map(str, failures.values()))))

    outcomes = _run_on_cluster(jobs, scheduler) if scheduler else _run_here(jobs, records)
    stored_any = False
    for name, outcome in outcomes:
        if isinstance(outcome, Exception):
            failures[name] = outcome
            notice(f"{name} failed.")
        else:
            stored_any = True
            notice(outcome)
    if failures:
        raise _summary_of(failures, len(study._models), stored_any)
    _settle(root, contents, replace)
    return Warehouse(root)


def _memory_size(text: str) -> float:
    size = str(text).strip().lower()
    # The library would take a bare 6, or the 6 of 6,5GB, for bytes, and knows 6GiB but not 6Gi.
    if size.replace(".", "", 1).lstrip("0123456789").strip().isalpha():
        with suppress(ValidationError):
            if limit := TypeAdapter(ByteSize).validate_python(size + "b" * size.endswith("i")):
                return float(limit)
    raise InputError(f"--max-memory: '{text}' is not a size such as 6GB or 900MB.")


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
    record = StudyRecord(study.name, analysis_settings(study), settings, names)
    if old and (changed := changed_settings(old.analysis, record.analysis)):
        notice(f"Study {study.name} changes the stored analysis settings: {series(changed)}.")
    # Frames that come back through a table are still that corpus's, and under its licence.
    if corpus is None and before and before.corpus and before.corpus["source"] in stimuli["source"]:
        corpus = before.corpus
    return Contents(record, stimuli, summarise(stimuli, corpus))


def _is_finished(request: Request, stored: ModelRecord | None) -> bool:
    """Decided from the records alone, with no model and no network."""
    if stored is None or stored.n_layers is None or stored.adding or stored.removing:
        return False
    if stored.identity != request.identity(stored):
        return False
    plan = request.plan(stored, stored.n_layers)
    same_source = (stored.requested_revision, stored.folder_stamp) == (
        request.spec.revision,
        request.folder_stamp,
    )
    return same_source and plan.layers == stored.layers and not (plan.missing or plan.conflicts)


def _check(request: Request, stored: ModelRecord | None) -> "Prepared":
    from .preparation import prepare  # torch and transformers load only when there is work

    prepared = prepare(request.spec, request.weights, request.contents.stimuli)
    request.plan(stored, prepared.architecture.n_layers)
    for text in prepared.notices:
        notice(text)
    return prepared


def _run_here(
    jobs: list[tuple[Request, "Prepared"]], records: list[ModelRecord]
) -> Iterator[tuple[str, Any]]:
    if not jobs:
        return
    from ..models.resources import check_disk
    from .preparation import forecast
    from .vector_job import extract_model

    disk = []
    for request, prepared in jobs:
        stored = next((record for record in records if record.name == request.spec.name), None)
        plan = request.plan(stored, prepared.architecture.n_layers)
        if plan.missing:
            expected = forecast(request, prepared, plan, request.identity(stored).dtype)
            notice(expected.text)
            disk += expected.disk
    check_disk(disk)
    while jobs:
        request, prepared = jobs.pop(0)
        try:
            yield request.spec.name, extract_model(request, prepared)
        except OSError:  # a full disk would fail every other model too
            raise
        except Exception as error:
            yield request.spec.name, error.with_traceback(None)  # whose frames hold the weights


def _run_on_cluster(
    jobs: list[tuple[Request, "Prepared"]], address: str
) -> Iterator[tuple[str, Any]]:
    if not jobs:
        return
    from .vector_job import extract_model

    requests = [(request,) for request, _ in jobs]
    with workers(address, jobs[0][0].root) as run:
        notice(f"Sending {counted(len(jobs), 'model')} to {address}.")
        for index, outcome in run(extract_model, requests):
            yield jobs[index][0].spec.name, outcome


def _settle(root: Path, contents: Contents, replace: bool) -> None:
    """Store the study, whose settings may be new though no vector is."""
    if not is_stored(root, contents) or read_stimuli(root) is None:
        store_contents(root, contents, replace=replace, remedy=REPLACE_REMEDY)
    if replace:
        with locked(root, "study"):
            set_aside(root, stray_files(root))


def _summary_of(failures: dict[str, Exception], models: int, stored_any: bool) -> Exception:
    if not stored_any and all(isinstance(error, InputError) for error in failures.values()):
        return InputError("\n".join(map(str, failures.values())))
    reasons = [f"{name}: {explain(error)}" for name, error in failures.items()]
    return FailedModelsError(
        f"{len(failures)} of {counted(models, 'model')} failed:\n{bullets(reasons)}\n"
        "What was stored is kept, and the same command carries on from there."
    )
