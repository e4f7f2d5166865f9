"""Opening the views of a warehouse, and wording the errors of users' SQL."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import duckdb

from ...sql import Source, escape_glob, view_script
from ..messages import InputError, first_line
from .catalog import Catalog, nothing_stored, require_three_keys
from .datasets import DATASETS, EMBEDDINGS
from .layout import STIMULI_FILE

FILTER_HINT = "A filter such as WHERE model = '...' AND layer = 10 keeps to the files concerned."


def script_for(catalog: Catalog, metric_files: Mapping[str, Path], *, whole_layers: bool) -> str:
    """SQL for views over the finished units, or only over whole layers."""
    require_three_keys(catalog.root, catalog.study)
    if not catalog.parts(None, whole_layers=whole_layers):
        pointers = any(map(catalog.awaits_pull, catalog.models))
        raise InputError(" ".join(catalog.warnings())) if pointers else nothing_stored(catalog.root)
    return script_at(catalog.root, catalog, metric_files, whole_layers=whole_layers)


def script_at(
    folder: Path, catalog: Catalog, metric_files: Mapping[str, Path], *, whole_layers: bool
) -> str:
    """The same for a reader who finds the warehouse at `folder`. Only recorded files are read."""
    sources = {
        name: Source(
            dataset.columns,
            catalog.study.partition_by if name == EMBEDDINGS else dataset.partition_by,
            [_pattern(folder / p.path) for p in catalog.parts(name, whole_layers=whole_layers)],
            bool(dataset.added),
        )
        for name, dataset in DATASETS.items()
    }
    return view_script(
        models=catalog.model_rows(whole_layers=whole_layers),
        stimuli_file=_pattern(folder / STIMULI_FILE),
        sources=sources,
        metric_files={table: _pattern(path) for table, path in metric_files.items()},
    )


def _pattern(path: Path) -> str:
    return escape_glob(path.as_posix())


def open_views(script: str) -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect()
    connection.execute("SET enable_progress_bar = false")  # it would print among the results
    try:
        connection.execute(script)
    except duckdb.Error as error:
        raise InputError(f"A stored file cannot be read; run `numgeom verify`.\n{error}") from None
    return connection


@contextmanager
def explaining_errors(connection: duckdb.DuckDBPyConnection) -> Iterator[None]:
    """Turn DuckDB's errors, which quote the failing query, into the user's."""
    try:
        yield
    except duckdb.CatalogException as error:
        views = connection.sql("SELECT view_name FROM duckdb_views() WHERE NOT internal").fetchall()
        names = [name for (name,) in views]
        later = "" if "effects" in names else " `numgeom analyze` adds the metric tables."
        raise InputError(f"{error}\nThe views are: {', '.join(names)}.{later}") from None
    except duckdb.OutOfMemoryException as error:
        raise InputError(
            f"{first_line(error)}\n{FILTER_HINT} Or put SET memory_limit = '8GB'; before the query."
        ) from None
    except duckdb.Error as error:
        raise InputError(str(error)) from None
