"""Bringing a model's weights in: whole, streamed, or drawn at random for a twin."""

import copy
import threading
from pathlib import Path
from typing import Any

import torch

from ..messages import InputError, first_line, series
from ..study.models import ModelSpec
from .architecture import Architecture, Head, auto_class, body_of, build, quietly
from .heads import refuse_untrained_head
from .kernels import use_fast_kernels
from .resources import Budget
from .streaming import stream_model

# Loading changes torch's global state, so a worker's threads take turns.
ONE_AT_A_TIME = threading.Lock()


def load_weights(spec: ModelSpec, folder: Path, architecture: Architecture, budget: Budget) -> Any:
    """The model's body, or the whole model if the architecture has a head."""
    dtype, device = getattr(torch, budget.dtype), torch.device(budget.device)
    with quietly():
        if budget.streamed:
            body = stream_model(spec, folder, architecture, dtype, device)
        elif spec.twin_seed is not None:
            body = _random_twin(spec, architecture, spec.twin_seed, dtype).to(device)
        else:
            body = _pretrained(spec, folder, architecture, dtype).to(device)
    body.eval().requires_grad_(False)
    use_fast_kernels(body, device, dtype)
    return body


def _pretrained(
    spec: ModelSpec, folder: Path, architecture: Architecture, dtype: torch.dtype
) -> Any:
    try:
        model, report = auto_class(architecture.config, architecture.head).from_pretrained(
            folder,
            config=copy.deepcopy(architecture.config),
            dtype=dtype,  # left out, it would be the checkpoint's
            output_loading_info=True,
            trust_remote_code=spec.settings.trust_remote_code,
        )
    except MemoryError:
        raise
    except Exception as error:  # damaged shards and wrong shapes raise errors of many kinds
        raise InputError(
            f"The weights of {spec.source} cannot be loaded ({first_line(error)}). "
            "Check that they are whole and belong to its config.json."
        ) from None
    body = model.base_model if architecture.head else body_of(model)
    used = {id(tensor) for tensor in body.state_dict(keep_vars=True).values()}
    tensors = model.state_dict(keep_vars=True)
    missing = [
        key
        for key in report["missing_keys"]
        if id(tensors.get(key)) in used and "pooler" not in key
    ]
    if missing:  # the library fills them at random
        raise InputError(
            f"{spec.source} lacks weights that its config.json calls for: "
            f"{series(sorted(missing), 3)}. Correct the configuration, or fetch the model again."
        )
    if not architecture.head:
        return body
    refuse_untrained_head(
        sorted(k for k in report["missing_keys"] if id(tensors.get(k)) not in used)
    )
    return model


def _random_twin(spec: ModelSpec, architecture: Architecture, seed: int, dtype: torch.dtype) -> Any:
    def drawn(seed: int, head: Head | None) -> Any:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            return build(spec, architecture.config, dtype, head)

    if not architecture.head:
        return body_of(drawn(seed, None))
    # The twin that answers must have the body that gave the twin's vectors.
    model = drawn(seed + 2**31, architecture.head)
    delattr(model, model.base_model_prefix)
    setattr(model, model.base_model_prefix, drawn(seed, None))
    model.tie_weights()
    return model


def weight_signature(body: Any) -> float:
    """A number that changes with the random weights, though hardly with their rounding."""
    matrices = [p for p in body.parameters() if p.dim() > 1]
    return float(sum(p.flatten()[-16:].cpu().double().sum() for p in matrices))
