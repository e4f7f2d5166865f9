"""The figures, as Altair charts."""

from ..notebook import chart, chart_data, chart_titles

__all__ = ["chart", "chart_data", "chart_titles"]
