"""Running a model that is larger than memory: its weights stay on disk until a block needs them."""

import copy
import re
from collections.abc import Mapping
from functools import partial
from typing import Any

import torch
from torch import nn
from torch.nn.modules.module import register_module_parameter_registration_hook

from ..messages import InputError
from ..study.model_folders import weight_files
from ..study.models import ModelSpec
from .architecture import Architecture, body_of, build, find_blocks
from .matching import Matching, Recipe, cannot_load, check_matching, match_weights
from .shards import Stored, list_tensors, read_into, read_rows

_HEAD_PIECE_VALUES = 1 << 24


def stream_model(
    spec: ModelSpec,
    architecture: Architecture,
    dtype: torch.dtype,
    device: torch.device,
    *,
    hold_all: bool = False,
) -> Any:
    """The model, with hooks that read each block just before it runs.

    With `hold_all`, every weight is read now, in pieces, so that the host never has them all.
    """
    # Unlike the meta device alone, this leaves computed buffers such as rotary frequencies real.
    with register_module_parameter_registration_hook(_without_storage):
        model = build(spec, architecture.config, dtype, architecture.top)
    body = body_of(model, architecture.top)
    on_disk = list_tensors(weight_files(architecture.files.model))
    matching = match_weights(model, on_disk)
    check_matching(spec.name, model, architecture, matching)
    reader = _Reader(spec.name, model, matching, on_disk)
    paths = {module: path for path, module in model.named_modules()}
    waiting = model.state_dict(keep_vars=True)
    held = waiting.keys() if hold_all else architecture.held
    # The library keeps some weights in float32, whatever the model's dtype.
    exact = [glob.replace("*", ".*") for glob in model._get_dtype_plan(dtype)]

    def empty(name: str, like: torch.Tensor) -> torch.Tensor:
        is_exact = like.is_floating_point() and any(re.search(glob, name) for glob in exact)
        return torch.zeros(
            like.shape, dtype=torch.float32 if is_exact else like.dtype, device=device
        )

    def table(module: nn.Module) -> Stored | None:
        name = f"{paths[module]}.weight"
        return None if name in held else reader.as_stored(name)

    head = model.get_output_embeddings() if architecture.top else None
    if type(head) is nn.Linear and (where := table(head)):
        model.set_submodule(paths[head], StreamedHead(head, where))
    if where := table(embedding := body.get_input_embeddings()):
        _stream_rows(embedding, where, dtype, device)
    shared: dict[tuple[str, torch.Size], torch.Tensor] = {}
    for block in find_blocks(body, architecture.n_layers) or []:
        reads = {}
        for own, parameter in list(block.named_parameters(remove_duplicate=False)):
            if (name := f"{paths[block]}.{own}") not in held:
                if (key := (own, parameter.shape)) not in shared:
                    shared[key] = empty(name, parameter)
                _assign(block, own, shared[key])
                reads[name] = shared[key]
        reader.check(reads)
        block.register_forward_pre_hook(lambda *_, reads=reads: reader.fill(reads))

    whole = model if architecture.top else body
    now, made = set(map(id, whole.state_dict(keep_vars=True).values())), {}
    for name, tensor in waiting.items():  # norms, positions and the like
        recipe = matching.recipes.get(name)
        if id(tensor) in now and _holds(model, name, tensor) and (recipe or tensor.is_meta):
            if (key := (id(tensor), recipe)) not in made:  # tied weights stay tied
                made[key] = empty(name, tensor)
                reader.fill({name: made[key]} if recipe else {})  # a pooler may have none
            made[key] = _assign(model, name, made[key])
    whole.to(device)
    return model


def _without_storage(_: nn.Module, __: str, parameter: nn.Parameter) -> Any:
    return None if parameter.is_meta else nn.Parameter(parameter.to("meta"), requires_grad=False)


