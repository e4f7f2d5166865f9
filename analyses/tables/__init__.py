"""Metric tables: from the warehouse's views to Polars frames."""

from ..claims.paper import CLAIMS
from ..inference.columns import SCHEMAS
from ..schedule import combine
from .layer import LayerResult, analyze_layer

__all__ = ["CLAIMS", "SCHEMAS", "LayerResult", "analyze_layer", "combine"]
