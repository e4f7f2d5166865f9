"""Where the models and the corpus came from, with a label on every hash."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from duckdb import DuckDBPyConnection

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
    query = """SELECT (model, layer), list(DISTINCT k ORDER BY k) FROM overlap
               WHERE k IS NOT NULL GROUP BY model, layer"""
    ranks = dict(con.sql(query).fetchall())
    return [
        (record := records[model.name])
        | {
            "layers": _runs(model.layers) or "none",
            "shown": model.layer,
            "ranks": ranks.get((model.name, model.layer), []),
            "libraries": json.loads(record["libraries"] or "null") or {},
            "revision": _labelled(record["revision"]),
            "adapter": _labelled(record["adapter"]),
        }
        for model in models
    ]


def of_corpus(corpus: Mapping[str, Any] | None) -> str:
    facts = [(label, (corpus or {}).get(key)) for key, label in _CORPUS.items()]
    return "; ".join(f"{label} {value}" for label, value in facts if value is not None)


def _labelled(weights: str | None) -> str | None:
    if weights and weights.startswith(_FOLDER):
        return f"folder with the SHA-256 fingerprint {weights.removeprefix(_FOLDER)}"
    return weights and f"Hugging Face commit {weights}"


def _runs(layers: Sequence[int]) -> str:
    """Such as "0–3, 10"."""
    starts = [layer for layer in layers if layer - 1 not in layers]
    stops = [layer for layer in layers if layer + 1 not in layers]
    return ", ".join(f"{a}–{b}" if a < b else str(a) for a, b in zip(starts, stops, strict=True))
