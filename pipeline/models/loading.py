"""Bringing a model's weights in: whole, streamed, or drawn at random for a twin."""

import copy
import threading
from typing import Any

import torch
from transformers.modeling_utils import load_state_dict

from ..messages import notice, series
from ..study.model_folders import ADAPTER_CONFIG, weight_files
from ..study.models import ModelSpec
from .adapters import attach_adapter
from .architecture import (
    Architecture,
    Top,
    auto_class,
    body_of,
    build,
    build_empty,
    quietly,
    text_config,
)
from .heap import keep_freed_memory
from .kernels import use_fast_kernels
from .matching import cannot_load, check_matching, match_weights, stored_shapes
from .precision import widen_head
from .resources import Budget
from .streaming import stream_model

# Loading changes torch's global state, so a worker's threads take turns.
ONE_AT_A_TIME = threading.Lock()


def load_weights(spec: ModelSpec, architecture: Architecture, budget: Budget) -> Any:
    """The model's body, or the whole model if it is to answer."""
    dtype, device = getattr(torch, budget.dtype), torch.device(budget.device)
    with quietly():
        if spec.twin_seed is not None:
            model = _random_twin(spec, architecture, spec.twin_seed, dtype)
        elif budget.streamed or budget.direct:
            model = stream_model(spec, architecture, dtype, device, hold_all=not budget.streamed)
        else:
            model = _pretrained(spec, architecture, dtype)
        if architecture.files.adapter and spec.twin_seed is None:
            attach_adapter(spec, model, architecture)
    used = model if architecture.head else body_of(model, architecture.top)
    used.to(device).eval().requires_grad_(False)
    use_fast_kernels(used, device, dtype, streamed=budget.streamed)
    if architecture.head and dtype != torch.float32:
        widen_head(model, body_of(model, architecture.top))
    if device.type == "cpu" and not budget.streamed:  # a streamed model has no memory to spare
        keep_freed_memory()
    return used


def _pretrained(spec: ModelSpec, architecture: Architecture, dtype: torch.dtype) -> Any:
    folder, empty = (
        architecture.files.model,
        build_empty(spec, architecture.config, architecture.top),
    )
    files = weight_files(folder)
    matching = match_weights(empty, stored_shapes(files, spec.name))
    for text in check_matching(spec.name, empty, architecture, matching):
        if text not in architecture.notices:  # a pickle's names come only with its download
            notice(text)
    options = {
        "config": copy.deepcopy(architecture.config),
        "dtype": dtype,  # left out, it would be the checkpoint's
        "output_loading_info": True,
        "trust_remote_code": spec.settings.trust_remote_code,
    }
    try:
        # Given a folder, the library would apply an adapter that lies in it, if peft is installed.
        if matching.unwrapped or (folder / ADAPTER_CONFIG).is_file():
            tensors = {
                matching.unwrapped.get(name, name): tensor
                for file in files
                for name, tensor in load_state_dict(file).items()
            }
            model, report = type(empty).from_pretrained(None, state_dict=tensors, **options)
        else:
            kind = auto_class(architecture.config, architecture.top)
            model, report = kind.from_pretrained(folder, **options)
    except MemoryError:
        raise
    except Exception as error:  # damaged shards and wrong shapes raise errors of many kinds
        raise cannot_load(spec.name, error) from None
    used = model if architecture.head else body_of(model, architecture.top)
    needed, tensors = used.state_dict(keep_vars=True), model.state_dict(keep_vars=True)
    ids = set(map(id, needed.values()))
    if missing := [
        k for k in report["missing_keys"] if id(tensors.get(k)) in ids and "pooler" not in k
    ]:
        raise cannot_load(spec.name, ValueError(f"they lack {series(sorted(missing), 3)}"))
    return model


def _random_twin(spec: ModelSpec, architecture: Architecture, seed: int, dtype: torch.dtype) -> Any:
    config = copy.deepcopy(architecture.config)
    if architecture.files.adapter:
        text_config(config).vocab_size = architecture.embedded_tokens

    def drawn(seed: int, top: Top) -> Any:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            return build(spec, config, dtype, top)

    if not architecture.head:
        return drawn(seed, None)
    # The twin that answers must have the body that gave the twin's vectors.
    model = drawn(seed + 2**31, architecture.head)
    name = next(
        n for n, part in model.named_children() if part is body_of(model, architecture.head)
    )
    delattr(model, name)
    setattr(model, name, drawn(seed, None))
    model.tie_weights()
    return model


def weight_signature(body: Any) -> float:
    """A number that changes with the random weights, though hardly with their rounding."""
    matrices = [p for p in body.parameters() if p.dim() > 1]
    return float(sum(p.flatten()[-16:].cpu().double().sum() for p in matrices))
