"""Deleting models, questions, tasks and outdated rows from a warehouse."""

import shutil
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import polars as pl

from ..messages import InputError, counted, notice, refuse_if_any, series, size_text, suggest
from .catalog import Catalog, read_catalog, require_three_keys, units_text
from .contents import stored_models, without_old_notes
from .datasets import DATASETS, Unit
from .files import is_disk_full, locked, remove_file
from .layout import CACHE, PART_FILES, STIMULI_FILE, model_folders, record_path
from .records import Part, StudyRecord, read_study, write_study
from .scopes import Scope, Topic, topic_of
from .stimulus_set import read_stimuli, read_summary, write_stimuli
from .writer import commit, foreign_files, set_aside, writing_model


class Removal(NamedTuple):
    name: str
    holdings: str  # in words
    carry_out: Callable[[], None]


def removals(
    root: Path, models: Sequence[str], questions: Sequence[str], tasks: Sequence[str]
) -> list[Removal]:
    """Models that are named beside questions lose only those. Unknown names are refused."""
    if not (models or questions or tasks):
        raise InputError("Name what to remove: a model, a --question or a --task.")
    if models and tasks:
        raise InputError(
            "All models share a task's sentences, so --task takes no model. Nothing was removed."
        )
    catalog = read_catalog(root)
    require_three_keys(root, catalog.study)
    lines = {
        **dict.fromkeys(catalog.not_started, "only its name, as nothing is stored"),
        **{unquote(path.stem): "its damaged record, and its files" for path in catalog.unreadable},
        **{model.record.name: _holdings(model.record.parts) for model in catalog.models},
    }
    _check_known(str(root), "model", models, lines)
    if not (questions or tasks):
        return [Removal(name, lines[name], partial(remove_model, root, name)) for name in models]
    if tasks and read_stimuli(root) is None:
        raise InputError(f"{root / STIMULI_FILE} is damaged. `numgeom verify` gives the remedy.")
    return list(_of_names(catalog, models, questions, tasks))


def _of_names(
    catalog: Catalog, models: Sequence[str], questions: Sequence[str], tasks: Sequence[str]
) -> Iterator[Removal]:
    records = [m.record for m in catalog.models if m.record.name in models or not models]
    root, names = catalog.root, [record.name for record in records]
    parts = [part for record in records for part in record.parts]
    units = [part.unit for part in parts] + [unit for record in records for unit in record.wanted]
    place = f"{root}, for {series(models)}," if models else str(root)
    _check_known(place, "question", questions, sorted({unit.question for unit in units} - {""}))
    _check_known(
        place, "task", tasks, sorted({*catalog.stimuli.tasks, *(u.task for u in units)} - {""})
    )
    for name in questions:
        own = [part for part in parts if part.question == name]
        title = f"question {name}" + f" of {series(models)}" * bool(models)
        yield Removal(
            title, _holdings(own), _even_if_full(root, own, _remove_question, name, names)
        )
    for name in tasks:
        own = [part for part in parts if part.task == name]
        sentences = counted(catalog.stimuli.tasks.get(name, [0])[0], "sentence")
        holdings = f"{sentences}, {_holdings(own)}"
        yield Removal(f"task {name}", holdings, _even_if_full(root, own, _remove_task, name, names))


def _check_known(place: str, kind: str, names: Sequence[str], known: Collection[str]) -> None:
    unknown = [name for name in names if name not in known]
    faults = [f"'{n}'. {suggest(n, known) if known else 'It holds none.'}" for n in unknown]
    refuse_if_any(f"{place} holds no such {kind}:", faults, "Nothing was removed.")


def _holdings(parts: Sequence[Part]) -> str:
    held = [
        f"{counted(rows, 'row')} of {dataset}"
        for dataset in DATASETS
        if (rows := sum(part.rows for part in parts if part.dataset == dataset))
    ]
    return f"{series(held) or 'its record'} ({size_text(sum(part.size for part in parts))})"


def _with_room(root: Path, remove: Callable[[], None], files: Iterable[Path]) -> None:
    """A removal writes its records first. If the disk is too full for that, the files go first."""
    try:
        remove()
    except OSError as error:
        if not is_disk_full(error):
            raise
        for path in files:
            path.unlink(missing_ok=True)
        shutil.rmtree(root / CACHE, ignore_errors=True)  # small files may free too little
        remove()


