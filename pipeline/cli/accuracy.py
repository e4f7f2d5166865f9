"""The short table of accuracies that `ask`, `intervene` and `analyze` print."""

from typing import Any

from ...analyses.behaviour.words import faint_choices_by_model
from ...analyses.causal.asked import load_unedited
from ...analyses.causal.behaviour import BEHAVIOUR, behaviour_of
from ...analyses.causal.guesses import IN_WORDS
from ...analyses.inference.resampling import Resampling
from ...analyses.settings import Settings
from ..messages import notice
from ..store.catalog import read_catalog
from ..store.datasets import ANSWERS
from ..store.views import open_views, script_for
from ..store.warehouse import Warehouse
from ..study.study import Study
from ..tabular.writing import print_rows

_COLUMNS = ["model", "question", "format", "prompts", "accuracy", "chance", "to_beat", "can_do"]
_CAN_DO = {True: "yes", False: "no", None: "cannot tell"}


def print_accuracy(warehouse: Warehouse, study: Study) -> None:
    """From the rows of the table `behaviour`, so that the two agree."""
    catalog = read_catalog(warehouse.path)
    resampling = Resampling(Settings(**catalog.study.analysis), True, BEHAVIOUR.settings)
    asked = {m.record.name for m in catalog.models if m.parts(ANSWERS, whole_layers=True)}
    with open_views(script_for(catalog, {}, whole_layers=True)) as views:
        rows = [
            behaviour_of(question, resampling).values | {"model": spec.name}
            for spec in study._models
            if spec.name in asked
            for question in load_unedited(views, spec.name)
        ]
        cautions = faint_choices_by_model(views)
    print_behaviour(rows)
    for caution in cautions:
        notice(caution)


def print_behaviour(rows: list[dict[str, Any]]) -> None:
    print_rows(_COLUMNS, list(map(_cells, rows)), "table")
    for guess in dict.fromkeys(row["error_guess" if row["graded"] else "guess"] for row in rows):
        notice(f"({guess}) is {IN_WORDS[guess]}.")


def _cells(row: dict[str, Any]) -> list[Any]:
    baseline, verdict = f"{row['baseline_accuracy']:.3f} ({row['guess']})", _CAN_DO[row["can_do"]]
    if row["graded"]:
        baseline = f"off by {row['baseline_error']:.3g} ({row['error_guess']})"
        verdict = f"roughly: off by {row['error']:.3g}"
    shares = (round(row[column], 3) for column in ("accuracy", "chance"))
    keys = (row[column] for column in ("model", "question", "format", "n_prompts"))
    return [*keys, *shares, baseline, verdict]
