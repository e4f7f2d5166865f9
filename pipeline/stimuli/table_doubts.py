"""Notices about a table of sentences: things that are allowed, but are usually mistakes."""

import difflib
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from fractions import Fraction

from ..messages import bullets, counted, number_text, series
from ..tabular.table import Table, is_failed, shortened
from .marks import mark
from .numerals import Format
from .pieces import cuts_word, is_piece
from .schema import Stimulus
from .targets import readings, same_number

_MOST_SHOWN, _MOST_COMPARED = 5, 100
_NUMERIC = ("number", "item", "word_index", "span_start", "span_stop", "cycle")
_OWN_CHECKS = ("choices", "answer", "reply")
_NOTATIONS = {
    "percentage": r".*[%％]",
    "fraction": r".*([/⁄]\d+|[¼-¾⅐-⅞])",
    "scientific": r".*\d([eE][+−-]?\d+|\s?[×x]\s?10.+)",
    "ordinal": r"\d+(st|nd|rd|th|\.)",
    "grouped": r"[+−-]?[1-9]\d{0,2}([,'’\s]\d{3})+(\.\d+)?",
    "decimal": r"[+−-]?\d*[.,]\d+",
}
_INVISIBLE = re.compile("[\0\xa0\xad\u200b\u202f\u2060]")
_OF_PARTS = {"percentage", "fraction", "decimal"}
_NAMES_FOR = {"index": "word_index", "start": "span_start", "end": "span_stop", "stop": "span_stop"}
_NAMES_FOR |= {"span_end": "span_stop", "frame": "item", "notation": "format"}


def column_doubts(table: Table, known: Sequence[str]) -> Iterator[str]:
    present = {name for _, row in table.rows for name in row}
    absent = [name for name in known if name not in present]
    if kept := [name for name in table.others if name in present]:
        yield f"these columns are kept as variables: {series(kept)}."
    for name in kept:
        near = difflib.get_close_matches(_NAMES_FOR.get(name, name), absent, n=1, cutoff=0.72)
        if near := near or [column for column in absent if column in name.split("_")]:
            yield f"column '{name}' is only a variable. Did you mean '{near[0]}'?"
    texts = {*known, *kept}.difference(_NUMERIC, _OWN_CHECKS)
    missing: dict[str, set[str]] = defaultdict(set)
    for _, row in table.rows:
        for name, cell in row.items():
            if name in texts and (cell.strip() == "NA" or is_failed(cell)):
                missing[cell.strip()].add(name)
    for cell, columns in missing.items():
        yield (
            f"{cell} is kept as text in: {series(sorted(columns))}. If it stands for a missing "
            "value, leave the cell empty" + ' (in R, save with na = "")' * (cell == "NA") + "."
        )