class _Reader:
    def __init__(
        self, name: str, model: Any, matching: Matching, on_disk: dict[str, Stored]
    ) -> None:
        self.name, self.model, self.recipes, self.on_disk = name, model, matching.recipes, on_disk
        self.shapes = {name: tensor.shape for name, tensor in model.state_dict().items()}

    def as_stored(self, name: str) -> Stored | None:
        """Where the weight lies, if it needs no conversion."""
        recipe = self.recipes.get(name)
        if recipe is None or recipe.converter:
            return None
        stored = self.on_disk[recipe.sources[0][1]]
        self._check_shape(name, stored.shape)
        return stored

    def check(self, weights: Mapping[str, torch.Tensor]) -> None:
        for name in weights:
            if name not in self.recipes:
                raise InputError(f"{self.name} cannot be streamed, as its files lack {name}.")
            self.as_stored(name)

    def _check_shape(self, name: str, shape: tuple[int, ...]) -> None:
        if shape != self.shapes[name]:
            fault = f"{name} has the shape {list(shape)}, not {list(self.shapes[name])}"
            raise cannot_load(self.name, ValueError(fault))

    @torch.no_grad()
    def fill(self, weights: Mapping[str, torch.Tensor]) -> None:
        converted: dict[str, Any] = {}
        for name, target in weights.items():
            if stored := self.as_stored(name):
                read_into(target, stored)
                continue
            if name not in converted:
                converted |= self._convert(self.recipes[name], target.dtype)
            value = converted.pop(name)
            value = value[0] if isinstance(value, list) else value
            self._check_shape(name, value.shape)
            target.copy_(value)
            del value

    def _convert(self, recipe: Recipe, dtype: torch.dtype) -> dict[str, Any]:
        converter: Any = copy.deepcopy(recipe.converter)
        for pattern, name in recipe.sources:
            converter.add_tensor(recipe.first, name, pattern, partial(self._whole, name, dtype))
        return converter.convert(recipe.first, model=self.model, config=self.model.config)

    def _whole(self, name: str, dtype: torch.dtype) -> torch.Tensor:
        tensor = torch.empty(self.on_disk[name].shape, dtype=dtype)
        read_into(tensor, self.on_disk[name])
        return tensor


def _holds(model: nn.Module, name: str, tensor: torch.Tensor) -> bool:
    path, _, last = name.rpartition(".")
    return getattr(model.get_submodule(path), last, None) is tensor


def _assign(module: nn.Module, name: str, tensor: torch.Tensor) -> torch.Tensor:
    path, _, last = name.rpartition(".")
    owner = module.get_submodule(path)
    if isinstance(getattr(owner, last), nn.Parameter) and not isinstance(tensor, nn.Parameter):
        tensor = nn.Parameter(tensor, requires_grad=False)
    setattr(owner, last, tensor)
    return tensor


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
        logits = states.new_empty(*states.shape[:-1], vocabulary, dtype=torch.float32)
        count = min(vocabulary, _HEAD_PIECE_VALUES // width)
        piece = states.new_empty(count, width, dtype=self.weight.dtype)
        for start in range(0, vocabulary, len(piece)):
            rows = piece[: vocabulary - start]
            read_into(rows, self.where, start * width)
            logits[..., start : start + len(rows)] = states.float() @ rows.float().T
        return logits if self.bias is None else logits.add_(self.bias)


def _stream_rows(
    embedding: nn.Embedding, where: Stored, dtype: torch.dtype, device: torch.device
) -> None:
    """Give the embedding only the rows that a batch uses, and renumber the batch to suit."""

    def hold(rows: list[int]) -> None:
        table = torch.empty(len(rows), embedding.embedding_dim, dtype=dtype, device=device)
        read_rows(table, where, rows)
        _assign(embedding, "weight", table)

    def fill(_: nn.Module, args: tuple[torch.Tensor]) -> tuple[torch.Tensor]:
        rows, renumbered = args[0].unique(return_inverse=True)
        hold(rows.tolist())
        return (renumbered,)

    embedding.padding_idx = None  # it matters only in training
    hold([0])
    embedding.register_forward_pre_hook(fill)
