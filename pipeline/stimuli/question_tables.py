"""Questions from users' tables."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import polars as pl

from ..limits import MAX_CHOICES
from ..messages import notice, refuse_if_any, series
from ..tabular.numbers import parse_number
from ..tabular.reading import read_table
from ..tabular.skimming import skim
from ..tabular.table import Cells, Table, is_failed, is_missing, shortened
from .choices import Choice, check_choices, stated_choices, usual_choices, written_choices
from .marks import unmark
from .numbers import count_numbers
from .numerals import Format, Formats
from .questions import BLANK, Prompt, check_size, make_prompt
from .table_answers import Answers, pieces, unsaved, value_of
from .table_doubts import RowDoubts, name_doubts
from .table_items import Entry
from .tables import SENTENCE_COLUMNS, cell_text, table_format, table_sentences

REQUIRED = ("question", "number", "text", "answer")
OPTIONAL = ("choices", "reply", "label", *SENTENCE_COLUMNS)

_COUNTED = (*REQUIRED, "choices", "format")  # the columns that decide how many answers there are
_MARKS_DIGITS = r"\[[^\[\]\d]*\d|\A[^\[\d]*\d[^\[]*\z"


class _Offer(NamedTuple):
    choices: tuple[Choice, ...]
    places: dict[str, int]  # by text
    members: frozenset[Choice]


def read_question_table(path: Path, formats: Formats, encoding: str | None = None) -> list[Prompt]:
    """Every row, or an error that lists the rows at fault."""
    if (skimmed := skim(path, REQUIRED, _COUNTED)) is not None:
        _check_cells(skimmed, str(path))
    table, columns = read_table(path, REQUIRED, OPTIONAL, encoding=encoding), (*REQUIRED, *OPTIONAL)
    cells = {name: [row.get(name) for _, row in table.rows] for name in _COUNTED}
    _check_cells(pl.DataFrame(cells, dict.fromkeys(cells, pl.String)), str(path))
    replies = {row["reply"] for _, row in table.rows if not is_missing(row.get("reply", ""))}
    if replies and not any(map(BLANK.search, replies)):  # somebody's own column of that name
        table = replace(table, others=[*table.others, "reply"])
        columns = tuple(column for column in columns if column != "reply")
    faults: list[str] = []
    groups: dict[tuple[str, str], list[Entry]] = defaultdict(list)
    for entry in table_sentences(path, table, columns, formats, encoding, faults):
        groups[entry.sentence.task, entry.sentence.format].append(entry)
    prompts: list[Prompt] = []
    doubts, size = RowDoubts(), 0
    for (_, name), entries in groups.items():
        reader = _Reader(entries, table_format(formats, name), table, doubts)
        for entry in entries:
            try:
                prompts.append(reader.prompt(entry))
            except ValueError as error:
                faults.append(f"{entry.place}: {error}")
            else:
                check_size(size := size + len(prompts[-1].choices), str(path), "at least ")
    refuse_if_any(f"{path} cannot be used:", faults)
    for doubt in (*doubts, *name_doubts("label", (p.label for p in prompts if p.label))):
        notice(f"{path.name}: {doubt}")
    return prompts


def _listed(row: Cells) -> str | None:
    """One choice alone would be no question, so NA is none."""
    return None if is_missing(cell := row.get("choices", "")) else cell


def _check_cells(table: pl.DataFrame, origin: str) -> None:
    """Refuse too many answers by the cells alone, as reading the sentences takes far longer."""
    absent = (pl.lit("").alias(name) for name in _COUNTED if name not in table)
    table = table.with_columns(absent).fill_null("").filter(pl.col("question") != "")
    digits = (pl.col("format") == "") & pl.col("text").str.contains(_MARKS_DIGITS)
    table = table.with_columns(format=pl.when(digits).then(pl.lit("digit")).otherwise("format"))
    groups = table.group_by("question", "format", maintain_order=True)
    cells = groups.agg("choices", pl.col("answer", "number").unique())
    size = 0
    for _, format, listed, answer_cells, number_cells in cells.iter_rows():
        rows, counts = len(listed), Counter(listed)
        if given := next((cell for cell in counts if not is_missing(cell)), None):
            for cell, count in counts.items():
                size += count * _count(given if is_missing(cell) else cell)
                check_size(size, origin, "at least ")
            continue
        answers: set[str] = set()
        for cell in answer_cells:
            check_size(size + rows * _count(cell), origin, "at least ")
            answers.update(map(unsaved, pieces(cell)))
            check_size(size + rows * len(answers), origin, "at least ")
        width, values = len(answers), [v for a in answers if (v := parse_number(a)) is not None]
        if format == "digit" and len(values) == len(answers):
            check_size(size + rows * len(number_cells), origin, "at least ")
            numbers = [n for text in number_cells if (n := parse_number(text)) is not None]
            width = len(usual_choices(numbers, values))
        check_size(size := size + rows * width, origin, "at least ")


def _count(cell: str) -> int:
    """By its separators where no range needs reading, as there may be millions."""
    if ".." in cell:
        return sum(map(_count_range, pieces(cell)))
    if not cell.startswith(("[", "c(")):
        return cell.count("|") + 1
    return (cell.count("'") + cell.count('"')) // 2 or len(cell.replace(",", " ").split())


def _count_range(piece: str) -> int:
    if ".." in piece:
        with suppress(ValueError):
            if (count := count_numbers(piece)) <= MAX_CHOICES:  # or else the row is at fault
                return count
    return 1


class _Reader:
    """Of one question in one format. Choices that are given once hold for all of its rows."""

    def __init__(
        self, entries: Sequence[Entry], format: Format, table: Table, doubts: RowDoubts
    ) -> None:
        self._format, self._doubts, self._replies = format, doubts, "reply" not in table.others
        self._answers = Answers(entries, format, table.delimiter)
        self._given = next(filter(None, (_listed(entry.cells) for entry in entries)), None)
        self._usual = None
        if self._given is None:
            self._answers.note_doubts(doubts)
            self._usual = _usual(entries, self._answers.meant.values(), format)
        self._offer, self._piece = cache(self._offered), cache(partial(_stated, format=format))
        self._frames: dict[tuple[int, frozenset[Choice]], _Offer] = {}

    def prompt(self, entry: Entry) -> Prompt:
        """Raises ValueError."""
        _, row, sentence = entry
        if not pieces(row.get("answer", "")):
            raise ValueError("has no answer")
        answers = None if self._given else self._answers.of(entry)
        offer = self._offer(_listed(row) or self._given)
        offer = self._frames.setdefault((sentence.item, offer.members), offer)  # for one order
        correct = {offer.places[text] for text in answers or self._among(entry, offer)}
        named = sentence._replace(
            number_name=self._format.name_of(Fraction(sentence.number)),
            label=cell_text(row, "label"),
        )
        reply = cell_text(row, "reply") if self._replies else None
        reply = None if reply is None or is_missing(reply) else unmark(reply)[0]
        return make_prompt(named, offer.choices, sorted(correct), reply)

    def _offered(self, cell: str | None) -> _Offer:
        choices = self._usual or tuple(c for text in pieces(cell or "") for c in self._piece(text))
        try:
            check_choices(choices)
        except ValueError as error:
            raise ValueError(f"{error}. Separate `choices` by |, as in odd|even") from None
        return _Offer(choices, {c.text: i for i, c in enumerate(choices)}, frozenset(choices))

    def _among(self, entry: Entry, offer: _Offer) -> list[str]:
        """The first reading of the answer's cell that gives listed choices alone."""
        cell = unicodedata.normalize("NFC", entry.cells["answer"].strip())
        # 2,5 may be one number, and so is no list.
        parted = [text.strip() for text in re.split(r";|(?<!\d),|,(?!\d)", cell.strip("[](){}"))]
        for texts in (pieces(cell), [cell], parted):
            answers = [text if text in offer.places else unsaved(text) for text in texts]
            if all(answer in offer.places for answer in answers):
                self._note_doubts(entry, answers)
                return answers
        stranger = next(text for text in pieces(cell) if text not in offer.places)
        raise ValueError(
            f"its answer '{shortened(stranger)}' is not among the choices ({series(offer.places)})"
        )

    def _note_doubts(self, entry: Entry, answers: Sequence[str]) -> None:
        if odd := next(filter(self._answers.is_odd, answers), None):
            doubt = "the answer is scored as `choices` writes it, unlike the prompts' numbers"
            self._doubts.note(doubt, entry.place, repr(odd))
        listed = pieces(_listed(entry.cells) or "")
        if failed := next((text for text in listed if is_failed(text) or text == "nan"), None):
            doubt = "a choice looks like a missing value, and is scored as a text"
            self._doubts.note(doubt, entry.place, repr(failed))


def _literal(text: str, format: Format) -> Choice:
    value = value_of(text, format)
    return Choice(text, None if value is None else float(value))


def _stated(piece: str, format: Format) -> list[Choice]:
    """A range is written in the format, and any other choice is scored as it stands."""
    if ".." in piece:
        return list(written_choices(stated_choices([piece]), format).values())
    return [_literal(piece, format)]


def _usual(entries: Sequence[Entry], texts: Iterable[str], format: Format) -> tuple[Choice, ...]:
    """As in a study file if the answers are numbers in the format; if not, the answers alone."""
    answers = dict.fromkeys(texts)
    values = [value for text in answers if (value := value_of(text, format)) is not None]
    if len(values) == len(answers):
        numbers = [Fraction(repr(n)) for n in {entry.sentence.number for entry in entries}]
        written = written_choices(dict.fromkeys(usual_choices(numbers, values), False), format)
        if answers.keys() <= {choice.text for choice in written.values()}:
            return tuple(written.values())
    return tuple(_literal(text, format) for text in answers)
