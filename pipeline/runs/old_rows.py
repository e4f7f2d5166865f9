"""Settling, with the model's files at hand, the doubts that `store/corrections.py` raises."""

from collections.abc import Mapping
from pathlib import Path

from ..forward.edits import choose_donors
from ..forward.prompts import Encoded
from ..models.architecture import Architecture, body_of, build_empty, find_blocks
from ..models.sources import read_adapter_config
from ..stimuli.questions import Prompt
from ..store.catalog import damage
from ..store.datasets import ANSWERS
from ..store.parts import read_part
from ..store.records import Part
from ..study.models import ModelSpec


def fault_of_adapter(architecture: Architecture) -> str | None:
    """Other settings that 0.2.0 got wrong are refused before this is asked."""
    folder = architecture.files.adapter
    config = read_adapter_config(folder) if folder else {}
    wrong = next((key for key in ("target_parameters", "kasa_config") if config.get(key)), None)
    return wrong and f"numgeom 0.2.0 could misapply an adapter with `{wrong}`"


def fault_of_blocks(spec: ModelSpec, architecture: Architecture) -> str | None:
    body = body_of(build_empty(spec, architecture.config, architecture.top), architecture.top)
    blocks = find_blocks(body, architecture.n_layers) or []
    if len({tuple(weight.shape for weight in block.parameters()) for block in blocks}) > 1:
        return "numgeom 0.2.0 took shortcuts that may suit only some of its blocks"
    return None


def fault_of_scores(root: Path, part: Part, encoded: Mapping[Prompt, Encoded]) -> str | None:
    """Of a file of answers, or of edits, which need not hold every pair."""
    if any(tokens.corrected for tokens in encoded.values()):
        return "numgeom 0.2.0 scored other tokens than those of the finished text"
    if fault := damage(root, part, thorough=True):
        return f"their file is {fault}"
    stored = {*read_part(root, part, ["item", "number", "donor"]).drop_nulls().unique().rows()}
    pairs = {(base.item, base.number, to.number) for base, to in choose_donors(encoded).items()}
    if stored - pairs or (part.dataset == ANSWERS and pairs - stored):
        return "numgeom 0.2.0 took donors whose text differs outside the mark"
    return None
