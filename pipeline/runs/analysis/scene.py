"""The snapshot of a warehouse that an analysis is of."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import polars as pl

from ....analyses.declaration import Metric, Record
from ....analyses.inference.outline import Model, Outline, read_models, read_outline
from ....analyses.registry import METRICS, RECORDS
from ....analyses.settings import ALL_PAIRS, NEIGHBOURS, Settings
from ....sql.summaries import SUMMARIES, SUMMARISED
from ...limits import MAX_NUMBERS_ANALYSED
from ...messages import InputError, suggest
from ...store.catalog import Catalog, read_catalog
from ...store.datasets import ANSWERS
from ...store.layout import STIMULI_FILE
from ...store.stimulus_set import read_stimuli
from ...store.views import open_views, script_for


@dataclass(frozen=True)
class Scene:
    catalog: Catalog
    stimuli: pl.DataFrame
    outline: Outline
    models: list[Model]  # also those that have only answers
    settings: Settings
    metrics: list[Metric]
    records: list[Record]


def scene_of(catalog: Catalog, settings: Settings, own: Sequence[Metric]) -> Scene:
    """Refuses what would give wrong numbers."""
    script = script_for(catalog, {}, whole_layers=True)
    if (stimuli := read_stimuli(catalog.root)) is None:
        raise InputError(
            f"{STIMULI_FILE} no longer matches its checksum. `numgeom verify` gives the remedy."
        )
    if (count := stimuli["number"].n_unique()) > MAX_NUMBERS_ANALYSED:
        raise InputError(
            f"The warehouse holds {count:,} distinct numbers, past the limit of "
            f"{MAX_NUMBERS_ANALYSED:,} for an analysis. Analyse a subset from `numgeom export`."
        )
    with open_views(script) as con:
        outline, models = read_outline(con), read_models(con, also_asked=True)
    choices = [ALL_PAIRS, NEIGHBOURS, *(model.name for model in models)]
    if settings.model_pairs not in choices:
        raise InputError(
            f"model_pairs: '{settings.model_pairs}' is not all, neighbours or a finished model. "
            f"{suggest(settings.model_pairs, choices)} --model-pairs changes the stored setting."
        )
    asked = bool(catalog.parts(ANSWERS, whole_layers=True))
    metrics = [metric for metric in METRICS.values() if asked or not metric.of_answers]
    return Scene(catalog, stimuli, outline, models, settings, [*metrics, *own], [*RECORDS.values()])


def limited_to(scene: Scene, tables: Sequence[str]) -> Scene:
    """The scene with only these tables, and those that they need."""
    known = {source.name: source for source in (*scene.metrics, *scene.records)}
    choices = [*(metric.name for metric in scene.metrics), SUMMARIES]
    for name in tables:
        if name in METRICS and name not in choices:
            raise InputError(f"The table {name} needs answers, which `numgeom ask` stores.")
        if name not in choices:
            raise InputError(f"'{name}' is not a metric table. {suggest(name, choices)}")

    def with_needs(name: str) -> set[str]:
        needs = SUMMARISED if name == SUMMARIES else getattr(known[name], "needs", ())
        return {name}.union(*map(with_needs, needs))

    wanted = set().union(*map(with_needs, [*tables, "cautions"]))  # figures of any table show them
    return replace(
        scene,
        metrics=[metric for metric in scene.metrics if metric.name in wanted],
        records=[record for record in scene.records if record.name in wanted],
    )


@contextmanager
def noticing_changes(catalog: Catalog) -> Iterator[None]:
    """A file that another process has replaced looks missing or damaged, and is neither."""
    try:
        yield
    except Exception:
        require_unchanged(catalog)
        raise


def require_unchanged(before: Catalog) -> None:
    now = read_catalog(before.root)
    kept = {part for model in now.models for part in model.record.parts}
    read = {part for model in before.models for part in model.parts(None, whole_layers=True)}
    if now.stimuli != before.stimuli or not read <= kept:
        raise InputError(
            f"{before.root} changed while it was being analysed. Once the other command has ended, "
            "run `numgeom analyze` again; finished work is kept."
        ) from None
