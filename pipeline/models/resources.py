"""Choosing the device, the dtype and the batch, and saying what a run will cost."""

import gc
import math
import shutil
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import torch

from ..messages import InputError, size_text
from ..study.models import ModelSpec
from .architecture import Architecture
from .memory import available_memory
from .precision import PIECE_VALUES

_LIBRARY_BYTES = 550e6  # Python, torch, transformers and Arrow
_BATCH_TOKENS = {"cpu": 2048, "mps": 4096, "cuda": 16384}
_LEAST_BATCH_TOKENS = 128
# A chunk is what a crash can lose: about three minutes on a laptop's processor, or on a GPU.
_CHUNK_FLOPS = {"cpu": 20e12, "mps": 100e12, "cuda": 1000e12}
_CHUNK_BYTES = 160e6
_STREAMED_CHUNK_BYTES = 480e6  # each chunk reads all weights again, so fewer are better
_STORED_SHARE = 0.9  # of a float32's bytes, after compression
_CARD_SHARE = 0.85  # of a card's free memory, for weights
_WAYS = (False, True)  # held, then streamed


@dataclass(frozen=True)
class Budget:
    device: str
    dtype: str
    streamed: bool
    batch_tokens: int
    chunk_tokens: int
    chunk_rows: int
    memory: float  # the expected peak on the host, in bytes
    direct: bool = False  # held weights go from disk to the card, as the host lacks room for them

    def probe_depth(self, architecture: Architecture, deepest: int) -> int:
        """How many blocks the shortcuts are tried on. Streamed, each try reads them from disk."""
        return max(1, architecture.varied_depth if self.streamed else deepest)


def pick_device(spec: ModelSpec) -> str:
    available = {
        "cuda": torch.cuda.is_available(),
        "mps": torch.backends.mps.is_available(),
        "cpu": True,
    }
    wanted = spec.settings.device
    if wanted == "auto":
        return next(kind for kind, there in available.items() if there)
    kind, _, card = wanted.partition(":")
    if not available[kind] or (card and int(card) >= torch.cuda.device_count()):
        raise InputError(f'{spec.name}: there is no device {wanted} here. Set device = "auto".')
    return wanted


def _free_on_card(device: str) -> float:
    """An earlier model's memory counts as taken until it is collected and handed back."""
    gc.collect()
    if device.startswith("mps"):
        torch.mps.empty_cache()
        return torch.mps.recommended_max_memory() - torch.mps.driver_allocated_memory()
    torch.cuda.empty_cache()
    return torch.cuda.mem_get_info(device)[0]


def emulates_bfloat16(device: str) -> bool:
    """Cards before Ampere, such as the T4 and the V100, have fast products in float16 alone."""
    return device.startswith("cuda") and torch.cuda.get_device_capability(device) < (8, 0)


def choose_dtype(spec: ModelSpec, parameters: int) -> str:
    """For a study that leaves it open: float32, unless a CUDA card is too small for that."""
    device = pick_device(spec)
    if not device.startswith("cuda") or 4.2 * parameters <= _CARD_SHARE * _free_on_card(device):
        return "float32"
    return "float16" if emulates_bfloat16(device) else "bfloat16"


