"""The options that several commands share."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

import typer

from ..messages import InputError, notice, series
from ..store.layout import OWN_NAMES, locate, only_warehouse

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


def check_output(root: Path, output: Path, suffixes: Sequence[str]) -> None:
    if output.suffix.lower() not in suffixes:
        raise InputError(f"--output {output}: the name must end in one of {series(suffixes)}.")
    if any(output.resolve().is_relative_to(root / name) for name in OWN_NAMES):
        raise InputError(f"--output {output} is among the warehouse's own files. Write elsewhere.")


def split_commas(values: Sequence[str] | None) -> list[str]:
    """An option's values, whether it was repeated or given a comma-separated list."""
    return [piece.strip() for value in values or () for piece in value.split(",") if piece.strip()]