def _even_if_full(
    root: Path, parts: Sequence[Part], remove: Callable[..., None], *arguments: object
) -> Callable[[], None]:
    files = [root / part.path for part in parts]
    return partial(_with_room, root, partial(remove, root, *arguments), files)


def _change_study(root: Path, change: Callable[[StudyRecord], StudyRecord]) -> None:
    with locked(root, "study"):
        if (study := read_study(root)) and (new := without_old_notes(root, change(study))) != study:
            write_study(root, new)


def _remove_units(root: Path, model: str, goes: Callable[[Unit], bool]) -> list[Part]:
    """They leave the views in one step, and the model no longer waits for them."""
    with writing_model(root, model) as record:
        if record is None:
            return []
        parts = [part for part in record.parts if goes(part.unit)]
        wanted = [unit for unit in record.wanted if not goes(unit)]
        if parts or wanted != record.wanted:
            record.wanted = wanted
            commit(root, record, remove=parts)
        return parts


def remove_model(root: Path, name: str) -> None:
    """The rows leave the views in one step. The record goes last, so that this can be repeated."""
    files = [path for folder in model_folders(name) for path in (root / folder).rglob(PART_FILES)]
    _with_room(root, partial(_remove_model, root, name), [*files, record_path(root, name)])


def _remove_model(root: Path, name: str) -> None:
    def without_it(study: StudyRecord) -> StudyRecord:
        scopes = [replace(s, models=[m for m in s.models if m != name]) for s in study.scopes]
        return replace(study, models=[m for m in study.models if m != name], scopes=scopes)

    with writing_model(root, name) as record:
        folders = model_folders(name)
        foreign = foreign_files(root, folders, [record] if record else [])
        # A damaged record cannot say which files are the model's, but their names can.
        set_aside(root, [path for path in foreign if record or not Path(path).match(PART_FILES)])
        if record:
            record.wanted = sorted({*record.wanted, *(p.unit for p in record.parts if p.question)})
            commit(root, record, remove=record.parts)
        for folder in filter(Path.exists, (root / folder for folder in folders)):
            shutil.rmtree(folder)
            remove_file(root, folder)
        _change_study(root, without_it)
        record_path(root, name).unlink(missing_ok=True)


def _remove_question(root: Path, name: str, models: Sequence[str]) -> None:
    def without_it(study: StudyRecord) -> StudyRecord:
        asked = {r.name for r in stored_models(root) for p in r.parts if p.question == name}
        scopes = [
            replace(s, prompts={q: own for q, own in s.prompts.items() if q != name})
            if asked.isdisjoint(s.models)
            else s
            for s in study.scopes
        ]
        return replace(study, scopes=scopes)

    for model in models:
        _remove_units(root, model, lambda unit: unit.question == name)
    _change_study(root, without_it)


def _remove_task(root: Path, name: str, models: Sequence[str]) -> None:
    """Without its sentences, every model's vectors of it have left the views."""
    with locked(root, "study"):
        stimuli, summary = read_stimuli(root), read_summary(root)
        if stimuli is not None and summary and name in summary.tasks:
            stimuli, corpus = stimuli.filter(pl.col("task") != name), summary.corpus
            write_stimuli(
                root, stimuli, corpus if corpus and corpus["source"] in stimuli["source"] else None
            )
    for model in models:
        _remove_units(root, model, lambda unit: unit.task == name)


def remove_outdated(root: Path, models: Collection[str], scope: Scope) -> None:
    """What a fresh warehouse would not hold of a study's questions. Other studies' rows stay."""
    catalog = read_catalog(root)
    for model in (model.record.name for model in catalog.models if model.record.name in models):
        units = {
            part.unit
            for part, reason in catalog.outdated.get(model, {}).items()
            if reason.whole_file and not reason.is_doubt and scope.answers_for(part.question)
        }
        if not units:
            continue
        topics = {topic_of(unit) for unit in units if not scope.asks(topic_of(unit))}
        parts = _remove_units(root, model, partial(_is_among, units, topics))
        rows = counted(sum(part.rows for part in parts), "outdated row")
        notice(f"{model}: removed {rows}: {units_text(part.unit for part in parts)}.")
    _change_study(root, lambda study: study)


def _is_among(units: Collection[Unit], topics: Collection[Topic], unit: Unit) -> bool:
    return unit in units or unit.answers in units or topic_of(unit) in topics
