"""What a template may cost. Work is counted in steps, so that every machine refuses alike.

A step is an operation, an element of a list, or 20 characters. Each value is paid for whenever it
is used, and a call that can give far more than it takes is paid for before it runs.
"""

import re
from collections.abc import ItemsView, KeysView, Sequence, ValuesView
from fractions import Fraction
from itertools import islice
from typing import Any

from ..limits import (
    MAX_CHARACTERS,
    MAX_DIGITS,
    MAX_MEAN_STEPS,
    MAX_STEPS,
    MAX_STEPS_IN_ALL,
)
from .unwritable import TooLargeError

CHARACTERS_A_STEP = 20
_MOST_BITS = MAX_DIGITS * 10 // 3
_CONTAINERS = (list, tuple, set, KeysView, ValuesView, ItemsView)
# Filters and methods whose whole arguments are widths or counts.
_COUNTING = frozenset(
    {"center", "ljust", "rjust", "zfill", "expandtabs", "indent", "tojson"}
    | {"batch", "slice", "round", "to_bytes"}
)
_QUADRATIC = frozenset({"striptags", "urlize", "wordwrap", "pprint", "encode", "decode"})
_PERCENT_FIELD = re.compile(r"%(?:\([^()]*\))?([^a-zA-Z%(]*)(.?)")  # without its key


class LimitError(Exception):
    """The message names the limit. It ends the study, where other faults end one template."""


class Allowance:
    """For a known count of sentences, so that a study is refused long before it has spent it."""

    def __init__(self, count: int) -> None:
        self._count = max(count, 1)
        self._mean = min(MAX_MEAN_STEPS, MAX_STEPS_IN_ALL // self._count)
        self._left = 5 * MAX_STEPS  # a head start, as some sentences cost more than others
        self._characters_left = MAX_CHARACTERS / 50
        self._spent = 0

    def advance(self, sentences: int = 1) -> None:
        self._left += sentences * self._mean
        self._characters_left += sentences * MAX_CHARACTERS / self._count

    def begin(self) -> None:
        """One run of a template or an expression."""
        self._spent = 0

    def spend(self, steps: int) -> None:
        self._spent += steps
        self._left -= steps
        if self._spent > MAX_STEPS:
            raise LimitError(
                f"it is past the limit of {MAX_STEPS:,} steps (a step is an operation, an element "
                f"of a list or {CHARACTERS_A_STEP} characters); simplify it"
            )
        if self._left < 0:
            raise LimitError(
                f"it is past the limit of {self._mean:,} steps on average, for {self._count:,} "
                "runs; simplify it, or use fewer numbers"
            )

    def keep(self, characters: int) -> None:
        self._characters_left -= characters
        if self._characters_left < 0:
            raise LimitError(
                f"at this length, {self._count:,} sentences are past the limit of "
                f"{MAX_CHARACTERS:,} characters in all; shorten them, or use fewer"
            )


def size_of(value: Any) -> int:
    """In steps. Counting stops past the limit, as a list may hold another many times over."""
    if type(value) is int and value.bit_length() < 64:
        return 1
    size, pending = 0, [value]
    while pending and size <= MAX_STEPS:
        value = pending.pop()
        size += 1
        if isinstance(value, str | bytes):
            size += len(value) // CHARACTERS_A_STEP
        elif isinstance(value, int | Fraction):
            bits = max(value.numerator.bit_length(), value.denominator.bit_length())
            if bits > _MOST_BITS:
                raise TooLargeError(f"a number in them is past the limit of {MAX_DIGITS:,} digits")
            size += bits // 32
        elif isinstance(value, (*_CONTAINERS, dict)):
            size += len(value)
            pending += value.items() if isinstance(value, dict) else value
    return size


def call_cost(name: str, subject: Any, arguments: Sequence[Any]) -> int:
    """At most, within a constant factor, for a filter or a method of `subject`."""
    size, others = size_of(subject), [size_of(argument) for argument in arguments]
    if name in _COUNTING:
        others += [abs(argument) for argument in arguments if isinstance(argument, int)]
    if name in _QUADRATIC or (name == "sum" and any(isinstance(a, _CONTAINERS) for a in arguments)):
        return size * size * max(others, default=1) * CHARACTERS_A_STEP
    return size * max(others, default=1)


def percent_cost(pattern: Any, arguments: Sequence[Any]) -> int:
    """For `pattern % arguments`, where each * takes a width from the arguments."""
    pattern = pattern.decode("latin-1") if isinstance(pattern, bytes) else str(pattern)
    values, steps = iter(arguments), pattern.count("%") * size_of(list(arguments))
    for specification, kind in _PERCENT_FIELD.findall(pattern):
        if kind == "(":  # a key with brackets of its own, after which any digits may be a width
            return steps + width_cost(pattern)
        widths = islice(values, specification.count("*"))
        steps += width_cost(specification)
        steps += sum(abs(width) for width in widths if isinstance(width, int)) // CHARACTERS_A_STEP
        if kind != "%":
            next(values, None)
    return steps


def width_cost(specification: str) -> int:
    """For the width and the precision of one field of a format."""
    return int(min(sum(map(float, re.findall(r"\d+", specification))), 1e15)) // CHARACTERS_A_STEP
