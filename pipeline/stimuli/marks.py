"""Square brackets that mark the target of a sentence."""

import re
from collections.abc import Mapping
from typing import Any

# A backslash escapes a bracket or a backslash, and is otherwise itself.
_SPECIAL = re.compile(r"\\[\[\]\\]|[\[\]]")
_NEEDS_ESCAPE = re.compile(r"[\[\]]|\\(?=[\[\]\\]|$)")
_ESCAPE_HINT = r"write a literal bracket as \[ or \]"


def unmark(marked: str) -> tuple[str, tuple[int, int] | None]:
    """The plain text, and the target's span if one is marked. Raises ValueError."""
    text, brackets, places, done = "", "", [], 0
    for match in _SPECIAL.finditer(marked):
        text += marked[done : match.start()]
        done = match.end()
        if match[0].startswith("\\"):
            text += match[0][1]
        else:
            brackets += match[0]
            places.append(len(text))
    text += marked[done:]
    if not brackets:
        return text, None
    if brackets != "[]":
        if brackets == "[]" * (len(brackets) // 2):
            raise ValueError(f"has {len(brackets) // 2} marks; keep one, and {_ESCAPE_HINT}")
        raise ValueError(f"has an unmatched bracket; {_ESCAPE_HINT}")
    target = text[places[0] : places[1]]
    if not target.strip():
        raise ValueError("has empty brackets; put the number inside them")
    start = places[0] + len(target) - len(target.lstrip())
    return text, (start, start + len(target.strip()))


def mark(text: str, start: int, stop: int) -> str:
    """The inverse of `unmark`."""
    return f"{escape(text[:start])}[{escape(text[start:stop])}]{escape(text[stop:])}"


def escape(text: str) -> str:
    return _NEEDS_ESCAPE.sub(r"\\\g<0>", text)


def mark_row(row: Mapping[str, Any]) -> str | None:
    if row["span_start"] is None:
        return row["text"]
    return mark(row["text"], row["span_start"], row["span_stop"])
