"""The options that several commands share."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

import typer

from ..messages import notice
from ..store.layout import locate, only_warehouse

WarehouseOption = Annotated[
    Path | None,
    typer.Option(
        "--warehouse",
        metavar="DIR",
        help="The data folder. Left out: warehouse/<study name>, or the only one in warehouse/.",
    ),
]
OutputFormat = Annotated[
    Literal["table", "csv", "json"], typer.Option("--output-format", help="How to print the rows.")
]
Scheduler = Annotated[
    str | None,
    typer.Option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster."),
]


def warehouse_to_read(folder: Path | None) -> Path:
    root = locate(folder or only_warehouse())
    notice(f"Warehouse: {root}")
    return root


def split_commas(values: Sequence[str] | None) -> list[str]:
    """An option's values, whether it was repeated or given a comma-separated list."""
    return [piece.strip() for value in values or () for piece in value.split(",") if piece.strip()]
