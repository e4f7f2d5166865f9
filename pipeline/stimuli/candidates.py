"""Reading a corpus until it has given enough to draw frames from."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple

from .corpora import Document
from .numerals import Format, UnwritableError
from .pieces import Span, around
from .prose import (
    is_fragment,
    natural_uses,
    numberless_segments,
    other_senses,
    sentences,
    use_pattern,
)
from .unspaced import LANGUAGES, is_unspaced, unspaced_sentences, unspaced_uses


class Use(NamedTuple):
    sentence: str
    span: Span
    document: str
    unspaced: bool


@dataclass
class Candidates:
    segments: dict[tuple[str, ...], str] = field(default_factory=dict)  # with their documents
    # A rejected use stays in the list as None, so that the others keep their random draws. A
    # stricter rule then changes only the frames that it rejects.
    uses: dict[str, list[Use | None]] = field(default_factory=dict)
    passed_over: Counter[str] = field(default_factory=Counter)  # words that have other senses
    documents: int = 0
    unspaced: int = 0  # of the documents


def written_forms(number: str, language: str) -> list[str]:
    forms = [number]
    with suppress(UnwritableError):
        forms.append(Format("word", "word", language).write(Fraction(number), "/" in number))
    return forms


def gather(
    documents: Iterator[Document], segment_room: int, room: Mapping[str, int], language: str
) -> Candidates:
    """Read until there are so many segments and true uses of each number, or the corpus ends."""
    written = {number: written_forms(number, language) for number in room}
    forms = {form: number for number in room for form in written[number]}
    pattern, ambiguous = use_pattern(forms), other_senses(language)
    found = Candidates(uses={number: [] for number in room})
    wanted, seen = dict(room), set()
    for document in documents:
        unspaced = is_unspaced(document.text)
        found.documents += 1
        found.unspaced += unspaced
        unspaced &= language.split("_")[0] in LANGUAGES
        for sentence in (unspaced_sentences if unspaced else sentences)(document.text):
            if len(found.segments) < segment_room and not unspaced:
                for words in numberless_segments(sentence, language):
                    found.segments.setdefault(tuple(words), document.name)
            if not wanted:
                continue
            for span in (
                unspaced_uses(sentence, forms, language)
                if unspaced
                else natural_uses(sentence, pattern, language)
            ):
                form = sentence[slice(*span)]
                if (number := forms[form]) not in wanted or (sentence, span) in seen:
                    continue
                seen.add((sentence, span))
                if form in ambiguous:
                    found.passed_over[form] += 1
                elif not is_fragment(*around(sentence, span), written[number], language):
                    found.uses[number].append(Use(sentence, span, document.name, unspaced))
                    wanted[number] -= 1
                    if not wanted[number]:
                        del wanted[number]
                    continue
                found.uses[number].append(None)
        if len(found.segments) >= segment_room and not wanted:
            break
    return found
