"""The short table with which `numgeom ask` and `numgeom intervene` end."""

from collections.abc import Sequence

from ...sql import query
from ..store.catalog import read_catalog
from ..store.views import open_views, script_for
from ..store.warehouse import Warehouse
from ..tabular.writing import print_rows

_MEANS = "question, format, count(*), round(avg(accuracy), 3), round(avg(chance), 3)"


def print_accuracy(warehouse: Warehouse, models: Sequence[str]) -> None:
    """From the prompts that the table `behaviour` is made of, so that the two agree."""
    rows = []
    with open_views(script_for(read_catalog(warehouse.path), {}, whole_layers=True)) as views:
        for model in models:
            prompts = views.sql(query("causal/prompts"), params={"model": model})
            means = prompts.aggregate(_MEANS).order("question, format")
            rows += [(model, *row) for row in means.fetchall()]
    print_rows(["model", "question", "format", "prompts", "accuracy", "chance"], rows, "table")
