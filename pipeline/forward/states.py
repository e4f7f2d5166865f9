"""The unedited states of prompts: what edits are made from, and where edited passes begin."""

from collections.abc import Iterable, Sequence

import torch

from .passes import Runner, read_vectors
from .prompts import Encoded, Ids
from .tokens import Target


class Tokens:
    """Gives each token a row. Tokens that must have equal activations share one."""

    def __init__(self, prompts: Iterable[Encoded] = (), *, marks_only: bool = False) -> None:
        # For each prompt and each of its sequences, the row of each position that has one.
        self.rows: dict[Encoded, list[dict[int, int]]] = {}
        self.targets: list[Target] = []  # one for each row
        self._known: dict[tuple[Ids, int], int] = {}
        self._marks_only = marks_only
        for prompt in prompts:
            self.add(prompt)

    def add(self, prompt: Encoded) -> None:
        if prompt not in self.rows:
            self.rows[prompt] = [
                {
                    place: self._row(ids, place, causal=prompt.fills is None)
                    for place in (mark if self._marks_only else range(len(ids)))
                }
                for ids, mark in zip(prompt.sequences, prompt.marks, strict=True)
            ]

    def _row(self, ids: Ids, place: int, *, causal: bool) -> int:
        row = self._known.setdefault((ids[: place + 1] if causal else ids, place), len(self._known))
        if row == len(self.targets):
            self.targets.append(Target(ids, range(place, place + 1), []))
        return row


class States:
    """A table for each layer, with the rows of `Tokens`."""

    def __init__(
        self,
        runner: Runner,
        prompts: Sequence[Encoded],
        layers: Sequence[int],
        *,
        marks_only: bool = False,
    ) -> None:
        tokens = Tokens(prompts, marks_only=marks_only)
        self.rows = tokens.rows
        vectors = torch.from_numpy(read_vectors(runner, tokens.targets, layers))
        self.layers = dict(zip(layers, vectors, strict=True))

    def of_mark(self, prompt: Encoded, layer: int) -> torch.Tensor:
        """[sequences, marked tokens, width]; a causal model's sequences count as one."""
        count = 1 if prompt.fills is None else len(prompt.sequences)
        rows = [[self.rows[prompt][i][place] for place in prompt.marks[i]] for i in range(count)]
        return self.layers[layer][torch.tensor(rows)]
