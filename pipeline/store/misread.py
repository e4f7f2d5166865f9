"""Stored sentences that release 0.1.0 spelled wrongly, or took wrongly from a table or a corpus."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from ..messages import counted
from ..stimuli.marks import mark_row
from ..stimuli.old_frames import fragments, may_be_articles, predates_rules
from ..stimuli.pieces import cuts_word
from ..stimuli.schema import KEY
from ..stimuli.targets import readings
from .layout import STIMULI_FILE
from .misspelled import misspelled
from .records import StudyRecord

_MOST_SLID = 8  # characters
_MEND = "repeat the `numgeom extract` command that stored them, with --replace"


def misread(root: Path, study: StudyRecord, corpus: dict[str, Any] | None) -> Iterator[str]:
    if wrong := misspelled(root, study):
        yield (
            f"release 0.1.0 misspelled a number in {counted(len(wrong), 'stored sentence')}, such "
            f"as '{wrong[0][1]}' in {wrong[0][0]!r:.120}. To mend them, {_MEND}: only those are "
            "computed again."
        )
    from_tables, old_corpus = study.study.get("stimuli"), predates_rules(corpus)
    if not (from_tables or old_corpus):
        return
    try:  # without its checksums, which would slow every query; `verify` finds damage
        with (root / STIMULI_FILE).open("rb") as file:
            stimuli = pl.read_parquet(file, columns=[*KEY, "text", "span_start", "span_stop"])
    except (OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException):
        return
    start, stop = pl.col("span_start"), pl.col("span_stop")
    stimuli = stimuli.filter(start >= 0, start < stop, stop <= pl.col("text").str.len_chars())
    language = (corpus or study.study).get("language", "en")
    if from_tables and (slid := _slid(stimuli, language, study.format_version == 1)):
        yield (
            f"{counted(len(slid), 'stored target seems', 'stored targets seem')} to have slid off "
            f"the intended word, as in {mark_row(slid[0])!r:.120}. Release 0.1.0 did that to spans "
            f"in cells with a leading space or a line break. To mend it, {_MEND}; if the targets "
            "stay, correct the table's spans."
        )
    if old_corpus and (pieces := fragments(stimuli, language)).height:
        yield (
            f"in {counted(pieces.height, 'stored frame')} of real_sentence the number is a piece "
            f"of something longer, as in {mark_row(pieces.row(0, named=True))!r:.120}. "
            f"To sample the frames anew, {_MEND}."
        )
    if old_corpus and (words := may_be_articles(stimuli, language)):
        yield (
            f"release 0.1.0 took every '{words[0]}' in the corpus for a number, so the stored "
            f"frames of real_sentence may hold other senses of it. To sample them anew, {_MEND}."
        )


def _slid(stimuli: pl.DataFrame, language: str, old: bool) -> list[dict[str, Any]]:
    """Targets that are no whole word, though one of their length stands a little to the left."""
    start, stop = pl.col("span_start"), pl.col("span_stop")
    # With the character on each side: most targets are passed at once as whole words.
    framed = (" " + pl.col("text") + " ").str.slice(start, stop - start + 2)
    plain = framed.str.contains(r"(?s)^(\s\S(.*\S)?\W|.\d(.*\d)?.)$")
    rows = stimuli.filter(~plain).select("number", "text", "span_start", "span_stop")
    return [
        {"text": text, "span_start": first, "span_stop": last}
        for number, text, first, last in rows.rows()
        if _has_slid(text, first, last, number, language, old)
    ]


def _has_slid(text: str, start: int, stop: int, number: float, language: str, old: bool) -> bool:
    def is_number(first: int, last: int) -> bool:
        return number in map(float, readings(text[first:last], language))

    target = text[start:stop]
    ragged = target[-1].isspace() or cuts_word(text, (start, stop))
    ragged |= old and not re.fullmatch(r"\s*\w.*", target) and not text[start - 1].isspace()
    if not ragged or is_number(start, stop):
        return False
    for shift in range(1, min(start, _MOST_SLID) + 1):
        # A span that slid past the end of its text was cut off there.
        for last in range(stop - shift, stop + 1) if stop == len(text) else [stop - shift]:
            span = start - shift, last
            whole = old and text[slice(*span)].isalpha() and not cuts_word(text, span)
            if is_number(*span) or (whole and target.strip().isalpha()):
                return True
    return False
