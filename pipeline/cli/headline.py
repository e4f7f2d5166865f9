"""The short table with which `numgeom analyze` ends."""

from ...analyses.claims.paper import CLAIMS
from ..messages import notice
from ..runs.analyze import Analysis
from ..tabular.writing import print_rows


def print_headline(analysis: Analysis, output_format: str) -> None:
    headline = analysis.headline
    if output_format == "table":
        claims = list(CLAIMS)
        measures = [name for name in headline.columns if name not in claims]
        rows = [
            [round(value, 4) if isinstance(value, float) else value for value in row]
            for row in headline.select(measures).rows()
        ]
        print()
        print_rows(measures, rows, output_format)
        print()
        verdicts = headline.select("model", "format", *claims)
        print_rows(verdicts.columns, verdicts.rows(), output_format)
        print(flush=True)
    else:
        print_rows(headline.columns, headline.rows(), output_format)
    notice(
        f"Report:  {analysis.folder / 'report.html'}\n"
        f"Figures: {analysis.folder / 'figures'}\n"
        f"Tables:  {analysis.folder / 'metrics'}"
    )
