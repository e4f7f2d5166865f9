"""Which models are compared, and at which layers."""

import re
from collections.abc import Iterator, Sequence
from itertools import combinations, pairwise
from typing import NamedTuple

from ..settings import ALL_PAIRS, NEIGHBOURS
from .outline import Model


class Comparison(NamedTuple):
    """A layer, and the layer of nearest relative depth in another model."""

    model: Model
    layer: int
    other: Model
    other_layer: int


def model_pairs(models: Sequence[Model], setting: str) -> list[tuple[Model, Model]]:
    """With any setting, a twin is paired with the model that it was made from."""
    if setting == ALL_PAIRS:
        return list(combinations(models, 2))
    trained = sorted((model for model in models if model.twin_of is None), key=_training_order)
    if setting == NEIGHBOURS:
        runs = dict.fromkeys(model.series for model in trained)
        pairs = [pair for run in runs for pair in pairwise(m for m in trained if m.series == run)]
    else:
        pairs = [(a, b) for a in models if a.name == setting for b in models if b is not a]
    twins = [(a, b) for b in models for a in trained if a.name == b.twin_of]
    return list({frozenset((a.name, b.name)): (a, b) for a, b in pairs + twins}.values())


def _training_order(model: Model) -> list:
    """A series goes by step, and ends with its finished model. Other models go by name."""
    base, _, revision = model.name.partition("@")

    def natural(name: str) -> list:
        return [int(p) if i % 2 else p for i, p in enumerate(re.split(r"([0-9]+)", name))]

    step = model.step if model.series else None
    return [step is None, step or 0, natural(base), not revision, natural(revision)]


def comparisons(models: Sequence[Model], setting: str) -> Iterator[Comparison]:
    for pair in model_pairs(models, setting):
        for model, other in (pair, pair[::-1]):
            for layer in model.layers:
                gaps = {i: round(abs(other.depth(i) - model.depth(layer)), 9) for i in other.layers}
                yield Comparison(model, layer, other, min(gaps, key=lambda i: (gaps[i], -i)))