def plan_budget(
    spec: ModelSpec,
    architecture: Architecture,
    *,
    dtype: str | None,
    rows: int,
    layers: int,
    max_memory: float | None,
    scored_share: float = 0.0,
) -> Budget:
    """Hold the weights if they fit, and stream them if not.

    `dtype` None leaves the choice open. `scored_share` is that of the tokens that the head reads.
    """
    device = pick_device(spec)
    kind = device.partition(":")[0]
    card = math.inf if kind == "cpu" else _CARD_SHARE * _free_on_card(device)
    host = max_memory or available_memory()  # which on MPS has just got the cache back
    own_memory = kind == "cuda"  # MPS shares the host's
    dtype = dtype or choose_dtype(spec, architecture.parameters)
    size = getattr(torch, dtype).itemsize
    row_bytes = 4 * layers * architecture.width
    token_bytes = size * (3 * architecture.mlp_width + 10 * architecture.width)
    token_bytes += 4 * scored_share * architecture.vocabulary  # logits are float32

    least = 0.0
    for streamed in _WAYS:
        if streamed and architecture.unstreamable:
            break
        if not streamed and size * architecture.parameters > card:
            continue
        # While it is converted, a checkpoint of 16-bit weights is mapped in as well.
        weights = (size + 2) * architecture.parameters
        crowded = _LIBRARY_BYTES + weights + _CHUNK_BYTES > host
        direct = own_memory and crowded and not (streamed or architecture.unstreamable)
        if streamed or direct:
            weights = size * architecture.streamed_parameters
        if size < 4 and not own_memory:  # a matrix is widened piece by piece
            weights += 4 * min(PIECE_VALUES, architecture.parameters)
        tokens = _BATCH_TOKENS[kind]
        chunk_bytes = _STREAMED_CHUNK_BYTES if streamed else _CHUNK_BYTES
        while tokens >= _LEAST_BATCH_TOKENS:
            chunk_rows = max(1, int(chunk_bytes // row_bytes))
            working = min(rows, chunk_rows) * row_bytes
            working += 0 if own_memory else tokens * token_bytes
            least = _LIBRARY_BYTES + weights + working
            if least <= host:
                chunk_tokens = int(_CHUNK_FLOPS[kind] / (2 * architecture.block_parameters))
                if streamed:  # whole batches, with room for the ancestors that packs repeat
                    chunk_tokens = max(1, chunk_tokens // tokens) * int(tokens * 0.88)
                return Budget(
                    device, dtype, streamed, tokens, chunk_tokens, chunk_rows, least, direct
                )
            tokens, chunk_bytes = tokens // 2, chunk_bytes / 2
    if spec.twin_seed is not None:
        raise InputError(
            f"{spec.name} does not fit in memory, and random weights cannot be streamed from disk. "
            "Leave out twin_seed, or use a larger machine."
        )
    if architecture.unstreamable:
        raise InputError(
            f"{spec.name} does not fit in memory, and cannot be streamed, as "
            f"{architecture.unstreamable}. Raise --max-memory, or use a larger machine."
        )
    raise InputError(
        f"{spec.name} needs {size_text(least)} of memory even one block at a time, and "
        f"{size_text(host)} is allowed. Raise --max-memory, or close other programs."
    )


def stored_bytes(architecture: Architecture, vectors: int) -> float:
    return _STORED_SHARE * 4 * architecture.width * vectors


def check_disk(needs: list[tuple[Path, float, str]]) -> None:
    """Refuse if a disk lacks room for all that would go on it: (folder, bytes, what)."""
    by_disk: dict[int, list[tuple[Path, float, str]]] = {}
    for folder, size, what in needs:
        existing = next(path for path in (folder, *folder.parents) if path.exists())
        if size:
            by_disk.setdefault(existing.stat().st_dev, []).append((existing, size, what))
    for entries in by_disk.values():
        free, total = shutil.disk_usage(entries[0][0]).free, sum(size for _, size, _ in entries)
        if total > free:
            raise InputError(
                f"The disk of {entries[0][0]} has {size_text(free)} free, and needs "
                f"{size_text(total)} for {' and '.join(dict.fromkeys(e[2] for e in entries))}. "
                "Make room, store fewer --layers, or move --warehouse or HF_HOME to another disk."
            )


def expected_seconds(architecture: Architecture, budget: Budget, tokens: int, depth: int) -> float:
    """From the matrix-product rate of the device, of which a model reaches about three quarters."""
    flops = 2 * architecture.block_parameters * depth / architecture.n_layers * tokens
    return flops / (0.75 * _product_rate(budget.device, budget.dtype))


@cache
def _product_rate(device: str, dtype: str) -> float:
    side = 1024 if device == "cpu" else 4096
    matrix = torch.ones(side, side, dtype=getattr(torch, dtype), device=device)
    timings = []
    for _ in range(3):
        start = time.perf_counter()
        (matrix @ matrix)[0, 0].item()
        timings.append(time.perf_counter() - start)
    return 2 * side**3 / min(timings)
