"""The variables of a task or question: their values, their combinations, and its frames."""

import hashlib
import itertools
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

from ...analyses.inference.frames import TEMPLATE_STRIDE
from .numbers import count_numbers, expand_numbers
from .sandbox import Number
from .schema import in_order

# A value with a leading zero, such as 007, is a text.
NUMBER_OR_RANGE = re.compile(r"[+−-]?(?!0\d)\d+([./]\d+)?(e[+-]?\d+)?(\s*\.\..*)?")


class Case(NamedTuple):
    """One combination of the variables."""

    values: dict[str, Number | str]
    texts: dict[str, str]  # as they are stored: numbers in digits

    @property
    def as_fraction(self) -> bool:
        return any("/" in t for name, t in self.texts.items() if t != self.values[name])

    def __str__(self) -> str:
        return ", ".join(f"{name} = {text[:40]}" for name, text in self.texts.items())


def count_values(entries: Sequence[str]) -> int:
    """Without listing them. Raises ValueError."""
    return sum(count_numbers(e) if NUMBER_OR_RANGE.fullmatch(e) else 1 for e in entries)


def expand_values(entries: Sequence[str]) -> dict[str, Number | str]:
    """Each value once, by its text: the numbers in order, and then the texts. Raises ValueError."""
    numeric = [entry for entry in entries if NUMBER_OR_RANGE.fullmatch(entry)]
    texts = [unicodedata.normalize("NFC", e) for e in entries if not NUMBER_OR_RANGE.fullmatch(e)]
    numbers = number_values(expand_numbers(numeric)) if numeric else {}
    return {**numbers, **{text: text for text in texts}}


def number_values(texts: Sequence[str]) -> dict[str, Number | str]:
    return {text: Fraction(text) if "." in text or "/" in text else int(text) for text in texts}


def combine(domains: Mapping[str, Mapping[str, Number | str]]) -> Iterator[Case]:
    names = list(in_order(dict.fromkeys(domains, "")))
    for chosen in itertools.product(*(domains[name].items() for name in names)):
        texts, values = zip(*chosen, strict=True) if chosen else ((), ())
        yield Case(dict(zip(names, values, strict=True)), dict(zip(names, texts, strict=True)))


class Items:
    """The items of one task in one format.

    With `{{ n }} + {{ b }}`, each value of `b` is one item: `1 + 3` to `9 + 3` belong together,
    and `n` is the `running` variable. An item's code is a hash of the fixed values, so it stays the
    same when a range grows.
    """

    def __init__(self, running: str | None) -> None:
        self._running = running
        self._filed: Counter[tuple[str, Fraction]] = Counter()
        self._codes: dict[str, int] = {}
        self._taken: set[int] = set()

    def code(self, case: Case, number: Fraction) -> int | None:
        """None if no variable is fixed: the item is then the template's index."""
        # Part of the stored format, as the item is part of a stimulus's id.
        fixed = json.dumps([(k, str(v)) for k, v in case.values.items() if k != self._running])
        # Where a number comes again, as in n % 10, its sentence goes to a further frame.
        turn = self._filed[fixed, number]
        self._filed[fixed, number] += 1
        if fixed == "[]" and not turn:
            return None
        if (key := f"{fixed} {turn}") not in self._codes:
            code = int.from_bytes(hashlib.sha256(key.encode()).digest()[:8]) % TEMPLATE_STRIDE
            while code in self._taken:
                code = (code + 1) % TEMPLATE_STRIDE
            self._taken.add(code)
            self._codes[key] = code
        return self._codes[key]


def item_of(template: int, code: int | None) -> int:
    return template if code is None else (template + 1) * TEMPLATE_STRIDE + code
