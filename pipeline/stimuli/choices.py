"""The choices of a question: those that it states or implies, and how a format writes them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from fractions import Fraction
from typing import NamedTuple

from ..limits import MAX_CHOICES, MAX_WORD_LENGTH
from ..messages import series
from .caps import Allowance
from .numbers import count_numbers, expand_numbers
from .numerals import Format, Formats
from .sandbox import Program
from .unwritable import UnwritableError
from .variables import NUMBER_OR_RANGE, Case

_PADDED_RANGE = re.compile(r"(0[0-9]{1,14})\s*\.\.\s*([0-9]{1,15})")

Value = Fraction | str  # of a choice, before it is written in a format
# For each choice, whether a number is written as a fraction, or else its text in every format.
Stated = dict[Value, bool | str]


class Choice(NamedTuple):
    text: str
    number: float | None


def check_choices(choices: Sequence[Choice]) -> None:
    """Raises ValueError."""
    texts = [choice.text for choice in choices]
    if twice := [text for text, count in Counter(texts).items() if count > 1]:
        raise ValueError(f"has the choice '{twice[0]}' twice; keep one")
    if len(texts) < 2:
        raise ValueError(f"needs two choices or more, and has only: {series(texts) or 'none'}")


def usual_choices(numbers: Sequence[Fraction], answers: Iterable[Value]) -> list[Value]:
    """The numbers, their answers, and the integer on each side of each run of integers.

    Where the answers are texts, they are the only choices.
    """
    answers = list(dict.fromkeys(answers))
    texts = [answer for answer in answers if isinstance(answer, str)]
    values = {answer for answer in answers if isinstance(answer, Fraction)}
    if values or not texts:
        whole = {number for number in numbers if number.denominator == 1}
        values |= {*numbers, *(n + step for n in whole for step in (-1, 1) if n - step in whole)}
    return [*sorted(values), *texts]


def _tidy(entry: str) -> str:
    text = unicodedata.normalize("NFC", entry.strip())
    if not text:
        raise ValueError("has an empty choice")
    if len(text) > MAX_WORD_LENGTH:
        raise ValueError(f"has a choice past the limit of {MAX_WORD_LENGTH} characters")
    return text


def render_choice(
    template: Program, case: Case, format: Format, formats: Formats, allowance: Allowance
) -> tuple[str, Fraction | None]:
    """Its text, and the number if the template wrote one and nothing else. Raises ValueError."""
    numbers: dict[str, Fraction] = {}

    def write(number: Fraction, name: str | None) -> str:
        own = format if name is None else formats.named(name)
        text = own.write(number := own.wrap(number), case.as_fraction)
        numbers[unicodedata.normalize("NFC", text).casefold()] = number
        return text

    text = _tidy(template.render(case.values, allowance, write))
    allowance.keep(len(text))
    return text, numbers.get(text.casefold())


def stated_choices(entries: Iterable[str]) -> Stated:
    """Raises ValueError."""
    choices: Stated = {}
    for entry in entries:
        text = _tidy(entry)
        padded = _PADDED_RANGE.fullmatch(text)
        numeric = padded or NUMBER_OR_RANGE.fullmatch(text)
        if len(choices) + (count_numbers(text) if numeric else 1) > MAX_CHOICES:
            raise ValueError(f"has choices past the limit of {MAX_CHOICES:,}; use fewer")
        for written in expand_numbers(text) if numeric else [text]:
            value = Fraction(written) if numeric else written
            if value in choices:
                raise ValueError(f"has the choice '{written}' twice; keep one")
            choices[value] = written.zfill(len(padded[1])) if padded else "/" in written
    return choices


def written_choices(values: Mapping[Value, bool | str], format: Format) -> dict[Value, Choice]:
    """Those that the format can write."""
    written = {}
    for value, how in values.items():
        if isinstance(value, str):
            written[value] = Choice(value, None)
        else:
            with suppress(UnwritableError):
                text = how if isinstance(how, str) else format.write(value, how)
                written[value] = Choice(text, float(value))
    return written
