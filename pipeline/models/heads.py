"""Which head a model answers with."""

from typing import Any

from transformers.models.auto import modeling_auto as auto

from ..messages import CannotAnswerError, series
from .architecture import Head


def kind_of_head(config: Any) -> Head:
    if config.is_encoder_decoder:
        raise CannotAnswerError(
            "only causal and masked models are asked, and it is an encoder–decoder"
        )
    saved_as = " ".join(config.architectures or [])
    masked = (
        "ForMaskedLM" in saved_as or config.model_type in auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES
    )
    causal = getattr(config, "is_decoder", False) or getattr(config, "causal", False)
    return "masked" if masked and not causal else "causal"


def refuse_wrong_attention(head: Head | None, looks_ahead: bool | None) -> None:
    if looks_ahead == (head == "causal"):
        raise CannotAnswerError(f"it does not attend as a {head} model does")


def refuse_untrained_head(missing: list[str]) -> None:
    """`missing` names the head's weights that the checkpoint lacks."""
    if missing:
        raise CannotAnswerError(
            f"its checkpoint has no trained head (it lacks {series(missing, 2)})"
        )
