"""Bringing a stored analysis up to date."""

import io
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import polars as pl
from duckdb import DuckDBPyConnection

from ....analyses import whole_tables
from ....analyses.headline import Headline, headline
from ....analyses.inference.outline import read_models
from ....analyses.own import own_figure
from ....analyses.registry import METRICS, figures_with
from ....analyses.report.outputs import IMAGE_FORMATS
from ...messages import FailedModelsError, bullets, notice
from ...store import analysis as stored
from ...store import layout
from ...store.catalog import Catalog
from ...store.files import fingerprint
from ...store.views import open_views, script_for
from .figures import Gallery, drawing_code
from .scene import Scene, require_unchanged
from .steps import Worker
from .tables import Results, compute, finish


@dataclass(frozen=True)
class Analysis:
    tables: dict[str, pl.DataFrame]
    headline: Headline | None  # None where only some tables were asked for
    folder: Path
    failures: list[str]
    outdated: tuple[str, ...] = ()  # warnings of stored rows, which the headline repeats


def table_path(name: str) -> str:
    return f"{layout.METRICS}/{name}.parquet"


def update(
    scene: Scene,
    worker: Worker,
    folder: Path,
    images: list[str],
    notices: list[str],
    keep_own: bool,
) -> Analysis:
    catalog, before, files = (
        scene.catalog,
        stored.read_manifest(folder),
        stored.stored_files(folder),
    )
    # Earlier images must go, as they may be outdated, but a manuscript may link to them.
    suffixes = {Path(path).suffix for path in files if (folder / path).exists()}
    kinds = [kind for kind in IMAGE_FORMATS if kind in ("svg", *images) or f".{kind}" in suffixes]
    inputs = stored.inputs_of(catalog, scene.settings.stored())
    versions, own = _versions(scene), _own_readings(scene)
    kept = _earlier_own_tables(folder, before, own, inputs if keep_own else None)
    own |= {name: before["own"][name] for name in kept}
    versions |= {name: before["versions"][name] for name in kept}
    about = {
        "study": catalog.study.name,
        "numgeom": version("numgeom"),
        "format_version": catalog.study.format_version,
        "corpus": catalog.stimuli.corpus,
        "notices": notices,
    }
    provenance = [catalog.stimuli.checksum, catalog.model_rows(whole_layers=True)]
    run = fingerprint([inputs, versions, own, about, provenance, kinds, drawing_code()])
    if before.get("run") == run and all(stored.is_intact(folder, *file) for file in files.items()):
        notice("Nothing has changed since the last analysis.")
        tables = {
            name: pl.read_parquet((folder / table_path(name)).read_bytes()) for name in versions
        }
        with open_views(script_for(catalog, {}, whole_layers=True)) as con:
            whole_tables.register(con, tables)
            return Analysis(tables, headline(con), folder, [])

    results, catalog = _computed(scene, worker)
    results.tables |= kept
    with (
        open_views(script_for(catalog, {}, whole_layers=True)) as con,
        stored.publishing(folder) as publication,
    ):
        finish(con, scene, results)
        _save(con, scene, worker, results, own, kinds, about, publication)
        summary, failures = headline(con), _failures(results)
        require_unchanged(catalog)
        publication.facts = {
            "inputs": stored.inputs_of(catalog, scene.settings.stored()),
            "versions": versions,
            "own": own,
            "failed": list(results.failures),
            "run": None if failures else run,
        }
    worker.cache.drop_unused()
    return Analysis(results.tables, summary, folder, failures)


def update_tables(scene: Scene, worker: Worker, folder: Path) -> Analysis:
    """Store the scene's tables beside the last analysis, of which all else stays as it is."""
    before, files = stored.read_manifest(folder), stored.stored_files(folder)
    results, catalog = _computed(scene, worker)
    inputs = stored.inputs_of(catalog, scene.settings.stored())
    with (
        open_views(script_for(catalog, {}, whole_layers=True)) as con,
        stored.publishing(folder) as publication,
    ):
        finish(con, scene, results)
        _save_tables(results, publication)
        keeps_others = bool(files.keys() - publication.files.keys())
        publication.files = files | publication.files
        require_unchanged(catalog)
        changed = [path for path in files if publication.files[path] != files[path]]
        unchanged = publication.files == files and before.get("inputs") == inputs
        failed = [name for name in before.get("failed", []) if name not in results.tables]
        publication.facts = {
            "inputs": before.get("inputs", {}) if keeps_others else inputs,
            "undrawn": stored.REPORT in files and bool(changed or before.get("undrawn")),
            "newer": before.get("newer", {}) | dict.fromkeys(results.tables, inputs),
            "versions": before.get("versions", {}) | _versions(scene),
            "own": before.get("own", {}) | _own_readings(scene),
            "failed": [*failed, *results.failures],
            "run": before.get("run") if unchanged else None,
        }
    return Analysis(results.tables, None, folder, _failures(results))


