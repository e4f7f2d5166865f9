"""Measures of number geometry on plain arrays, and the charts of a warehouse."""

from . import measures
from .charts import chart, chart_data, chart_titles
from .measures import *  # noqa: F403  (its `__all__` is the one list of the public measures)

__all__ = ["chart", "chart_data", "chart_titles"]
__all__ += measures.__all__
