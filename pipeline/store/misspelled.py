"""Stored sentences whose number words release 0.1.0 got wrong."""

from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import polars as pl
from unicode_rbnf import RbnfEngine
from unicode_rbnf.engine import RbnfError

from ..messages import number_text
from ..stimuli.numerals import Format
from ..stimuli.sampling import PSEUDO, REAL
from ..stimuli.spellout import languages
from ..stimuli.unwritable import UnwritableError
from .records import StudyRecord
from .stimulus_set import read_stimuli


def misspelled(root: Path, study: StudyRecord) -> list[tuple[str, str]]:
    """Each sentence with the wrong words in it: of its own number, or of a neighbour.

    The stored templates would show the other numbers, but nothing in a warehouse is run.
    """
    settings = study.study
    if any("variables" in task for task in settings.get("tasks", {}).values()):
        # Later releases store this key for every task. Spelling all numbers again takes seconds.
        return []
    formats = [
        Format(name, "word", language)
        for name in settings.get("formats", [])
        for style, _, own in [name.partition(":")]
        if style in ("word", "capitalized")
        and (language := own.replace("-", "_") or settings.get("language")) in languages()
        and not language.startswith("en")
    ]
    if not formats or (stimuli := read_stimuli(root)) is None:
        return []
    # A table's words are its author's.
    made = pl.col("task").is_in(list(settings.get("tasks", [])))
    made |= pl.col("task").is_in([PSEUDO, REAL]) & bool(settings.get("corpus"))
    found = []
    for format in formats:
        engine = RbnfEngine.for_language(format.language)  # as that release used it
        rows = stimuli.filter(made, format=format.name).drop_nulls("text")
        for number, texts in rows.group_by("number", maintain_order=True).agg("text").rows():
            sizes = [abs(Decimal(number_text(number)) + step) for step in (0, -1, 1)]
            pairs = [pair for size in sizes if (pair := _then_and_now(engine, format, size))]
            for text in texts:
                wrong = (then for then, now in pairs if _has_only(text.casefold(), then, now))
                found += [(text, words) for words in [next(wrong, None)] if words]
    return found


def _then_and_now(engine: RbnfEngine, format: Format, number: Decimal) -> tuple[str, str] | None:
    """None where they agree. A number that is now left out has no words."""
    try:
        then = engine.format_number(int(number) if number == int(number) else number).text
    except (RbnfError, ValueError):
        return None
    now = ""
    with suppress(UnwritableError):
        now = replace(format, _meanings={}).write(Fraction(number))
    return (then.strip().casefold(), now.casefold()) if then != now and then.strip() else None


def _has_only(text: str, then: str, now: str) -> bool:
    """Either may be a part of the other."""
    return then in (text if now in then else text.replace(now, ""))
