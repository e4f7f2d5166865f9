"""Where the target of a table's row is: in brackets, at an index, in a span, or by its number."""

import unicodedata
from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import cache
from pathlib import Path

from ..messages import InputError, collecting_notices
from ..tabular.reading import file_kind, read_table
from ..tabular.table import Cells, Table, is_missing
from .marks import unmark
from .pieces import Span, cuts_word
from .targets import find_target, readings, same_number, word_at

Marked = tuple[str, Span]
# Each row's text exactly as the file has it, and whether the header has spaces after delimiters.
Verbatim = Callable[[], tuple[Mapping[str, str], bool]]


def verbatim_texts(path: Path, encoding: str | None) -> Verbatim:
    """The file is read a second time only if a row has a span."""

    @cache
    def read() -> tuple[Mapping[str, str], bool]:
        if file_kind(path) == "parquet":
            return {}, False
        try:
            with collecting_notices():  # the first reading has given them
                table = read_table(path, ("number", "text"), encoding=encoding, verbatim=True)
        except InputError:  # as where spaces come before a cell's quotes, and so are no part of it
            return {}, False
        return {place: row["text"] for place, row in table.rows if "text" in row}, table.padded

    return read


def row_target(
    table: Table,
    place: str,
    row: Cells,
    number: Fraction,
    language: str,
    verbatim: Verbatim,
    reply: str,
) -> Marked:
    """A reply follows the text, and holds the target only in brackets. Raises ValueError."""
    if not reply:
        return _target(table, place, row, number, language, verbatim)
    ending, marked = unmark(reply)
    if marked is None:
        text, span = _target(table, place, row, number, language, verbatim)
        return f"{text} {ending}", span
    if not all(is_missing(row.get(key, "")) for key in ("span_start", "span_stop", "word_index")):
        raise ValueError("has its mark's place in a column, and brackets in its reply; keep one")
    return _marked(f"{row['text'].strip()} {reply}", None, number, language)


def _target(
    table: Table, place: str, row: Cells, number: Fraction, language: str, verbatim: Verbatim
) -> Marked:
    start, stop = (table.whole_number(row, column) for column in ("span_start", "span_stop"))
    if start is None and stop is None:
        return _marked(row["text"], table.whole_number(row, "word_index"), number, language)
    if start is None or stop is None:
        raise ValueError("has only one of span_start and span_stop")
    exact_texts, padded = verbatim()
    tidy, exact = row["text"], exact_texts.get(place, row["text"])
    text = tidy
    if exact[start:stop] != tidy[start:stop] and _bare(exact) == _bare(tidy):
        # A leading space or a carriage return may be the text's own, or have come with saving.
        texts = (tidy, exact) if padded else (exact, tidy)
        text = max(texts, key=lambda text: _fit(text, (start, stop), number, language))
    if stop > len(text):
        raise ValueError(
            f"has {len(text)} characters, and span_stop {stop} is past its end; spans count "
            "characters from 0, and stop before span_stop"
        )
    if not text[start:stop].strip():
        raise ValueError("has no mark between span_start and span_stop")
    return text, (start, stop)


def _bare(text: str) -> str:
    return "".join(text.replace("\ufeff", "").split()).lstrip("'")


def _fit(text: str, span: Span, number: Fraction, language: str) -> tuple[bool, ...]:
    """The greater, the likelier it is that the span was counted in this text."""
    target = text[slice(*span)]
    return (
        span[1] <= len(text) and bool(target.strip()),
        any(same_number(value, number) for value in readings(target, language)),
        not cuts_word(text, span),
        target == target.strip(),
    )


def _marked(marked: str, index: int | None, number: Fraction, language: str) -> Marked:
    text, span = unmark(unicodedata.normalize("NFC", marked.strip()))
    if index is None:
        return text, span or find_target(text, number, language)
    word = word_at(text, index)
    if span and not (span[0] < word[1] and word[0] < span[1]):
        raise ValueError("has brackets and a word_index that disagree; keep one")
    if span is None and not readings(text[slice(*word)], language):
        # An index counted from 1 lands on a neighbour, and no one would see it.
        raise ValueError(
            f"has '{text[slice(*word)]}' at word_index {index}, which counts from 0; "
            "if that is the mark, put it in square brackets"
        )
    return text, span or word
