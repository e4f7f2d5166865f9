"""Metric tables: from the warehouse's views to Polars frames."""

from .combination import combine
from .layer import LayerResult, analyze_layer
from .schemas import SCHEMAS
from .verdicts import CLAIMS

__all__ = ["CLAIMS", "SCHEMAS", "LayerResult", "analyze_layer", "combine"]
