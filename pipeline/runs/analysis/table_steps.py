"""The steps that give tables: of a layer, of a pair of layers, and of a model's answers."""

import math
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import cache, partial

import polars as pl

from ....analyses.causal.asked import load_asked
from ....analyses.declaration import SHARED_VERSION, Layer, Metric, Record
from ....analyses.inference.layer import load_layer
from ....analyses.inference.outline import Model, Outline
from ....analyses.inference.pairing import Comparison
from ....analyses.inference.resampling import Resampling
from ....analyses.inference.rows import to_frame
from ...messages import InputError, explain
from ...store.catalog import StoredModel
from ...store.datasets import ANSWERS, EMBEDDINGS, INTERVENTIONS
from ...store.files import fingerprint
from ...store.views import open_views, script_for
from ..executor import Arguments
from .scene import Scene
from .steps import Step, Worker, frame_bytes

Source = Metric | Record


class MetricError(InputError):
    """One metric's own failure, in words: its exception might not survive the way from a worker."""


def layer_step(scene: Scene, stored: StoredModel, model: Model, layer: int) -> Step:
    sources: list[Source] = [metric for metric in scene.metrics if not metric.of_answers]
    sources += [
        r for r in scene.records if not r.of_answers and (r.every_layer or layer == model.layer)
    ]
    if sum(bool(other.layers) for other in scene.models) > 1:
        sources += [m.between_models.record for m in scene.metrics if m.between_models]
    files = {
        u: p for u, p in stored.finished.items() if (u.dataset, u.layer) == (EMBEDDINGS, layer)
    }
    vectors = sorted(part.sha256 for parts in files.values() for part in parts)
    inputs = fingerprint([model.name, layer, vectors, scene.catalog.stimuli.descriptors])
    outline, parts = fingerprint(asdict(scene.outline)), {}
    for source in sorted(sources, key=lambda source: source.name):
        resampling = Resampling(scene.settings, layer == model.paper_layer, source.settings)
        drawn = [outline, resampling.inputs] if _is_drawn(source) else resampling.inputs
        key = fingerprint([source.name, SHARED_VERSION, source.version, inputs, drawn])
        parts[key] = source, resampling

    def job(wanted: list[tuple[Source, Resampling]]) -> Arguments:
        # Views of this layer alone, which cost no more for many models than for one.
        alone = replace(scene.catalog, models=[replace(stored, finished=files)])
        script = script_for(alone, {}, whole_layers=True)
        return _layer_job, script, model.name, layer, scene.outline, wanted

    return Step(parts, job, _weight(scene, layer == model.paper_layer))


def _weight(scene: Scene, at_paper_layer: bool) -> float:
    """The paper layer has more draws, and the figures' maps."""
    size = len(scene.stimuli) * math.sqrt(len(scene.outline.numbers)) / 10_000
    return 0.1 + size * (3 if at_paper_layer else 1)


def _is_drawn(source: Source) -> bool:
    return isinstance(source, Record) and bool(source.figures)


def _layer_job(
    script: str, model: str, layer: int, outline: Outline, wanted: list[tuple[Source, Resampling]]
) -> list[bytes | Exception]:
    with open_views(script) as connection:
        sample = Layer(load_layer(connection, model, layer), outline)
    return [_frame(source, sample, resampling) for source, resampling in wanted]


def answers_step(scene: Scene, stored: StoredModel) -> Step:
    name, tasks = stored.record.name, scene.outline.magnitude_tasks

    @cache
    def inputs(datasets: tuple[str, ...]) -> str:
        files = [p for dataset in datasets for p in stored.parts(dataset, whole_layers=True)]
        # A file's folder names its question, or its layer and task.
        found = sorted([part.path.rpartition("/")[0], part.sha256] for part in files)
        design = scene.catalog.stimuli.descriptors if EMBEDDINGS in datasets else None
        return fingerprint([name, found, tasks, design])

    parts = {}
    for source in (source for source in (*scene.metrics, *scene.records) if source.of_answers):
        resampling = Resampling(scene.settings, True, source.settings)
        read = inputs(source.sample.datasets if source.sample else (ANSWERS, INTERVENTIONS))
        key = fingerprint([source.name, SHARED_VERSION, source.version, read, resampling.inputs])
        parts[key] = source, resampling

    def job(wanted: list[tuple[Source, Resampling]]) -> Arguments:
        script = script_for(replace(scene.catalog, models=[stored]), {}, whole_layers=True)
        return _answers_job, script, name, tasks, wanted

    return Step(parts, job, 1)


def _answers_job(
    script: str, model: str, tasks: list[str], wanted: list[tuple[Source, Resampling]]
) -> list[bytes | Exception]:
    with open_views(script) as connection:

        @cache
        def loaded(load: Callable[..., object] | None) -> object:
            return load(connection, model) if load else load_asked(connection, model, tasks)

        return [
            _frame(source, loaded(source.sample and source.sample.load), resampling)
            for source, resampling in wanted
        ]


def _frame(source: Source, sample: object, resampling: Resampling) -> bytes | Exception:
    try:
        return frame_bytes(source.frame(sample, resampling))
    except Exception as error:
        return MetricError(explain(error))


def pair_step(
    scene: Scene,
    worker: Worker,
    keys: dict[tuple[str, int | None, str], str],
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
    return Step({key: sides}, job, _weight(scene, resampling.at_paper_layer) / 20)


def _pair_arguments(
    worker: Worker, metric: Metric, resampling: Resampling, parts: list[list[str]]
) -> Arguments:
    return _pair_job, metric, resampling, *map(worker.cache.frame, parts[0])


def _pair_job(
    metric: Metric, resampling: Resampling, first: pl.DataFrame, second: pl.DataFrame
) -> list[bytes]:
    assert metric.between_models
    rows = metric.between_models.compute(first, second, resampling)
    return [frame_bytes(to_frame(metric.schema, rows))]
