"""The DuckDB views over a warehouse, one a file. Internal: the views are the public part."""

import json
import re
from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import Any

__all__: list[str] = []

# In order of dependency.
_FOLDERS = {
    "sources": ("models", "stimuli", "embeddings", "embedding_values"),
    "geometry": ("unit_embeddings", "centroids", "task_matrices", "similarities"),
}
VIEWS = tuple(view for views in _FOLDERS.values() for view in views)
PARTITION_TYPES = {
    "model": "VARCHAR",
    "layer": "INTEGER",
    "task": "VARCHAR",
    "format": "VARCHAR",
    "number": "DOUBLE",
}


def view_script(
    *,
    models: Sequence[Mapping[str, Any]],
    stimuli_file: str,
    embedding_files: Sequence[str],
    partition_by: Sequence[str],
    metric_files: Mapping[str, str],
) -> str:
    """SQL that creates every view. File names are glob patterns; see `escape_glob`.

    A view cannot take parameters, so what varies between warehouses is given as macros,
    and the view files stay the same everywhere.
    """
    types = ", ".join(f"{literal(key)}: {literal(PARTITION_TYPES[key])}" for key in partition_by)
    macros = {
        "numgeom_models": literal(json.dumps(list(models))),
        "numgeom_stimuli_file": literal(stimuli_file),
        "numgeom_embedding_files": f"[{', '.join(map(literal, embedding_files))}]",
        "numgeom_partition_types": f"{{{types}}}",
    }
    statements = [f"CREATE OR REPLACE MACRO {name}() AS {sql};" for name, sql in macros.items()]
    statements += [
        (files(__name__) / folder / f"{view}.sql").read_text("utf-8")
        for folder, views in _FOLDERS.items()
        for view in views
    ]
    statements += [
        f"CREATE OR REPLACE VIEW {identifier(table)} AS "
        f"FROM read_parquet({literal(path)}, hive_partitioning = false);"
        for table, path in metric_files.items()
    ]
    return "\n".join(statements) + "\n"


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def escape_glob(path: str) -> str:
    """A pattern that matches this path alone: DuckDB reads `run[1]` as `run1`."""
    return re.sub(r"[\[*?]", r"[\g<0>]", path)
