"""Work out each model's figures once, and use them for both the saved files and the report."""

import json
import re
import tempfile
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from duckdb import DuckDBPyConnection

from ..charts.catalogue import FIGURES, Figure
from ..charts.drawing import figure_rows, pick
from ..projections.outline import read_models, read_outline
from ..projections.subject import Subject
from ..settings import Settings
from .packing import columns, pack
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
    not_drawn: dict[tuple[str, str], list[str]] = defaultdict(list)

    with tempfile.TemporaryDirectory() as scratch_name:
        # Each model's data waits on disk, so that memory does not grow with their number.
        bundle = Path(scratch_name, "vega.js")
        packed = [Path(scratch_name, f"{index}.txt") for index in range(len(models))]
        with Renderer() as renderer:
            renderer.bundle(bundle)
            specs = {
                name: figure.draw(outline).to_dict(validate=False)
                for name, figure in FIGURES.items()
            }
            for model, packed_file in zip(models, packed, strict=True):
                subject = Subject(con, outline, model, model.layer, model.layers, settings.seed)
                tables = {}
                # The quick ones first, so that the renderer has work during the slow ones.
                for figure in sorted(
                    FIGURES.values(), key=lambda figure: figure.number is not None
                ):
                    rows = figure_rows(figure, subject)
                    tables[figure.name] = columns(rows)
                    for format in outline.formats if "format" in figure.by else outline.formats[:1]:
                        drawing = pick(figure, rows, subject, format, model.stand_in)
                        if drawing.obstacle is not None:
                            not_drawn[figure.name, drawing.obstacle].append(drawing.caption)
                            continue
                        stem = folder / "figures" / _encode(model.name) / _file_name(figure, format)
                        stem.parent.mkdir(parents=True, exist_ok=True)
                        spec = Path(f"{stem}.vl.json")
                        spec.write_text(
                            json.dumps(specs[figure.name] | drawing.filling(), allow_nan=False)
                        )
                        renderer.images(spec, [Path(f"{stem}.{kind}") for kind in kinds])
                packed_file.write_text(pack({"figures": tables, "tokens": tokens_read(con, model)}))
        write_page(
            con, folder / "report.html", outline, models, settings, about, specs, bundle, packed
        )

    notices = [f"{model.name}: {model.stand_in}" for model in models if model.stand_in]
    return notices + [
        f"Figure {name} is not drawn for {where[0]}: {why}"
        for (name, why), where in not_drawn.items()
    ]


def _file_name(figure: Figure, format: str) -> str:
    name = figure.name if figure.number is None else f"figure{figure.number}-{figure.name}"
    return f"{name}-{_encode(format)}" if "format" in figure.by else name


def _encode(name: str) -> str:
    """A name that is one file name on every system, and that `unquote` gives back."""
    return re.sub(r"^\.|\.$", "%2E", quote(name, safe="@"))
