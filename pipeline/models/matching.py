"""Which tensors of a checkpoint make which weights of its model, by the library's own mapping."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from transformers.conversion_mapping import get_model_conversion_mapping
from transformers.core_model_loading import (
    WeightConverter,
    WeightRenaming,
    dot_natural_key,
    rename_source_key,
)
from transformers.modeling_utils import load_state_dict

from ..messages import InputError, counted, first_line, series
from ..study.model_folders import read_index, weight_files
from .architecture import Architecture, body_of, find_blocks
from .heads import refuse_untrained_head
from .hub import ask_hub
from .repos import Repo, hub_shards

Shapes = dict[str, tuple[int, ...] | None]

# What torch.compile, FSDP and activation checkpointing put into a weight's name.
_WRAPPERS = re.compile(r"(?<![^.])(_orig_mod|_fsdp_wrapped_module|_checkpoint_wrapped_module)\.")
_OF_ADAPTER = re.compile(r"(?<![^.])(lora_[AB]|lora_embedding_[AB]|ia3_l|base_layer)\b")
# Masks and frequencies that earlier versions of the library saved, and now compute.
_COMPUTED = re.compile(r"(att\w*\.bias|masked_bias|causal_mask|inv_freq|_extra_state)$")


@dataclass(eq=False)
class Recipe:
    """One tensor as it is stored, or several and the library's way to make weights of them."""

    first: str  # the name of the first weight that it makes
    converter: WeightConverter | None
    sources: list[tuple[str | None, str]] = field(default_factory=list)  # pattern, stored name


class Matching(NamedTuple):
    recipes: dict[str, Recipe]  # by each name of each weight
    unused: dict[str, str]  # the stored name, by the one that the model would give it
    unwrapped: dict[str, str]  # the stored names that needed a wrapper's prefix taken off


def stored_shapes(files: Sequence[Path], name: str) -> Shapes:
    try:
        tensors = [load_state_dict(file, map_location="meta") for file in files]
        return {key: tuple(tensor.shape) for shard in tensors for key, tensor in shard.items()}
    except Exception as error:  # damaged shards raise errors of many kinds
        raise cannot_load(name, error) from None


def cannot_load(name: str, error: Exception) -> InputError:
    return InputError(
        f"The weights of {name} cannot be loaded ({first_line(error)}). "
        "Check that they are whole and belong to its config.json."
    )


def list_weights(repo: Repo, folder: Path, kinds: Sequence[str]) -> tuple[list[str], Shapes | None]:
    """The files and their tensors. From the Hub, only an index or a file's header is read."""
    if files := weight_files(folder, kinds):
        return [file.name for file in files], stored_shapes(files, repo.name)
    from huggingface_hub import HfApi
    from huggingface_hub.errors import SafetensorsParsingError
    from huggingface_hub.utils import httpx  # pyright: ignore

    if not (shards := list(hub_shards(repo, folder, kinds))):
        raise InputError(f"{repo.name} has no weights in safetensors or PyTorch format.")
    if shards[0] not in kinds:
        kind = next(kind for kind in kinds if Path(kind).suffix == Path(shards[0]).suffix)
        return shards, dict.fromkeys(read_index(folder / f"{kind}.index.json"))
    if shards[0].endswith(".safetensors"):
        ask = partial(
            HfApi().parse_safetensors_file_metadata, repo.source, shards[0], revision=repo.version
        )
        with suppress(
            OSError, httpx.HTTPError, SafetensorsParsingError
        ):  # the download will say why
            header = ask_hub(repo.name, ask)
            return shards, {name: tuple(about.shape) for name, about in header.tensors.items()}
    return shards, None


def match_weights(model: Any, names: Collection[str]) -> Matching:
    """A prefix that all names share, such as DistributedDataParallel's, goes if it must."""
    plain = {name: _WRAPPERS.sub("", name) for name in names}
    first = matching = _match(model, plain)
    while not matching.recipes and len({n.partition(".")[0] for n in plain.values() if n}) == 1:
        plain = {stored: name.partition(".")[2] for stored, name in plain.items()}
        matching = _match(model, plain)
    return matching if matching.recipes else first


