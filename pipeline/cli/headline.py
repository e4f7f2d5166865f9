"""The short tables with which `numgeom analyze` ends."""

import textwrap
from collections.abc import Sequence

import polars as pl

from ...analyses.causal.claims import CLAIMS as CAUSAL_CLAIMS
from ...analyses.causal.words import Account, Outcome, runs_of
from ...analyses.claims.claim import (
    CANNOT_TELL,
    DOES_NOT_APPLY,
    NOT_SUPPORTED,
    SUPPORTED,
    in_plain_words,
)
from ...analyses.claims.geometry import CLAIMS
from ...analyses.claims.training import ABOVE, ALIKE, BELOW
from ...analyses.edits.declaration import UNLIKE_DONORS
from ...analyses.headline import Headline
from ...analyses.inference.cautions import few
from ...analyses.tracing.words import Story
from ..messages import notice
from ..runs.analyze import Analysis
from ..tabular.writing import print_rows
from .accuracy import print_behaviour

_AGAINST_TWINS = {ABOVE: "above", BELOW: "below", ALIKE: "alike", CANNOT_TELL: "?"}
_IN_BRIEF = {NOT_SUPPORTED: "no", CANNOT_TELL: "?", DOES_NOT_APPLY: "-"}


def _print_training(training: pl.DataFrame) -> None:
    cells: dict[tuple[str, str], dict[str, str]] = {}
    for row in training.drop_nulls("difference").to_dicts():
        cell = f"{row['difference']:+z.2f} {_AGAINST_TWINS[row['outcome']]}"
        cells.setdefault((row["model"], row["format"]), {})[row["claim"]] = cell
    print("\nWhat training adds: each effect size minus that of twins with random weights.\n")
    rows = [[*keys, *(own.get(claim, "-") for claim in CLAIMS)] for keys, own in cells.items()]
    print_rows(["model", "format", *CLAIMS], rows, "table")
    print("Above and below: the 95% interval leaves out 0. Alike: it does not. ?: there is none.")
    if (training["twins"] == 1).any():
        print("With one twin, an interval leaves out how much twins differ. Give twin_seed a list.")


def _print_tables(headline: Headline) -> None:
    if len(headline.training):
        _print_training(headline.training)
    measures = headline.rows.drop(CLAIMS).with_columns(pl.col(pl.Float64).round(4))
    print(
        "\nMeans over magnitude tasks; overlap and svcca are over all pairs of non-corpus tasks.\n"
    )
    print_rows(measures.columns, measures.rows(), "table")
    verdicts = [
        [model, format]
        + [
            in_plain_words(verdict, (model, layer, format, claim) not in headline.inapplicable)
            for claim, verdict in zip(CLAIMS, found, strict=True)
        ]
        for model, layer, format, *found in headline.rows[
            "model", "layer", "format", *CLAIMS
        ].rows()
    ]
    print()
    print_rows(["model", "format", *CLAIMS], verdicts, "table")
    print(flush=True)
    for remark in headline.remarks:
        _print_wrapped(remark)
    if headline.remarks:
        print(flush=True)


def _print_wrapped(line: str) -> None:
    printable = "".join(c if c.isprintable() else " " for c in line)
    print(textwrap.fill(printable, 100, subsequent_indent="    "), flush=True)


def _print_sentences(texts: Sequence[tuple[Account | Story, str]]) -> None:
    for of, text in texts:
        _print_wrapped(f"{of.model}, {of.question} ({of.format}). {text}")


def _in_brief(outcome: Outcome | None) -> str:
    if outcome is None or outcome.verdict != SUPPORTED:
        return _IN_BRIEF[outcome.verdict] if outcome else "-"
    return ",".join(runs_of(outcome.layers)) + "".join(f" ({code})" for code in outcome.codes)


def _print_use(accounts: list[Account]) -> None:
    print("Does the model use the number?\n")
    print_behaviour([account.behaviour for account in accounts])
    if edited := [account for account in accounts if account.outcomes]:
        print("\nThe layers at which each causal claim is supported, of those that were tried.\n")
        rows = [
            [a.model, a.question, a.format, ",".join(runs_of(a.layers))]
            + [_in_brief(a.outcomes.get(claim)) for claim in CAUSAL_CLAIMS]
            for a in edited
        ]
        print_rows(["model", "question", "format", "tried", *CAUSAL_CLAIMS], rows, "table")
        _print_wrapped(
            "no: not supported at any. ?: cannot tell. -: does not apply. A ratio does not count "
            "where its divisor is under a half, or most of the number has left its token."
        )
    if any(outcome.lacks_edits for account in edited for outcome in account.outcomes.values()):
        _print_wrapped("Some claims need edits that are not stored: `numgeom intervene` adds them.")
    if unlike := [a.question for a in accounts if UNLIKE_DONORS in (a.behaviour["note"] or "")]:
        _print_wrapped(f"Caution for {few(sorted(set(unlike)))}: in some pairs {UNLIKE_DONORS}.")
    _print_sentences([(account, account.comparison) for account in accounts if account.comparison])


def _print_parts(rows: list[tuple[str, str, str]]) -> None:
    if rows:
        print("In what code? The parts that are found, with their shares of the variance.\n")
        print_rows(["model", "format", "parts"], rows, "table")
        print(flush=True)


def print_headline(analysis: Analysis, output_format: str) -> None:
    folder, headline = analysis.folder, analysis.headline
    if headline is None:
        notice(f"Tables in {folder / 'metrics'}: {', '.join(analysis.tables)}.")
        return
    if output_format == "table":
        if len(headline.rows):
            _print_tables(headline)
        _print_parts(headline.parts)
        if headline.accounts:
            _print_use(headline.accounts)
        if headline.stories:
            print("\nWhere does the number go?\n")
            _print_sentences([(story, story.text) for story in headline.stories])
        for warning in analysis.outdated:
            _print_wrapped(f"Warning: {warning}")
    elif headline.rows.is_empty():  # a study of questions alone
        behaviour = analysis.tables["behaviour"]
        print_rows(behaviour.columns, behaviour.rows(), output_format)
    else:
        rows, keys = headline.rows, ["model", "layer", "format"]
        for claim in CLAIMS if len(headline.training) else ():
            gain = pl.col("difference").alias(f"{claim}_over_twins")
            gains = headline.training.filter(claim=claim).select(*keys, gain)
            rows = rows.join(gains, keys, "left", maintain_order="left")
        print_rows(rows.columns, rows.rows(), output_format)
    notice(
        f"Report:  {folder / 'report.html'}\n"
        f"Figures: {folder / 'figures'}\n"
        f"Tables:  {folder / 'metrics'}"
    )
