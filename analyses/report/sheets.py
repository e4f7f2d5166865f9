"""What the page says of one model in one format. Each table is read once for all models."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from duckdb import DuckDBPyConnection

from ..behaviour.words import faint_choices, full_accounts
from ..causal.words import Account, rows_by, unread_paper_layer
from ..claims.claim import SUPPORTED
from ..claims.geometry import CLAIMS
from ..claims.training import training_effects
from ..edits.declaration import UNLIKE_DONORS
from ..inference.cautions import KINDS, Caution, in_words
from ..inference.outline import Model
from ..part_words import parts_in_words
from ..tracing.words import Story, stories
from . import published
from .contests import Code, LayerContest, codes, contests
from .findings import ClaimInWords, doubts_on, findings, sentence
from .published import Replication
from .residues import residues_in_words
from .rivals import Rival, rivals

UNLEARNED = "Random weights give this too."


class Support(NamedTuple):
    claim: str
    layer: int
    doubts: Sequence[str] = ()


@dataclass(frozen=True)
class Sheet:
    """The geometry is that of the layer which the model's figures show."""

    model: Model
    format: str
    cautions: list[str]
    findings: list[ClaimInWords]  # none without vectors
    n_twins: int  # that have that layer
    without_interval: bool  # some verdict
    contests: list[LayerContest]
    untried_codes: list[str]
    parts: str | None
    residues: list[str]
    accounts: list[Account]
    published: Replication | None
    published_answers: Replication | None
    stories: list[Story]
    published_circuit: Replication | None
    passed_by_twins: set[str]  # claims
    doubts: list[str]  # the cautions, in a few words each
    code: Code | None
    rivals: list[Rival]
    supported_at: Sequence[Support]  # at every stored layer


def sheets(
    con: DuckDBPyConnection, models: Sequence[Model], formats: Sequence[str]
) -> Iterator[list[Sheet]]:
    """For each model, one for each format."""
    place = "model", "format", "layer"
    claims, cautions = rows_by(con, "claims", *place), rows_by(con, "cautions", *place)
    reasons = rows_by(con, "claim_effects", *place, "claim")
    residues = rows_by(con, "residues", *place)
    causal = rows_by(con, "causal_claims", "model", "format")
    untried = rows_by(con, "untried_codes", *place)
    best, parts, sources = contests(con), parts_in_words(con), published.sources(con)
    training: dict[tuple, list[dict[str, Any]]] = defaultdict(list)
    for row in training_effects(con).fill_nan(None).to_dicts():
        training[row["model"], row["format"]].append(row)
    asked: dict[tuple, list[Account]] = defaultdict(list)
    for account in full_accounts(con):
        asked[account.model, account.format].append(account)
    faint, traced = faint_choices(con), stories(con)
    usual, others = codes(con, models), rivals(con, models)

    def supported(name: str, format: str, layer: int) -> dict[str, dict[str, Any]]:
        return {r["claim"]: r for r in claims[name, format, layer] if r["verdict"] == SUPPORTED}

    def passed_by_twins(model: Model, format: str, layer: int) -> set[str]:
        return {name for twin in model.twins for name in supported(twin, format, layer)}

    def supports(model: Model, format: str, layer: int) -> Iterator[Support]:
        unlearned = passed_by_twins(model, format, layer)
        for name, row in supported(model.name, format, layer).items():
            more = reasons[model.name, format, layer, name] or [{}]
            doubts = doubts_on(CLAIMS[name], row | more[0]) + [UNLEARNED] * (name in unlearned)
            yield Support(name, layer, doubts)

    def sheet(model: Model, format: str, geometry: Replication | None) -> Sheet:
        key, shown = (model.name, format), (model.name, format, model.layer)
        twins = [rows for twin in model.twins if (rows := claims[twin, format, model.layer])]
        design = [Caution(format, r["task"], r["caution"], r["detail"]) for r in cautions[shown]]
        warnings = [unread_paper_layer(model, causal[key]), faint.get(key), *in_words(design)]
        of_twins = [row for rows in twins for row in rows]
        judged = [
            row | more for row in claims[shown] for more in reasons[*shown, row["claim"]] or [{}]
        ]
        told = [story for story in traced if (story.model, story.format) == key]
        doubts = [KINDS[caution.kind].note for caution in design]
        if key in faint:
            doubts.append(
                "in some question, the model would rather say something that is no choice"
            )
        if any(UNLIKE_DONORS in (account.behaviour["note"] or "") for account in asked[key]):
            doubts.append(f"in some prompts, {UNLIKE_DONORS}")
        return Sheet(
            model,
            format,
            [sentence(text) for text in warnings if text],
            findings(judged, of_twins, training[key]) if judged else [],
            len(twins),
            any(
                r["effect_size"] is not None and r["effect_size_low"] is None for r in claims[shown]
            ),
            best.get(key, []),
            [row["code"] for row in untried[shown]],
            parts.get(shown),
            residues_in_words(residues[shown]),
            asked[key],
            geometry,
            published.of_answers(con, model, sources.get(model.name)) if asked[key] else None,
            told,
            published.of_traces(con, model, sources.get(model.name)) if told else None,
            passed_by_twins(model, format, model.layer),
            list(dict.fromkeys(doubts)),
            usual.get(key),
            others.get(key, []),
            [found for layer in model.layers for found in supports(model, format, layer)],
        )

    for model in models:
        geometry = published.of_geometry(con, model, sources.get(model.name))
        yield [sheet(model, format, geometry) for format in formats]
