"""Fill the report's template."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2
from duckdb import DuckDBPyConnection

from ..causal.words import accounts
from ..charts.figure import Figure
from ..claims.training import training_effects
from ..inference.outline import Model, Outline, numeral
from ..measures.permutation import ALPHA
from ..settings import Settings
from . import published
from .contests import contests
from .findings import findings, tally, training_rows
from .packing import columns, pack
from .sentences import MOST_LISTED, listed_stimuli

_ASSETS = Path(__file__).with_name("assets")


def page_text(
    con: DuckDBPyConnection,
    outline: Outline,
    models: Sequence[Model],
    settings: Settings,
    about: Mapping[str, Any],
    figures: Sequence[tuple[Figure, Any]],
    bundle: str,
    packed_models: Sequence[str],
    packed_comparison: str,
) -> str:
    """`figures` come with their specifications. `about` gives `study`, `numgeom`,
    `format_version`, `corpus` and `notices`."""

    def asset(name: str) -> str:
        return (_ASSETS / name).read_text(encoding="utf-8")

    figures = [(figure, spec) for figure, spec in figures if figure.section != "models"]
    training, asked = training_effects(con), accounts(con)
    templates = jinja2.Environment(
        loader=jinja2.FunctionLoader(asset),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"tally": tally, "numeral": numeral, "counted": _counted}
    return templates.get_template("report.html.jinja").render(
        about=about,
        settings=settings,
        outline=outline,
        models=models,
        alpha=ALPHA,
        figures=[figure for figure, _ in figures],
        findings={
            model.name: [findings(con, model, format) for format in outline.formats]
            for model in models
        },
        training={
            model.name: [training_rows(training, model, format) for format in outline.formats]
            for model in models
        },
        contests=contests(con),
        accounts=asked,
        published={model.name: published.of_geometry(con, model) for model in models},
        published_answers={
            model.name: published.of_answers(con, model) for model in (models if asked else ())
        },
        provenance=_provenance(con, models),
        sources=con.execute(
            "SELECT source, count(*) FROM stimuli GROUP BY ALL ORDER BY ALL"
        ).fetchall(),
        most_listed=MOST_LISTED,
        asset=asset,
        # Either would end the script element early. Both can occur only in the code's strings.
        vega=re.sub(r"<(?=/script|!--)", r"\\x3C", bundle, flags=re.IGNORECASE),
        study=pack(_study(con, outline, models, figures)),
        packed_models=packed_models,
        packed_comparison=packed_comparison,
    )


def _study(
    con: DuckDBPyConnection,
    outline: Outline,
    models: Sequence[Model],
    figures: Sequence[tuple[Figure, Any]],
) -> dict[str, Any]:
    """What the page's scripts need, apart from each model's rows."""
    return {
        "tasks": outline.tasks,
        "formats": outline.formats,
        "models": [
            {
                "name": model.name,
                "layers": model.layers or [model.layer],
                "layer": model.layer,
                "standIn": model.stand_in,
            }
            for model in models
        ],
        "figures": [
            {"name": figure.name, "paperLayerOnly": figure.one_layer, "spec": spec}
            for figure, spec in figures
        ],
        "stimuli": columns(listed_stimuli(con)),
    }


def _provenance(con: DuckDBPyConnection, models: Sequence[Model]) -> list[dict[str, Any]]:
    records = []
    for model in models:
        record = (
            con.sql("SELECT * FROM models WHERE model = ?", params=[model.name])
            .pl()
            .row(0, named=True)
        )
        query = "SELECT DISTINCT k FROM overlap WHERE model = ? AND layer = ? ORDER BY k"
        ranks = con.sql(query, params=[model.name, model.layer]).pl()["k"].drop_nulls().to_list()
        libraries = json.loads(record["libraries"] or "null") or {}
        records.append(
            record
            | {
                "layers": _runs(model.layers) or "none",
                "shown": model.layer,
                "ranks": ranks,
                "libraries": libraries,
            }
        )
    return records


def _runs(layers: Sequence[int]) -> str:
    """Such as "0–3, 10"."""
    starts = [layer for layer in layers if layer - 1 not in layers]
    stops = [layer for layer in layers if layer + 1 not in layers]
    return ", ".join(f"{a}–{b}" if a < b else str(a) for a, b in zip(starts, stops, strict=True))


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
