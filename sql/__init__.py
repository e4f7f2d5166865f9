"""The DuckDB views over a warehouse, one a file. Internal: the views are the public part."""

import json
import re
from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import Any, NamedTuple

from .summaries import summary_script

__all__: list[str] = []

# In order of dependency.
_FOLDERS = {
    "sources": (
        "models",
        "stimuli",
        "embeddings",
        "embedding_values",
        "answers",
        "interventions",
        "traces",
    ),
    "geometry": (
        "unit_embeddings",
        "centroids",
        "task_matrices",
        "similarities",
        "format_similarities",
    ),
    "causal": ("responses",),
}
VIEWS = tuple(view for views in _FOLDERS.values() for view in views)


class Source(NamedTuple):
    """A Hive-partitioned dataset."""

    columns: Mapping[str, str]  # with their types
    partition_by: Sequence[str]
    files: Sequence[str]
    has_grown: bool = False  # older files lack some of the columns


def view_script(
    *,
    models: Sequence[Mapping[str, Any]],
    stimuli_file: str,
    sources: Mapping[str, Source],
    metric_files: Mapping[str, str],
) -> str:
    """SQL that creates every view. File names are glob patterns; see `escape_glob`.

    A view cannot take parameters, so what varies between warehouses is given as macros,
    and the view files stay the same everywhere.
    """
    macros = {
        "numgeom_models": literal(json.dumps(list(models))),
        "numgeom_stimuli_file": literal(stimuli_file),
    }
    statements = [f"CREATE OR REPLACE MACRO {name}() AS {sql};" for name, sql in macros.items()]
    statements += [
        f"CREATE OR REPLACE MACRO numgeom_{name}() AS TABLE {_scan(source)};"
        for name, source in sources.items()
    ]
    statements += [
        (files(__name__) / folder / f"{view}.sql").read_text("utf-8")
        for folder, views in _FOLDERS.items()
        for view in views
    ]
    for table, path in metric_files.items():
        *schema, name = map(identifier, table.split(".", 1))
        statements += [f"CREATE SCHEMA IF NOT EXISTS {inner};" for inner in schema]
        statements.append(
            f"CREATE OR REPLACE VIEW {'.'.join([*schema, name])} AS "
            f"FROM read_parquet({literal(path)}, hive_partitioning = false);"
        )
    statements.append(summary_script(metric_files))
    return "\n".join(statements) + "\n"


def query(name: str) -> str:
    """One of the queries that the analyses run, such as "causal/prompts"."""
    return (files(__name__) / f"{name}.sql").read_text("utf-8")


def _scan(source: Source) -> str:
    nulls = (f"NULL::{kind} AS {identifier(name)}" for name, kind in source.columns.items())
    empty = f"SELECT {', '.join(nulls)} WHERE false"
    if not source.files:
        return empty
    # Declared partition types keep a task named 007 from being read as a number.
    types = ", ".join(f"{literal(k)}: {literal(source.columns[k])}" for k in source.partition_by)
    paths = ",\n".join(map(literal, source.files))
    rows = (
        f"read_parquet([\n{paths}\n], hive_partitioning = true, hive_types = {{{types}}}, "
        f"hive_types_autocast = false{', union_by_name = true' * source.has_grown})"
    )
    rows = f"(FROM {rows} UNION ALL BY NAME {empty})" if source.has_grown else rows
    return f"SELECT {', '.join(map(identifier, source.columns))} FROM {rows}"


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def escape_glob(path: str) -> str:
    """A pattern that matches this path alone: DuckDB reads `run[1]` as `run1`."""
    return re.sub(r"[\[*?]", r"[\g<0>]", path)
