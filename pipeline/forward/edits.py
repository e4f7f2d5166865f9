"""Pairing prompts with donors, and giving each edit the subspaces that it needs."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import chain
from typing import Any

import numpy as np

from ...analyses.edits.declaration import Subspaces
from ..stimuli.questions import Prompt
from .frames import by_frame, partners, right_answers, surroundings
from .prompts import Encoded
from .spans import Centroids, random_basis, seed_of


def choose_donors(
    encoded: Mapping[Prompt, Encoded], *, lined_up: bool = True
) -> dict[Prompt, Prompt]:
    """For one question in one format: the same frame and text, with another number.

    The frames take turns over the other numbers, so that N numbers in N - 1 frames give each
    ordered pair once. A pair that no edit could tell apart is left out, and so is one whose marks
    differ in length, unless `lined_up` is false.
    """
    frames, causal, donors = by_frame(encoded), is_causal(encoded), {}
    for f, (frame, groups) in enumerate(zip(frames, partners(frames, causal), strict=True)):
        for base, group in zip(frame, groups, strict=True):
            if not (others := len(group) - 1):
                continue
            i = bisect_left(group, base.number, key=lambda prompt: prompt.number)
            donor = group[(i + 1 + (i + f * others // len(frames)) % others) % len(group)]
            if (
                right_answers(base) != right_answers(donor)
                and _ask_the_same(base, donor, causal)
                and (not lined_up or _line_up(encoded, base, donor))
            ):
                donors[base] = donor
    return donors


def choose_thirds(
    encoded: Mapping[Prompt, Encoded], donors: Mapping[Prompt, Prompt], seed: int
) -> dict[Prompt, Prompt]:
    """For each pair, a random third from where the donor came, whose answer is not the donor's.

    It has the base's answer only where no other is left, as in a question of yes or no.
    """
    frames, thirds = by_frame(encoded), {}
    groups = chain.from_iterable(partners(frames, is_causal(encoded)))
    for base, group in zip(chain.from_iterable(frames), groups, strict=True):
        if (donor := donors.get(base)) is None:
            continue
        rng = np.random.default_rng(
            seed_of(seed, base.question, base.format, base.item, base.number)
        )
        own, donors_own = right_answers(base), right_answers(donor)
        for third in (group[place] for place in rng.permutation(len(group))):
            is_wrong = third.number != base.number and right_answers(third) != donors_own
            if is_wrong and _line_up(encoded, base, third):
                thirds[base] = third
                if right_answers(third) != own:
                    break
    return thirds


def unlike_pairs(
    encoded: Mapping[Prompt, Encoded], donors: Mapping[Prompt, Prompt]
) -> list[tuple[Prompt, Prompt]]:
    """Those that the model can tell apart by more than the mark."""
    causal = is_causal(encoded)
    return [p for p in donors.items() if surroundings(p[0], causal) != surroundings(p[1], causal)]


def is_causal(encoded: Mapping[Prompt, Encoded]) -> bool:
    return all(tokens.fills is None for tokens in encoded.values())


def _ask_the_same(base: Prompt, donor: Prompt, causal: bool) -> bool:
    """Two prompts that share neither their text nor their choices have nothing to compare."""
    same_text = surroundings(base, causal) == surroundings(donor, causal)
    return same_text or set(base.choices) == set(donor.choices)


def _line_up(encoded: Mapping[Prompt, Encoded], base: Prompt, other: Prompt) -> bool:
    ours, theirs = encoded[base], encoded[other]
    if base.choices == other.choices:
        return ours.lines_up_with(theirs)
    return len(ours.marks[0]) == len(theirs.marks[0])  # edits give both the same choices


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
