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
from .layers import Layers
from .sources import Files

Head = Literal["causal", "masked"]
Top = Head | Literal["seq2seq"] | None  # what is built on top of the body


@dataclass(frozen=True)
class Architecture:
    files: Files
    config: Any
    n_layers: int
    width: int
    mlp_width: int
    max_tokens: int | None
    embedded_tokens: int
    layers: Layers | None  # None: only the loaded model can show
    looks_causal: bool  # for the checks before loading; the shortcuts are tried on the model itself
    has_experts: bool
    varied_depth: int
    parameters: int
    block_parameters: int  # in all blocks together
    streamed_parameters: int  # those in memory at once, if it is streamed
    held: frozenset[str]  # the weights of its blocks and tables that are in memory even then
    unstreamable: str | None  # why, as a clause
    top: Top = None  # an adapter needs the one that it was trained under
    head: Head | None = None  # the top, if the model is to answer
    vocabulary: int = 0  # of its head
    notices: tuple[str, ...] = ()
    without_site: tuple[int, ...] = ()  # the layers that lack the study's `site` for this model

    @property
    def unreadable(self) -> tuple[int, ...]:
        return self.layers.unreadable if self.layers else ()

    @property
    def depth(self) -> tuple[int, tuple[int, ...]]:
        """What decides which layers a study can ask for."""
        return self.n_layers, self.without_site or self.unreadable

    @property
    def editable(self) -> bool:
        """Whether each block's input is a layer, as far as is known."""
        return not self.layers or (self.layers.hooked and set(self.unreadable) <= {self.n_layers})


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


def read_config(spec: ModelSpec, folder: Path) -> Any:
    try:
        stated = json.loads((folder / "config.json").read_bytes())
    except (FileNotFoundError, ValueError):
        raise InputError(f"{spec.name} has no readable config.json, so it is no model.") from None
    trusted = spec.settings.trust_remote_code
    if (
        "auto_map" in stated
        and stated.get("model_type") not in auto.MODEL_MAPPING_NAMES
        and not trusted
    ):
        raise InputError(
            f"{spec.name} needs its own code to run. If you trust it, set "
            "trust_remote_code = true for this model in a study file."
        )
    if stated.get("quantization_config"):
        raise InputError(f"{spec.name} is quantised. Name the checkpoint that it was made from.")
    try:
        with quietly():
            return transformers.AutoConfig.from_pretrained(folder, trust_remote_code=trusted)
    except Exception as error:
        raise InputError(
            f"{spec.name}: config.json cannot be used ({first_line(error)})."
        ) from None


def text_config(config: Any) -> Any:
    return config if config.is_encoder_decoder else config.get_text_config()


def auto_class(config: Any, top: Top = None) -> Any:
    """The class that builds the model with this top, or with none and if it can no decoder."""
    if top == "causal":
        wraps_text = text_config(config) is not config
        if wraps_text and config.model_type in auto.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES:
            return transformers.AutoModelForImageTextToText
        return transformers.AutoModelForCausalLM
    if top == "masked":
        return transformers.AutoModelForMaskedLM
    if top == "seq2seq":
        return transformers.AutoModelForSeq2SeqLM
    encoder_only = config.model_type in ("t5", "mt5", "umt5")
    return transformers.AutoModelForTextEncoding if encoder_only else transformers.AutoModel


def build(spec: ModelSpec, config: Any, dtype: torch.dtype = torch.float32, top: Top = None) -> Any:
    """The model with freshly initialised weights."""
    return auto_class(config, top).from_config(
        copy.deepcopy(config), dtype=dtype, trust_remote_code=spec.settings.trust_remote_code
    )


def build_empty(spec: ModelSpec, config: Any, top: Top = None) -> Any:
    with quietly(), torch.device("meta"):
        return build(spec, config, top=top)


def body_of(model: Any, top: Top) -> Any:
    """The part that turns tokens into hidden states."""
    if model.config.is_encoder_decoder:
        return model.get_encoder()
    if top is None or model.base_model is not model:
        return model.base_model if top else model
    # Some classes name their body wrongly, so that `base_model` gives the whole.
    return next((m for m in model.children() if isinstance(m, transformers.PreTrainedModel)), model)


def find_blocks(body: Any, n_layers: int) -> nn.ModuleList | None:
    """None where blocks share weights or are not kept in one list.

    A vision tower may have as many blocks, so the search begins at the token embedding.
    """
    embedding = body.get_input_embeddings()
    owners = [m for m in body.modules() if any(part is embedding for part in m.modules())]
    for owner in reversed(owners):
        if isinstance(owner, transformers.PreTrainedModel) or owner is body:
            lists = [m for m in owner.modules() if isinstance(m, nn.ModuleList)]
            if lists := [m for m in lists if len(m) == n_layers]:
                return max(lists, key=count_parameters)
    return None


def count_parameters(module: nn.Module) -> int:
    return sum(parameter.numel() for parameter in module.parameters())


def max_tokens(config: Any, body: nn.Module) -> int | None:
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
