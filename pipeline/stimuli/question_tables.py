"""Questions from users' tables."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from fractions import Fraction
from pathlib import Path

from ..messages import refuse_if_any, series
from ..tabular.reading import read_table
from ..tabular.records import JSON, as_text
from ..tabular.table import Cells, is_missing
from .choices import Choice, check_choices, stated_choices, usual_choices, written_choices
from .marks import unmark
from .numerals import Format, Formats
from .questions import Prompt, check_size, make_prompt
from .schema import Stimulus
from .tables import SENTENCE_COLUMNS, cell_text, table_format, table_sentences
from .targets import readings

REQUIRED = ("question", "number", "text", "answer")
OPTIONAL = ("choices", "reply", "label", *SENTENCE_COLUMNS)

_Entry = tuple[str, Cells, Stimulus]  # a row's place, its cells and its sentence


def read_question_table(path: Path, formats: Formats, encoding: str | None = None) -> list[Prompt]:
    """Every row, or an error that lists the rows at fault."""
    table = read_table(path, REQUIRED, OPTIONAL, encoding=encoding)
    faults: list[str] = []
    groups: dict[tuple[str, str], list[_Entry]] = defaultdict(list)
    columns = (*REQUIRED, *OPTIONAL)
    for place, row, sentence in table_sentences(path, table, columns, formats, encoding, faults):
        if is_missing(row.get("choices", "")):  # one choice alone would be no question
            row.pop("choices", None)
        groups[sentence.task, sentence.format].append((place, row, sentence))
    prompts: list[Prompt] = []
    for entries in groups.values():
        prompts += _prompts(entries, formats, faults)
        check_size(sum(len(prompt.choices) for prompt in prompts), str(path))
    refuse_if_any(f"{path} cannot be used:", faults)
    return prompts


def _prompts(entries: Sequence[_Entry], formats: Formats, faults: list[str]) -> list[Prompt]:
    """Of one question in one format. Choices that are given once hold for all of its rows."""
    format = table_format(formats, entries[0][2].format)
    given = next((row["choices"] for _, row, _ in entries if "choices" in row), None)
    known: dict[str | None, tuple[Choice, ...]] = {}
    frames: dict[int, tuple[str, tuple[Choice, ...]]] = {}
    prompts = []
    for place, row, sentence in entries:
        try:
            if not (answers := _pieces(row.get("answer", ""))):
                raise ValueError("has no answer")
            if (cell := row.get("choices", given)) not in known:
                choices = _stated(cell, format) if cell else _usual(entries, format)
                try:
                    check_choices(choices)
                except ValueError as error:
                    raise ValueError(f"{error}. Separate `choices` by |, as in odd|even") from None
                known[cell] = choices
            first, choices = frames.setdefault(sentence.item, (place, known[cell]))
            if choices is not known[cell] and set(choices) != set(known[cell]):
                raise ValueError(
                    f"has other choices than {first}, which is the same item; give both the same "
                    "choices, or another item"
                )
            texts = [choice.text for choice in choices]
            if strangers := [answer for answer in answers if answer not in texts]:
                raise ValueError(
                    f"its answer '{strangers[0]}' is not among the choices ({series(texts)})"
                )
            named = sentence._replace(
                number_name=format.name_of(Fraction(sentence.number)), label=cell_text(row, "label")
            )
            reply = (marked := cell_text(row, "reply")) and unmark(marked)[0]
            correct = sorted(set(map(texts.index, answers)))
            prompts.append(make_prompt(named, choices, correct, reply))
        except ValueError as error:
            faults.append(f"{place}: {error}")
    return prompts


def _pieces(cell: str) -> list[str]:
    texts = cell.split("|")
    if cell.startswith("["):  # a list, in JSON or Parquet
        with suppress(ValueError, RecursionError):
            texts = [as_text(entry) for entry in JSON.decode(cell)]
    pieces = (unicodedata.normalize("NFC", text.strip()) for text in texts)
    return [piece for piece in pieces if piece]


def _value(text: str, format: Format) -> Fraction | None:
    if text in format.names:
        return Fraction(format.names.index(text) + 1)
    values = set(readings(text, format.language))
    # "I" and "C" are words and letters far more often than numerals.
    roman = text.isalpha() and text.isupper() and set(text) <= set("IVXLCDM")
    return values.pop() if len(values) == 1 and (not roman or format.style == "roman") else None


def _literal(text: str, format: Format) -> Choice:
    value = _value(text, format)
    return Choice(text, None if value is None else float(value))


def _stated(cell: str, format: Format) -> tuple[Choice, ...]:
    """A range is written in the format, and any other choice is scored as it stands."""
    choices: list[Choice] = []
    for piece in _pieces(cell):
        if ".." in piece:
            choices += written_choices(stated_choices([piece]), format).values()
        else:
            choices.append(_literal(piece, format))
    return tuple(choices)


def _usual(entries: Sequence[_Entry], format: Format) -> tuple[Choice, ...]:
    """As in a study file if the answers are numbers in the format; if not, the answers alone."""
    answers = dict.fromkeys(a for _, row, _ in entries for a in _pieces(row.get("answer", "")))
    values = [value for text in answers if (value := _value(text, format)) is not None]
    if len(values) == len(answers):
        numbers = [Fraction(repr(sentence.number)) for _, _, sentence in entries]
        written = written_choices(dict.fromkeys(usual_choices(numbers, values), False), format)
        if answers.keys() <= {choice.text for choice in written.values()}:
            return tuple(written.values())
    return tuple(_literal(text, format) for text in answers)
