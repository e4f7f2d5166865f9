"""Fill the report's template."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2
from duckdb import DuckDBPyConnection
from markupsafe import Markup, escape

from ..causal.claims import CLAIMS as CAUSAL_CLAIMS
from ..causal.words import measure_of, rows_by
from ..charts.figure import Figure
from ..claims.geometry import CLAIMS
from ..comparison.lineup import MOST_MODELS, compared
from ..glossary import GLOSSARY, names_of
from ..inference.outline import Model, Outline, numeral
from ..measures.permutation import ALPHA
from ..settings import Settings
from ..tracing.site_effects import LEAST_RECOVERY
from . import provenance
from .findings import OVERVIEW_FIGURE, tally
from .packing import columns, pack
from .sentences import MOST_LISTED, example_prompts, first_prompts, listed_stimuli
from .sheets import Sheet, sheets
from .summary import summaries

_ASSETS = Path(__file__).with_name("assets")
# Each is a template, filled for the chosen model and format.
_SLOTS = ("overview", "evidence", "contests", "residues", "answers", "paths", "rivals")
# Figures that the page shows apart from their section's, beside the question that they answer.
_MOVED = {"claims": "verdicts", "contrasts": "verdicts", "periodicity": "codes"}
_MOVED |= dict.fromkeys(("sites", "heads", "circuits", "lens"), "paths")
_OF_ALL_MODELS = "models"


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
    sections = defaultdict(list)
    for figure, _ in figures:
        sections[_MOVED.get(figure.name, figure.section)].append(figure)
    templates = _templates(
        titles={figure.name: figure.title for figure, _ in figures},
        overview_figure=OVERVIEW_FIGURE,
        most_rivals=MOST_MODELS,
        questions=sorted(name for (name,) in rows_by(con, "behaviour", "question")),
        measured=any(model.layers for model in models),
    )

    def told(sheet: Sheet) -> dict[str, str]:
        return {s: templates.get_template(f"{s}.html.jinja").render(vars(sheet)) for s in _SLOTS}

    by_model = list(sheets(con, models, outline.formats))
    findings = [list(map(told, own)) for own in by_model]
    return templates.get_template("report.html.jinja").render(
        about=about,
        settings=settings,
        outline=outline,
        models=models,
        compared=compared(models),
        alpha=ALPHA,
        least_recovery=LEAST_RECOVERY,
        claims=CLAIMS.values(),
        causal_claims=[(claim, measure_of(claim)) for claim in CAUSAL_CLAIMS.values()],
        summaries=summaries(by_model, first_prompts(con)),
        glossary=GLOSSARY,
        edit_names=names_of("edit"),
        asked=provenance.of_questions(con),
        edited=set(con.sql("SELECT DISTINCT edit FROM interventions").pl()["edit"]),
        prompts=example_prompts(con),
        sections=sections,
        # Only these are in the page as text, for a preview that runs no script.
        first=findings[0][0],
        provenance=provenance.of_models(con, models),
        corpus=provenance.of_corpus(about["corpus"]),
        sources=con.execute(
            "SELECT source, count(*) FROM stimuli GROUP BY ALL ORDER BY ALL"
        ).fetchall(),
        most_listed=MOST_LISTED,
        asset=_asset,
        # Either would end the script element early. Both can occur only in the code's strings.
        vega=re.sub(r"<(?=/script|!--)", r"\\x3C", bundle, flags=re.IGNORECASE),
        packed={
            "study": pack(_study(con, outline, models, figures)),
            "comparison": packed_comparison,
            **{f"findings-{place}": pack(own) for place, own in enumerate(findings)},
            **{f"model-{place}": packed for place, packed in enumerate(packed_models)},
        },
    )


def _asset(name: str) -> str:
    return (_ASSETS / name).read_text(encoding="utf-8")


def _templates(**known: Any) -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.FunctionLoader(_asset),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"tally": tally, "numeral": numeral, "counted": _counted, "names": _names}
    templates.globals |= known
    return templates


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
            {
                "name": figure.name,
                "paperLayerOnly": figure.one_layer,
                "followsFormat": "format" in figure.by,
                "followsTask": figure.follows_task,
                "ofAnswers": figure.of_answers,
                "ofAllModels": figure.section == _OF_ALL_MODELS,
                "spec": spec,
            }
            for figure, spec in figures
        ],
        "names": {kind: names_of(kind) for kind in ("claim", "code", "edit")},
        "stimuli": columns(listed_stimuli(con)),
    }


def _names(text: str) -> Markup:
    """The text, escaped, with what stands between backticks as code."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
