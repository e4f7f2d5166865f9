"""Keys and values of tokens that were run before, which later tokens attend to at no cost."""

from typing import Any

import numpy as np
import torch
from transformers import DynamicCache

# For each block, its keys and its values: [tokens, heads, width of a head].
Past = dict[int, tuple[torch.Tensor, ...]]


class Recording(DynamicCache):
    """Copies the keys and values of some tokens of a batch to rows of a `Past`."""

    def __init__(
        self, past: Past, size: int, rows: np.ndarray, places: np.ndarray, first_block: int = 0
    ) -> None:
        super().__init__()
        self._past, self._size, self._first_block = past, size, first_block
        self._rows, self._places = torch.from_numpy(rows), torch.from_numpy(places)

    def update(self, key_states: Any, value_states: Any, layer_idx: int, *_: Any, **__: Any) -> Any:
        if layer_idx >= self._first_block:
            device, length = key_states.device, key_states.shape[2]
            rows, places = self._rows.to(device), self._places.to(device)
            new = [own[places // length, :, places % length] for own in (key_states, value_states)]
            if layer_idx not in self._past:
                self._past[layer_idx] = tuple(n.new_zeros(self._size, *n.shape[1:]) for n in new)
            for table, own in zip(self._past[layer_idx], new, strict=True):
                table[rows] = own
        return key_states, value_states


class Recalling(DynamicCache):
    """Puts rows of a `Past` before each sequence of a batch. It keeps nothing that it is shown."""

    def __init__(self, past: Past, rows: np.ndarray) -> None:
        """`rows` is [sequences, earlier tokens]."""
        super().__init__()
        self._past, self._rows = past, torch.from_numpy(rows)

    def update(self, key_states: Any, value_states: Any, layer_idx: int, *_: Any, **__: Any) -> Any:
        self._rows = self._rows.to(key_states.device)
        return tuple(
            torch.cat([table[self._rows].transpose(1, 2), new], dim=2)
            for table, new in zip(self._past[layer_idx], (key_states, value_states), strict=True)
        )

    def get_seq_length(self, layer_idx: int = 0) -> int:
        return self._rows.shape[1]
