"""The two corpus tasks: seeded frames from prose, each filled in every format."""

import hashlib
import random
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from fractions import Fraction
from typing import NamedTuple

import polars as pl

from ..limits import MAX_FRAMES_PER_NUMBER
from ..messages import notice, number_text, refuse_if_any, series
from .corpora import Document
from .numerals import Format, UnwritableError
from .prose import WINDOW, natural_uses, numberless_segments, sentences, use_pattern, window
from .schema import Stimulus
from .targets import Span

PSEUDO, REAL = "pseudo_sentence", "real_sentence"
# Frames are drawn from the first so many candidates, so that a large corpus is read only in
# part. The pools do not depend on the other numbers, nor (but for their count) on how many
# frames are asked for, so a larger study holds the frames of a smaller one.
_SEGMENT_POOL = MAX_FRAMES_PER_NUMBER
_USE_POOL = 200


class Frame(NamedTuple):
    before: str
    after: str
    document: str | None


Slot = tuple[str, str]  # a task, and a number as the study writes it
Frames = dict[Slot, list[Frame]]


def frame_item(number: float, index: int) -> int:
    """An item that no other frame has: 30007 is frame 7 of the number 3."""
    if number.is_integer() and 0 <= number < 10**9:
        return int(number) * MAX_FRAMES_PER_NUMBER + index
    hashed = int.from_bytes(hashlib.sha256(number_text(number).encode()).digest()[:8])
    return (10**9 + hashed % (9 * 10**10)) * MAX_FRAMES_PER_NUMBER + index  # at most 15 digits


def stored_frames(stimuli: pl.DataFrame, numbers: Sequence[str]) -> Frames:
    written = {float(Fraction(number)): number for number in numbers}
    rows = stimuli.filter(pl.col("task").is_in([PSEUDO, REAL]), pl.col("text").is_not_null())
    frames: Frames = {}
    for row in rows.unique(["task", "item"]).sort("item").iter_rows(named=True):
        if row["number"] in written:
            text = row["text"]
            frame = Frame(text[: row["span_start"]], text[row["span_stop"] :], row["document"])
            frames.setdefault((row["task"], written[row["number"]]), []).append(frame)
    return frames


def sample_frames(
    documents: Iterator[Document],
    counts: Mapping[Slot, int],
    kept: Frames,
    *,
    seed: int,
    language: str,
    corpus: str,
) -> Frames:
    """For each slot, the frames that are kept and then new ones, up to its count."""
    segments, uses = _gather(documents, counts, language)
    frames: Frames = {}
    faults = []
    for (task, number), count in counts.items():
        # Of Python's generator, only random() is promised to stay the same between versions.
        chance = random.Random(f"{seed}/{task}/{Fraction(number)}").random
        chosen = {frame[:2]: frame for frame in kept.get((task, number), [])}
        candidates, pool = (
            (segments, _SEGMENT_POOL) if task == PSEUDO else (uses[number], _USE_POOL)
        )
        draws = sorted((i // pool, chance(), chance(), i) for i in range(len(candidates)))
        for _, _, place, index in draws:
            if len(chosen) >= count:
                break
            frame = (
                _pseudo_frame(*segments[index], place)
                if task == PSEUDO
                else _real_frame(*uses[number][index], place)
            )
            chosen.setdefault(frame[:2], frame)
        frames[task, number] = list(chosen.values())
        if len(chosen) < count:
            faults.append(
                f"corpus.pseudo asks for {count} stretches of seven words with no number, "
                f"and {len(chosen)} were found"
                if task == PSEUDO
                else f"corpus.real asks for {count} uses of {number}, and {len(chosen)} were found"
            )
    refuse_if_any(
        f"The corpus {corpus} is too small:",
        list(dict.fromkeys(faults)),
        "Ask for fewer (0 leaves the task out), or set corpus.source to a larger corpus.",
    )
    return frames


def _pseudo_frame(words: tuple[str, ...], document: str, chance: float) -> Frame:
    place = 1 + int(chance * WINDOW)
    return Frame(" ".join([*words[:place], ""]), " ".join(["", *words[place:]]), document)


def _real_frame(sentence: str, span: Span, document: str, chance: float) -> Frame:
    return Frame(*window(sentence, span, chance), document)


def _gather(
    documents: Iterator[Document], counts: Mapping[Slot, int], language: str
) -> tuple[list[tuple[tuple[str, ...], str]], dict[str, list[tuple[str, Span, str]]]]:
    """Read until every pool is full, or the corpus ends."""
    segment_room = _SEGMENT_POOL if any(task == PSEUDO for task, _ in counts) else 0
    # One pool to spare, as two uses can give the same window.
    room = {n: (c // _USE_POOL + 1) * _USE_POOL for (task, n), c in counts.items() if task == REAL}
    forms = {form: number for number in room for form in _forms(number, language)}
    pattern = use_pattern(forms)
    segments: dict[tuple[str, ...], str] = {}
    uses: dict[str, dict[tuple[str, Span], str]] = {number: {} for number in room}
    for document in documents:
        for sentence in sentences(document.text):
            if len(segments) < segment_room:
                for words in numberless_segments(sentence, language):
                    segments.setdefault(tuple(words), document.name)
            for span in natural_uses(sentence, pattern, language) if forms else ():
                number = forms[sentence[slice(*span)]]
                if len(uses[number]) < room[number]:
                    uses[number].setdefault((sentence, span), document.name)
        if len(segments) >= segment_room and all(len(uses[n]) >= room[n] for n in room):
            break
    return list(segments.items())[:segment_room], {
        number: [(*use, name) for use, name in found.items()] for number, found in uses.items()
    }


def _forms(number: str, language: str) -> list[str]:
    forms = [number]
    with suppress(UnwritableError):
        forms.append(Format("word", "word", language).write(Fraction(number), "/" in number))
    return forms


def fill_frames(frames: Frames, formats: Sequence[Format], source: str) -> list[Stimulus]:
    stimuli = []
    for task in (PSEUDO, REAL):
        numbers = [number for frame_task, number in frames if frame_task == task]
        for format in formats:
            left_out = []
            for number in numbers:
                value = Fraction(number)
                try:
                    target = format.write(value, "/" in number)
                except UnwritableError:
                    left_out.append(number)
                    continue
                stimuli += [
                    Stimulus(
                        task,
                        "corpus",
                        format.name,
                        float(value),
                        frame_item(float(value), index),
                        text=before + target + after,
                        span_start=len(before),
                        span_stop=len(before) + len(target),
                        source=source,
                        document=document,
                    )
                    for index, (before, after, document) in enumerate(frames[task, number])
                ]
            if left_out:
                notice(f"Left out of {task}: format {format.name} cannot write {series(left_out)}.")
    return stimuli
