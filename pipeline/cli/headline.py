"""The short tables with which `numgeom analyze` ends."""

import textwrap
from typing import Any

import polars as pl

from ...analyses.causal.words import Account
from ...analyses.claims.claim import in_plain_words
from ...analyses.claims.geometry import CLAIMS
from ...analyses.headline import Headline
from ...analyses.tracing.words import Story
from ..messages import notice
from ..runs.analyze import Analysis
from ..tabular.writing import print_rows


def _print_training(training: pl.DataFrame) -> None:
    def cells(row: dict[str, Any]) -> list[Any]:
        values = [row[name] for name in ("effect_size", "baseline_effect_size", "difference")]
        low, high = row["difference_low"], row["difference_high"]
        return [
            *(row[key] for key in ("model", "format", "claim")),
            *(None if value is None else f"{value:z.2f}" for value in values),
            None if low is None else f"[{low:z.2f}, {high:z.2f}]",
            row["outcome"],
        ]

    print("\nWhat training adds: each effect size against that of twins with random weights.\n")
    columns = [
        "model",
        "format",
        "claim",
        "trained",
        "twins",
        "difference",
        "95% interval",
        "outcome",
    ]
    print_rows(columns, map(cells, training.to_dicts()), "table")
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


def _print_accounts(heading: str, accounts: list[Account] | list[Story]) -> None:
    if accounts:
        print(heading)
    for account in accounts:
        _print_wrapped(f"{account.model}, {account.question} ({account.format}). {account.text}")


def _print_parts(lines: list[str]) -> None:
    if lines:
        print("In what code?\n")
        for line in lines:
            _print_wrapped(line)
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
        _print_accounts("Does the model use the number?\n", headline.accounts)
        _print_accounts("\nWhere does the number go?\n", headline.stories)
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
