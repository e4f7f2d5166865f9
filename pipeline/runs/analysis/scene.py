"""The snapshot of a warehouse that an analysis is of."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import polars as pl

from ....analyses.declaration import Metric, Record
from ....analyses.inference.outline import Model, Outline, read_models, read_outline
from ....analyses.registry import METRICS, RECORDS
from ....analyses.settings import ALL_PAIRS, NEIGHBOURS, Settings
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


def scene_of(catalog: Catalog, settings: Settings, own: Sequence[Metric] = ()) -> Scene:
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
