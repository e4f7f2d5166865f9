"""The `numbers` setting: lists and ranges, kept exact."""

import re
from fractions import Fraction
from typing import Any

from ..limits import MAX_MAGNITUDE, MAX_STIMULI
from ..tabular.numbers import parse_number
from .numerals import Format

_RANGE = re.compile(r"(\S+?)\s*\.\.\s*(\S+)(?:\s+step\s+(\S+))?")
_EXAMPLES = (
    'Write a range such as "1..9" or "0..1 step 0.1", or a list such as [0, -2, 0.5, "3/4"].'
)
_DIGITS = Format("digit", "digit", "en")


def expand_numbers(setting: Any) -> list[str]:
    """Each number once, in order, as it is written in digits. Raises ValueError."""
    entries = setting if isinstance(setting, list | tuple | range) else [setting]
    spans = [_span(entry) for entry in _within_limit(entries, len(entries))]
    _within_limit(spans, sum(count for _, _, count, _ in spans))
    written: dict[Fraction, str] = {}
    for start, step, count, as_fraction in spans:
        for index in range(count):
            number = start + index * step
            text = _DIGITS.write(number, as_fraction)
            if written.setdefault(number, text) != text:
                raise ValueError(f"{written[number]} and {text} are the same number; keep one.")
    if not written:
        raise ValueError(f"is empty. {_EXAMPLES}")
    return [written[number] for number in sorted(written)]


def count_numbers(entry: str) -> int:
    """Those of one number or range, without listing them."""
    return _span(entry)[2]


def _within_limit(entries: Any, count: int) -> Any:
    if count > MAX_STIMULI:
        raise ValueError(f"holds {count:,} numbers, past the limit of {MAX_STIMULI:,} stimuli.")
    return entries


def _span(entry: Any) -> tuple[Fraction, Fraction, int, bool]:
    """The start, step and length of an entry, and whether it is written with fractions."""
    text = str(entry).strip()
    match = _RANGE.fullmatch(text)
    pieces = [match[1], match[2], match[3] or "1"] if match else [text, text, "1"]
    start, stop, step = map(parse_number, pieces)
    if start is None or stop is None or step is None:
        raise ValueError(f"{entry!r} is neither a number nor a range. {_EXAMPLES}")
    if max(abs(start), abs(stop)) >= MAX_MAGNITUDE:
        raise ValueError(f"{entry!r} is too large to store exactly; stay below 1e15.")
    if step <= 0 or stop < start:
        raise ValueError(f"{entry!r} must run upwards, with a step above 0.")
    return start, step, (stop - start) // step + 1, "/" in text
