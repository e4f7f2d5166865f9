"""Running a model that is larger than memory: its weights stay on disk until a block needs them."""

from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.nn.modules.module import register_module_parameter_registration_hook
from transformers.conversion_mapping import get_model_conversion_mapping
from transformers.core_model_loading import WeightRenaming, rename_source_key

from ..messages import InputError, series
from ..study.models import ModelSpec
from .architecture import Architecture, body_of, build, find_blocks
from .heads import refuse_untrained_head
from .shards import Stored, list_tensors, read_into, read_rows
from .sources import weight_files

_HEAD_PIECE_VALUES = 1 << 24


def stream_model(
    spec: ModelSpec,
    folder: Path,
    architecture: Architecture,
    dtype: torch.dtype,
    device: torch.device,
) -> Any:
    """What `load_weights` gives, with hooks that read each block just before it runs."""
    # Unlike the meta device alone, this leaves computed buffers such as rotary frequencies real.
    with register_module_parameter_registration_hook(_without_storage):
        model = build(spec, architecture.config, dtype, architecture.head)
    body = model.base_model if architecture.head else body_of(model)
    whole = model if architecture.head else body
    blocks = find_blocks(body, architecture.n_layers)
    files = weight_files(folder)
    if blocks is None or any(file.suffix != ".safetensors" for file in files):
        raise InputError(
            f"{spec.source} does not fit in memory, and streaming needs separate blocks stored as "
            "safetensors. Raise --max-memory, or convert the checkpoint."
        )
    if getattr(body, "pooler", None) is not None:
        body.pooler = None  # no hidden state depends on it, and it may be missing
    stored = _match_tensors(spec, model, body, list_tensors(files))
    if architecture.head:
        refuse_untrained_head([name for name, p in model.named_parameters() if id(p) not in stored])
        head = model.get_output_embeddings()
        if type(head) is nn.Linear:
            name = next(name for name, module in model.named_modules() if module is head)
            model.set_submodule(name, StreamedHead(head, stored[id(head.weight)].where))

    embedding = body.get_input_embeddings()
    _stream_rows(embedding, stored[id(embedding.weight)], dtype, device)
    shared: dict[tuple[str, torch.Size], torch.Tensor] = {}
    for block in blocks:
        _stream_block(block, stored, shared, device)
    for name, tensor in whole.state_dict(keep_vars=True).items():  # norms, positions and the like
        if id(tensor) in stored:
            real = torch.empty_like(tensor, device=device)
            read_into(real, stored[id(tensor)].where)
            _assign(whole, name, real)
    return whole.to(device)


def _without_storage(_: nn.Module, __: str, parameter: nn.Parameter) -> Any:
    return None if parameter.is_meta else nn.Parameter(parameter.to("meta"), requires_grad=False)


class _Match:
    """A tensor's place on disk. It holds the tensor too, so that its id is never reused."""

    def __init__(self, tensor: torch.Tensor, where: Stored) -> None:
        self.tensor, self.where = tensor, where


def _match_tensors(
    spec: ModelSpec, model: Any, body: nn.Module, on_disk: dict[str, Stored]
) -> dict[int, _Match]:
    """Find each tensor under any of its tied names, with or without the head's prefix."""
    prefix = f"{model.base_model_prefix}."
    renamings = [t for t in get_model_conversion_mapping(model) if isinstance(t, WeightRenaming)]
    on_disk |= {rename_source_key(name, renamings, [])[0]: where for name, where in on_disk.items()}
    on_disk |= {
        name.removeprefix(prefix)
        .replace("Norm.gamma", "Norm.weight")
        .replace("Norm.beta", "Norm.bias"): where
        for name, where in on_disk.items()
    }
    on_disk = {prefix + name: where for name, where in on_disk.items()} | on_disk
    found = {
        id(tensor): _Match(tensor, on_disk[name])
        for name, tensor in model.state_dict(keep_vars=True).items()
        if name in on_disk and on_disk[name].shape == tensor.shape
    }
    if missing := [name for name, tensor in body.named_parameters() if id(tensor) not in found]:
        raise InputError(
            f"{spec.source} lacks weights that its config.json calls for, or stores them in a "
            f"layout that cannot be streamed: {series(missing, 3)}. Correct the configuration, "
            "or raise --max-memory until the model fits."
        )
    return found


def _assign(module: nn.Module, name: str, tensor: torch.Tensor) -> None:
    path, _, last = name.rpartition(".")
    owner = module.get_submodule(path)
    is_parameter = isinstance(getattr(owner, last), nn.Parameter)
    setattr(owner, last, nn.Parameter(tensor, requires_grad=False) if is_parameter else tensor)


def _stream_block(
    block: nn.Module,
    stored: dict[int, _Match],
    shared: dict[tuple[str, torch.Size], torch.Tensor],
    device: torch.device,
) -> None:
    """Point the block at the buffers that all blocks share, and fill them before each call."""
    reads = []
    for name, parameter in list(block.named_parameters(remove_duplicate=False)):
        key = (name, parameter.shape)
        if key not in shared:
            shared[key] = torch.empty_like(parameter, device=device)
        _assign(block, name, shared[key])
        reads.append((shared[key], stored[id(parameter)].where))

    def fill(*_: Any) -> None:
        for buffer, where in reads:
            read_into(buffer, where)

    block.register_forward_pre_hook(fill)


class StreamedHead(nn.Module):
    """The product with the whole vocabulary, whose rows are read a few thousand at a time."""

    def __init__(self, head: nn.Linear, where: Stored) -> None:
        super().__init__()
        self.where, self.bias = where, head.bias
        self.weight = torch.empty(0, dtype=head.weight.dtype)  # some models ask for its dtype

    def rows(self, tokens: list[int]) -> torch.Tensor:
        rows = self.weight.new_empty(len(tokens), self.where.shape[1])
        read_rows(rows, self.where, tokens)
        return rows

    def forward(self, states: torch.Tensor) -> torch.Tensor:
        vocabulary, width = self.where.shape
        logits = states.new_empty(*states.shape[:-1], vocabulary)
        piece = states.new_empty(min(vocabulary, _HEAD_PIECE_VALUES // width), width)
        for start in range(0, vocabulary, len(piece)):
            rows = piece[: vocabulary - start]
            read_into(rows, self.where, start * width)
            logits[..., start : start + len(rows)] = states @ rows.T
        return logits if self.bias is None else logits.add_(self.bias)


def _stream_rows(
    embedding: nn.Embedding, match: _Match, dtype: torch.dtype, device: torch.device
) -> None:
    """Give the embedding only the rows that a batch uses, and renumber the batch to suit."""

    def hold(rows: list[int]) -> None:
        table = torch.empty(len(rows), embedding.embedding_dim, dtype=dtype, device=device)
        read_rows(table, match.where, rows)
        _assign(embedding, "weight", table)

    def fill(_: nn.Module, args: tuple[torch.Tensor]) -> tuple[torch.Tensor]:
        rows, renumbered = args[0].unique(return_inverse=True)
        hold(rows.tolist())
        return (renumbered,)

    embedding.padding_idx = None  # it matters only in training
    hold([0])
    embedding.register_forward_pre_hook(fill)
