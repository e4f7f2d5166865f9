"""Pairing prompts with donors, and giving each edit the subspaces that it needs."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from ...analyses.edits.declaration import Subspaces
from ..stimuli.questions import Prompt
from .prompts import Encoded
from .spans import Centroids, random_basis


def choose_donors(encoded: Mapping[Prompt, Encoded]) -> dict[Prompt, Prompt]:
    """For one question in one format: the same frame with another number.

    The frames take turns over the other numbers, so that N numbers in N - 1 frames give each
    ordered pair once. A pair that no edit could tell apart, or line up, is left out.
    """
    frames: dict[int, list[Prompt]] = defaultdict(list)
    for prompt in sorted(encoded, key=lambda prompt: (prompt.item, prompt.number)):
        frames[prompt.item].append(prompt)
    donors = {}
    for f, frame in enumerate(frames.values()):
        others = len(frame) - 1
        for i, base in enumerate(frame if others else []):
            donor = frame[(i + 1 + (i + f * others // len(frames)) % others) % len(frame)]
            if base.correct != donor.correct and encoded[base].lines_up_with(encoded[donor]):
                donors[base] = donor
    return donors


def fit_subspaces(
    numbers: np.ndarray, states: np.ndarray, at_input: np.ndarray, key: Sequence[object]
) -> Subspaces:
    """For one frame, from the prompts of the other frames. `key` seeds the random controls.

    What cannot be fitted is None, and an edit that needs it must not be run.
    """

    @cache
    def random(name: str, rank: int) -> np.ndarray:
        return random_basis(rank, states.shape[1], *key, name)

    lacking: Any = None
    if len(set(numbers)) < 2:
        return Subspaces(lacking, lacking, lacking, random)
    return Subspaces(Centroids(numbers, states), Centroids(numbers, at_input), lacking, random)
