"""Which head a model answers with."""

from dataclasses import replace

import torch
from transformers.models.auto import modeling_auto as auto

from ..messages import CannotAnswerError, first_line, series
from ..study.models import ModelSpec
from .architecture import Architecture, Head, build, quietly


def with_head(spec: ModelSpec, architecture: Architecture) -> Architecture:
    head = _kind_of_head(architecture)
    try:
        with quietly(), torch.device("meta"):
            model = build(spec, architecture.config, head=head)
        vocabulary = model.get_input_embeddings().num_embeddings
    except Exception as error:  # any model's own code runs here
        raise CannotAnswerError(f"it has no language-model head ({first_line(error)})") from None
    parameters = sum(parameter.numel() for parameter in model.parameters())
    tied = parameters - architecture.parameters < vocabulary * architecture.width / 2
    # A streamed head, like the embedding, is never held whole.
    tables = architecture.embedding_parameters * (1 if tied else 2)
    return replace(
        architecture,
        head=head,
        vocabulary=vocabulary,
        parameters=parameters,
        embedding_parameters=tables,
    )


def _kind_of_head(architecture: Architecture) -> Head:
    config = architecture.config
    if config.is_encoder_decoder:
        raise CannotAnswerError(
            "only causal and masked models are asked, and it is an encoder–decoder"
        )
    saved_as = " ".join(config.architectures or [])
    masked = (
        "ForMaskedLM" in saved_as or config.model_type in auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES
    )
    return "masked" if masked and not getattr(config, "is_decoder", False) else "causal"


def refuse_untrained_head(missing: list[str]) -> None:
    """`missing` names the head's weights that the checkpoint lacks."""
    if missing:
        raise CannotAnswerError(
            f"its checkpoint has no trained head (it lacks {series(missing, 2)})"
        )