def _versions(scene: Scene) -> dict[str, str]:
    return {metric.name: metric.full_version for metric in scene.metrics}


def _own_readings(scene: Scene) -> dict[str, str]:
    return {m.name: m.figures[0].reading for m in scene.metrics if m.name not in METRICS}


def _computed(scene: Scene, worker: Worker) -> tuple[Results, Catalog]:
    """The tables, and the catalog without the models that could not be read."""
    results = compute(scene, worker)
    require_unchanged(scene.catalog)
    if len(results.lost_models) == len(scene.models):
        raise FailedModelsError(f"No model could be analysed:\n{bullets(_failures(results))}")
    whole = [m for m in scene.catalog.models if m.record.name not in results.lost_models]
    return results, replace(scene.catalog, models=whole)


def _save_tables(results: Results, publication: stored.Publication) -> None:
    frames = {table_path(name): table for name, table in results.tables.items()}
    frames |= {f"{stored.RECORDS}/{name}.parquet": rows for name, rows in results.records.items()}
    for path, frame in frames.items():
        frame.rechunk().write_parquet(content := io.BytesIO())
        publication.save(path, content.getvalue())


def _failures(results: Results) -> list[str]:
    return [f"{name}: {why}" for name, why in (results.lost_models | results.failures).items()]


def _earlier_own_tables(
    folder: Path, manifest: dict[str, Any], named: dict[str, str], inputs: dict[str, str] | None
) -> dict[str, pl.DataFrame]:
    """Those of the user's metrics that this run does not name. Their code is never stored.

    They are kept if they were made from these `inputs`.
    """
    files, kept = stored.stored_files(folder), {}
    for name in manifest.get("own", {}):
        path = table_path(name)
        if name in named or name in METRICS or not name.isidentifier():
            continue
        if (
            stored.made_from(manifest, name) == inputs
            and name not in manifest["failed"]
            and stored.is_intact(folder, path, files.get(path))
        ):
            kept[name] = pl.read_parquet((folder / path).read_bytes())
        else:
            notice(
                f"Your metric {name} is left out, as this run does not name its code. To compute "
                "it, analyse a study that has it under `metrics`."
            )
    return kept


def _save(
    con: DuckDBPyConnection,
    scene: Scene,
    worker: Worker,
    results: Results,
    own: dict[str, str],
    kinds: list[str],
    about: dict[str, Any],
    publication: stored.Publication,
) -> None:
    from ....analyses.report.page import page_text

    _save_tables(results, publication)
    notice("Drawing the figures and the report.")
    models = read_models(con, also_asked=True)
    figures = figures_with(replace(own_figure(name), reading=text) for name, text in own.items())
    has_vectors = any(model.layers for model in models)
    shown = [f for f in figures.values() if has_vectors or f.section in ("causal", "models")]
    tables = results.tables | results.records | {"summaries": con.table("summaries").pl()}
    shown = [figure for figure in shown if figure.is_reported(tables)]
    gallery = Gallery(worker, scene.outline, models, shown, tables, kinds)
    packed, packed_comparison, not_drawn = gallery.save(con, publication.save)
    results.failures |= gallery.failures
    for text in [f"{m.name}: {m.stand_in}" for m in models if m.stand_in] + not_drawn:
        notice(text)
    failed = [f"This failed and is left out: {failure}" for failure in _failures(results)]
    about = about | {"notices": about["notices"] + failed}
    page = page_text(
        con,
        scene.outline,
        models,
        scene.settings,
        about,
        gallery.figures,
        gallery.bundle,
        packed,
        packed_comparison,
    )
    publication.save(stored.REPORT, page.encode())
