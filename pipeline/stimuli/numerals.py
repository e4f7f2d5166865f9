"""Writing numbers in each format, and reading them back."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import cache, lru_cache

from unicode_rbnf import RbnfEngine
from unicode_rbnf.engine import RbnfError

from ..limits import MAX_MAGNITUDE
from ..messages import suggest
from .unwritable import PAST_MAGNITUDE, TooLargeError, UnwritableError

STYLES = ("digit", "word", "capitalized", "roman")
_ROMAN_VALUES = (1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1)
_ROMAN_LETTERS = ("M", "CM", "D", "CD", "C", "XC", "L", "XL", "X", "IX", "V", "IV", "I")
# CLDR has no rules for fractions, so they are spelled in English alone.
_DENOMINATORS = {2: ("half", "halves"), 4: ("quarter", "quarters")}
# Words are read back by spelling out this range, which covers the numbers that get mixed up.
_READABLE = range(-20, 1001)


@dataclass(frozen=True)
class Format:
    """A way of writing numbers. Its name is a style, with a language if not the study's own."""

    name: str
    style: str
    language: str
    names: tuple[str, ...] = ()  # of the numbers from 1, in a format that has only those
    cyclic: bool = False

    @staticmethod
    def parse(name: str, language: str) -> "Format":
        style, _, own_language = name.partition(":")
        if style not in STYLES:
            raise ValueError(f"'{style}' is not a format. {suggest(style, STYLES)}")
        if own_language and style in ("digit", "roman"):
            raise ValueError(f"'{name}': only word and capitalized take a language.")
        return Format(name, style, check_language(own_language) if own_language else language)

    @property
    def cycle(self) -> int | None:
        return len(self.names) if self.cyclic else None

    def wrap(self, number: Fraction) -> Fraction:
        """The month after December is January."""
        return (number - 1) % len(self.names) + 1 if self.cyclic else number

    def name_of(self, number: Fraction) -> str | None:
        named = number.denominator == 1 and 1 <= number <= len(self.names)
        return self.names[int(number) - 1] if named else None

    def write(self, number: Fraction, as_fraction: bool = False) -> str:
        """`as_fraction` writes 1/2 where 0.5 would do."""
        if abs(number) >= MAX_MAGNITUDE:
            raise TooLargeError(PAST_MAGNITUDE)
        if self.names:
            if (name := self.name_of(number)) is None:
                raise UnwritableError
            return name
        if self.style == "digit":
            decimal = None if as_fraction else _decimal(number)
            return str(number) if decimal is None else decimal
        if self.style == "roman":
            return _roman(number)
        words = _words(number, self.language, as_fraction)
        return words[0].upper() + words[1:] if self.style == "capitalized" else words


class Formats:
    """Those that a study lists, and any other that its templates name."""

    def __init__(self, listed: Iterable[str], language: str, own: Mapping[str, Format]) -> None:
        self._language, self._known = language, dict(own)
        self.listed = [self.named(name) for name in dict.fromkeys(listed)]

    def named(self, name: str) -> Format:
        """Raises ValueError."""
        if name not in self._known:
            if name.partition(":")[0] not in STYLES:
                known = dict.fromkeys([*STYLES, *self._known])
                raise ValueError(f"'{name}' is not a format. {suggest(name, known)}")
            self._known[name] = Format.parse(name, self._language)
        return self._known[name]


def check_language(language: str) -> str:
    code = language.replace("-", "_")
    supported = RbnfEngine.get_supported_languages()
    if code not in supported:
        raise ValueError(f"'{language}' is not a CLDR language code. {suggest(code, supported)}")
    return code


def read_roman(text: str) -> int | None:
    return _roman_numerals().get(text)


def read_words(text: str, language: str) -> int | None:
    return number_words(language).get(fold_words(text))


def fold_words(text: str) -> str:
    return re.sub(r"[\s‐‑-]+", " ", unicodedata.normalize("NFC", text).casefold())


@cache
def number_words(language: str) -> dict[str, int]:
    """Folded spellings and their values, in every gender and case that CLDR lists."""
    values = {}
    for number in _READABLE:
        for spelling in spellings(number, language):
            values.setdefault(fold_words(spelling), number)
    return values


def spellings(number: int, language: str) -> list[str]:
    try:
        result = _engine(language).format_number(number)
    except RbnfError:
        return []
    return [text for text in dict.fromkeys([result.text, *result.text_by_ruleset.values()]) if text]


@cache
def _engine(language: str) -> RbnfEngine:
    return RbnfEngine.for_language(language)


def _decimal(number: Fraction) -> str | None:
    if number.denominator == 1:
        return str(number)
    decimal = Decimal(number.numerator) / Decimal(number.denominator)
    return f"{decimal:f}" if Fraction(decimal) == number else None


def _roman(number: Fraction) -> str:
    if number.denominator != 1 or not 1 <= number <= 3999:
        raise UnwritableError
    text, rest = "", int(number)
    for value, letters in zip(_ROMAN_VALUES, _ROMAN_LETTERS, strict=True):
        count, rest = divmod(rest, value)
        text += letters * count
    return text


@cache
def _roman_numerals() -> dict[str, int]:
    return {_roman(Fraction(number)): number for number in range(1, 4000)}


@lru_cache(maxsize=65_536)
def _words(number: Fraction, language: str, as_fraction: bool) -> str:
    if number.denominator == 1:
        return _spell(int(number), language)
    if number < 0:  # the library drops the decimals of a negative number
        minus_two, two = _spell(-2, language), _spell(2, language)
        if minus_two.count(two) != 1:
            raise UnwritableError
        return minus_two.replace(two, _words(-number, language, as_fraction))
    decimal = None if as_fraction else _decimal(number)
    if decimal is None:
        return _fraction_words(number, language)
    words = _spell(Decimal(decimal), language)
    # The library is right only where decimals are read digit by digit.
    digits = "".join(_spell(int(digit), language) for digit in decimal.partition(".")[2])
    if not words.replace(" ", "").endswith(digits.replace(" ", "")):
        raise UnwritableError
    return words


def _fraction_words(number: Fraction, language: str) -> str:
    if language.split("_")[0] != "en" or number.denominator > 99:
        raise UnwritableError
    ordinal = _engine(language).format_number(
        number.denominator, ruleset_names=["spellout-ordinal"]
    )
    one, many = _DENOMINATORS.get(number.denominator, (ordinal.text, ordinal.text + "s"))
    return f"{_spell(number.numerator, language)} {one if number.numerator == 1 else many}"


def _spell(number: int | Decimal, language: str) -> str:
    try:
        words = _engine(language).format_number(number).text
    except (RbnfError, ValueError):
        raise UnwritableError from None
    if not words.strip():
        raise UnwritableError
    return words
