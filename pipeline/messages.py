"""How the pipeline speaks to its user: errors, notices and the wording they share."""

import difflib
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

_MOST_LISTED = 20
_COLLECTED: ContextVar[list[str] | None] = ContextVar("notices", default=None)


class InputError(ValueError):
    """The input cannot be used. The message names the cause and the remedy."""


class CannotAnswerError(InputError):
    """A model gives vectors, but no answers. The message is a clause that says why."""


class FailedModelsError(RuntimeError):
    """Some models failed, and the others went through."""


def notice(text: str) -> None:
    if (collected := _COLLECTED.get()) is None:
        print(text, file=sys.stderr, flush=True)
    else:
        collected.append(text)


@contextmanager
def collecting_notices() -> Iterator[list[str]]:
    """Hand this thread's notices to the caller, who decides whether to show them."""
    token = _COLLECTED.set(collected := [])
    try:
        yield collected
    finally:
        _COLLECTED.reset(token)


def refuse_if_any(heading: str, faults: Sequence[str], remedy: str = "") -> None:
    """Report all faults in one error."""
    if faults:
        raise InputError(f"{heading}\n{bullets(faults)}\n{remedy}".strip())


def bullets(lines: Sequence[str], most: int = _MOST_LISTED) -> str:
    shown = [f"  - {line}" for line in lines[:most]]
    if len(lines) > most:
        shown.append(f"  ... and {len(lines) - most:,} more")
    return "\n".join(shown)


def series(values: Iterable[object], most: int = 12) -> str:
    words = [number_text(v) if isinstance(v, float) else str(v) for v in values]
    more = f" and {len(words) - most:,} more" if len(words) > most else ""
    return ", ".join(words[:most]) + more


def suggest(word: str, choices: Iterable[str]) -> str:
    """The nearest choice, or all of them when none is near."""
    choices = list(choices)
    near = difflib.get_close_matches(word, choices, n=1)
    return f"Did you mean '{near[0]}'?" if near else f"Choose from: {series(choices, 20)}."


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def number_text(number: float) -> str:
    """The shortest text that reads back as this number, without a needless `.0`."""
    return str(int(number)) if number.is_integer() else repr(number)


def size_text(size: float) -> str:
    for unit, scale in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6)):
        if size >= scale:
            return f"{size / scale:.1f} {unit}"
    return f"{size / 1e3:.0f} kB"


def duration_text(seconds: float) -> str:
    if seconds < 90:
        return f"{max(1, round(seconds))} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def first_line(error: BaseException) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0]


def explain(error: BaseException) -> str:
    """Our own errors explain themselves; any other needs its kind."""
    return (
        str(error)
        if isinstance(error, InputError)
        else f"{type(error).__name__}: {first_line(error)}"
    )
