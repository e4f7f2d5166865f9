"""The commands that only read a warehouse: sql and verify."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from ..messages import InputError, notice, series
from ..tabular.writing import WRITERS, print_rows
from .options import OutputFormat, WarehouseOption, check_output, warehouse_to_read

_WRITTEN_AS = {".csv": "csv", ".tsv": "tsv", ".json": "json", ".tex": "latex", ".md": "markdown"}
_FILE_KINDS = (*_WRITTEN_AS, ".parquet")
_ROWS_AT_ONCE = 2048


def sql(
    query: Annotated[str, typer.Argument(help='DuckDB SQL. "show tables" lists the views.')],
    warehouse: WarehouseOption = None,
    output: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help=f"Write the rows to a file: {series(_FILE_KINDS)}."),
    ] = None,
    output_format: Annotated[
        Literal["table", "csv", "json", "latex", "markdown"],
        typer.Option("--output-format", help="How to print the rows."),
    ] = "table",
) -> None:
    """Query the stored vectors, answers, edits and traces, and the metric tables."""
    from ..store.files import replacing
    from ..store.views import explaining_errors
    from ..store.warehouse import connect

    root = warehouse_to_read(warehouse)
    if output:
        check_output(root, output, _FILE_KINDS)
    with connect(root, query) as connection, explaining_errors(connection):
        if not connection.extract_statements(query):
            raise InputError('The query is empty. Try: numgeom sql "show tables"')
        result = connection.sql(query)
        columns = _distinct(result.columns)

        if output is None:
            print_rows(columns, result.iter_rows(), output_format)
            return
        with replacing(output) as temporary:
            kind = output.suffix.lower()
            if kind == ".parquet":
                _write_parquet(temporary, result.to_arrow_reader(_ROWS_AT_ONCE), columns)
            else:
                with temporary.open("w", encoding="utf-8", newline="") as file:
                    WRITERS[_WRITTEN_AS[kind]](file, columns, result.iter_rows())
    notice(f"Wrote {output}.")


def _distinct(names: list[str]) -> list[str]:
    """A join can give one name twice, and JSON would keep only one of the columns."""
    distinct: list[str] = []
    for name in names:
        while name in distinct:
            name += "_"
        distinct.append(name)
    return distinct


def _write_parquet(path: Path, reader: Any, columns: list[str]) -> None:
    import pyarrow.parquet as pq

    schema = reader.schema.empty_table().rename_columns(columns).schema
    with path.open("wb") as file, pq.ParquetWriter(file, schema, compression="zstd") as writer:
        for batch in reader:
            writer.write_batch(batch.rename_columns(columns))


def verify(warehouse: WarehouseOption = None, output_format: OutputFormat = "table") -> None:
    """Check every file against its checksum. Damaged or unfinished data gives exit status 1."""
    from ..store.verification import Fault, verify

    faults = verify(warehouse_to_read(warehouse))
    if output_format != "table":
        print_rows(Fault._fields, faults, output_format)
    elif faults:
        print_rows(Fault._fields[:2], [fault[:2] for fault in faults], output_format)
        for remedy, problem in {f.remedy: f.problem.split(":")[0] for f in faults}.items():
            notice(f"Remedy ({problem}): {remedy}.")
    if faults:
        raise typer.Exit(1)
    notice("Every file is whole, and every model is complete.")