def plain_name(name: str) -> str:
    """Without what a typist varies: case, the gaps between words, and closing punctuation."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"(?<=\w)[\s_-]+", " ", _INVISIBLE.sub("", folded)).rstrip(" .,;:!?") or folded


def near_misses(
    counts: Counter[str], kind: Callable[[str], Hashable] = plain_name
) -> Iterator[tuple[str, str]]:
    """Each text that seems a slip, with the commoner one that it stands for.

    Either they are of one `kind`, or it comes once and is nearly a word that comes often.
    """
    firsts: dict[Hashable, str] = {}
    for text, _ in counts.most_common():
        if (first := firsts.setdefault(kind(text), text)) != text:
            yield text, first
    # Names that differ in a digit, as add1 and add2 do, are told apart on purpose.
    words = [t for k, t in firsts.items() if isinstance(k, str) and re.fullmatch(r"\D{,40}", t)]
    common = [word for word in words if counts[word] > 2][:_MOST_COMPARED]
    for word in [word for word in words if counts[word] == 1][:_MOST_COMPARED]:
        yield from ((word, near) for near in difflib.get_close_matches(word, common, 1, 0.8))


def name_doubts(column: str, names: Iterable[str]) -> Iterator[str]:
    counts = Counter(names)
    slips = [
        f"'{shortened(name)}' ({counted(counts[name], 'row')}) beside '{shortened(other)}'"
        for name, other in near_misses(counts)
    ]
    if slips:
        yield f"these count as two {column}s. If they are one, write them alike: {series(slips)}."


def excerpt(stimulus: Stimulus) -> str:
    text, start, stop = stimulus.text or "", stimulus.span_start or 0, stimulus.span_stop or 0
    first = max(0, start - 30)
    return repr(shortened(mark(text[first : stop + 30], start - first, stop - first), 100))


class RowDoubts:
    """Gathers doubts row by row, so that each kind is reported once."""

    def __init__(self) -> None:
        self._rows: dict[str, list[str]] = defaultdict(list)
        # A task and an inferred format -> a number -> the ways in which it is written.
        self._written: dict[tuple[str, str], dict[float, dict[str, None]]] = defaultdict(dict)

    def note(self, doubt: str, place: str, shown: str) -> None:
        self._rows[doubt].append(f"{place}: {shown}")

    def add(self, place: str, stimulus: Stimulus, format: Format, name: str | None) -> None:
        """`format` has no name if the row gave none, and `name` is the row's number_name."""
        language, inferred = format.language, not format.name
        text, span = stimulus.text or "", (stimulus.span_start or 0, stimulus.span_stop or 0)
        target = text[slice(*span)].strip()
        is_name = target == name or target in format.names  # the letter C is no numeral
        values = [] if is_name else readings(target, language)
        is_number = any(same_number(value, Fraction(repr(stimulus.number))) for value in values)
        doubt = None
        if is_piece(text, span, language):
            doubt = "the mark is only part of a longer number"
        elif cuts_word(text, span):
            doubt = (
                "the mark is only part of a word (spans count from 0, and stop before span_stop)"
            )
        elif values and not is_number:
            doubt = "the mark is the value of a variable, and not the row's number"
        elif inferred and not values and stimulus.format == "word" and re.search(r"\d", text):
            doubt = "the mark is no number, and counts as format word without a `format` column"
        elif _INVISIBLE.search(text[: span[0]] + text[span[1] :]):
            doubt = "the text has a no-break space or an invisible character, which models do see"
        if doubt:
            self.note(doubt, place, excerpt(stimulus))
        if inferred and (is_number or (not values and stimulus.format == "digit")):
            ways = self._written[stimulus.task, stimulus.format].setdefault(stimulus.number, {})
            ways[target.casefold()] = None

    def __iter__(self) -> Iterator[str]:
        for doubt, rows in self._rows.items():
            yield f"in {counted(len(rows), 'row')} {doubt}:\n" + bullets(rows, _MOST_SHOWN)
        for (task, format), numbers in self._written.items():
            if mixture := _mixture(numbers):
                yield (
                    f"{task} mixes notations under the one format {format}: {mixture}. "
                    "Add a `format` column to keep them apart."
                )


def _mixture(numbers: dict[float, dict[str, None]]) -> str | None:
    examples = {_notation(way): way for ways in reversed(numbers.values()) for way in ways}
    if several := [number for number, ways in numbers.items() if len(ways) > 1]:
        ways = dict.fromkeys(numbers[several[0]])
        shown = {_notation(way) for way in ways}
        ways |= dict.fromkeys(
            examples[kind] for kind in _NOTATIONS if kind in examples.keys() - shown
        )
        return f"{_named(list(ways))}, so that those of {number_text(several[0])} are averaged"
    if len(_OF_PARTS & examples.keys()) > 1:
        return _named([way for kind, way in examples.items() if kind in _OF_PARTS])
    return None


def _named(ways: Sequence[str]) -> str:
    return series(f"{shortened(way)} ({_notation(way)})" for way in ways)


def _notation(target: str) -> str:
    plain = "digits" if re.search(r"\d", target) else "words"
    target = target[-100:]
    return next((kind for kind, form in _NOTATIONS.items() if re.fullmatch(form, target)), plain)
