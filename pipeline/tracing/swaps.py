"""What a trace asks for: pairs of prompts, and the sites where a base gets its donor's values."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...analyses.tracing.names import LENS
from ..forward.prompts import Encoded, Slot

# Each position is a bit, as one token can be both marked and the last before the blank.
BITS = {"mark": 1, "blank": 2, "rest": 4}


class Swap(NamedTuple):
    component: str
    position: str
    places: tuple[tuple[int, int | None], ...]  # each a block, and for `head` which one

    @property
    def table(self) -> str:
        """The component whose stored activations it uses."""
        return {"head": "attention", LENS: "state"}.get(self.component, self.component)


UNEDITED = Swap("state", "blank", ())


@dataclass(frozen=True, eq=False)
class Pair:
    """Two prompts that are encoded on the same choices."""

    base: Encoded
    donor: Encoded

    @cached_property
    def positions(self) -> list[str]:
        """Those at which each token of the base has its counterpart in the donor."""
        base, donor = self.base, self.donor
        if _answers(base) != _answers(donor):
            return []
        if [*map(len, base.marks)] != [*map(len, donor.marks)]:
            return ["blank"]
        same = base.marks == donor.marks and blanks(base) == blanks(donor)
        same = same and [*map(len, base.sequences)] == [*map(len, donor.sequences)]
        return [*BITS] if same else ["mark", "blank"]

    def alignment(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each sequence: its tokens' positions as bits, and their places in the donor's."""
        found = []
        for index, (own, other) in enumerate(
            zip(blanks(self.base), blanks(self.donor), strict=True)
        ):
            count = len(self.base.sequences[index])
            bits, places = np.zeros(count, np.uint8), np.zeros(count, np.int64)
            spans = {"blank": (own, other)}
            if "mark" in self.positions:
                spans["mark"] = self.base.marks[index], self.donor.marks[index]
            for position, (ours, theirs) in spans.items():
                bits[ours] |= BITS[position]
                places[ours] = theirs
            if "rest" in self.positions:
                bits[bits == 0], places = BITS["rest"], np.arange(count)
            found.append((bits, places))
        return found


def deciding_slots(prompt: Encoded) -> list[Slot]:
    """A token that all choices share, such as a space, adds the same to each score."""
    return [
        slot
        for slot in prompt.slots
        if len(slot.choices) < prompt.n_choices or (slot.tokens != slot.tokens[0]).any()
    ]


def blanks(prompt: Encoded) -> list[range]:
    """For each sequence, where the answer is read. One of several tokens is read on its own too."""
    if prompt.fills is None:
        start = min(slot.position for slot in deciding_slots(prompt))
        return [range(start, len(ids)) for ids in prompt.sequences]
    start = min(slot.position for slot in prompt.slots)
    return [range(start, start + len(fill)) for fill in prompt.fills]


def _answers(prompt: Encoded) -> list[tuple[int, ...]]:
    """The tokens of the answer that each sequence holds."""
    if prompt.fills is not None:
        return prompt.fills
    spans = zip(prompt.sequences, blanks(prompt), strict=True)
    return [ids[blank.start + 1 :] for ids, blank in spans]
