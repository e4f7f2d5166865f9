"""Computing the tables as one job for each model and layer, here or on a cluster."""

from collections.abc import Iterator, Sequence
from typing import Any

import joblib
from threadpoolctl import threadpool_limits

from ...analyses.settings import Settings
from ...analyses.tables import LayerResult, analyze_layer
from ..messages import explain
from ..progress import progress
from ..store.catalog import Catalog
from ..store.views import open_views, script_for
from .executor import workers

_MOST_PROCESSES = 8  # each holds a layer in memory
_LEAST_ROWS_FOR_PROCESSES = 10_000  # less is done before they have started

Job = tuple[str, str, int, Settings]  # the views, a model, a layer, the settings


def analyze_layers(
    catalog: Catalog, settings: Settings, scheduler: str | None
) -> tuple[list[LayerResult], dict[str, str]]:
    """The results of the models that succeeded at every layer, and why the others failed."""
    # Each job gets the views of this one snapshot, whatever writers do meanwhile.
    script = script_for(catalog, {}, whole_layers=True)
    # Deep layers first: the paper layer takes longest, and should not be left to run last.
    jobs: list[Job] = [
        (script, model.record.name, layer, settings)
        for model in catalog.models
        for layer in reversed(model.finished_layers)
    ]
    outcomes = _on_cluster(scheduler, catalog, jobs) if scheduler else _here(catalog, jobs)
    results: list[LayerResult] = []
    failures: dict[str, str] = {}
    with progress("Tables") as report:
        for done, (index, outcome) in enumerate(outcomes, start=1):
            _, model, layer, _ = jobs[index]
            if isinstance(outcome, Exception):
                failures[model] = f"layer {layer}: {explain(outcome)}"
            else:
                results.append(outcome)
            report(done / len(jobs))
    return [result for result in results if result.model not in failures], failures


def _run(script: str, model: str, layer: int, settings: Settings) -> LayerResult | Exception:
    try:
        # The matrices are small, so layers side by side beat threads within one product.
        with threadpool_limits(1), open_views(script) as connection:
            return analyze_layer(connection, model, layer, settings)
    except Exception as error:  # one model's failure must not cost the others' results
        return error


def _here(catalog: Catalog, jobs: Sequence[Job]) -> Iterator[tuple[int, Any]]:
    rows = sum(part.rows for model in catalog.models for part in model.parts(whole_layers=True))
    processes = min(joblib.cpu_count(), _MOST_PROCESSES, len(jobs))
    # Unordered, or the progress would stand still behind the paper layer.
    pool: Any = joblib.Parallel(
        processes if rows >= _LEAST_ROWS_FOR_PROCESSES else 1, return_as="generator_unordered"
    )
    yield from pool(joblib.delayed(_numbered)(index, job) for index, job in enumerate(jobs))


def _numbered(index: int, job: Job) -> tuple[int, LayerResult | Exception]:
    return index, _run(*job)


def _on_cluster(address: str, catalog: Catalog, jobs: Sequence[Job]) -> Iterator[tuple[int, Any]]:
    with workers(address, catalog.root) as run:
        yield from run(_run, jobs)
