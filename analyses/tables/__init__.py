"""Metric tables: from the warehouse's views to Polars frames."""

from .schemas import SCHEMAS
from .verdicts import CLAIMS

__all__ = ["CLAIMS", "SCHEMAS"]
