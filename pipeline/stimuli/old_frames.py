"""Frames that release 0.1.0 sampled, which took pieces of numbers and articles for uses."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from ..messages import notice, number_text
from .candidates import written_forms
from .corpora import BUILTIN_NAME
from .prose import is_fragment, other_senses
from .sampling import REAL, Frames

RULES = 2  # of what counts as a use; stored with the frames' provenance


def predates_rules(corpus: Mapping[str, Any] | None) -> bool:
    """Whether frames of this provenance were sampled by the laxer rules."""
    return bool(corpus and corpus.get("source") != BUILTIN_NAME and "rules" not in corpus)


def may_be_articles(stimuli: pl.DataFrame, language: str) -> list[str]:
    """Those words for the numbers of the real sentences that the sampler now passes over."""
    numbers = stimuli.filter(task=REAL)["number"].unique().sort() if other_senses(language) else []
    forms = (form for n in numbers for form in written_forms(number_text(n), language))
    return [form for form in forms if form in other_senses(language)]


def fragments(stimuli: pl.DataFrame, language: str) -> pl.DataFrame:
    """One row for each stored frame whose number is a piece of something longer."""
    rows = stimuli.filter(pl.col("text").is_not_null(), task=REAL)
    rows = rows.unique("item", keep="first", maintain_order=True)
    forms = {n: written_forms(number_text(n), language) for n in rows["number"].unique()}
    faulty = [
        is_fragment(text[:start], text[stop:], forms[number], language)
        for number, text, start, stop in rows["number", "text", "span_start", "span_stop"].rows()
    ]
    return rows.filter(pl.Series(faulty, dtype=pl.Boolean))


def review_frames(kept: Frames, stored: pl.DataFrame, language: str, *, resample: bool) -> Frames:
    """With `resample`, the real sentences go if any of them is in doubt."""
    if fragments(stored, language).is_empty() and not may_be_articles(stored, language):
        return kept
    if resample:
        return {slot: frames for slot, frames in kept.items() if slot[0] != REAL}
    notice(
        f"Some stored frames of {REAL} may hold a piece of a longer number, or an article. "
        "They are kept; --replace samples anew."
    )
    return kept
