"""The one way in which figures and the report read a view."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl
from duckdb import DuckDBPyConnection


def fetch(
    con: DuckDBPyConnection, query: str, parameters: Sequence[Any] | Mapping[str, Any] = ()
) -> pl.DataFrame:
    return con.sql(query, params=parameters).pl()
