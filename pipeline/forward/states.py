"""The unedited states of prompts: what edits are made from, and where edited passes begin."""

from collections.abc import Sequence

import torch

from .passes import Runner, read_vectors
from .prompts import Encoded
from .tokens import Target


class States:
    """A table for each layer. Tokens that must have equal states share a row, computed once."""

    def __init__(
        self,
        runner: Runner,
        prompts: Sequence[Encoded],
        layers: Sequence[int],
        *,
        marks_only: bool = False,
    ) -> None:
        # For each prompt and each of its sequences, the row of each position that has one.
        self.rows: dict[Encoded, list[dict[int, int]]] = {}
        known: dict[tuple[tuple[int, ...], int], int] = {}
        targets: list[Target] = []
        for prompt in prompts:
            self.rows[prompt] = []
            for ids, mark in zip(prompt.sequences, prompt.marks, strict=True):
                rows = {}
                for position in mark if marks_only else range(len(ids)):
                    seen = ids[: position + 1] if prompt.fills is None else ids
                    rows[position] = known.setdefault((seen, position), len(known))
                    if len(known) > len(targets):
                        targets.append(Target(ids, range(position, position + 1), []))
                self.rows[prompt].append(rows)
        vectors = torch.from_numpy(read_vectors(runner, targets, layers))
        self.layers = dict(zip(layers, vectors, strict=True))

    def of_mark(self, prompt: Encoded, layer: int) -> torch.Tensor:
        """[sequences, marked tokens, width]; a causal model's sequences count as one."""
        count = 1 if prompt.fills is None else len(prompt.sequences)
        rows = [[self.rows[prompt][i][place] for place in prompt.marks[i]] for i in range(count)]
        return self.layers[layer][torch.tensor(rows)]
