"""A question's numbers in frames that ask nothing, for the edit `context_free`."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..stimuli.questions import Prompt
from .passes import Runner, read_vectors
from .prompts import Encoded, Ids
from .spans import Centroids
from .tokens import Splitter, Target

# The number follows each. Part of the edit: raise its version with any change.
NEUTRAL_FRAMES = (
    "Green of the slowly",
    "Window but under cloud",
    "It river softly with",
    "Paper if yellow the",
    "Very stone although bread",
)
_MOST_TOKENS = 6  # of a frame, so that it fits any model


class NeutralFrame(NamedTuple):
    before: Ids
    after: Ids


def neutral_frames(splitter: Splitter) -> list[NeutralFrame]:
    """Those that the model can read. An unknown word asks nothing either, and may stay.

    In a chat, the frame and its number are the user's turn.
    """
    frames = []
    for text in NEUTRAL_FRAMES:
        try:
            wrapped, (start, *_) = splitter.wrap(text)
            [pieces] = splitter.split([wrapped])
            first = sum(stop <= start for _, stop in pieces.offsets) if start else 0
            last = sum(begin < start + len(text) for begin, _ in pieces.offsets)
            before, after = pieces.ids[: min(last, first + _MOST_TOKENS)], pieces.ids[last:]
            splitter.check_embedded(before + after)
        except Exception:  # the tokenizer's own code, where it has no unknown token
            continue
        frames.append(NeutralFrame((*splitter.before, *before), (*after, *splitter.after)))
    return frames


def neutral_spans(
    runner: Runner,
    frames: Sequence[NeutralFrame],
    encoded: Mapping[Prompt, Encoded],
    layers: Sequence[int],
    pooling: str,
) -> dict[int, np.ndarray]:
    """For each layer, the span of the numbers' centroids.

    The marks' own tokens are put in the frames, and not their text. So any format, language and
    spacing is held, and the control differs from the question in its context alone.
    """
    marks: dict[float, dict[Ids, None]] = defaultdict(dict)
    for prompt, tokens in encoded.items():
        marks[prompt.number][tokens.sequences[0][tokens.marks[0].start : tokens.marks[0].stop]] = (
            None
        )
    numbers, targets = [], []
    for number, spellings in marks.items():
        for turn, (before, after) in enumerate(frames):
            mark = list(spellings)[turn % len(spellings)]
            stop = len(before) + len(mark)
            read = range(stop - 1 if pooling == "last" else len(before), stop)
            numbers.append(number)
            targets.append(Target((*before, *mark, *after), read, []))
    vectors = read_vectors(runner, targets, layers)
    return {at: Centroids(numbers, own).span for at, own in zip(layers, vectors, strict=True)}
