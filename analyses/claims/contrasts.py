"""The table `contrasts`: each effect size, less that of twins, layer 0 or another model."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from duckdb import DuckDBPyConnection

from ..declaration import LAYER, Metric
from ..inference.cautions import KINDS
from ..inference.columns import count, real, text, with_interval
from ..inference.jackknife import Estimate, constant, difference_of, mean_of
from ..inference.outline import Model, place_in, read_models
from ..inference.pairing import comparisons
from ..inference.rows import UNBOUNDED, Row, to_frame
from ..settings import Settings
from .figures import CONTRASTS_FIGURE
from .geometry import CLAIMS
from .table import EFFECTS, TABLE

TWIN, LAYER_ZERO = "twin", "layer 0"


class Side(NamedTuple):
    effect: Estimate | None
    cautions: list[str]  # keys of `KINDS`


def over_twins(effects: list[Estimate]) -> Estimate:
    """Their mean. Each twin is left out in turn too, so that their spread widens its interval."""
    mean, values = mean_of(effects), np.array([effect.value for effect in effects])
    if mean.replicates is None or len(values) == 1:
        return mean
    return Estimate(
        mean.value, {**mean.replicates, TWIN: (values.sum() - values) / (len(values) - 1)}
    )


def _sides(con: DuckDBPyConnection) -> dict[tuple[str, int], dict[tuple[str, str], Side]]:
    rows = con.sql(
        """SELECT model, layer, format, claim, effect_size, replicates, cautions, site
           FROM claims JOIN claim_effects USING (model, layer, format, claim)
           LEFT JOIN models USING (model)"""
    ).fetchall()
    sides: dict[tuple[str, int], dict[tuple[str, str], Side]] = {}
    for model, layer, format, claim, value, stored, cautions, site in rows:
        replicates = stored and {key: np.array(v) for key, v in json.loads(stored).items()}
        effect = None if value is None else Estimate(value, replicates)
        if effect and not stored and layer == 0 and not site and "identical_frames" in cautions:
            effect = constant(effect.value)  # an embedding that no wording can change
        sides.setdefault((model, layer), {})[format, claim] = Side(effect, cautions)
    return sides


def _baselines(models: list[Model], pairs: str) -> Iterator[tuple[str, int, str, list[str], int]]:
    """A model and layer; then its baseline's name, models and layer."""
    layers = {model.name: model.layers for model in models}
    for model in models:
        for layer in model.layers:
            if twins := [twin for twin in model.twins if layer in layers.get(twin, ())]:
                yield model.name, layer, TWIN, twins, layer
            if layer and 0 in model.layers and not model.site:
                yield model.name, layer, LAYER_ZERO, [model.name], 0
    for model, layer, other, other_layer in comparisons(models, pairs):
        name = f"model {other.name}" if other.name in (TWIN, LAYER_ZERO) else other.name
        yield model.name, layer, name, [other.name], other_layer


def _contrast(own: Side, others: list[Side], **keys: Any) -> Row:
    row, effects = Row(**keys), [side.effect for side in others if side.effect]
    baseline = over_twins(effects) if effects else None
    row.put(
        effect_size=own.effect and own.effect.value,
        baseline_effect_size=baseline and baseline.value,
    )
    if own.effect is None or baseline is None:
        row.note(
            f"{'the baseline' if own.effect else 'this model'} has no effect size for this claim"
        )
    else:
        difference = difference_of(own.effect, baseline)
        row.put_estimate("difference", difference, UNBOUNDED)
        if difference.replicates is None:
            row.note("no interval: one side has none")
        if len(effects) < len(others):
            row.note(f"{len(others) - len(effects)} of {len(others)} twins have no effect size")
        if keys["baseline"] == TWIN and len(effects) == 1:
            row.note("with one twin, the interval leaves out how much twins differ")
    row.note(*(KINDS[caution].note for side in (own, *others) for caution in side.cautions))
    return row


def _finish(con: DuckDBPyConnection, table: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    sides, frames = _sides(con), [table]
    for model, layer, name, others, at in _baselines(read_models(con), settings.model_pairs):
        keys = {"model": model, "layer": layer, "baseline": name, "baseline_layer": at}
        rows = [
            _contrast(own, found, format=format, claim=claim, **keys)
            for (format, claim), own in sides.get((model, layer), {}).items()
            if (found := [s for o in others if (s := sides.get((o, at), {}).get((format, claim)))])
        ]
        frames.append(to_frame(table.schema, rows))
    order = place_in(list(CLAIMS), "claim"), place_in([TWIN, LAYER_ZERO], "baseline"), "baseline"
    return pl.concat(frames, rechunk=True).sort("model", "layer", "format", *order)


CONTRASTS = Metric(
    "contrasts",
    LAYER,
    with_interval("difference")
    | real("effect_size", "baseline_effect_size")
    | count("baseline_layer"),
    lambda *_: [],  # all its rows come from `claims`
    [CONTRASTS_FIGURE],
    keys=text("format", "claim", "baseline"),
    version=f"1.{TABLE.version}",
    settings=(),
    finish=_finish,
    needs=(TABLE.name, EFFECTS.name),
)
