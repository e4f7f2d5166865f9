"""The commands that move data between warehouses: export and import."""

import shlex
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Any

import typer

from ..messages import InputError, notice
from .options import WarehouseOption, split_commas, warehouse_to_read


def _subset(flag: str, metavar: str, more: str = "") -> Any:
    return typer.Option(
        flag, metavar=metavar, help=f"Keep only these. Repeat it for several{more}."
    )


def export(
    destination: Annotated[Path, typer.Argument(metavar="DEST", help="A new folder or .zip.")],
    warehouse: WarehouseOption = None,
    model: Annotated[list[str] | None, _subset("--model", "NAME")] = None,
    layer: Annotated[list[str] | None, _subset("--layer", "N", ", or write 0,6,10")] = None,
    task: Annotated[list[str] | None, _subset("--task", "NAME")] = None,
    format: Annotated[list[str] | None, _subset("--format", "NAME")] = None,
    number: Annotated[list[str] | None, _subset("--number", "N", ", or write 1,2 or 1..5")] = None,
    partition_by: Annotated[
        str, typer.Option(metavar="KEYS", help="Or model,layer,task,format,number.")
    ] = "model,layer,task",
    no_hub_copy: Annotated[
        bool,
        typer.Option(
            "--no-hub-copy",
            help="Leave out hub/, the copy for the `datasets` library. This halves the size.",
        ),
    ] = False,
) -> None:
    """Write a self-contained copy or subset, with checksums, a dataset card and views.sql."""
    from ..sharing.export import export

    selection = {
        "model": model,
        "layer": _numbers("--layer", layer),
        "task": task,
        "format": format,
        "number": _numbers("--number", number),
    }
    chosen = {key: values for key, values in selection.items() if values}
    keys = split_commas([partition_by])
    export(warehouse_to_read(warehouse), destination, chosen, keys, hub_copy=not no_hub_copy)
    half = " Half of it is hub/, a copy for the Hub and `datasets`; --no-hub-copy leaves that out."
    notice(f"Wrote {destination}.{'' if no_hub_copy else half}")


def _numbers(flag: str, values: list[str] | None) -> list[float] | None:
    from ..stimuli.numbers import expand_numbers

    try:
        return (
            [float(Fraction(n)) for n in expand_numbers(split_commas(values))] if values else None
        )
    except ValueError as error:
        raise InputError(f"{flag}: {error}") from None


def import_(
    source: Annotated[
        Path,
        typer.Argument(
            help="An export (folder or .zip), vectors in Parquet (a file or a folder) "
            "or .npz, or a spatial_analysis_<model>.pkl from the paper's code."
        ),
    ],
    warehouse: WarehouseOption = None,
) -> None:
    """Merge data into a warehouse. Identical rows are skipped; a conflict changes nothing."""
    from ..sharing.merging import import_vectors

    root = import_vectors(source, warehouse)
    notice(f"Next: numgeom analyze --warehouse {shlex.quote(str(warehouse or root))}")
