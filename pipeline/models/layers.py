"""What a model's layers are: layer k enters block k, and the last is what the model gives out."""

import inspect
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

import torch
from torch import nn
from transformers import PreTrainedConfig

# Two sequences, and the length of the beginning that they share.
TOKENS, _SHARED = ((5, 6, 7, 8, 9, 10, 11), (5, 6, 7, 12, 4, 6, 8)), 3


class Observed(NamedTuple):
    hooked: list[Any]  # the input of each block that ran, and the model's output
    listed: list[Any]  # the library's `hidden_states`


class Layers(NamedTuple):
    hooked: bool  # if not, they are taken from `hidden_states`
    unreadable: tuple[int, ...] = ()  # those that are not one state of its width for each token
    looks_ahead: bool | None = None  # whether later tokens reach earlier ones; None if unknown
    shifted: bool = False  # `hidden_states` begins after the first block


def takes(model: Any, argument: str) -> bool:
    return argument in inspect.signature(model.forward).parameters


def without_cache(model: Any) -> dict[str, bool]:
    return {"use_cache": False} if takes(model, "use_cache") else {}


@torch.no_grad()
def observe(
    model: Any, blocks: Sequence[nn.Module], device: torch.device, vocabulary: int = 100
) -> Observed:
    entering = []

    def enter(_: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        states = args[0] if args else kwargs.get("hidden_states")
        entering.append(states.clone() if isinstance(states, torch.Tensor) else None)

    with ExitStack() as hooks:
        for block in dict.fromkeys(blocks):
            hooks.enter_context(block.register_forward_pre_hook(enter, with_kwargs=True))
        ids = torch.tensor(TOKENS, device=device) % vocabulary
        options = {"output_hidden_states": True, "return_dict": True, **without_cache(model)}
        output = model(input_ids=ids, **options)
    return Observed([*entering, output[0]], list(getattr(output, "hidden_states", None) or []))


def find_layers(observed: Observed, n_layers: int, width: int) -> Layers:
    """Hooks serve, unless `hidden_states` shows that the modules hooked are not whole blocks."""
    shape = (len(TOKENS), len(TOKENS[0]), width)
    hooked, listed = (
        [s if getattr(s, "shape", None) == shape else None for s in states]
        if len(states) == n_layers + 1
        else [None] * (n_layers + 1)
        for states in observed
    )
    shifted = _same(listed[0], hooked[1]) and not _same(listed[0], hooked[0])
    pairs = zip(hooked, listed, strict=True)
    by_hooks = shifted or all(theirs is None or _same(ours, theirs) for ours, theirs in pairs)
    states = hooked if by_hooks else listed
    unreadable = tuple(layer for layer, found in enumerate(states) if found is None)
    return Layers(by_hooks, unreadable, _looks_ahead([s for s in states if s is not None]), shifted)


def _same(ours: torch.Tensor | None, theirs: torch.Tensor | None) -> bool:
    if ours is None or theirs is None:
        return False
    return torch.allclose(ours.float(), theirs.float(), atol=1e-6, equal_nan=True)


def _looks_ahead(layers: Sequence[torch.Tensor]) -> bool | None:
    starts = [states[:, :_SHARED].float() for states in layers]
    changes = [float((first - second).norm() / first.norm()) for first, second in starts]
    if any(change > 1e-3 for change in changes):
        return True
    return False if changes and all(change < 1e-6 for change in changes) else None


def block_kinds(blocks: Sequence[nn.Module]) -> list[int]:
    """For each block, the index of the first one that is built and set as it is.

    What holds for one block of a kind is taken to hold for the others, and for no other kind.
    """
    traits = [_traits(block, index, len(blocks)) for index, block in enumerate(blocks)]
    numbers = defaultdict(list)
    for own in traits:
        for name, value in own.items():
            if type(value) in (int, float):
                numbers[name].append(value)
    # A number that no two blocks share, such as an index, tells a block's place and not its kind.
    places = {name for name, values in numbers.items() if 1 < len(values) == len(set(values))}
    kinds = [{name: own[name] for name in own.keys() - places} for own in traits]
    return [kinds.index(kind) for kind in kinds]


def _traits(block: nn.Module, index: int, count: int) -> dict[tuple[str, str], Any]:
    """Its modules, their shapes and settings, and its entries in the configuration's lists."""
    traits: dict[tuple[str, str], Any] = {}
    configs = {}
    for path, module in block.named_modules():
        traits[path, ""] = type(module)
        for name, value in (vars(module) | dict(module.named_parameters(recurse=False))).items():
            if isinstance(value, nn.Parameter):
                traits[path, name] = value.shape
            elif isinstance(value, bool | int | float | str):
                traits[path, name] = value
            elif isinstance(value, PreTrainedConfig):
                configs[id(value)] = value
    for config in configs.values():
        for name, value in vars(config).items():
            if isinstance(value, list | tuple) and len(value) == count:
                traits["config", name] = str(value[index])
    return traits


def varied_depth(blocks: Sequence[nn.Module]) -> int:
    """How many blocks it takes to meet every kind, and two at least."""
    return min(len(blocks), max([1, *block_kinds(blocks)]) + 1)
