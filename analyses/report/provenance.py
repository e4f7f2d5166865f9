"""Where the models and the corpus came from, with a label on every hash."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from duckdb import DuckDBPyConnection

from ..causal.words import runs_of
from ..inference.outline import Model

_FOLDER = "sha256:"  # begins the fingerprint of a local folder
_CORPUS = {
    "source": "source",
    "file": "file",
    "revision": "requested revision",
    "commit": "Hugging Face commit",
    "text_column": "column",
    "language": "language",
    "encoding": "encoding",
    "licence": "licence",
    "seed": "sampling seed",
    "rules": "version of the sampling rules",
    "fingerprint": "size in bytes and SHA-256 prefix of the first 16 MiB",
}


def of_models(con: DuckDBPyConnection, models: Sequence[Model]) -> list[dict[str, Any]]:
    records = {row["model"]: row for row in con.table("models").pl().to_dicts()}
    query = """SELECT (model, layer), list(DISTINCT k ORDER BY k) FROM {}
               WHERE k IS NOT NULL GROUP BY model, layer"""
    ranks, judged = (dict(con.sql(query.format(t)).fetchall()) for t in ("overlap", "transfer"))
    query = "SELECT model, list(DISTINCT layer ORDER BY layer) FROM {} GROUP BY model"
    sources = "interventions", "traces WHERE component <> 'lens' AND layer IS NOT NULL"
    edited, traced = (dict(con.sql(query.format(source)).fetchall()) for source in sources)
    return [
        (record := records[model.name])
        | {
            "layers": ", ".join(runs_of(model.layers)) or "none",
            "edited": ", ".join(runs_of(edited.get(model.name, []))),
            "traced": ", ".join(runs_of(traced.get(model.name, []))),
            "shown": model.layer,
            "ranks": ranks.get((model.name, model.layer), []),
            "judged_ranks": judged.get((model.name, model.layer), []),
            "libraries": json.loads(record["libraries"] or "null") or {},
            "revision": _labelled(record["revision"]),
            "adapter": _labelled(record["adapter"]),
        }
        for model in models
    ]


def of_questions(con: DuckDBPyConnection) -> list[dict[str, Any]]:
    """How much each question holds, in the model and format that have most of it."""
    query = """
        WITH asked AS (
            SELECT question, model, format, item, number, count(*) AS choices,
                   list(choice ORDER BY choice_number, choice) AS offered
            FROM answers GROUP BY ALL
        )
        SELECT question, count(*) AS prompts, count(DISTINCT item) AS frames,
               count(DISTINCT number) AS numbers, min(number) AS least, max(number) AS greatest,
               min(choices) AS fewest_choices, max(choices) AS most_choices,
               if(count(DISTINCT offered) = 1, min(offered), NULL) AS shared_choices
        FROM asked GROUP BY question, model, format
        QUALIFY row_number() OVER (PARTITION BY question ORDER BY prompts DESC, model, format) = 1
        ORDER BY question"""
    return con.sql(query).pl().to_dicts()


def of_corpus(corpus: Mapping[str, Any] | None) -> str:
    facts = [(label, (corpus or {}).get(key)) for key, label in _CORPUS.items()]
    return "; ".join(f"{label} {value}" for label, value in facts if value is not None)


def _labelled(weights: str | None) -> str | None:
    if weights and weights.startswith(_FOLDER):
        return f"folder with the SHA-256 fingerprint {weights.removeprefix(_FOLDER)}"
    return weights and f"Hugging Face commit {weights}"
