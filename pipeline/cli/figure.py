"""The command that saves one chart for a manuscript."""

import re
from pathlib import Path
from typing import Annotated, Any

import typer

from ..messages import InputError, notice, suggest
from ..tabular.writing import print_rows
from .options import WarehouseOption, check_output, warehouse_to_read

_MM = {"mm": 1, "cm": 10, "in": 25.4, "pt": 25.4 / 72}
_WIDEST, _PAGE_HEIGHT = 600, 240  # in mm


def figure(
    name: Annotated[
        str | None, typer.Argument(metavar="NAME", help="Left out: the figures are listed.")
    ] = None,
    warehouse: WarehouseOption = None,
    model: Annotated[
        list[str] | None,
        typer.Option("--model", metavar="NAME", help="Repeat it to compare several."),
    ] = None,
    layer: Annotated[
        int | None, typer.Option("--layer", metavar="N", help="Left out: the paper layer.")
    ] = None,
    format: Annotated[
        str | None,
        typer.Option("--format", metavar="NAME", help="Of the numbers. Left out: the first."),
    ] = None,
    width: Annotated[
        str, typer.Option(metavar="LENGTH", help="Such as 85mm, 17cm, 3.3in or 241pt.")
    ] = "170mm",
    output: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="A .pdf, .svg or .png. Left out: NAME.pdf, if it is new."
        ),
    ] = None,
    title: Annotated[
        bool, typer.Option("--title", help="Put the title and the notes in the image.")
    ] = False,
) -> None:
    """Save a chart, laid out for a column's width, with no text under 7 points."""
    millimetres = _length(width)
    if name is None:
        _list_figures(warehouse)
        return
    from ...analyses.charts.printing import POINTS_PER_MM, TooNarrow, printed
    from ...analyses.report.fonts import missing_fonts
    from ..store.files import replacing

    root = warehouse_to_read(warehouse)
    if output:
        check_output(root, output, (".pdf", ".svg", ".png"))
    spec = _spec(root, name, list(dict.fromkeys(model or ())), layer, format)
    if output is None and (output := Path(f"{name}.pdf")).exists():
        raise InputError(f"{output} exists. To replace it, give --output {output}.")
    try:
        page = printed(spec, millimetres * POINTS_PER_MM, title)
    except TooNarrow as error:
        raise InputError(
            f"{name} does not fit {width} with legible text. It needs --width {error.needed_mm}mm."
        ) from None
    kind, height = output.suffix.lower()[1:], page.height / POINTS_PER_MM
    with replacing(output) as temporary:
        temporary.write_bytes(page.file(kind))
    if not title:
        notice(f"For the caption: {spec['title']['text']}")
        for line in spec["description"].splitlines():
            notice(f"  {line}")
    if kind != "svg":
        for line in missing_fonts([page.svg().encode()], cached=False):
            notice(line)
    notice(f"Wrote {output}, {millimetres:.4g} by {height:.0f} mm.")
    if height > _PAGE_HEIGHT >= millimetres:
        notice("That is taller than most pages. A greater --width sets more panels side by side.")


def _length(text: str) -> float:
    """In millimetres."""
    found = re.fullmatch(r"(\d+\.?\d*|\.\d+) *(mm|cm|in|pt)", text.strip().lower())
    if not found:
        raise InputError(
            f"--width {text}: give a length with its unit: 85mm, 17cm, 3.3in or 241pt."
        )
    millimetres = float(found[1]) * _MM[found[2]]
    if not 0 < millimetres <= _WIDEST:
        raise InputError(f"--width {text}: it must be above 0 and at most {_WIDEST}mm.")
    return millimetres


def _list_figures(warehouse: Path | None) -> None:
    """The built-in figures need no warehouse. Users' own metrics are in theirs."""
    from ...analyses.notebook import chart_titles, own_figures
    from ..store.warehouse import connect

    titles = chart_titles()
    try:
        root = warehouse_to_read(warehouse)
    except InputError:
        if warehouse:
            raise
    else:
        with connect(root, "") as connection:
            titles |= {own.name: "A metric of your own" for own in own_figures(connection)}
    print_rows(["name", "title"], titles.items(), "table")


def _spec(
    root: Path, name: str, models: list[str], layer: int | None, format: str | None
) -> dict[str, Any]:
    from polars.exceptions import ColumnNotFoundError

    from ...analyses.notebook import chart, own_figures
    from ...analyses.registry import FIGURES, METRICS
    from ..store.analysis import corrected_tables
    from ..store.records import read_study
    from ..store.warehouse import connect

    study = read_study(root)
    seed = (study.analysis or {}).get("seed", 0) if study else 0
    with connect(root) as connection:
        figures = FIGURES | {own.name: own for own in own_figures(connection)}
        if name not in figures:
            raise InputError(
                f"There is no figure '{name}'. {suggest(name, figures)} `numgeom figure` lists all."
            )
        stale = InputError(f"The tables of {name} are stale. Run `numgeom analyze`.")
        corrected = set(figures[name].reads) & set(corrected_tables(root))
        if any({"verdict", "outcome"} & set(METRICS[table].schema) for table in corrected):
            raise stale  # the file would show old verdicts under today's labels, unmarked
        # A study names a model by its source, which serves here if it gives just one.
        query = """SELECT source, min(model) FROM models WHERE twin_of IS NULL
                   AND source NOT IN (SELECT model FROM models) GROUP BY ALL HAVING count(*) = 1"""
        by_source = dict(connection.execute(query).fetchall())
        models = [by_source.get(model, model) for model in models]
        chosen = models[0] if len(models) == 1 else models or None
        try:
            drawn = chart(connection, name, chosen, layer=layer, format=format, seed=seed)
        except ColumnNotFoundError:
            raise stale from None
        except ValueError as error:
            # The message speaks of Python's arguments, which are flags here.
            message = re.sub(r"^(model|layer|format) must", r"--\1 must", str(error))
            raise InputError(message.replace("; got None", "")) from None
    if format and "format" not in figures[name].by:
        notice(f"{name} shows all formats, whatever --format says.")
    if layer is not None and "layer" not in figures[name].by and figures[name].section != "models":
        notice(f"{name} is not limited to layer {layer}, whatever --layer says.")
    return drawn.to_dict(validate=False)
