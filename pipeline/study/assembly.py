"""All the stimuli of a study: its templates, its corpus frames and its tables."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from ...analyses.inference.cautions import check_design, in_words
from ..messages import InputError, notice, number_text, refuse_if_any, series
from ..names import name_faults
from ..stimuli.corpora import corpus_name, local_fingerprint, open_corpus
from ..stimuli.numerals import Format, Formats
from ..stimuli.question_tables import read_question_table
from ..stimuli.questions import Prompt, check_size, render_questions
from ..stimuli.sampling import (
    PSEUDO,
    REAL,
    RULES,
    Frames,
    fill_frames,
    may_hold_false_uses,
    predates_rules,
    sample_frames,
    stored_frames,
)
from ..stimuli.schema import Stimulus, check_count, check_set, to_frame
from ..stimuli.settings import BUILTIN_CORPUS, CorpusSettings
from ..stimuli.tables import read_stimulus_table
from ..stimuli.templates import count_sentences, render_tasks
from ..tabular.reading import table_files
from .loading import builtin
from .settings import StudySettings, own_formats

Provenance = dict[str, Any]

# Stored frames are reused while these stay the same.
_SAMPLING = ("source", "file", "revision", "text_column", "seed", "language", "encoding")


def builtin_categories() -> dict[str, str | None]:
    categories = {name: task["category"] for name, task in builtin("tasks").items()}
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
    formats = study_formats(study)
    count = sum(count_sentences(task, study.numbers, formats) for task in study.tasks.values())
    frames = study.corpus.pseudo + study.corpus.real if study.corpus else 0
    check_count(count + frames * len(study.numbers) * len(formats.listed), f"Study {study.name}")
    builtin_corpus = study.corpus and study.corpus.source == BUILTIN_CORPUS
    _note_english(
        study, _builtin_names("tasks", study.tasks) + ["the corpus"] * bool(builtin_corpus)
    )

    if unused := [name for name in study.spellings if name not in study.formats]:
        notice(f"These spellings are not among the study's `formats`: {series(unused)}.")

    categories = builtin_categories()
    tasks = {
        name: task.model_copy(update={"category": task.category or categories.get(name)})
        for name, task in study.tasks.items()
    }
    stimuli = render_tasks(tasks, study.numbers, formats)
    provenance = None
    if study.corpus and frames:
        sampled, provenance = _corpus_stimuli(
            study, study.corpus, formats.listed, stored, stored_corpus, resample
        )
        stimuli += sampled
    for path in study.stimuli:
        for file in table_files(Path(path)):
            stimuli += read_stimulus_table(file, formats, categories, study.encoding)
            check_count(len(stimuli), f"Study {study.name}")
    if not stimuli:
        raise InputError(
            f"Study {study.name} has no sentences. Give it tasks, a corpus or `stimuli`, "
            'or start it with extends = "default".'
            + " Its questions are run by `numgeom ask` and `numgeom intervene`."
            * bool(study.questions)
        )
    frame = to_frame(stimuli)
    check_set(frame, f"study {study.name}")
    if study.stimuli:  # a template is one item by construction
        _note_mispaired(frame)
    return frame, provenance or _checked_corpus(frame, stored_corpus, study.language)


def _checked_corpus(
    stimuli: pl.DataFrame, corpus: Provenance | None, language: str
) -> Provenance | None:
    """The new provenance of 0.1.0's frames that come back through a table, if they are sound."""
    if not (corpus and predates_rules(corpus) and corpus["source"] in stimuli["source"]):
        return None
    frames = stored_frames(stimuli, [number_text(n) for n in stimuli["number"].unique()])
    return None if may_hold_false_uses(frames, language) else corpus | {"rules": RULES}


def has_sentences(study: StudySettings) -> bool:
    return bool(
        study.tasks or study.stimuli or (study.corpus and study.corpus.pseudo + study.corpus.real)
    )


def assemble_questions(study: StudySettings) -> list[Prompt]:
    if isinstance(study.questions, dict):
        _note_english(study, _builtin_names("questions", study.questions))
        prompts = render_questions(study.questions, study.numbers, study_formats(study))
    else:
        prompts = _table_prompts(study, [f for p in study.questions for f in table_files(Path(p))])
    if not prompts:
        raise InputError(
            f"Study {study.name} has no questions to ask. Give it a [questions.NAME] section, pass "
            '--questions FILE, or start it with extends = "default".'
        )
    return prompts


def _table_prompts(study: StudySettings, files: Sequence[Path]) -> list[Prompt]:
    prompts: list[Prompt] = []
    homes: dict[tuple[str, str], Path] = {}
    for file in dict.fromkeys(files):
        for prompt in read_question_table(file, study_formats(study), study.encoding):
            if (other := homes.setdefault((prompt.question, prompt.format), file)) != file:
                raise InputError(
                    f"{other} and {file} both hold question {prompt.question} in format "
                    f"{prompt.format}. Put its rows in one table, or rename one."
                )
            prompts.append(prompt)
        check_size(sum(len(prompt.choices) for prompt in prompts), f"Study {study.name}")
    faults = name_faults("question", [question for question, _ in homes])
    refuse_if_any(f"The questions of study {study.name} cannot be used:", faults)
    sentences = [Stimulus(p.question, None, *p[1:4], None, p.text, *p.span) for p in prompts]
    _note_mispaired(to_frame(sentences))
    return prompts


def _note_mispaired(sentences: pl.DataFrame) -> None:
    for text in in_words(c for c in check_design(sentences) if c.kind == "mispaired_frames"):
        notice(f"Caution: {text}")


def study_formats(study: StudySettings) -> Formats:
    return Formats(study.formats, study.language, own_formats(study.spellings, study.language))


def _builtin_names(section: str, entries: Mapping[str, Any]) -> list[str]:
    return [
        name
        for name, entry in entries.items()
        if entry.templates == builtin(section).get(name, {}).get("templates")
    ]


def _note_english(study: StudySettings, english: Sequence[str]) -> None:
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
    in_doubt = predates_rules(before) and may_hold_false_uses(kept, study.language)
    if in_doubt and resample:
        kept = {slot: frames for slot, frames in kept.items() if slot[0] != REAL}
    if in_doubt and not resample:
        notice(
            f"Some stored frames of {REAL} may hold a piece of a longer number, or an article. "
            "They are kept; --replace samples anew."
        )
    elif corpus.source != BUILTIN_CORPUS:
        provenance["rules"] = RULES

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
