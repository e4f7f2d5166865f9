"""The `numbers` setting: lists and ranges, kept exact."""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from typing import Any, NamedTuple

from ..limits import MAX_MAGNITUDE, MAX_STIMULI
from ..tabular.numbers import parse_number
from .numerals import DIGITS

_RANGE = re.compile(r"(\S+?)\s*\.\.\s*(\S+)(?:\s+(step|times|per\s+decade)\s+(\S+))?")
_EXAMPLES = (
    'Write a range such as "1..9", "0..1 step 0.1", "1..1024 times 2" or "1..1e6 per decade 3", '
    'or a list such as [0, -2, 0.5, "3/4"].'
)
_LONGEST_ENTRY, _LONGEST_NUMBER, _MOST_A_DECADE = 400, 100, 1000
_MOST_SEARCHED, _MOST_RANGES = 10_000, 100

Written = tuple[float, str]  # a number as it is stored, and in digits


class _Range(NamedTuple):
    size: int  # at most
    numbers: Callable[[], Iterable[Written]]


def expand_numbers(setting: Any) -> list[str]:
    """Each number once, in order, as it is written in digits. Raises ValueError."""
    if isinstance(setting, range) and setting:
        low, high = sorted((setting[0], setting[-1]))
        setting = f"{_text(low)}..{_text(high)} step {_text(abs(setting.step))}"
    entries = setting if isinstance(setting, list | tuple | range) else [setting]
    _check_count(len(entries))
    ranges, count = [], 0
    for entry in entries:
        ranges.append(_range_of(entry))
        _check_count(count := count + ranges[-1].size)
    written: dict[float, str] = {}
    for found in ranges:
        for number, text in found.numbers():
            if len(text) > _LONGEST_NUMBER:
                raise ValueError(f"{text[:20]}... is past the limit of {_LONGEST_NUMBER} digits.")
            if written.setdefault(number, text) != text:
                raise ValueError(f"{written[number]} and {text} are the same number; keep one.")
    if not written:
        raise ValueError(f"is empty. {_EXAMPLES}")
    return [written[number] for number in sorted(written)]


def count_numbers(entry: str) -> int:
    """How many numbers an entry gives, without listing them. Rounding may merge a few."""
    return _range_of(entry).size


def lost_spellings(entries: Iterable[Any]) -> list[str]:
    """Of sound entries, those that will not show as typed: 9.10, 07, and a repeated decimal."""
    texts = [str(entry).strip() for entry in entries if not isinstance(entry, range)]
    ranges = [text for text in texts if ".." in text]
    decimals = [text for text in texts if re.search(r"\.|\A0\d", text) and ".." not in text]
    # A faulty or overlong range is refused elsewhere, and must cost nothing here.
    ranges = [text for text in ranges if decimals and count_numbers(text) <= _MOST_SEARCHED]
    seen = {text for text in texts if "." not in text}
    for text in ranges[:_MOST_RANGES]:
        with suppress(ValueError):
            seen.update(number for number in expand_numbers(text) if "." in number)
    lost = []
    for text in decimals:
        written = DIGITS.write(parse_number(text) or Fraction())
        if written in seen or re.search(r"\.0*[1-9]\d*0\Z|\A0\d", text):
            lost.append(f"{text} is {written}" if text != written else f"{text} comes twice")
        seen.add(written)
    return lost


def _check_count(count: int) -> None:
    if count > MAX_STIMULI:
        raise ValueError(f"holds {count:,} numbers, past the limit of {MAX_STIMULI:,}.")


def _text(entry: Any) -> str:
    if isinstance(entry, int) and abs(entry) > 10**_LONGEST_NUMBER:  # Python will not even print it
        raise ValueError("holds a number that is too large to store exactly; stay below 1e15.")
    if len(text := str(entry).strip()) > _LONGEST_ENTRY:
        raise ValueError(f"'{text[:20]}...' is past the limit of {_LONGEST_ENTRY} characters.")
    return text


