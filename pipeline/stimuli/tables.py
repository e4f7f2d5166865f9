"""Stimuli from users' tables."""

import json
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cache, partial
from pathlib import Path

from ..limits import MAX_SENTENCE_LENGTH, MAX_STIMULI
from ..messages import notice, refuse_if_any
from ..tabular.numbers import parse_number
from ..tabular.reading import read_table
from ..tabular.records import JSON, as_text
from ..tabular.table import Cells, Table, is_missing, shortened
from .authors_corpus import authors_corpus
from .numerals import Format, Formats
from .pieces import Span, is_piece
from .schema import Stimulus, in_order
from .table_doubts import RowDoubts, column_doubts, name_doubts
from .table_items import Entry, with_items
from .table_targets import Verbatim, row_target, verbatim_texts
from .targets import check_target, check_whole, infer_format, readings, same_number

REQUIRED = ("task", "number", "text")
# Those that a table of questions has too.
SENTENCE_COLUMNS = ("format", "item", "word_index", "span_start", "span_stop", "variables")
_OPTIONAL = (*SENTENCE_COLUMNS, "category", "label", "source", "document", "number_name", "cycle")


def read_stimulus_table(
    path: Path, formats: Formats, categories: Mapping[str, str | None], encoding: str | None
) -> list[Stimulus]:
    """Every row, or an error that lists the rows at fault. `categories` fills in missing ones."""
    table = authors_corpus(path, encoding) or read_table(
        path, REQUIRED, (*_OPTIONAL, "stimulus_id"), encoding
    )
    # A category that is given once holds for the whole task, and a cycle for the whole format.
    given = {
        cell_text(row, "task"): cell_text(row, "category")
        for _, row in table.rows
        if "category" in row
    }
    cycles: dict[str, int] = {}
    faults: list[str] = []
    stimuli = []
    columns = (*REQUIRED, *_OPTIONAL)
    for place, row, s in table_sentences(path, table, columns, formats, encoding, faults):
        try:
            _note_cycle(table.whole_number(row, "cycle"), s.format, cycles)
        except ValueError as error:
            faults.append(f"{place}: {error}; if the column means something else, rename it")
        category = cell_text(row, "category") or given.get(s.task) or categories.get(s.task)
        details = {
            key: cell_text(row, key) for key in ("label", "source", "document", "number_name")
        }
        stimuli.append(s._replace(category=category, **details))
    refuse_if_any(f"{path} cannot be used:", faults)
    stimuli = [s._replace(cycle=cycles[s.format]) if s.format in cycles else s for s in stimuli]
    return _with_names(stimuli, formats, path)


def _with_names(stimuli: Sequence[Stimulus], formats: Formats, path: Path) -> list[Stimulus]:
    """Rows in a format such as `month` get its names and cycle, if they too have January as 1."""
    used = (table_format(formats, name) for name in {stimulus.format for stimulus in stimuli})
    named = {format.name: format for format in used if format.names}
    for s in stimuli:
        if (format := named.get(s.format)) and s.number_name is None:
            own = format.name_of(Fraction(s.number))
            target = (s.text or "")[s.span_start : s.span_stop]
            if own is None or (target != own and target in format.names and not s.variables):
                del named[s.format]
                notice(
                    f"{path.name}: format {s.format} has '{shortened(target)}' for {s.number:g}, "
                    f"and so is not numgeom's, where 1 is {format.names[0]}. The columns "
                    "number_name and cycle can give it names and a cycle."
                )
    return [
        s._replace(
            number_name=s.number_name or format.name_of(Fraction(s.number)),
            cycle=s.cycle or format.cycle,
        )
        if (format := named.get(s.format))
        else s
        for s in stimuli
    ]


def _note_cycle(cycle: int | None, format: str, cycles: dict[str, int]) -> None:
    if cycle is None:
        return
    if not 2 <= cycle <= MAX_STIMULI:
        raise ValueError(f"cycle {cycle} is not a length such as the 12 of months")
    if cycles.setdefault(format, cycle) != cycle:
        raise ValueError(f"has cycle {cycle}, and other rows of format {format} {cycles[format]}")


