"""The dataset card of an export, in the format of the Hugging Face Hub."""

import json
from collections.abc import Iterable
from pathlib import Path

import polars as pl
from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from ...analyses.declaration import Layer
from ...analyses.inference.cautions import for_models
from ...analyses.inference.layer import load_layer
from ...analyses.inference.outline import read_models, read_outline
from ...sql import VIEWS
from ..messages import series
from ..store.catalog import Catalog
from ..store.datasets import DATASETS
from ..store.layout import PART_FILES
from ..store.views import open_views, script_at
from ..tabular.manuscript import markdown_text


def _cautions(catalog: Catalog) -> list[str]:
    """Computed here, as an export may hold only some rows, and may have no analysis."""
    with open_views(script_at(catalog.root, catalog, {}, whole_layers=False)) as con:
        outline = read_outline(con)
        return for_models(
            (model.name, Layer(load_layer(con, model.name, model.layer), outline).cautions)
            for model in read_models(con)
        )


def dataset_card(
    catalog: Catalog,
    stimuli: pl.DataFrame,
    tables: Iterable[str],
    on_hub: list[str],
    warnings: list[str],
    digest: str,
) -> str:
    environment = Environment(
        undefined=StrictUndefined,
        finalize=lambda value: value if isinstance(value, Markup) else markdown_text(value),
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["series"] = series
    environment.filters["yaml"] = lambda text: Markup(json.dumps(text))
    template = environment.from_string((Path(__file__).parent / "card.md.jinja").read_text("utf-8"))
    sources = stimuli.group_by("source", maintain_order=True).agg(
        pl.col("task").unique(maintain_order=True), pl.len()
    )
    corpus = catalog.stimuli.corpus
    return template.render(
        study=catalog.study,
        models=[
            {**row, "libraries": [f"{k} {v}" for k, v in json.loads(row["libraries"]).items()]}
            for row in catalog.model_rows(whole_layers=False)
        ],
        datasets=[
            (dataset, f"{sum(part.rows for part in parts):,}")
            for name, dataset in DATASETS.items()
            if (parts := catalog.parts(name, whole_layers=False))
        ],
        on_hub=on_hub,
        digest=digest,
        stimulus_types={n: str(t).lower() for n, t in stimuli.drop("variables").schema.items()},
        part_files=Markup(PART_FILES),
        stimuli=f"{stimuli.height:,}",
        numbers=stimuli["number"].unique().sort().to_list(),
        formats=stimuli["format"].unique(maintain_order=True).to_list(),
        sources=sources.rows(),
        corpus=corpus if corpus and corpus["source"] in sources["source"].to_list() else None,
        warnings=warnings,
        cautions=_cautions(catalog),
        views=[*VIEWS, *(table for table in tables if "." not in table)],
    )
