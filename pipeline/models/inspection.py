"""All that can be learned and refused about a model before its weights are downloaded."""

import copy
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from torch import nn
from transformers.models.auto import modeling_auto as auto

from ..messages import CannotAnswerError, InputError, first_line
from ..study.model_folders import WEIGHT_FILES
from ..study.models import UNREADABLE, ModelSpec
from . import adapters
from .adapter_settings import rewrites_base
from .architecture import (
    Architecture,
    Head,
    Top,
    body_of,
    build_empty,
    count_parameters,
    find_blocks,
    max_tokens,
    quietly,
    read_config,
    text_config,
)
from .heads import kind_of_head, refuse_wrong_attention
from .layers import Layers, find_layers, varied_depth
from .matching import Shapes, check_matching, lacking, list_weights, match_weights
from .rehearsal import rehearse
from .sources import Files, Weights, blaming_base, fetch_files, read_adapter_config


def inspect_model(spec: ModelSpec, weights: Weights, *, answering: bool = False) -> Architecture:
    files, adapter = fetch_files(spec, weights), None
    if weights.adapter and files.adapter:
        adapter = adapters.adapter_shapes(spec, weights.adapter, files.adapter)
    with blaming_base(spec, weights.base if weights.adapter else None):
        config = read_config(spec, files.model)
    head = kind_of_head(config) if answering else None
    return read_architecture(spec, files, config, head, adapter)


def check_weights(spec: ModelSpec, weights: Weights, architecture: Architecture) -> Architecture:
    """Set the names of the checkpoint's tensors against the model's, where they can be had."""
    if spec.twin_seed is not None:
        return architecture
    with blaming_base(spec, weights.base if weights.adapter else None):
        shards, shapes = list_weights(weights.base, architecture.files.model, WEIGHT_FILES)
    why = architecture.unstreamable
    if not all(shard.endswith(".safetensors") for shard in shards):
        why = why or "its weights are not stored as safetensors"
    if shapes is None:
        return replace(architecture, unstreamable=why)
    model = build_empty(spec, architecture.config, architecture.top)
    matching = match_weights(model, shapes)
    notices = check_matching(spec.name, model, architecture, matching)
    if made := lacking(
        model, model if architecture.head else body_of(model, architecture.top), matching
    ):
        why = why or f"the library makes some of its weights as it loads them ({made[0]})"
    return replace(architecture, unstreamable=why, notices=(*architecture.notices, *notices))


def read_architecture(
    spec: ModelSpec,
    files: Files,
    config: Any,
    head: Head | None = None,
    adapter: Shapes | None = None,
) -> Architecture:
    top: Top = head
    if adapter and not head and spec.twin_seed is None:
        top = adapters.trained_top(spec, config, adapter)
    try:
        model = build_empty(spec, for_rehearsal(config), top)
        body, text = body_of(model, top), text_config(config)
        embedding = body.get_input_embeddings()
        n_layers = int(getattr(config, "encoder_layers", None) or text.num_hidden_layers)
        if not isinstance(embedding, nn.Embedding):
            raise TypeError("it has no token embeddings")
    except Exception as error:  # any model's own code runs here
        if head:
            raise CannotAnswerError(
                f"it has no language-model head ({first_line(error)})"
            ) from None
        raise InputError(
            f"{spec.name} is not a text model that can be read ({first_line(error)})."
        ) from None
    blocks = list(find_blocks(body, n_layers) or [])
    width = getattr(text, "hidden_size", embedding.embedding_dim)
    whole, tables = (model, [embedding, *_plain_head(model)]) if top else (body, [embedding])
    with quietly():  # the library would warn of kernels that a rehearsal cannot use
        layers, held = _rehearse(spec, model, body, blocks, tables, n_layers, width, head)
    tokens = embedding.num_embeddings
    if adapter:
        tokens, adapted = _fit_adapter(spec, config, top, adapter, n_layers)
        held |= adapted
    shapes = [p.shape for block in blocks for p in block.parameters()]
    ahead = layers.looks_ahead if layers else None
    return Architecture(
        files,
        config,
        n_layers,
        width,
        mlp_width=max((max(shape, default=0) for shape in shapes), default=4 * width),
        max_tokens=max_tokens(text, body),
        embedded_tokens=tokens,
        layers=layers,
        looks_causal=_is_named_causal(config) if ahead is None else not ahead,
        has_experts=any("expert" in name for name, _ in body.named_modules()),
        varied_depth=varied_depth(blocks),
        parameters=count_parameters(whole),
        block_parameters=count_parameters(nn.ModuleList(blocks) or body),
        streamed_parameters=_in_memory_at_once(model, whole, blocks, tables, held),
        held=frozenset(held),
        unstreamable=_why_not_streamed(spec, files, blocks),
        top=top,
        head=head,
        vocabulary=tokens if head else 0,
    )


