"""What a model is like, from its configuration alone."""

import copy
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import torch
import transformers
from torch import nn
from transformers.models.auto import modeling_auto as auto

from ..messages import InputError, first_line
from ..study.models import ModelSpec

Head = Literal["causal", "masked"]


@dataclass(frozen=True)
class Architecture:
    config: Any
    n_layers: int
    width: int
    mlp_width: int
    max_tokens: int | None
    looks_causal: bool  # a guess for the checks before loading; `probe` finds out
    parameters: int
    block_parameters: int  # in all blocks together
    embedding_parameters: int
    head: Head | None = None  # None: it is loaded without one
    vocabulary: int = 0  # of its head


@contextmanager
def quietly() -> Iterator[None]:
    """Hide the library's reports of unused heads and its progress bars."""
    logging = transformers.utils.logging
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


def read_architecture(spec: ModelSpec, folder: Path) -> Architecture:
    config = _read_config(spec, folder)
    try:
        with quietly(), torch.device("meta"):
            body = body_of(build(spec, config))
        embedding = body.get_input_embeddings()
        n_layers = int(
            getattr(config, "encoder_layers", None) or text_config(config).num_hidden_layers
        )
        if not isinstance(embedding, nn.Embedding):
            raise TypeError("it has no token embeddings")
    except Exception as error:  # any model's own code runs here
        raise InputError(
            f"{spec.source} is not a text model that can be read ({first_line(error)})."
        ) from None
    blocks = find_blocks(body, n_layers)
    width = getattr(text_config(config), "hidden_size", embedding.embedding_dim)
    kind = config.model_type
    return Architecture(
        config,
        n_layers,
        width,
        mlp_width=max((max(p.shape) for p in blocks.parameters()), default=0)
        if blocks
        else 4 * width,
        max_tokens=_max_tokens(text_config(config), body),
        looks_causal=not config.is_encoder_decoder
        and kind in auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES
        and kind not in auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES,
        parameters=_count(body),
        block_parameters=_count(blocks or body),
        embedding_parameters=_count(embedding),
    )


def _read_config(spec: ModelSpec, folder: Path) -> Any:
    try:
        stated = json.loads((folder / "config.json").read_bytes())
    except (FileNotFoundError, ValueError):
        raise InputError(f"{spec.source} has no readable config.json, so it is no model.") from None
    trusted = spec.settings.trust_remote_code
    if (
        "auto_map" in stated
        and stated.get("model_type") not in auto.MODEL_MAPPING_NAMES
        and not trusted
    ):
        raise InputError(
            f"{spec.source} needs its own code to run. If you trust it, set "
            "trust_remote_code = true for this model in a study file."
        )
    if stated.get("quantization_config"):
        raise InputError(f"{spec.source} is quantised. Name the checkpoint that it was made from.")
    try:
        with quietly():
            return transformers.AutoConfig.from_pretrained(folder, trust_remote_code=trusted)
    except Exception as error:
        raise InputError(
            f"{spec.source}: config.json cannot be used ({first_line(error)})."
        ) from None


def text_config(config: Any) -> Any:
    return config if config.is_encoder_decoder else config.get_text_config()


def auto_class(config: Any, head: Head | None = None) -> Any:
    """The class that builds the model with this head, or with none and if it can no decoder."""
    if head == "causal":
        return transformers.AutoModelForCausalLM
    if head == "masked":
        return transformers.AutoModelForMaskedLM
    encoder_only = config.model_type in ("t5", "mt5", "umt5")
    return transformers.AutoModelForTextEncoding if encoder_only else transformers.AutoModel


def build(
    spec: ModelSpec, config: Any, dtype: torch.dtype = torch.float32, head: Head | None = None
) -> Any:
    """The model with freshly initialised weights."""
    return auto_class(config, head).from_config(
        copy.deepcopy(config), dtype=dtype, trust_remote_code=spec.settings.trust_remote_code
    )


def body_of(model: Any) -> Any:
    """The part that turns tokens into hidden states."""
    return model.get_encoder() if model.config.is_encoder_decoder else model


def find_blocks(body: nn.Module, n_layers: int) -> nn.ModuleList | None:
    """None where blocks share weights or are not kept in one list."""
    lists = [m for m in body.modules() if isinstance(m, nn.ModuleList) and len(m) == n_layers]
    return max(lists, key=_count, default=None)


def _count(module: nn.Module) -> int:
    return sum(parameter.numel() for parameter in module.parameters())


def _max_tokens(config: Any, body: nn.Module) -> int | None:
    limit = getattr(config, "max_position_embeddings", None) or getattr(config, "n_positions", None)
    if not isinstance(limit, int) or limit <= 0:
        return None
    for name, module in body.named_modules():
        # RoBERTa and its kin count positions from after the padding index.
        if (
            name.endswith("position_embeddings")
            and getattr(module, "padding_idx", None) is not None
        ):
            return limit - int(module.padding_idx) - 1  # pyright: ignore[reportArgumentType]
    return limit
