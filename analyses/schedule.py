"""Joining the layers' results: alignment between models, q-values and the order of rows."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import polars as pl
from duckdb import DuckDBPyConnection
from scipy.stats import false_discovery_control

from .claims.paper import CLAIMS
from .inference.columns import KEYS, SCHEMAS
from .inference.layer import load_layer
from .inference.resampling import Resampling
from .inference.rows import Row, to_frame
from .inference.tasks import split_tasks
from .metrics.alignment import alignment_row
from .settings import Settings
from .tables.layer import LayerResult, Outlines, outlines_of

_OUTLINE_BYTES = 2**27
_MOST_FRAMES = 16
_NOTABLE_DEPTH_GAP = 0.1


@dataclass(frozen=True, order=True)
class _Layer:
    depth: float
    model: str
    layer: int
    is_paper_layer: bool


def combine(
    con: DuckDBPyConnection, results: Iterable[LayerResult], settings: Settings
) -> dict[str, pl.DataFrame]:
    """Every table in SCHEMAS, ordered by its keys, from layers' results in any order."""
    parts = {name: [pl.DataFrame(schema=schema)] for name, schema in SCHEMAS.items()}
    carried: dict[tuple[str, int], Outlines | None] = {}
    for result in results:
        if (result.model, result.layer) in carried:
            raise ValueError(f"Layer {result.layer} of {result.model} is given twice.")
        carried[result.model, result.layer] = result.outlines
        for name, frame in result.tables.items():
            _gather(parts[name], frame)
    if len({model for model, _ in carried}) > 1:
        layers = _with_depths(con, list(carried))
        for frame in _between_models(layers, _outline_reader(con, carried), settings):
            _gather(parts["alignment"], frame)
    return {name: _finished(name, pl.concat(parts.pop(name))) for name in SCHEMAS}


def _gather(frames: list[pl.DataFrame], frame: pl.DataFrame) -> None:
    """Many small frames take several times the memory of their rows, so they are merged early."""
    frames.append(frame)
    if len(frames) > _MOST_FRAMES:
        frames[:] = [pl.concat(frames, rechunk=True)]


def _with_depths(con: DuckDBPyConnection, keys: list[tuple[str, int]]) -> list[_Layer]:
    query = "SELECT model, coalesce(n_layers, list_max(layers)), paper_layer FROM models"
    models = {model: facts for model, *facts in con.execute(query).fetchall()}
    return sorted(
        _Layer(layer / max(models[model][0], 1), model, layer, layer == models[model][1])
        for model, layer in keys
    )


def _outline_reader(
    con: DuckDBPyConnection, carried: dict[tuple[str, int], Outlines | None]
) -> Callable[[str, int], Outlines]:
    """Outlines that the results left out are read again, and only so many kept at a time."""
    query = """SELECT sum(numbers * numbers) FROM (
                   SELECT count(DISTINCT number) AS numbers FROM stimuli GROUP BY task, format)"""
    bytes_each = 12 * con.execute(query).fetchall()[0][0]

    @lru_cache(maxsize=max(2, _OUTLINE_BYTES // bytes_each))
    def read(model: str, layer: int) -> Outlines:
        return carried[model, layer] or outlines_of(split_tasks(load_layer(con, model, layer)))

    return read


def _between_models(
    layers: list[_Layer], read: Callable[[str, int], Outlines], settings: Settings
) -> Iterator[pl.DataFrame]:
    """Each layer against the layer of nearest relative depth in every other model."""
    models = sorted({layer.model for layer in layers})
    stacks = {model: [layer for layer in layers if layer.model == model] for model in models}
    matches = {
        layer: [_nearest(layer, stacks[model]) for model in models if model != layer.model]
        for layer in layers
    }
    for layer in layers:  # by depth, so that those read a moment ago are needed again
        rows: list[Row] = []
        for other in matches[layer]:
            mutual = layer in matches[other] and layer.is_paper_layer == other.is_paper_layer
            if mutual and other < layer:
                continue  # the other one has written both orders
            # Both orders shuffle the same side, so that they hold the same values.
            sides = [read(s.model, s.layer) for s in sorted((layer, other), key=lambda s: s.model)]
            resampling = Resampling(settings, layer.is_paper_layer)
            for key in sides[0].keys() & sides[1].keys():
                row = alignment_row(sides[0][key], sides[1][key], resampling)
                row.put(format=key[0], other_format=key[0], task=key[1])
                if abs(layer.depth - other.depth) > _NOTABLE_DEPTH_GAP:
                    row.note("the other model has no stored layer near this depth")
                rows.append(_between(row, layer, other))
                if mutual:
                    rows.append(_between(row, other, layer))
        yield to_frame("alignment", rows)


def _nearest(layer: _Layer, stack: list[_Layer]) -> _Layer:
    return min(stack, key=lambda other: (round(abs(other.depth - layer.depth), 9), -other.layer))


def _between(row: Row, layer: _Layer, other: _Layer) -> Row:
    return row.but(
        model=layer.model, layer=layer.layer, other_model=other.model, other_layer=other.layer
    )


def _finished(name: str, table: pl.DataFrame) -> pl.DataFrame:
    claim_order = pl.col("claim").cast(pl.Enum(list(CLAIMS)))
    table = table.sort(claim_order if key == "claim" else key for key in KEYS[name])
    # Each q column belongs to a p column. `*_pearson_p` has none, and is no part of the family.
    tested = {q[:-1] + "p": q for q in table.columns if q == "q" or q.endswith("_q")}
    if not tested:
        return table
    values = table.select(list(tested)).to_numpy(writable=True, order="c")
    layers = table.select(pl.struct("model", "layer").rle_id()).to_series().to_numpy()
    for family in np.split(values, np.flatnonzero(np.diff(layers)) + 1):
        known = ~np.isnan(family)
        family[known] = false_discovery_control(family[known])
    return table.with_columns(
        pl.Series(q, column, nan_to_null=True)
        for q, column in zip(tested.values(), values.T, strict=True)
    )