def table_sentences(
    path: Path,
    table: Table,
    columns: Sequence[str],
    formats: Formats,
    encoding: str | None,
    faults: list[str],
) -> list[Entry]:
    """The usable rows. A sentence's task is in the first of the `columns`."""
    if {"tokens", "position"} <= set(table.others):  # as `numgeom stimuli --model` prints them
        table = replace(table, others=[c for c in table.others if c not in ("tokens", "position")])
    for doubt in column_doubts(table, columns):
        notice(f"{path.name}: {doubt}")
    group, verbatim, doubts = columns[0], verbatim_texts(path, encoding), RowDoubts()
    format_of = cache(partial(table_format, formats))
    numbered = not all(is_missing(row.get("item", "")) for _, row in table.rows)
    entries = []
    for place, row in table.rows:
        try:
            format = format_of(cell_text(row, "format") or "")
            stimulus = _stimulus(table, place, row, format, group, verbatim, "reply" in columns)
            if (item := table.whole_number(row, "item") if numbered else 0) is None:
                raise ValueError("has no item, while other rows have; fill in all or none")
        except ValueError as error:
            faults.append(f"{place}: {error}")
        else:
            doubts.add(place, stimulus, format, cell_text(row, "number_name"))
            entries.append(Entry(place, row, stimulus._replace(item=item)))
    entries = with_items(entries, group, numbered, format_of("").language, faults, doubts)
    if not faults:
        tasks = name_doubts(group, (entry.sentence.task for entry in entries))
        named = name_doubts("format", (entry.sentence.format for entry in entries))
        for doubt in (*tasks, *named, *doubts):
            notice(f"{path.name}: {doubt}")
    return entries


def cell_text(row: Cells, column: str) -> str | None:
    return unicodedata.normalize("NFC", row[column].strip()) if column in row else None


def _stimulus(
    table: Table,
    place: str,
    row: Cells,
    format: Format,
    group: str,
    verbatim: Verbatim,
    replies: bool,
) -> Stimulus:
    task, language = cell_text(row, group), format.language
    if task is None or "text" not in row:
        raise ValueError(f"has no {'text' if task else group}")
    reply = (replies and cell_text(row, "reply")) or ""
    reply = "" if is_missing(reply) else reply
    if len(row["text"]) + len(reply) > MAX_SENTENCE_LENGTH:
        raise ValueError(f"is longer than the limit of {MAX_SENTENCE_LENGTH:,} characters")
    number, variables = table.number(row, "number"), in_order(_variables(table, row))
    try:
        text, span = row_target(table, place, row, number, language, verbatim, reply)
        if text[slice(*span)] not in (cell_text(row, "number_name"), format.name_of(number)):
            _check(text, span, number, variables, format)
    except ValueError as error:
        raise ValueError(f"{row['text'][:80]!r} {error}") from None
    target = text[slice(*span)]
    seen, values = infer_format(target, language), readings(target, language)
    if {format.name, seen} == {"digit", "word"} and any(same_number(v, number) for v in values):
        raise ValueError(f"marks '{target}', but its format is {format.name}; correct one")
    exact = next((value for value in values if same_number(value, number)), number)
    return Stimulus(task, None, format.name or seen, float(exact), 0, None, text, *span)._replace(
        variables=variables
    )


def _check(
    text: str, span: Span, number: Fraction, variables: Mapping[str, str], format: Format
) -> None:
    """Refuse a mark on another number, or part of one, unless a variable holds what is marked."""
    target, language = text[slice(*span)].strip(), format.language
    values = readings(target, language)
    for cell in variables.values():
        if cell == target or not set(values).isdisjoint(readings(cell, language)):
            return None if is_piece(text, span, language) else check_whole(text, span)
        if (value := parse_number(cell)) is not None and format.name_of(value) == target:
            return None
    check_whole(text, span)
    try:
        check_target(text, span, number, language)
    except ValueError as error:
        hint = ", or if that is meant, add a column that holds what is marked" * bool(values)
        raise ValueError(f"{error}{hint}") from None


def _variables(table: Table, row: Cells) -> dict[str, str]:
    """The extra columns, and the object in `variables`, where numgeom itself writes them."""
    variables = {name: _value(table, row, name) for name in table.others if name in row}
    if (cell := cell_text(row, "variables")) is None:
        return variables
    try:
        packed = JSON.decode(cell)
    except (json.JSONDecodeError, RecursionError):
        packed = None
    if not isinstance(packed, dict):  # somebody's own column of that name
        return variables | {"variables": cell}
    texts = {as_text(name): as_text(value) for name, value in packed.items()}
    return {name: text for name, text in texts.items() if text} | variables


def _value(table: Table, row: Cells, column: str) -> str:
    """A number reads alike whether pandas saved it as 4.0, or a spreadsheet as 0,5."""
    text = cell_text(row, column) or ""
    if table.delimiter == ";" and re.fullmatch(r"-?\d+,\d+", text):
        text = text.replace(",", ".")
    return text[:-2] if re.fullmatch(r"-?\d+\.0", text) else text


def table_format(formats: Formats, name: str) -> Format:
    try:
        return formats.named(name)
    except ValueError:  # a table may name its formats freely
        return Format(name, "digit", formats.named("digit").language)