def _match(model: Any, plain: dict[str, str]) -> Matching:
    """This follows `convert_and_load_state_dict_in_model`, and reads no tensor."""
    transforms = get_model_conversion_mapping(model)
    renamings = [t for t in transforms if isinstance(t, WeightRenaming)]
    converters = [t for t in transforms if isinstance(t, WeightConverter)]
    by_pattern = {pattern: c for c in converters for pattern in c.source_patterns}
    state, prefix = model.state_dict(keep_vars=True), model.base_model_prefix
    matching = Matching({}, {}, {old: new for old, new in plain.items() if old != new})
    for stored, name in sorted(plain.items(), key=lambda pair: dot_natural_key(pair[1])):
        target, pattern = rename_source_key(name, renamings, converters, prefix, state)
        if target not in state and name in state:
            target, pattern = rename_source_key(name, [], [], prefix, state)
        if target not in state:
            matching.unused[target] = stored
            continue
        converter = by_pattern[pattern] if pattern else None
        recipe = matching.recipes.setdefault(target, Recipe(target, converter))
        recipe.sources.append((pattern, stored))
        for other in converter.target_patterns[1:] if converter else []:
            assert converter is not None
            matching.recipes[target.replace(converter.target_patterns[0], other)] = recipe
    found = {id(state[name]): r for name, r in matching.recipes.items() if name in state}
    for name, tensor in state.items():  # a tied weight is stored under one of its names
        if id(tensor) in found and name not in matching.recipes and not found[id(tensor)].converter:
            matching.recipes[name] = found[id(tensor)]
    return matching


def lacking(model: Any, part: Any, matching: Matching) -> list[str]:
    """The weights of this part of the model that nothing makes. No state needs a pooler's."""
    named = model.named_parameters(remove_duplicate=False)
    absent = set(map(id, part.parameters())) - {id(p) for n, p in named if n in matching.recipes}
    return [
        name
        for name, parameter in model.named_parameters()
        if id(parameter) in absent and "pooler" not in name
    ]


def check_matching(
    name: str, model: Any, architecture: Architecture, matching: Matching
) -> list[str]:
    """Refuses a checkpoint that does not make the model. Gives notices of what it has besides."""
    if found := [stored for stored in matching.unused.values() if _OF_ADAPTER.search(stored)]:
        raise InputError(
            f"{name} has an adapter's weights among its own, which would be ignored: "
            f"{series(found, 3)}. Merge them (peft's `merge_and_unload`) and save the result, or "
            "save the adapter with peft's `save_pretrained` and name its folder."
        )
    body = body_of(model, architecture.top)
    optional = getattr(model, "_keys_to_ignore_on_load_missing", None) or ()
    if missing := _without(lacking(model, body, matching), optional):
        instead = f" It has, unused: {series(matching.unused.values(), 3)}." * bool(matching.unused)
        raise InputError(
            f"{name} lacks weights that its config.json calls for: {series(missing, 3)}.{instead} "
            "Check that they and the configuration belong together."
        )
    if architecture.head:
        refuse_untrained_head(_without(lacking(model, model, matching), optional))
    blocks = find_blocks(body, architecture.n_layers)
    path = next((path for path, module in model.named_modules() if module is blocks), "")
    inside = re.escape(path.removeprefix(f"{model.base_model_prefix}."))
    expected = [
        _COMPUTED.pattern,
        *(getattr(model, "_keys_to_ignore_on_load_unexpected", None) or ()),
    ]
    pattern = re.compile(rf"({re.escape(model.base_model_prefix)}\.)?{inside}\.[0-9]+\.")
    spare = _without(
        [stored for n, stored in matching.unused.items() if pattern.match(n)], expected
    )
    if not spare:
        return []
    return [
        f"{name}: its blocks hold {counted(len(spare), 'tensor')} that its config.json has no use "
        f"for, and that no result reflects: {series(spare, 3)}."
    ]


def _without(names: list[str], patterns: Collection[str]) -> list[str]:
    return [name for name in names if not any(re.search(pattern, name) for pattern in patterns)]