def _range_of(entry: Any) -> _Range:
    text = _text(entry)
    match = _RANGE.fullmatch(text)
    if match:
        start, stop, by = map(parse_number, [match[1], match[2], match[4] or "1"])
    else:
        start, stop, by = *[parse_number(text)] * 2, Fraction(1)
    if start is None or stop is None or by is None:
        raise ValueError(f"{entry!r} is neither a number nor a range. {_EXAMPLES}")
    if max(abs(start), abs(stop)) >= MAX_MAGNITUDE:
        raise ValueError(f"{entry!r} is too large to store exactly; stay below 1e15.")
    if by <= 0 or stop < start:
        raise ValueError(f"{entry!r} must run upwards, with a step above 0.")
    kind, as_fraction = (match and match[3]) or "step", "/" in text
    if kind == "step":
        count = (stop - start) // by + 1
        return _Range(count, lambda: _even(start, by, count, as_fraction))
    if start <= 0:
        raise ValueError(f"{entry!r} is logarithmic, and must start above 0.")
    if kind == "times":
        if by <= 1:
            raise ValueError(f"{entry!r} needs a factor above 1.")
        count = math.floor(math.log(stop / start) / math.log1p(by - 1) + 1e-9) + 1
        return _Range(count, lambda: _powers(start, stop, by, as_fraction, text))
    if by.denominator != 1 or by > _MOST_A_DECADE:
        raise ValueError(f"{entry!r} needs a whole count per decade, up to {_MOST_A_DECADE:,}.")
    count = math.floor(math.log10(stop / start) * by + 1e-9) + 1
    return _Range(count, lambda: _by_decade(start, stop, int(by), count))


def _written(number: Fraction, as_fraction: bool = False) -> Written:
    return float(number), DIGITS.write(number, as_fraction)


def _even(start: Fraction, step: Fraction, count: int, as_fraction: bool) -> Iterator[Written]:
    """In whole numbers, as a million fractions would take many seconds."""
    unit = math.lcm(start.denominator, step.denominator)
    first, stride = int(start * unit), int(step * unit)
    places = next((p for p in range(2 * _LONGEST_NUMBER) if 10**p % unit == 0), 0)
    scale = 10**places // unit
    for top in range(first, first + count * stride, stride):
        if top % unit == 0:
            yield float(top // unit), str(top // unit)
        elif as_fraction or abs(top) * scale >= 10**28:  # past a Decimal's digits
            common = math.gcd(top, unit)
            yield top / unit, f"{top // common}/{unit // common}"
        else:
            whole, rest = divmod(abs(top) * scale, 10**places)
            yield top / unit, f"{'-' * (top < 0)}{whole}.{rest:0{places}}".rstrip("0")


def _powers(
    number: Fraction, stop: Fraction, factor: Fraction, as_fraction: bool, entry: str
) -> Iterator[Written]:
    while number <= stop:
        stored, text = _written(number, as_fraction)
        if len(text) > _LONGEST_NUMBER or ("/" in text and not as_fraction):
            raise ValueError(
                f"'{entry}' runs past the limit of the digits that can be written exactly. "
                'A range such as "1..1000 per decade 5" rounds its numbers.'
            )
        yield stored, text
        number *= factor


def _by_decade(start: Fraction, stop: Fraction, per_decade: int, count: int) -> Iterator[Written]:
    """Rounded to as few digits as keep them apart, and to whole numbers after a whole start."""
    digits = 1 if per_decade <= 3 else len(str(per_decade - 1)) + 1
    digits = max(digits, len(f"{float(start):.15e}".partition("e")[0].rstrip("0")) - 1)
    for index in range(count):
        value = float(start) * 10 ** (index / per_decade)
        number = Fraction(Decimal(f"{value:.{digits - 1}e}"))
        number = Fraction(round(number)) if start.denominator == 1 else number
        if number <= stop:
            yield _written(number)
