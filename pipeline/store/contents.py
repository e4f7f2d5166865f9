"""The study and the stimuli of a warehouse, which all of its writers share."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from ..messages import InputError, refuse_if_any, series
from .catalog import require_three_keys
from .datasets import DATASETS, EMBEDDINGS
from .files import locked
from .layout import OWN_NAMES, STUDY_FILE
from .records import ModelRecord, StudyRecord, read_models, read_study, write_study
from .stimulus_set import Summary, changes, read_stimuli, read_summary, write_stimuli


@dataclass(frozen=True)
class Contents:
    study: StudyRecord
    stimuli: pl.DataFrame
    summary: Summary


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
        refuse_if_any(f"The stimuli differ from those stored in {root}:", differences, remedy)


def is_stored(root: Path, contents: Contents) -> bool:
    return read_study(root) == contents.study and read_summary(root) == contents.summary


def store_contents(root: Path, contents: Contents, *, replace: bool, remedy: str) -> None:
    with locked(root, "study"):
        stored = read_stimuli(root)
        if not replace:  # another process may have stored other stimuli since the first check
            check_stimuli(root, stored, contents.stimuli, remedy)
        if read_study(root) != contents.study:
            write_study(root, contents.study)
        if stored is None or read_summary(root) != contents.summary:
            write_stimuli(root, contents.stimuli, contents.summary.corpus)