def for_rehearsal(config: Any) -> Any:
    """Recurrent blocks pad to whole chunks, which would take gigabytes and change nothing."""
    config = copy.deepcopy(config)
    for name in ("chunk_size", "mamba_chunk_size"):
        if isinstance(getattr(text_config(config), name, None), int):
            setattr(text_config(config), name, 8)
    return config


def _plain_head(model: Any) -> list[nn.Module]:
    head = model.get_output_embeddings()
    return [head] if type(head) is nn.Linear else []


def _rehearse(
    spec: ModelSpec,
    model: Any,
    body: Any,
    blocks: list[nn.Module],
    tables: Sequence[nn.Module],
    n_layers: int,
    width: int,
    head: Head | None,
) -> tuple[Layers | None, set[str]]:
    """The model's layers, and the weights that cannot be read from disk by one module's hook."""
    observed, borrowed = None, set()
    try:
        if head:
            borrowed = rehearse(model, blocks, tables).borrowed
        observed, more = rehearse(body, blocks, tables[:1])
        borrowed |= more
    except Exception as error:  # the model's own code
        if not spec.settings.trust_remote_code:  # which may need more than a rehearsal gives
            raise InputError(
                f"{spec.name} does not run on plain text ({first_line(error)})."
            ) from None
    layers = observed and find_layers(observed, n_layers, width)
    if layers and head:
        refuse_wrong_attention(head, layers.looks_ahead)
    elif layers and len(layers.unreadable) > n_layers:
        raise InputError(f"{spec.name} {UNREADABLE} at each of its {n_layers + 1} layers.")
    owners = Counter(id(parameter) for block in blocks for parameter in block.parameters())
    borrowed |= {key for key, count in owners.items() if count > 1}
    return layers, {
        n for n, p in model.named_parameters(remove_duplicate=False) if id(p) in borrowed
    }


def _fit_adapter(
    spec: ModelSpec, config: Any, top: Top, shapes: Shapes, n_layers: int
) -> tuple[int, set[str]]:
    """The rows of the embedding, which training may add to, and the weights it may overwrite."""
    if spec.twin_seed is not None:
        top = adapters.trained_top(spec, config, shapes)
    model = build_empty(spec, config, top)
    placed = adapters.adapted_modules(adapters.host_of(model, top, shapes), shapes)
    adapters.check_fit(spec, placed, shapes)
    body = body_of(model, top)
    tokens = (embedding := body.get_input_embeddings()).num_embeddings
    for name, module in placed.items():
        if module is embedding and name.endswith(".weight") and (shape := shapes[name]):
            tokens = shape[0]
    blocks = nn.ModuleList(find_blocks(body, n_layers))
    in_blocks = set(map(id, blocks.parameters()))
    only_blocks = set(placed.values()) <= set(blocks.modules())
    return tokens, {
        name
        for name, weight in model.named_parameters(remove_duplicate=False)
        if weight.dim() < 2 or not (only_blocks or id(weight) in in_blocks)
    }


def _is_named_causal(config: Any) -> bool:
    kind = text_config(config).model_type
    return (
        not config.is_encoder_decoder
        and kind in auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES
        and kind not in auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES
    )


def _why_not_streamed(spec: ModelSpec, files: Files, blocks: list[nn.Module]) -> str | None:
    if spec.twin_seed is not None:
        return "random weights are on no disk"
    if not blocks:
        return "its blocks are not separate"
    if files.adapter and rewrites_base(read_adapter_config(files.adapter)):
        return "its adapter rewrites the base's weights as it loads"
    return None


def _in_memory_at_once(
    model: Any, whole: Any, blocks: list[nn.Module], tables: Sequence[nn.Module], held: set[str]
) -> int:
    kept = {id(p) for name, p in model.named_parameters(remove_duplicate=False) if name in held}
    streamed = {id(p) for owner in (*blocks, *tables) for p in owner.parameters()} - kept
    buffers = {
        (name, p.shape): p.numel()
        for block in blocks
        for name, p in block.named_parameters()
        if id(p) in streamed
    }
    # The library stacks the experts' weights, and joins the stacks, before they are copied in.
    stacking = max((size for (_, shape), size in buffers.items() if len(shape) == 3), default=0)
    others = sum(p.numel() for p in whole.parameters() if id(p) not in streamed)
    return sum(buffers.values()) + 2 * stacking + others
