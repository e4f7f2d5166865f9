"""The metric tables and the figures' records: a step for each layer and each pair of layers."""

from collections import defaultdict
from dataclasses import asdict, dataclass, field, replace
from functools import partial

import polars as pl
from duckdb import DuckDBPyConnection

from ....analyses import schedule
from ....analyses.declaration import SHARED_VERSION, Layer, Metric, Record
from ....analyses.inference.layer import load_layer
from ....analyses.inference.outline import Model, Outline
from ....analyses.inference.pairing import Comparison, comparisons
from ....analyses.inference.resampling import Resampling
from ....analyses.inference.rows import to_frame
from ...messages import explain, refuse_if_any
from ...store.catalog import Catalog, StoredModel, damage
from ...store.datasets import EMBEDDINGS
from ...store.files import fingerprint
from ...store.views import open_views, script_for
from ..executor import Job
from .forecast import Costs, announce
from .scene import Scene
from .steps import Step, Worker, frame_bytes

Source = Metric | Record
_MOST_FRAMES = 64


@dataclass
class Results:
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)
    records: dict[str, pl.DataFrame] = field(default_factory=dict)
    lost_models: dict[str, str] = field(default_factory=dict)  # and why
    failures: dict[str, str] = field(default_factory=dict)  # of single tables and records


class MetricError(Exception):
    """One metric's own failure, in words: its exception might not survive the way from a worker."""


def compute(scene: Scene, worker: Worker) -> Results:
    """The tables, still without what `Metric.finish` adds, from whatever the cache lacks."""
    costs, results = Costs(scene.stimuli, scene.settings), Results()
    stored = {model.record.name: model for model in scene.catalog.models}
    layers = {
        (model.name, layer): _layer_step(scene, costs, stored[model.name], model, layer)
        for model in scene.models
        for layer in model.layers
    }
    keys = {
        (*place, source.name): key
        for place, step in layers.items()
        for key, (source, _) in step.parts.items()
    }
    pairs = [
        (metric, at, _pair_step(scene, costs, worker, keys, metric, at))
        for metric in scene.metrics
        if metric.between_models
        for at in comparisons(scene.models, scene.settings.model_pairs)
    ]
    to_read = [place for place, step in layers.items() if worker.missing([step])]
    _check_files(scene.catalog, set(to_read))
    announce(scene, worker, [layers[place] for place in to_read], [step for *_, step in pairs])

    errors = worker.complete("Tables", list(layers.values()))
    for (model, layer, name), key in keys.items():
        if isinstance(error := errors.get(key), MetricError):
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
                frame = schedule.placed(source, worker.cache.frame(key), model, layer)
                _gather(frames[source.name], frame)
    for metric, at, step in pairs:
        (key,) = step.parts
        if error := errors.get(key):
            where = f"{at.model.name} against {at.other.name}"
            results.failures.setdefault(metric.name, f"{where}: {explain(error)}")
        else:
            _gather(
                frames[metric.name], schedule.placed_between(metric, worker.cache.frame(key), at)
            )
    for metric in scene.metrics:
        table = pl.concat([pl.DataFrame(schema=metric.schema), *frames.pop(metric.name, [])])
        results.tables[metric.name] = schedule.adjusted(metric, table)
    results.records = {name: pl.concat(f, how="diagonal_relaxed") for name, f in frames.items()}
    return results


def finish(con: DuckDBPyConnection, scene: Scene, results: Results) -> None:
    """Complete the tables that draw on others, and leave all of them as views of `con`."""
    schedule.register(con, results.tables | results.records)
    for metric in scene.metrics:
        if metric.finish:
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


def _check_files(catalog: Catalog, layers: set[tuple[str, int]]) -> None:
    damaged = [
        part.path
        for model in catalog.models
        for part in model.parts(whole_layers=True)
        if (model.record.name, part.layer) in layers and damage(catalog.root, part, thorough=True)
    ]
    refuse_if_any(
        "These files no longer match their checksums:",
        damaged,
        "`numgeom verify` gives the remedy.",
    )


def _layer_step(scene: Scene, costs: Costs, stored: StoredModel, model: Model, layer: int) -> Step:
    sources: list[Source] = [*scene.metrics]
    sources += [r for r in scene.records if r.every_layer or layer == model.layer]
    if len(scene.models) > 1:
        sources += [m.between_models.record for m in scene.metrics if m.between_models]
    files = {
        u: p for u, p in stored.finished.items() if (u.dataset, u.layer) == (EMBEDDINGS, layer)
    }
    vectors = sorted(part.sha256 for parts in files.values() for part in parts)
    inputs = fingerprint([model.name, layer, vectors])
    outline, parts = fingerprint(asdict(scene.outline)), {}
    for source in sources:
        resampling = Resampling(scene.settings, layer == model.paper_layer, source.settings)
        drawn = [outline, resampling.inputs] if _is_drawn(source) else resampling.inputs
        parts[fingerprint([source.name, SHARED_VERSION, source.version, inputs, drawn])] = (
            source,
            resampling,
        )

    def job(wanted: list[tuple[Source, Resampling]]) -> Job:
        # Views of this layer alone, which cost no more for many models than for one.
        alone = replace(scene.catalog, models=[replace(stored, finished=files)])
        script = script_for(alone, {}, whole_layers=True)
        return _layer_job, script, model.name, layer, scene.outline, wanted

    return Step(parts, job, costs.layer(stored.record.width, layer == model.paper_layer))


def _is_drawn(source: Source) -> bool:
    return isinstance(source, Record) and bool(source.figures)


def _layer_job(
    script: str, model: str, layer: int, outline: Outline, wanted: list[tuple[Source, Resampling]]
) -> list[bytes | Exception]:
    with open_views(script) as connection:
        sample = Layer(load_layer(connection, model, layer), outline)
    results: list[bytes | Exception] = []
    for source, resampling in wanted:
        try:
            results.append(frame_bytes(source.frame(sample, resampling)))
        except Exception as error:
            results.append(MetricError(explain(error)))
    return results


def _pair_step(
    scene: Scene,
    costs: Costs,
    worker: Worker,
    keys: dict[tuple[str, int, str], str],
    metric: Metric,
    at: Comparison,
) -> Step:
    """Both orders of a pair shuffle the same side, and so share one result."""
    assert metric.between_models
    places = sorted([(at.model.name, at.layer), (at.other.name, at.other_layer)])
    sides = [keys[model, layer, metric.between_models.record.name] for model, layer in places]
    resampling = Resampling(scene.settings, at.layer == at.model.paper_layer, metric.settings)
    key = fingerprint([metric.name, metric.version, sides, resampling.inputs])
    job = partial(_pair_arguments, worker, metric, resampling)
    return Step({key: sides}, job, costs.pair(resampling.at_paper_layer))


def _pair_arguments(
    worker: Worker, metric: Metric, resampling: Resampling, parts: list[list[str]]
) -> Job:
    return _pair_job, metric, resampling, *map(worker.cache.frame, parts[0])


def _pair_job(
    metric: Metric, resampling: Resampling, first: pl.DataFrame, second: pl.DataFrame
) -> list[bytes]:
    assert metric.between_models
    rows = metric.between_models.compute(first, second, resampling)
    return [frame_bytes(to_frame(metric.schema, rows))]
