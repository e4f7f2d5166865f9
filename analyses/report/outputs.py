"""Work out each model's figures once, and use them for both the saved files and the report."""

import json
import re
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any
from urllib.parse import quote

from duckdb import DuckDBPyConnection

from ..charts.drawing import Drawing, figure_rows
from ..charts.subject import Subject
from ..inference.outline import read_models, read_outline
from ..registry import FIGURES
from ..settings import Settings
from .packing import figure_record, pack
from .page import write_page
from .renderer import Renderer
from .sentences import tokens_read

IMAGE_FORMATS = ("svg", "pdf", "png")


def write_outputs(
    con: DuckDBPyConnection,
    folder: Path,
    settings: Settings,
    about: Mapping[str, Any],
    image_formats: Sequence[str] = (),
) -> list[str]:
    """Write `figures/` and `report.html` into `folder`, and return notices for the terminal.

    `con` has the views and the metric tables. `about` gives `study`, `numgeom`, `format_version`,
    `corpus` and `notices`. Figures are always saved as SVG and Vega-Lite, and also in
    `image_formats` ("pdf", "png").
    """
    if unknown := [kind for kind in image_formats if kind not in IMAGE_FORMATS]:
        raise ValueError(f"image_formats must be among {IMAGE_FORMATS}; got {unknown[0]!r}.")
    kinds = list(dict.fromkeys(["svg", *image_formats]))
    outline, models = read_outline(con), read_models(con)
    if not models:
        raise ValueError("No model has a finished layer, so there is nothing to draw.")
    (folder / "figures").mkdir(parents=True, exist_ok=True)
    obstacles: dict[str, dict[str, str | None]] = defaultdict(dict)  # by figure and caption

    with tempfile.TemporaryDirectory() as scratch:
        # Each model's data waits on disk, so that memory does not grow with their number.
        bundle = Path(scratch, "vega.js")
        packed = [Path(scratch, f"{index}.txt") for index in range(len(models))]
        with Renderer() as renderer:
            renderer.bundle(bundle)
            specs = {
                name: figure.draw(outline).to_dict(validate=False)
                for name, figure in FIGURES.items()
            }
            for model, packed_file in zip(models, packed, strict=True):
                subject = Subject(con, outline, model, model.layer, model.layers, settings.seed)
                records = {}
                for name, drawings in _drawings(subject):
                    records[name] = figure_record(drawings)
                    for drawing in (d for d in drawings if d.layer == model.layer):
                        obstacles[name][drawing.caption] = drawing.obstacle
                        if drawing.obstacle is None:
                            _save(drawing, specs[name], folder / "figures", kinds, renderer)
                packed_file.write_text(
                    pack({"figures": records, "tokens": tokens_read(con, model)})
                )
        write_page(
            con, folder / "report.html", outline, models, settings, about, specs, bundle, packed
        )

    stand_ins = [f"{model.name}: {model.stand_in}" for model in models if model.stand_in]
    return stand_ins + [
        _not_drawn(name, obstacles[name]) for name in FIGURES if any(obstacles[name].values())
    ]


def _drawings(subject: Subject) -> Iterator[tuple[str, list[Drawing]]]:
    """Every drawing that the report can show, a figure at a time."""
    # The quick ones first, so that the renderer has work during the slow ones.
    for figure in sorted(FIGURES.values(), key=lambda figure: figure.number is not None):
        rows = figure_rows(figure, subject)
        layers = (
            subject.layers if "layer" in figure.by and not figure.one_layer else [subject.layer]
        )
        formats = subject.outline.formats[: None if "format" in figure.by else 1]
        yield (
            figure.name,
            [Drawing(figure, rows, subject.model, *keys) for keys in product(layers, formats)],
        )


def _save(
    drawing: Drawing, spec: dict[str, Any], figures: Path, kinds: list[str], renderer: Renderer
) -> None:
    figure = drawing.figure
    name = figure.name if figure.number is None else f"figure{figure.number}-{figure.name}"
    if "format" in figure.by:
        name += f"-{_encode(drawing.format)}"
    file = figures / _encode(drawing.model.name) / f"{name}.vl.json"
    file.parent.mkdir(exist_ok=True)
    file.write_text(json.dumps(drawing.filled(spec), allow_nan=False))
    renderer.images(file, [file.with_name(f"{name}.{kind}") for kind in kinds])


def _encode(name: str) -> str:
    """A name that is one file name on every system, and that `unquote` gives back."""
    return re.sub(r"^\.|\.$", "%2E", quote(name, safe="@"))


def _not_drawn(name: str, obstacles: dict[str, str | None]) -> str:
    cases = [caption for caption, reason in obstacles.items() if reason]
    more = f" and {len(cases) - 1} more" if len(cases) > 1 else ""
    which = "" if len(cases) == len(obstacles) else f" for {cases[0]}{more}"
    return f"The {name} figure is not drawn{which}. {obstacles[cases[0]]}"
