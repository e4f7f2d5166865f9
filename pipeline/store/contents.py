"""The study and the stimuli of a warehouse, which all of its writers share."""

from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from ..messages import InputError, refuse_if_any, series
from .catalog import require_three_keys
from .datasets import DATASETS, EMBEDDINGS
from .files import locked
from .layout import OWN_NAMES, STUDY_FILE
from .records import ModelRecord, StudyRecord, read_models, read_study, write_study
from .scopes import scope_named, topic_of
from .stimulus_set import Summary, changes, read_stimuli, read_summary, write_stimuli


@dataclass(frozen=True)
class Contents:
    study: StudyRecord
    stimuli: pl.DataFrame
    summary: Summary
    scope: str | None = None  # which of the study's scopes is this run's


def stored_models(root: Path) -> list[ModelRecord]:
    return read_models(root).records


def check_writable(root: Path) -> None:
    """Refuse a folder whose files would be mistaken for a warehouse's, and overwritten."""
    taken = [name for name in OWN_NAMES if (root / name).exists()]
    if study := read_study(root):
        require_three_keys(root, study)
    elif taken and not (read_summary(root) or stored_models(root)):
        raise InputError(
            f"{root} is not a warehouse, but holds {series(taken)}. Choose a new folder."
        )
    if any(
        ancestor.name in DATASETS and (ancestor.parent / STUDY_FILE).exists()
        for ancestor in (root, *root.parents)
    ):
        raise InputError(f"{root} lies among another warehouse's data. Choose another folder.")


def check_stimuli(root: Path, stored: pl.DataFrame | None, new: pl.DataFrame, remedy: str) -> None:
    """Refuse to change or remove stimuli that vectors may have been computed for."""
    if stored is not None and any((root / EMBEDDINGS).glob("model=*")):
        differences = changes(stored, new, removals=True)
        refuse_if_any(f"The sentences differ from those stored in {root}:", differences, remedy)


def _study_now(root: Path, contents: Contents) -> StudyRecord:
    """With the scopes as other processes have left them since this run began."""
    stored, ours = study.scopes if (study := read_study(root)) else [], contents.study.scopes
    scopes = [scope for scope in stored if not scope_named(ours, scope.study)]
    for scope in ours:
        theirs = scope_named(stored, scope.study) or scope
        if scope.study == contents.scope:
            scopes.append(replace(scope, models=list(dict.fromkeys(theirs.models + scope.models))))
        else:
            scopes.append(replace(theirs, settings=scope.settings))
    return without_old_notes(root, replace(contents.study, scopes=scopes))


def without_old_notes(root: Path, study: StudyRecord) -> StudyRecord:
    if not any(scope.dropped or scope.superseded for scope in study.scopes):
        return study
    records, scopes = stored_models(root), []
    for scope in study.scopes:
        parts = [part for own in records if own.name in scope.models for part in own.parts]
        scopes.append(scope.limited_to((topic_of(p.unit) for p in parts), (p.path for p in parts)))
    return replace(study, scopes=scopes)


def is_stored(root: Path, contents: Contents) -> bool:
    return read_study(root) == _study_now(root, contents) and read_summary(root) == contents.summary


def store_contents(root: Path, contents: Contents, *, replace: bool, remedy: str) -> None:
    with locked(root, "study"):
        stored = read_stimuli(root)
        if not replace:  # another process may have stored other stimuli since the first check
            check_stimuli(root, stored, contents.stimuli, remedy)
        if read_study(root) != (study := _study_now(root, contents)):
            write_study(root, study)
        if stored is None or read_summary(root) != contents.summary:
            write_stimuli(root, contents.stimuli, contents.summary.corpus)
