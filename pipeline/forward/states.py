"""The unedited states of prompts: what edits are made from, and where edited passes begin."""

from collections.abc import Sequence

import torch

from .passes import Runner, read_vectors
from .prompts import Encoded
from .tokens import Target


class Sites:
    """Numbers each distinct state of some prompts, so that it is computed and kept once."""

    def __init__(self, prompts: Sequence[Encoded], *, marks_only: bool) -> None:
        self.targets: list[Target] = []
        # For each prompt and each of its sequences, the site of each position that has one.
        self.rows: dict[Encoded, list[dict[int, int]]] = {}
        known: dict[tuple[tuple[int, ...], int], int] = {}
        for prompt in prompts:
            self.rows[prompt] = []
            for ids, mark in zip(prompt.sequences, prompt.marks, strict=True):
                rows = {}
                for position in mark if marks_only else range(len(ids)):
                    seen = ids[: position + 1] if prompt.fills is None else ids
                    rows[position] = known.setdefault((seen, position), len(known))
                    if len(known) > len(self.targets):
                        self.targets.append(Target(ids, range(position, position + 1), []))
                self.rows[prompt].append(rows)


class States:
    def __init__(self, runner: Runner, sites: Sites, layers: Sequence[int]) -> None:
        self.rows = sites.rows
        vectors = torch.from_numpy(read_vectors(runner, sites.targets, layers))
        self.layers = dict(zip(layers, vectors, strict=True))

    def of_mark(self, prompt: Encoded, layer: int) -> torch.Tensor:
        """[sequences, marked tokens, width]; a causal model's sequences count as one."""
        count = 1 if prompt.fills is None else len(prompt.sequences)
        rows = [[self.rows[prompt][i][place] for place in prompt.marks[i]] for i in range(count)]
        return self.layers[layer][torch.tensor(rows)]
