"""Writing numbers in each format, and reading them back."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from fractions import Fraction
from functools import cache, lru_cache

from ..limits import MAX_MAGNITUDE
from ..messages import suggest
from .languages import check_language, decimal_mark, nearest, notation, number_names
from .spellout import languages, rule_sets, spell_out
from .unwritable import PAST_MAGNITUDE, TooLargeError, UnwritableError

_NAMING, _NOTATIONS = ("month", "weekday", "letter"), ("grouped", "percent", "scientific")
_WORDS = ("word", "capitalized", "ordinal")
STYLES = ("digit", *_WORDS, "roman", *_NAMING, *_NOTATIONS)
_ROMAN_VALUES = (1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1)
_ROMAN_LETTERS = ("M", "CM", "D", "CD", "C", "XC", "L", "XL", "X", "IX", "V", "IV", "I")
# Names of CLDR's rule sets. A language uses the first of them that it has.
_COUNTING = ("spellout-cardinal-sinokorean", "spellout-numbering")
_ORDINAL = tuple(f"spellout-ordinal{end}" for end in ("-masculine", "-common", "-native", ""))
# CLDR has no rules for fractions, so they are spelled in English alone.
_DENOMINATORS = {2: ("half", "halves"), 4: ("quarter", "quarters")}
_LONGEST_NOTATION = 24  # Babel rounds to 28 digits
# Words are read back by spelling out this range, which covers the numbers that get mixed up.
_READABLE = range(-20, 1001)


@dataclass(frozen=True)
class Format:
    """A way of writing numbers. Its name is a style, with a language if not the study's own."""

    name: str
    style: str
    language: str
    names: tuple[str, ...] = ()  # such as the months: the first is 1, and no other number exists
    cyclic: bool = False
    _meanings: dict[str, Fraction] = field(default_factory=dict, compare=False, repr=False)

    @staticmethod
    def parse(name: str, language: str) -> "Format":
        """Of a name that begins with one of the STYLES. Raises ValueError."""
        style, _, own_language = name.partition(":")
        if own_language and style in ("digit", "roman"):
            raise ValueError(f"'{name}': digit and roman take no language.")
        language = check_language(own_language) if own_language else language
        names = number_names(style, language) if style in _NAMING else ()
        if (style in _NAMING and not names) or (style in _WORDS and not _rules(language, style)):
            raise ValueError(
                f"CLDR has no format {style} for the language {language}. Take it out of "
                "`formats`, or list the words yourself under [spellings.NAME]."
            )
        return Format(name, style, language, names, style in ("month", "weekday"))

    @property
    def cycle(self) -> int | None:
        return len(self.names) if self.cyclic else None

    def wrap(self, number: Fraction) -> Fraction:
        """The month after December is January."""
        return (number - 1) % len(self.names) + 1 if self.cyclic else number

    def name_of(self, number: Fraction) -> str | None:
        named = self.names and number.denominator == 1 and 1 <= number <= len(self.names)
        return self.names[int(number) - 1] if named else None

    def write(self, number: Fraction, as_fraction: bool = False) -> str:
        """`as_fraction` writes 1/2 where 0.5 would do."""
        if abs(number.numerator) >= MAX_MAGNITUDE * number.denominator:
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
        if self.style in _NOTATIONS:
            if (decimal := _decimal(number)) is None or len(decimal) > _LONGEST_NOTATION:
                raise UnwritableError
            return notation(self.style, decimal, self.language)
        words = _words(number, self.language, self.style, as_fraction)
        # Some languages say 10,001 and 11,000 alike. Only the first of the two is written.
        if self._meanings.setdefault(words, number) != number:
            raise UnwritableError
        return words[0].upper() + words[1:] if self.style == "capitalized" else words


DIGITS = Format("digit", "digit", "en")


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
                raise ValueError(f"'{name[:40]}' is not a format. {suggest(name[:40], known)}")
            self._known[name] = Format.parse(name, self._language)
        return self._known[name]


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
    if (rules := _rules(language, "word")) is None:
        return []
    source, counting = rules
    names = [
        name
        for name, rule_set in rule_sets(source).items()
        if rule_set.public
        and re.match(r"spellout.*(cardinal|numbering)", name)
        and not re.search("ordinal|year|verbose", name)
    ]
    found = []
    for name in (counting, *names):
        with suppress(UnwritableError):
            found.append(spell_out(str(number), source, name))
    return list(dict.fromkeys(found))


@cache
def _rules(language: str, style: str) -> tuple[str, str] | None:
    """The language whose rules serve this one, and the name of their set."""
    if (source := nearest(language, languages())) is None:
        return None
    wanted = _ORDINAL if style == "ordinal" else _COUNTING
    return next(((source, name) for name in wanted if name in rule_sets(source)), None)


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
def _words(number: Fraction, language: str, style: str, as_fraction: bool = False) -> str:
    if (rules := _rules(language, style)) is None:
        raise UnwritableError
    if style == "ordinal" and (number < 0 or number.denominator != 1):
        raise UnwritableError
    if (decimal := _decimal(number)) is not None and (number.denominator == 1 or not as_fraction):
        return spell_out(decimal.replace(".", decimal_mark(language)), *rules)
    if rules[0].split("_")[0] != "en" or number.denominator > 99:
        raise UnwritableError
    ordinal = _words(Fraction(number.denominator), language, "ordinal")
    one, many = _DENOMINATORS.get(number.denominator, (ordinal, ordinal + "s"))
    return (
        f"{spell_out(str(number.numerator), *rules)} {one if abs(number.numerator) == 1 else many}"
    )
