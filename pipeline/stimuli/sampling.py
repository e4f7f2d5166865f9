"""The two corpus tasks: seeded frames from prose, each filled in every format."""

import hashlib
import random
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import polars as pl

from ..limits import MAX_FRAMES_PER_NUMBER
from ..messages import InputError, counted, notice, number_text, refuse_if_any, series
from .candidates import Candidates, gather, written_forms
from .corpora import BUILTIN_NAME, Document
from .numerals import Format, UnwritableError
from .prose import WINDOW, is_fragment, other_senses, window
from .schema import Stimulus
from .unspaced import LANGUAGES, unspaced_window

PSEUDO, REAL = "pseudo_sentence", "real_sentence"
RULES = 2  # the version of what counts as a use of a number; stored with the frames' provenance
# Frames are drawn from the first so many candidates, so that a large corpus is read only in
# part. A pool does not depend on the other numbers, and asking for more frames only adds pools,
# so a larger study holds the frames of a smaller one.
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


def predates_rules(corpus: Mapping[str, Any] | None) -> bool:
    """Whether release 0.1.0 sampled the frames of this provenance, and they are not checked yet."""
    return bool(corpus and corpus.get("source") != BUILTIN_NAME and "rules" not in corpus)


def may_hold_false_uses(frames: Frames, language: str) -> bool:
    """Release 0.1.0 took pieces of longer numbers, and articles such as "un", for uses."""
    real = [(written_forms(n, language), own) for (task, n), own in frames.items() if task == REAL]
    return any(
        set(forms).intersection(other_senses(language))
        or is_fragment(before, after, forms, language)
        for forms, own in real
        for before, after, _ in own
    )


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
    segment_room = _SEGMENT_POOL if any(task == PSEUDO for task, _ in counts) else 0
    # One pool to spare, as two uses can give the same window.
    room = {n: (c // _USE_POOL + 1) * _USE_POOL for (task, n), c in counts.items() if task == REAL}
    found = gather(documents, segment_room, room, language)
    segments = list(found.segments.items())[:segment_room]
    frames: Frames = {}
    faults, words = [], Counter[str]()
    for (task, number), count in counts.items():
        # Of Python's generator, only random() is promised to stay the same between versions.
        chance = random.Random(f"{seed}/{task}/{Fraction(number)}").random
        chosen = {frame[:2]: frame for frame in kept.get((task, number), [])}
        candidates, pool = (
            (segments, _SEGMENT_POOL) if task == PSEUDO else (found.uses[number], _USE_POOL)
        )
        draws = sorted((i // pool, chance(), chance(), i) for i in range(len(candidates)))
        for _, _, place, index in draws:
            if len(chosen) >= count:
                break
            if task == PSEUDO:
                frame = _pseudo_frame(*segments[index], place)
                chosen.setdefault(frame[:2], frame)
            elif use := found.uses[number][index]:
                cut = (unspaced_window if use.unspaced else window)(use.sentence, use.span, place)
                if cut not in chosen and (form := use.sentence[slice(*use.span)]) != number:
                    words[form] += 1
                chosen.setdefault(cut, Frame(*cut, use.document))
        frames[task, number] = list(chosen.values())
        if len(chosen) < count:
            faults.append(
                f"corpus.pseudo asks for {count} stretches of seven words with no number, "
                f"and {len(chosen)} were found"
                if task == PSEUDO
                else f"corpus.real asks for {count} uses of {number}, and {len(chosen)} were found"
            )
    _note_words(corpus, found, words if not language.startswith("en") else Counter())
    if faults and 2 * found.unspaced > found.documents:
        _refuse_unspaced(corpus, language, len(segments), counts)
    refuse_if_any(
        f"The corpus {corpus} is too small:",
        list(dict.fromkeys(faults)),
        "Ask for fewer (0 leaves the task out), or set corpus.source to a larger corpus.",
    )
    return frames


def _pseudo_frame(words: tuple[str, ...], document: str, chance: float) -> Frame:
    place = 1 + int(chance * WINDOW)
    return Frame(" ".join([*words[:place], ""]), " ".join(["", *words[place:]]), document)


def _note_words(corpus: str, found: Candidates, taken: Counter[str]) -> None:
    if found.passed_over:
        notice(
            f"{corpus}: these are as often an article or another word as a number, so only their "
            f"digits count as uses: {series(found.passed_over)}."
        )
    if taken:
        notice(
            f"{corpus}: {counted(taken.total(), 'frame comes', 'frames come')} from number words "
            f"({series(taken)}), which may have other senses. `numgeom stimuli` shows the frames."
        )


def _refuse_unspaced(corpus: str, language: str, segments: int, counts: Mapping[Slot, int]) -> None:
    """Name the real cause of too few frames, where a larger corpus would not help."""
    heading = f"The corpus {corpus} is text without spaces between its words"
    otherwise = "Or put spaces between the words, or bring the sentences as a table."
    if language.split("_")[0] not in LANGUAGES:
        raise InputError(
            f"{heading}, which cannot be sampled unless the study's language is one of "
            f"{series(LANGUAGES)}. Set `language` if it is. {otherwise}"
        )
    if any(task == PSEUDO and count > segments for (task, _), count in counts.items()):
        raise InputError(
            f"{heading}, so pseudo sentences cannot be sampled: a number might land inside a word. "
            f"Set corpus.pseudo = 0. {otherwise}"
        )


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
                        number_name=format.name_of(value),
                        cycle=format.cycle,
                    )
                    for index, (before, after, document) in enumerate(frames[task, number])
                ]
            if left_out:
                notice(f"Left out of {task}: format {format.name} cannot write {series(left_out)}.")
    return stimuli
