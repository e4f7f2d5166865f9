"""Language codes, and what CLDR has for each language beside number words."""

from collections.abc import Container, Iterator
from decimal import Decimal
from functools import cache
from pathlib import Path

from babel import Locale, UnknownLocaleError, dates, numbers
from babel.core import get_global

from ..messages import suggest
from .spellout import languages


def check_language(language: str) -> str:
    """The code as CLDR writes it. Raises ValueError."""
    code = language.strip().replace("-", "_")
    if code in languages():
        return code
    try:
        if len(code) < 30 and (found := str(Locale.parse(code))) != "root":
            return found
    except (UnknownLocaleError, ValueError):
        pass
    raise ValueError(
        f"'{language[:30]}' is not a CLDR language code, such as de or pt-BR. "
        + suggest(code[:30], languages())
    )


def _lineage(language: str) -> Iterator[str]:
    """The language and its parents: es_MX, es_419, es.

    A language in another script than its usual one has no parent: az_Cyrl must not get Latin words.
    """
    parents = get_global("parent_exceptions")
    while language != "root":
        yield language
        rest, _, last = language.rpartition("_")
        usual = get_global("likely_subtags").get(rest, last)
        other_script = len(last) == 4 and last.isalpha() and last not in usual
        language = parents.get(language) or ("root" if other_script or not rest else rest)


def nearest(language: str, known: Container[str]) -> str | None:
    return next((code for code in _lineage(language) if code in known), None)


@cache
def _alphabets() -> dict[str, tuple[str, ...]]:
    lines = (Path(__file__).parent / "data" / "alphabets.txt").read_text("utf-8").splitlines()[1:]
    pairs = (line.split(": ") for line in lines)
    return {code: tuple(letters.split()) for codes, letters in pairs for code in codes.split()}


def number_names(style: str, language: str) -> tuple[str, ...]:
    """The months, weekdays or letters, from that of 1. Empty if CLDR has none."""
    if style == "letter":
        return _alphabets().get(nearest(language, _alphabets()) or "", ())
    get = dates.get_month_names if style == "month" else dates.get_day_names
    names = get("wide", "stand-alone", language)
    found = tuple(names[key] for key in sorted(names))  # Monday comes first
    # A language without names of its own gets placeholders.
    is_root = found == tuple(get("wide", "stand-alone", "root")[key] for key in sorted(names))
    return () if is_root or len(set(found)) < len(found) else found


@cache
def decimal_mark(language: str) -> str:
    """The mark also decides how a decimal is spelled: "coma" in Spain, and "punto" in Mexico."""
    return "," if numbers.get_decimal_symbol(language) == "," else "."


def notation(style: str, digits: str, language: str) -> str:
    """With all of the number's digits, so that no two numbers are written alike."""
    number = Decimal(digits)
    if style == "scientific":  # some languages' own patterns are in square brackets
        return numbers.format_scientific(number, "#E0", language, decimal_quantization=False)
    locale = Locale.parse(language)
    pattern = (locale.percent_formats if style == "percent" else locale.decimal_formats)[None]
    # The signs go in afterwards, as Babel takes the apostrophes of 1'000'000 for quotes.
    signs = {",": numbers.get_group_symbol(locale), ".": numbers.get_decimal_symbol(locale)}
    return pattern.apply(number, "en", decimal_quantization=False).translate(str.maketrans(signs))
