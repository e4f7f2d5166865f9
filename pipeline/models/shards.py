"""Reading safetensors shards piece by piece.

The library's own reader maps a shard into memory, where each page that was touched stays part
of the process: half a gigabyte for each block of a 7B model.
"""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import torch

from ..messages import InputError
from ..study.model_folders import read_header

_DTYPES = {
    "F64": torch.float64,
    "F32": torch.float32,
    "F16": torch.float16,
    "BF16": torch.bfloat16,
    "I64": torch.int64,
    "I32": torch.int32,
    "U8": torch.uint8,
    "BOOL": torch.bool,
}
_PIECE_BYTES = 1 << 22  # small enough to be converted while it is still in the cache


class Stored(NamedTuple):
    file: Path
    offset: int
    dtype: torch.dtype
    shape: tuple[int, ...]


def list_tensors(files: Sequence[Path]) -> dict[str, Stored]:
    tensors = {}
    for file in files:
        header, start = read_header(file)
        for name, entry in header.items():
            if entry["dtype"] in _DTYPES:
                offset = start + entry["data_offsets"][0]
                tensors[name] = Stored(file, offset, _DTYPES[entry["dtype"]], tuple(entry["shape"]))
    return tensors


def read_into(target: torch.Tensor, stored: Stored, first: int = 0) -> None:
    """Fill `target` from the tensor's values, starting at value `first`, in the target's dtype."""
    values, size = target.view(-1), stored.dtype.itemsize
    piece = torch.empty(min(_PIECE_BYTES, len(values) * size), dtype=torch.uint8)
    with stored.file.open("rb") as stream:
        stream.seek(stored.offset + first * size)
        for part in values.split(_PIECE_BYTES // size):
            raw = piece[: len(part) * size]
            if stream.readinto(raw.numpy().data) != len(raw):
                raise InputError(f"{stored.file} was cut short while it was read.")
            part.copy_(raw.view(stored.dtype))


def read_rows(target: torch.Tensor, stored: Stored, rows: Sequence[int]) -> None:
    for place, row in enumerate(rows):
        if not 0 <= row < stored.shape[0]:
            raise IndexError(f"token {row} is not among the model's {stored.shape[0]}")
        read_into(target[place], stored, row * math.prod(stored.shape[1:]))
