"""The edits: what each adds to the states of a prompt's marked tokens."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import torch

from ..stimuli.questions import Prompt
from .prompts import Encoded
from .spans import Centroids, project, random_basis

DOSES = (-2, -1, 1, 2)  # in standard deviations
RANDOM_DOSES = (-2, 2)
# For the forecast: how many of the question's own edits a pair gets, and any prompt.
PAIR_EDITS, LONE_EDITS = 7, 2 + len(DOSES) + len(RANDOM_DOSES)


class Edit(NamedTuple):
    name: str
    added: torch.Tensor  # [sequences, marked tokens, width], or one vector for all
    has_donor: bool = True
    task: str | None = None
    dose: int | None = None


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


class Frame:
    """The edits of one frame, fitted to the question's other frames."""

    def __init__(
        self, own: Centroids | None, at_input: Centroids | None, key: Sequence[object]
    ) -> None:
        """There are no centroids if there is no other frame. `key` seeds the random controls."""
        self.own, self.at_input, self.key = own, at_input, key
        self._random: dict[tuple[str, int], torch.Tensor] = {}

    def random(self, name: str, like: torch.Tensor) -> torch.Tensor:
        rank, width = like.shape
        if (name, rank) not in self._random:
            self._random[name, rank] = random_basis(rank, width, *self.key, name)
        return self._random[name, rank]

    def swaps(self, difference: torch.Tensor, numbers: tuple[float, float]) -> Iterator[Edit]:
        """`difference` is the donor's state less the base's, whose `numbers` these are."""
        yield Edit("whole", difference)
        if self.own is None or self.at_input is None:
            return
        own = project(difference, self.own.span)
        yield Edit("own", own)
        yield Edit("complement", difference - own)
        if len(set(self.own.numbers.tolist()) - set(numbers)) > 1:
            yield Edit("heldout", project(difference, self.own.span_without(numbers)))
        yield Edit("magnitude", project(difference, self.own.line))
        yield Edit("input", project(difference, self.at_input.span))
        yield self._control("random", difference, self.own.span)

    def along(self, name: str, difference: torch.Tensor, basis: torch.Tensor) -> Iterator[Edit]:
        """A swap within a user's own directions, and its control."""
        yield Edit(name, project(difference, basis))
        yield self._control(f"{name}_random", difference, basis)

    def _control(self, name: str, difference: torch.Tensor, basis: torch.Tensor) -> Edit:
        # Projecting the difference on the random subspace would still point towards the donor.
        return Edit(name, difference @ basis.T @ self.random(name, basis))

    def without_donor(self, state: torch.Tensor) -> Iterator[Edit]:
        if self.own is None:
            return
        span, step = self.own.span, self.own.step
        for name, basis in (("erase", span), ("erase_random", self.random("erase", span))):
            yield Edit(name, project(self.own.mean - state, basis), has_donor=False)
        astray = self.random("steer", step[None])[0] * step.norm()
        for name, vector, doses in (("steer", step, DOSES), ("steer_random", astray, RANDOM_DOSES)):
            for dose in doses:
                yield Edit(name, dose * vector, has_donor=False, dose=dose)
