"""What the edits of one question at one layer are made from, and the states that they give."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np

from ...analyses.edits.declaration import Edit, Mark, Needs, NumberStates, Subspaces
from ..stimuli.questions import Prompt
from .edits import fit_subspaces
from .number_states import StateTable
from .spans import seed_of

StateOf = Callable[[Prompt, int], np.ndarray]  # a mark's [sequences, tokens, width] at a layer


class Design(NamedTuple):
    """Of one question in one format: what is the same at every layer."""

    prompts: Sequence[Prompt]  # frame by frame
    donors: Mapping[Prompt, Prompt]
    thirds: Mapping[Prompt, Prompt]
    cycle: int | None
    pooling: str
    seed: int


class Materials:
    def __init__(
        self, design: Design, layer: int, state_of: StateOf, neutral: np.ndarray | None
    ) -> None:
        self._design, self._layer, self._state_of, self._neutral = design, layer, state_of, neutral
        prompts, last = design.prompts, slice(-1 if design.pooling == "last" else 0, None)
        self._key = design.seed, prompts[0].question, prompts[0].format, layer
        self._numbers, self._items = np.array([(p.number, p.item) for p in prompts]).T
        self.pooled, self._at_input = (
            np.stack([state_of(prompt, at)[0, last].mean(0) for prompt in prompts])
            for at in (layer, 0)
        )
        self._table = cache(self._make_table)
        # Prompts come frame by frame.
        self._of_frame = lru_cache(maxsize=1)(self._fit)
        self._by_number = lru_cache(maxsize=4)(self._other_frames)

    def edited(
        self, prompt: Prompt, edits: Sequence[Edit], given: np.ndarray | None
    ) -> Iterator[tuple[Edit, float | None, np.ndarray]]:
        """Each edit that the prompt allows, with each of its doses and the state of the mark."""
        base, donor, third = (
            own and Mark(own.number, self._state_of(own, self._layer).astype(np.float64))
            for own in (prompt, self._design.donors.get(prompt), self._design.thirds.get(prompt))
        )
        assert base is not None
        subspaces = self._of_frame(prompt.item)
        more: dict[str, Any] = {"given": given, "neutral": self._neutral, "third": third}
        if any(Needs.NUMBER_STATES in edit.needs for edit in edits):
            more["by_number"] = self._by_number(prompt.item, base.state.shape[1])
        subspaces = subspaces._replace(**more)
        parts = {
            Needs.DONOR: donor,
            Needs.OTHER_FRAMES: subspaces.own,
            Needs.TASK: given,
            Needs.THIRD: third,
            Needs.NEUTRAL: subspaces.neutral,
            Needs.NUMBER_STATES: subspaces.by_number,
        }
        lacking = [need for need, part in parts.items() if part is None]
        for edit in (edit for edit in edits if not any(need in edit.needs for need in lacking)):
            other = donor if donor and Needs.DONOR in edit.needs else base
            if (added := edit.added(base, other, subspaces)) is None:
                continue
            for dose in edit.doses or [None]:
                yield edit, dose, base.state + (added if dose is None else dose * added)

    def _fit(self, item: int) -> Subspaces:
        others = self._items != item
        states = self.pooled[others], self._at_input[others]
        return fit_subspaces(self._numbers[others], *states, (*self._key, item))

    def _other_frames(self, item: int, tokens: int) -> NumberStates | None:
        seed = seed_of(*self._key, item, "order")
        return self._table(tokens).without_frame(item, self._design.cycle, seed)

    def _make_table(self, tokens: int) -> StateTable:
        marks = {prompt: self._state_of(prompt, self._layer)[0] for prompt in self._design.prompts}
        marks = {prompt: state for prompt, state in marks.items() if len(state) == tokens}
        return StateTable([p.number for p in marks], [p.item for p in marks], [*marks.values()])
