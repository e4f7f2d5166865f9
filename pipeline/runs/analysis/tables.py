"""The metric tables and the figures' records, gathered from their steps."""

from collections import defaultdict
from dataclasses import dataclass, field

import polars as pl
from duckdb import DuckDBPyConnection

from ....analyses import whole_tables
from ....analyses.inference.pairing import comparisons
from ...messages import explain, refuse_if_any
from ...store.catalog import Catalog, damage
from ...store.datasets import ANSWERS, EMBEDDINGS
from .scene import Scene
from .steps import Step, Worker
from .table_steps import MetricError, answers_step, layer_step, pair_step

_MOST_FRAMES = 64


@dataclass
class Results:
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)
    records: dict[str, pl.DataFrame] = field(default_factory=dict)
    lost_models: dict[str, str] = field(default_factory=dict)  # and why
    failures: dict[str, str] = field(default_factory=dict)  # of single tables and records


def compute(scene: Scene, worker: Worker) -> Results:
    """The tables, still without what `Metric.finish` adds, from whatever the cache lacks."""
    results = Results()
    stored = {model.record.name: model for model in scene.catalog.models}
    layers: dict[tuple[str, int | None], Step] = {
        (model.name, layer): layer_step(scene, stored[model.name], model, layer)
        for model in scene.models
        for layer in model.layers
    }
    # A model's answers are one more step, with no layer.
    layers |= {
        (name, None): answers_step(scene, model)
        for name, model in stored.items()
        if model.parts(ANSWERS, whole_layers=True)
    }
    keys = {
        (*place, source.name): key
        for place, step in layers.items()
        for key, (source, _) in step.parts.items()
    }
    pairs = [
        (metric, at, pair_step(scene, worker, keys, metric, at))
        for metric in scene.metrics
        if metric.between_models
        for at in comparisons([m for m in scene.models if m.layers], scene.settings.model_pairs)
    ]
    _check_files(scene.catalog, {place for place, step in layers.items() if worker.missing([step])})

    errors = worker.complete("Tables", list(layers.values()))
    for (model, layer, name), key in keys.items():
        if (error := errors.get(key)) and layer is None:
            results.failures.setdefault(name, f"{model}: {explain(error)}")
        elif isinstance(error, MetricError):
            results.failures.setdefault(name, f"{model}, layer {layer}: {error}")
        elif error:
            results.lost_models.setdefault(model, f"layer {layer}: {explain(error)}")
    pairs = [
        (metric, at, step)
        for metric, at, step in pairs
        if not results.lost_models.keys() & {at.model.name, at.other.name}
        and not any(side in errors for sides in step.parts.values() for side in sides)
    ]
    errors |= worker.complete("Pairs of models", [step for *_, step in pairs])

    frames: dict[str, list[pl.DataFrame]] = defaultdict(list)
    wanted = {source.name for source in (*scene.metrics, *scene.records)}
    for (model, layer), step in layers.items():
        for key, (source, _) in step.parts.items():
            if source.name in wanted and key not in errors and model not in results.lost_models:
                frame = whole_tables.placed(source, worker.cache.frame(key), model, layer)
                _gather(frames[source.name], frame)
    for metric, at, step in pairs:
        (key,) = step.parts
        if error := errors.get(key):
            where = f"{at.model.name} against {at.other.name}"
            results.failures.setdefault(metric.name, f"{where}: {explain(error)}")
        else:
            frame = whole_tables.placed_between(metric, worker.cache.frame(key), at)
            _gather(frames[metric.name], frame)
    for metric in scene.metrics:
        table = pl.concat([pl.DataFrame(schema=metric.schema), *frames.pop(metric.name, [])])
        results.tables[metric.name] = whole_tables.adjusted(metric, table)
    results.records = {name: pl.concat(f, how="diagonal_relaxed") for name, f in frames.items()}
    return results


def finish(con: DuckDBPyConnection, scene: Scene, results: Results) -> None:
    """Complete the tables that draw on others, and leave all of them as views of `con`."""
    whole_tables.register(con, results.tables | results.records)
    for metric in scene.metrics:
        if metric.finish and (metric.of_answers or any(model.layers for model in scene.models)):
            try:
                table = metric.finish(con, results.tables[metric.name], scene.settings)
            except Exception as error:
                table = results.tables[metric.name].clear()
                results.failures.setdefault(metric.name, explain(error))
            results.tables[metric.name] = table
            con.register(metric.name, table)


def _gather(frames: list[pl.DataFrame], frame: pl.DataFrame) -> None:
    """Many small frames take several times the memory of their rows, so they are merged early."""
    frames.append(frame)
    if len(frames) > _MOST_FRAMES:
        frames[:] = [pl.concat(frames, how="diagonal_relaxed", rechunk=True)]


def _check_files(catalog: Catalog, places: set[tuple[str, int | None]]) -> None:
    damaged = [
        part.path
        for model in catalog.models
        for part in model.parts(None, whole_layers=True)
        if (model.record.name, part.layer if part.dataset == EMBEDDINGS else None) in places
        and damage(catalog.root, part, thorough=True)
    ]
    refuse_if_any(
        "These files no longer match their checksums:",
        damaged,
        "`numgeom verify` gives the remedy.",
    )
