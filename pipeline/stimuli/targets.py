"""Finding the number in a sentence, and checking a target that the user points to."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from fractions import Fraction

from ..tabular.numbers import parse_number, plain_digits
from ..tabular.table import shortened
from .numerals import (
    Format,
    UnwritableError,
    fold_words,
    number_words,
    read_roman,
    read_words,
    spellings,
)
from .pieces import SCALE_WORDS, UNSPACED, Span, around, is_piece

_JOINERS = r"\-‐‑‒–/⁄"
_GROUPED = re.compile(r"[+−-]?\d{1,3}([,.'’\s]\d{3})+([.,]\d+)?")
_ORDINAL = re.compile(r"(\d+)(st|nd|rd|th)")
# Korean has spaces, but none between a number and its counter.
_JOINS_NUMBERS = re.compile(f"[{UNSPACED}가-힣]")
_NARROW = str.maketrans("，．：／－〜～", ",.:/---")


def readings(target: str, language: str) -> list[Fraction]:
    """The numbers that the target can mean: 1,200 gives 1.2 and 1200, and "apples" gives none."""
    target = target.strip()
    if ordinal := _ORDINAL.fullmatch(target):
        target = ordinal[1]
    texts = [target, target.replace(",", ".")]
    if grouped := _GROUPED.fullmatch(target):
        texts.append(target.replace(grouped[1][0], "").replace(",", "."))
    values = [value for text in texts if (value := parse_number(text)) is not None]
    if not values:
        others = (read_words(target, language), read_words(target, "en"), read_roman(target))
        values = [Fraction(value) for value in others if value is not None]
    return values


def same_number(a: Fraction, b: Fraction) -> bool:
    """Equal to a spreadsheet's 15 digits: 1/3 comes back from one as 0.333333333333333."""
    return a == b or (a.denominator != 1 and b.denominator != 1 and abs(a - b) <= abs(b) / 10**14)


def check_target(text: str, span: Span, number: Fraction, language: str) -> None:
    """Raise ValueError if the target plainly is another number."""
    target = text[slice(*span)]
    if re.search(r"\{[^{}]*\}", target):
        raise ValueError("marks a placeholder; in a study's template, the number is {{ n }}")
    values = readings(target, language)
    if (values or target.isdecimal()) and not any(same_number(value, number) for value in values):
        raise ValueError(
            f"marks '{shortened(target)}', but its number is {float(number):g}; correct one"
        )


def check_whole(text: str, span: Span) -> None:
    """Raise ValueError if the target is some of a number's digits, or lacks its minus sign."""
    before, target, after = text[: span[0]][-3:], text[slice(*span)], text[span[1] :]
    if (target[0].isdigit() and re.search(r"(\d\.?|(?<!\S)[-−])\Z", before)) or (
        target[-1].isdigit() and re.match(r"\.?\d", after)
    ):
        raise ValueError(
            f"marks '{shortened(target)}' inside a longer number; mark the whole number"
        )


def any_of(forms: Iterable[str]) -> str:
    """A pattern that tries the longest first, so that it finds 12 where 1 would match too."""
    return "|".join(map(re.escape, sorted(forms, key=len, reverse=True)))


def find_target(text: str, number: Fraction, language: str) -> Span:
    """The only place where the number stands on its own. Raises ValueError."""
    forms = any_of(_forms(number, language))
    spans = [
        match.span()
        for match in re.finditer(forms, text, re.IGNORECASE)
        if stands_alone(text, match.span(), language)
    ]
    if not spans:
        plain = plain_digits(text)
        joined = [
            match
            for match in re.finditer(forms, plain, re.IGNORECASE)
            if stands_unspaced(plain, match.span(), language)
        ]
        # Digits come first, as a numeral's character is part of many words: 一起, 四川.
        spans = [m.span() for m in joined if m[0][-1].isdigit()] or [m.span() for m in joined]
    if not spans:
        raise ValueError(f"does not hold {float(number):g}; put the mark in square brackets")
    if len(spans) > 1:
        raise ValueError(
            f"holds {float(number):g} {len(spans)} times; put the mark in square brackets"
        )
    return spans[0]


def _forms(number: Fraction, language: str) -> set[str]:
    forms = set(spellings(int(number), language)) if number.denominator == 1 else set()
    for style in ("digit", "word"):
        for as_fraction in (False, True):
            with suppress(UnwritableError):
                forms.add(Format(style, style, language).write(number, as_fraction))
    return forms


def word_at(text: str, index: int) -> Span:
    """The span of a word, counted from 0 by white space, without the punctuation round it."""
    words = list(re.finditer(r"\S+", text))
    if not 0 <= index < len(words):
        raise ValueError(f"has no word {index}; word_index runs from 0 to {len(words) - 1} here")
    start, stop = words[index].span()
    while start < stop and _is_punctuation(text[start]) and not re.match(r"[-.]\d", text[start:]):
        start += 1
    while start < stop and _is_punctuation(text[stop - 1]):
        stop -= 1
    if start == stop:
        raise ValueError(f"has only punctuation at word_index {index}")
    return start, stop


def _is_punctuation(character: str) -> bool:
    return unicodedata.category(character).startswith("P")


def stands_alone(text: str, span: Span, language: str) -> bool:
    """Whether the span is a whole number, and no piece of 3.5, 3-5, someone or twenty one."""
    before, after = around(text, span)
    if re.search(rf"(\w|[−{_JOINERS}]|\d[.,:'’]|(?<!\w)\.)\Z", before):
        return False
    if re.match(rf"\w|[{_JOINERS}'’]\w|[.,:]\d", after):
        return False
    previous, following = re.search(r"(\w+)(?: and)? \Z", before), re.match(r" (\w+)", after)
    if any(word and fold_words(word[1]) in SCALE_WORDS for word in (previous, following)):
        return False
    previous, target = re.search(r"(\S+) \Z", before), text[slice(*span)]
    joined = [
        f"{previous[1]} {target}" if previous else "",
        f"{target} {following[1]}" if following else "",
    ]
    words = number_words(language)
    return not any(fold_words(pair) in words or _GROUPED.fullmatch(pair) for pair in joined)


def stands_unspaced(text: str, span: Span, language: str) -> bool:
    """Like `stands_alone`, where no space parts a number from the words round it: 有3本书."""
    before, after = (_JOINS_NUMBERS.sub("。", s.translate(_NARROW)) for s in around(text, span))
    target = text[slice(*span)]
    alone = stands_alone(before + target + after, (len(before), len(before + target)), language)
    return alone and not is_piece(text, span, language)


def infer_format(target: str, language: str) -> str:
    """The format of a target, for a table that has no such column."""
    if any(character.isdigit() or unicodedata.category(character) == "No" for character in target):
        return "digit"
    if read_roman(target) and read_words(target, language) is None:
        return "roman"
    return "word"
