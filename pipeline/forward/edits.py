"""Pairing prompts with donors, and giving each edit the subspaces that it needs."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from ...analyses.edits.declaration import Subspaces
from ..stimuli.questions import Prompt
from .prompts import Encoded
from .spans import Centroids, random_basis, seed_of


def choose_donors(encoded: Mapping[Prompt, Encoded]) -> dict[Prompt, Prompt]:
    """For one question in one format: the same frame with another number.

    The frames take turns over the other numbers, so that N numbers in N - 1 frames give each
    ordered pair once. A pair that no edit could tell apart, or line up, is left out.
    """
    frames, donors = _by_frame(encoded), {}
    for f, frame in enumerate(frames.values()):
        others = len(frame) - 1
        for i, base in enumerate(frame if others else []):
            donor = frame[(i + 1 + (i + f * others // len(frames)) % others) % len(frame)]
            if base.correct != donor.correct and encoded[base].lines_up_with(encoded[donor]):
                donors[base] = donor
    return donors


def choose_thirds(
    encoded: Mapping[Prompt, Encoded], donors: Mapping[Prompt, Prompt], seed: int
) -> dict[Prompt, Prompt]:
    """For each pair, a random third number of its frame, whose answer is not the donor's.

    It has the base's answer only where no other is left, as in a question of yes or no.
    """
    frames, thirds = _by_frame(encoded), {}
    for base, donor in donors.items():
        frame = frames[base.item]
        rng = np.random.default_rng(
            seed_of(seed, base.question, base.format, base.item, base.number)
        )
        for third in (frame[place] for place in rng.permutation(len(frame))):
            is_wrong = third.number != base.number and third.correct != donor.correct
            if is_wrong and encoded[base].lines_up_with(encoded[third]):
                thirds[base] = third
                if third.correct != base.correct:
                    break
    return thirds


def _by_frame(prompts: Iterable[Prompt]) -> dict[int, list[Prompt]]:
    frames: dict[int, list[Prompt]] = defaultdict(list)
    for prompt in sorted(prompts, key=lambda prompt: (prompt.item, prompt.number)):
        frames[prompt.item].append(prompt)
    return frames


def fit_subspaces(
    numbers: np.ndarray, states: np.ndarray, at_input: np.ndarray, key: Sequence[object]
) -> Subspaces:
    """For one frame, from the prompts of the other frames. `key` seeds the random controls.

    What cannot be fitted, or depends on the prompt, is None. An edit that needs it must not be run.
    """

    @cache
    def random(name: str, rank: int) -> np.ndarray:
        return random_basis(rank, states.shape[1], *key, name)

    lacking: Any = None
    own, first = (
        Centroids(numbers, rows) if len(set(numbers)) > 1 else lacking
        for rows in (states, at_input)
    )
    return Subspaces(own, first, lacking, random, lacking, lacking, lacking)
