"""`analyze`: from a warehouse's vectors to its metric tables, figures and report."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from ...analyses.registry import METRICS
from ...analyses.report.outputs import IMAGE_FORMATS
from ...analyses.settings import Settings
from ..messages import FailedModelsError, InputError, bullets, notice, series, suggest
from ..store import analysis as stored
from ..store.catalog import read_catalog
from ..store.files import locked
from ..store.layout import STUDY_FILE, default_folder, locate, only_warehouse
from ..store.records import read_study, write_study
from ..store.stimulus_set import read_stimuli
from ..study.study import Study, analysis_settings, as_study
from .analysis.own_metrics import own_metrics
from .analysis.scene import Scene, limited_to, noticing_changes, scene_of
from .analysis.steps import Cache, Worker
from .analysis.update import Analysis, table_path, update, update_tables
from .drift import drift
from .study_record import as_of


def analyze(
    study: Study | str | Path | None = None,
    *,
    warehouse: str | os.PathLike[str] | None = None,
    output: str | Path | None = None,
    image_formats: Sequence[str] = (),
    scheduler: str | None = None,
    metrics: Sequence[Any] | None = None,
    model_pairs: str | None = None,
    only: str | Sequence[str] = (),
) -> dict[str, pl.DataFrame]:
    """Write the metric tables, the figures and the report, and give the tables by name.

    Only what has changed is computed. The warehouse's stored settings apply, unless a `study` is
    given: then its settings are used and stored, as is `model_pairs`. Results go into the
    warehouse, or into `output`. `image_formats` adds "pdf" or "png" to the SVG figures.
    `scheduler` is the address of a Dask cluster. `metrics` adds your own: functions with `metric`
    above them, or Python files of those. `only` names tables: just those and what they need are
    computed, and nothing is drawn.
    """
    analysis = run_analysis(
        study, warehouse, output, image_formats, scheduler, metrics, model_pairs, only
    )
    raise_failures(analysis)
    return analysis.tables


def raise_failures(analysis: Analysis) -> None:
    if analysis.failures:
        raise FailedModelsError(
            f"These failed, and all the rest is stored:\n{bullets(analysis.failures)}"
        )


def run_analysis(
    study: Study | str | Path | None,
    warehouse: str | os.PathLike[str] | None,
    output: str | Path | None = None,
    image_formats: Sequence[str] = (),
    scheduler: str | None = None,
    metrics: Sequence[Any] | None = None,
    model_pairs: str | None = None,
    only: str | Sequence[str] = (),
    *,
    after_storing: bool = False,
) -> Analysis:
    images = [image_formats] if isinstance(image_formats, str) else list(image_formats)
    for kind in set(images) - set(IMAGE_FORMATS):
        raise InputError(f"'{kind}' is not an image format. {suggest(kind, IMAGE_FORMATS)}")
    if only and images:
        raise InputError(
            "--only draws nothing, so it takes no image format. Leave one of them out."
        )
    study = None if study is None else as_study(study)
    root = locate(warehouse or (default_folder(study.name) if study else only_warehouse()))
    catalog = read_catalog(root)
    given, scopes = catalog.study.analysis, catalog.study.scopes
    if not after_storing:  # or else the study has just been recorded, beside any others
        notice(f"Warehouse: {root}")
        if study:
            given = analysis_settings(study, stimuli := read_stimuli(root))
            catalog = catalog if stimuli is None else as_of(study, catalog, stimuli)
    settings = Settings.model_validate(
        given | ({"model_pairs": model_pairs} if model_pairs else {})
    )
    entries = [metrics] if isinstance(metrics, str | Path) or callable(metrics) else metrics or ()
    own = own_metrics([*(study._settings.metrics if study else ()), *entries])
    folder = _output_folder(root, output)
    with noticing_changes(catalog):
        scene = scene_of(catalog, settings, own)
        if only:
            scene = limited_to(scene, [only] if isinstance(only, str) else only)
        notices = _warnings(scene, study)
        outdated = tuple(catalog.outdated_rows())
        for text in () if after_storing else outdated:
            notice(f"Warning: {text}")
        with locked(folder, "metrics"):
            worker = Worker(Cache(folder), root, scheduler)
            keep_own = study is None and metrics is None
            if only:
                analysis = update_tables(scene, worker, folder)
            else:
                analysis = update(scene, worker, folder, images, [*outdated, *notices], keep_own)
    changes: dict[str, Any] = {}
    if settings.stored() != catalog.study.analysis:
        changes["analysis"] = settings.stored()
    if scopes != catalog.study.scopes:
        changes["scopes"] = catalog.study.scopes
    if folder == root and changes:
        with locked(root, "study"):
            write_study(root, replace(read_study(root) or catalog.study, **changes))
    for text in analysis.headline.cautions if analysis.headline else ():
        notice(text)
    return replace(analysis, outdated=outdated)


def _output_folder(root: Path, output: str | Path | None) -> Path:
    if output is None and os.access(root, os.W_OK) and root.stat().st_mode & 0o222:
        return root
    folder = locate(Path("results", root.name) if output is None else output)
    if output is None:
        notice(
            f"The warehouse is read-only, so the results go to {folder}; --output names another."
        )
    if folder != root and (folder / STUDY_FILE).exists():
        raise InputError(f"{folder} is another warehouse. Choose another --output.")
    tables = [table_path(name) for name in METRICS]
    stored.check_free(
        folder, [stored.MANIFEST, stored.REPORT, *tables], stored.stored_files(folder)
    )
    return folder


def _warnings(scene: Scene, study: Study | None) -> list[str]:
    catalog, stimuli = scene.catalog, scene.stimuli
    notices = [
        f"{model.record.name} is unfinished, so these of its layers are left out: "
        f"{series(sorted({layer for layer, _ in model.unfinished}), 30)}."
        for model in catalog.models
        if model.unfinished
    ]
    notices += [*catalog.misreadings(), *replace(catalog, models=[]).warnings()]
    notices += drift(study, catalog, stimuli) if study else []
    for text in notices:
        notice(f"Warning: {text}")
    return notices
