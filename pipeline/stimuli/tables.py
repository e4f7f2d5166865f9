"""Stimuli from users' tables, and from the corpus files of the paper's authors."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping
from fractions import Fraction
from pathlib import Path

from ..limits import MAX_FRAMES_PER_NUMBER, MAX_SENTENCE_LENGTH
from ..messages import InputError, refuse_if_any, series
from ..tabular.encoding import read_text
from ..tabular.numbers import parse_number
from ..tabular.reading import SUFFIXES, Row, Table, check_size, read_table
from .marks import mark, unmark
from .numerals import Format
from .sampling import PSEUDO, REAL, frame_item
from .schema import Stimulus, describe
from .targets import (
    Span,
    check_target,
    check_whole,
    find_target,
    infer_format,
    readings,
    same_number,
    word_at,
)

REQUIRED = ("task", "number", "text")
OPTIONAL = (
    "format",
    "item",
    "category",
    "label",
    "word_index",
    "span_start",
    "span_stop",
    "source",
    "document",
    "stimulus_id",  # ignored, so that a warehouse's stimuli.parquet reads without a notice
    "variables",
    "number_name",
    "cycle",
)
_AUTHORS_TASKS = {"real_insert": PSEUDO, "real_sample": REAL}


def table_files(path: Path) -> list[Path]:
    """The file itself, or the tables in a folder."""
    if not path.is_dir():
        return [path]
    files = sorted(
        file
        for file in path.iterdir()
        if file.suffix.lower() in SUFFIXES and not file.name.startswith((".", "~$"))
    )
    if not files:
        raise InputError(f"{path} holds no table ({series(SUFFIXES)}).")
    return files


def read_stimulus_table(
    path: Path, language: str, categories: Mapping[str, str | None], encoding: str | None
) -> list[Stimulus]:
    """Every row, or an error that lists the rows at fault. `categories` fills in missing ones."""
    table = _authors_corpus(path, encoding) or read_table(path, REQUIRED, OPTIONAL, encoding)
    # A category that is given once holds for the whole task.
    given = {
        _name(row, "task"): _name(row, "category") for _, row in table.rows if "category" in row
    }
    faults: list[str] = []
    stimuli = [
        s._replace(category=s.category or given.get(s.task) or categories.get(s.task))
        for _, _, s in table_sentences(table, language, faults)
    ]
    refuse_if_any(f"{path} cannot be used:", faults)
    return stimuli


def table_sentences(
    table: Table, language: str, faults: list[str], group: str = "task"
) -> Iterator[tuple[str, Row, Stimulus]]:
    """Each usable row's place, cells and sentence, whose task is in the column `group`."""
    numbered = any("item" in row for _, row in table.rows)
    counts: Counter[tuple[str, str, float]] = Counter()
    first_places: dict[tuple[str, str, float, int], str] = {}
    for place, row in table.rows:
        try:
            stimulus = _stimulus(table, row, language, group)
            key = (stimulus.task, stimulus.format, stimulus.number)
            item = table.whole_number(row, "item") if numbered else counts[key]
            counts[key] += 1
            if item is None:
                raise ValueError("has no item, while other rows have; fill in all or none")
            stimulus = stimulus._replace(item=item)
            if (first := first_places.setdefault((*key, item), place)) != place:
                described = describe(stimulus._asdict()).replace("task", group, 1)
                raise ValueError(f"repeats {first}: {described}")
        except ValueError as error:
            faults.append(f"{place}: {error}")
        else:
            yield place, row, stimulus


def _name(row: Row, column: str) -> str | None:
    return unicodedata.normalize("NFC", row[column].strip()) if column in row else None


def _stimulus(table: Table, row: Row, language: str, group: str) -> Stimulus:
    task, format = _name(row, group), _name(row, "format")
    if task is None or "text" not in row:
        raise ValueError(f"has no {'text' if task else group}")
    if len(row["text"]) > MAX_SENTENCE_LENGTH:
        raise ValueError(f"is longer than the limit of {MAX_SENTENCE_LENGTH:,} characters")
    number = table.number(row, "number")
    if format and ":" in format:
        language = _format_language(format, language)
    try:
        text, span = _target(table, row, number, language)
        check_whole(text, span)
        check_target(text, span, number, language)
    except ValueError as error:
        raise ValueError(f"{row['text'][:80]!r} {error}") from None
    target = text[slice(*span)]
    seen = infer_format(target, language)
    if {format, seen} == {"digit", "word"} and readings(target, language):
        raise ValueError(f"marks '{target}', but its format is {format}; correct one")
    exact = next((v for v in readings(target, language) if same_number(v, number)), number)
    return Stimulus(
        task,
        _name(row, "category"),
        format or seen,
        float(exact),
        0,
        _name(row, "label"),
        text,
        *span,
        _name(row, "source"),
        _name(row, "document"),
    )


def _format_language(format: str, language: str) -> str:
    try:
        return Format.parse(format, language).language
    except ValueError:  # a table may name its formats freely
        return language


def _target(table: Table, row: Row, number: Fraction, language: str) -> tuple[str, Span]:
    start, stop = (table.whole_number(row, column) for column in ("span_start", "span_stop"))
    if start is not None or stop is not None:  # the text is as stored: no marks, no escapes
        if start is None or stop is None or not row["text"][start:stop].strip():
            raise ValueError("has no target between span_start and span_stop")
        return row["text"], (start, min(stop, len(row["text"])))
    text, span = unmark(unicodedata.normalize("NFC", row["text"].strip()))
    index = table.whole_number(row, "word_index")
    if index is None:
        return text, span or find_target(text, number, language)
    word = word_at(text, index)
    if span and not (span[0] < word[1] and word[0] < span[1]):
        raise ValueError("has brackets and a word_index that disagree; keep one")
    if span is None and not readings(text[slice(*word)], language):
        # An index counted from 1 lands on a neighbour, and no one would see it.
        raise ValueError(
            f"has '{text[slice(*word)]}' at word_index {index}, which counts from 0; "
            "if that is the target, put it in square brackets"
        )
    return text, span or word


def _authors_corpus(path: Path, encoding: str | None) -> Table | None:
    """A file of the shape {number: [[texts], [word indices]]} as a table; None for any other."""
    if path.suffix.lower() != ".json":
        return None
    check_size(path)
    try:
        content = json.loads(read_text(path, encoding))
    except json.JSONDecodeError:
        return None
    if not isinstance(content, dict) or not all(isinstance(v, list) for v in content.values()):
        return None
    known = re.search("|".join(_AUTHORS_TASKS), path.stem.lower())
    shared = {"task": _AUTHORS_TASKS[known[0]] if known else path.stem, "category": "corpus"}
    rows = []
    for key, entry in content.items():
        number = parse_number(key)
        paired = len(entry) == 2 and all(isinstance(column, list) for column in entry)
        if (
            number is None
            or not paired
            or not len(entry[0]) == len(entry[1]) <= MAX_FRAMES_PER_NUMBER
        ):
            raise InputError(
                f"{path}, entry '{key}': expected a number, then [[texts], [word indices]] "
                f"of equal length and at most {MAX_FRAMES_PER_NUMBER:,}."
            )
        for index, (text, word_index) in enumerate(zip(*entry, strict=True)):
            row = {
                "number": key,
                "item": str(frame_item(float(number), index)),
                "text": mark(str(text), 0, 0).removeprefix("[]"),  # its brackets are literal
                "word_index": str(word_index),
                "source": path.name,
            }
            rows.append((f"number {key}, sentence {index + 1}", {**shared, **row}))
    return Table(rows) if rows else None
