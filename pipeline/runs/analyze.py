"""`analyze`: from a warehouse's vectors to its metric tables, figures and report."""

import os
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

import polars as pl

from ...analyses.headline import headline
from ...analyses.report import IMAGE_FORMATS, write_outputs
from ...analyses.settings import Settings
from ...analyses.tables import combine
from ..limits import MAX_NUMBERS_ANALYSED
from ..messages import (
    FailedModelsError,
    InputError,
    bullets,
    notice,
    refuse_if_any,
    series,
    suggest,
)
from ..stimuli.frames import frame_warnings
from ..store.analysis import inputs_of, publish, stored_files
from ..store.catalog import Catalog, damage, read_catalog
from ..store.files import locked
from ..store.layout import METRICS, default_folder, locate, only_warehouse
from ..store.records import read_study, write_study
from ..store.stimulus_set import read_stimuli
from ..store.views import open_views, script_for
from ..study.study import Study, analysis_settings, as_study
from .drift import drift
from .layer_jobs import analyze_layers


@dataclass(frozen=True)
class Analysis:
    tables: dict[str, pl.DataFrame]
    headline: pl.DataFrame
    folder: Path
    failures: list[str]


def analyze(
    study: Study | str | Path | None = None,
    *,
    warehouse: str | os.PathLike[str] | None = None,
    output: str | Path | None = None,
    image_formats: Sequence[str] = (),
    scheduler: str | None = None,
) -> dict[str, pl.DataFrame]:
    """Write the metric tables, the figures and the report, and give the tables by name.

    The warehouse's stored settings apply, unless a `study` is given: then its settings are used
    and stored. Results go into the warehouse, or into `output`. `image_formats` adds "pdf" or
    "png" to the SVG figures. `scheduler` is the address of a Dask cluster.
    """
    analysis = run_analysis(study, warehouse, output, image_formats, scheduler)
    raise_failures(analysis)
    return analysis.tables


def raise_failures(analysis: Analysis) -> None:
    if analysis.failures:
        raise FailedModelsError(f"The results lack these models:\n{bullets(analysis.failures)}")


def run_analysis(
    study: Study | str | Path | None,
    warehouse: str | os.PathLike[str] | None,
    output: str | Path | None,
    image_formats: Sequence[str],
    scheduler: str | None,
) -> Analysis:
    images = [image_formats] if isinstance(image_formats, str) else list(image_formats)
    for kind in set(images) - set(IMAGE_FORMATS):
        raise InputError(f"'{kind}' is not an image format. {suggest(kind, IMAGE_FORMATS)}")
    study = None if study is None else as_study(study)
    root = locate(warehouse or (default_folder(study.name) if study else only_warehouse()))
    catalog = read_catalog(root)
    notice(f"Warehouse: {root}")
    settings = analysis_settings(study) if study else catalog.study.analysis
    chosen = Settings(**settings)
    folder = _output_folder(root, output)
    notices = _check(catalog, study)
    # Earlier images must go, as they may be outdated, but a manuscript may link to them.
    suffixes = {Path(path).suffix for path in stored_files(folder) if (folder / path).exists()}
    images = [kind for kind in IMAGE_FORMATS if kind in images or f".{kind}" in suffixes]

    results, failures = analyze_layers(catalog, chosen, scheduler)
    kept = [model for model in catalog.models if model.record.name not in failures]
    catalog = replace(catalog, models=kept)
    notices += [f"{name} failed and is left out: {reason}" for name, reason in failures.items()]
    if not results:
        raise FailedModelsError(f"No model could be analysed:\n{bullets(notices)}")
    with open_views(script_for(catalog, {}, whole_layers=True)) as connection:
        tables = combine(connection, results, chosen)
        summary = headline(connection, tables)
    del results

    with tempfile.TemporaryDirectory(prefix="numgeom-") as staged:
        _write_outputs(Path(staged), catalog, tables, chosen, images, notices)
        with locked(folder, "metrics"):
            publish(Path(staged), folder, inputs_of(catalog, settings))
    if folder == root and settings != catalog.study.analysis:
        with locked(root, "study"):
            write_study(root, replace(read_study(root) or catalog.study, analysis=settings))
    return Analysis(tables, summary, folder, [f"{name}: {why}" for name, why in failures.items()])


def _output_folder(root: Path, output: str | Path | None) -> Path:
    if output is not None:
        return locate(output)
    if os.access(root, os.W_OK) and root.stat().st_mode & 0o222:
        return root
    folder = Path("results", root.name).resolve()
    notice(f"The warehouse is read-only, so the results go to {folder}; --output names another.")
    return folder


def _check(catalog: Catalog, study: Study | None) -> list[str]:
    """Refuse what would give wrong numbers, and say what is left out."""
    script_for(catalog, {}, whole_layers=True)
    stimuli = read_stimuli(catalog.root)
    parts = [part for model in catalog.models for part in model.parts(whole_layers=True)]
    damaged = [part.path for part in parts if damage(catalog.root, part, thorough=True)]
    refuse_if_any(
        "These files no longer match their checksums:",
        damaged + ["stimuli.parquet"] * (stimuli is None),
        "`numgeom verify` gives the remedy.",
    )
    assert stimuli is not None
    if (count := stimuli["number"].n_unique()) > MAX_NUMBERS_ANALYSED:
        raise InputError(
            f"The warehouse holds {count:,} distinct numbers, past the limit of "
            f"{MAX_NUMBERS_ANALYSED:,} for an analysis. Analyse a subset from `numgeom export`."
        )
    notices = [
        f"{model.record.name} is unfinished, so these of its layers are left out: "
        f"{series(sorted({layer for layer, _ in model.unfinished}), 30)}."
        for model in catalog.models
        if model.unfinished
    ]
    notices += replace(catalog, models=[]).warnings()
    notices += frame_warnings(stimuli)
    notices += drift(study, catalog, stimuli) if study else []
    for text in notices:
        notice(f"Warning: {text}")
    return notices


def _write_outputs(
    folder: Path,
    catalog: Catalog,
    tables: dict[str, pl.DataFrame],
    settings: Settings,
    images: Sequence[str],
    notices: list[str],
) -> None:
    notice("Drawing the figures and the report.")
    (folder / METRICS).mkdir()
    files = {name: folder / METRICS / f"{name}.parquet" for name in tables}
    for name, table in tables.items():
        table.write_parquet(files[name])
    about = {
        "study": catalog.study.name,
        "numgeom": version("numgeom"),
        "format_version": catalog.study.format_version,
        "corpus": catalog.stimuli.corpus,
        "notices": notices,
    }
    with open_views(script_for(catalog, files, whole_layers=True)) as connection:
        for text in write_outputs(connection, folder, settings, about, images):
            if text not in notices:
                notice(text)
