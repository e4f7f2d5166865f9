"""All the stimuli of a study: its templates, its corpus frames and its tables."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from ..messages import InputError, notice, series
from ..stimuli.corpora import corpus_name, local_fingerprint, open_corpus
from ..stimuli.frames import frame_warnings
from ..stimuli.numerals import Format
from ..stimuli.sampling import PSEUDO, REAL, Frames, fill_frames, sample_frames, stored_frames
from ..stimuli.schema import Stimulus, check_count, check_set, to_frame
from ..stimuli.settings import BUILTIN_CORPUS, CorpusSettings
from ..stimuli.tables import read_stimulus_table, table_files
from ..stimuli.templates import render_tasks
from .loading import builtin_tasks
from .settings import StudySettings

Provenance = dict[str, Any]

# Stored frames are reused while these stay the same.
_SAMPLING = ("source", "file", "revision", "text_column", "seed", "language", "encoding")


def builtin_categories() -> dict[str, str | None]:
    categories = {name: task["category"] for name, task in builtin_tasks().items()}
    return {**categories, PSEUDO: "corpus", REAL: "corpus"}


def assemble(
    study: StudySettings,
    stored: pl.DataFrame | None = None,
    stored_corpus: Provenance | None = None,
    *,
    resample: bool = False,
) -> tuple[pl.DataFrame, Provenance | None]:
    """The stimuli, and where the corpus frames among them came from.

    The frames of a warehouse's `stored` stimuli are reused. With `resample`, that stops if the
    corpus file has changed.
    """
    formats = [Format.parse(name, study.language) for name in dict.fromkeys(study.formats)]
    sentences = sum(len(task.templates) for task in study.tasks.values())
    sentences += study.corpus.pseudo + study.corpus.real if study.corpus else 0
    check_count(sentences * len(study.numbers) * len(formats), f"Study {study.name}")
    _note_mixed_languages(study)

    categories = builtin_categories()
    tasks = {
        name: task.model_copy(update={"category": task.category or categories.get(name)})
        for name, task in study.tasks.items()
    }
    stimuli = render_tasks(tasks, study.numbers, formats)
    provenance = None
    if study.corpus and study.corpus.pseudo + study.corpus.real:
        sampled, provenance = _corpus_stimuli(
            study, study.corpus, formats, stored, stored_corpus, resample
        )
        stimuli += sampled
    for path in study.stimuli:
        for file in table_files(Path(path)):
            stimuli += read_stimulus_table(file, study.language, categories, study.encoding)
            check_count(len(stimuli), f"Study {study.name}")
    if not stimuli:
        raise InputError(
            f"Study {study.name} has no sentences. Give it tasks, a corpus or stimuli, "
            'or start it with extends = "default".'
        )
    frame = to_frame(stimuli)
    check_set(frame, f"study {study.name}")
    if study.stimuli:  # a template is one item by construction
        for text in frame_warnings(frame):
            notice(f"Warning: {text}")
    return frame, provenance


def _note_mixed_languages(study: StudySettings) -> None:
    english = [
        name
        for name, task in study.tasks.items()
        if task.templates == builtin_tasks().get(name, {}).get("templates")
    ]
    english += ["the corpus"] if study.corpus and study.corpus.source == BUILTIN_CORPUS else []
    if english and not study.language.startswith("en"):
        notice(f"The language is {study.language}, but these are in English: {series(english)}.")


def _corpus_stimuli(
    study: StudySettings,
    corpus: CorpusSettings,
    formats: Sequence[Format],
    stored: pl.DataFrame | None,
    before: Provenance | None,
    resample: bool,
) -> tuple[list[Stimulus], Provenance]:
    name = corpus_name(corpus)
    provenance = {
        **corpus.model_dump(exclude={"pseudo", "real"}),
        "source": name,
        "language": study.language,
        "licence": corpus.licence or ("MIT" if corpus.source == BUILTIN_CORPUS else None),
        "fingerprint": local_fingerprint(corpus),
        "commit": None,
    }
    encoding = None if corpus.source == BUILTIN_CORPUS else study.encoding
    provenance |= {"encoding": encoding} if encoding else {}
    kept: Frames = {}
    if (
        stored is not None
        and before
        and all(before.get(key) == provenance.get(key) for key in _SAMPLING)
    ):
        changed = provenance["fingerprint"] not in (None, before["fingerprint"])
        if changed and not resample:
            notice(f"{name} has changed. The stored frames are kept; --replace samples anew.")
        if not (changed and resample):
            kept = stored_frames(stored, study.numbers)
            provenance |= {key: before[key] for key in ("fingerprint", "commit")}

    counts = {
        (task, number): count
        for task, count in ((PSEUDO, corpus.pseudo), (REAL, corpus.real))
        for number in study.numbers
        if count
    }
    short = {slot: count for slot, count in counts.items() if len(kept.get(slot, [])) < count}
    if short:
        with open_corpus(corpus, provenance["commit"], encoding) as (
            documents,
            provenance["commit"],
        ):
            kept |= sample_frames(
                documents, short, kept, seed=corpus.seed, language=study.language, corpus=name
            )
    frames = {slot: kept[slot][:count] for slot, count in counts.items()}
    return fill_frames(frames, formats, name), provenance
