"""The claims on the geometry. A file in this folder that declares a `Claim` adds one.

The thresholds were fixed on planted data. Never tune one to a model's result.
"""

from ..claim import Claim, claims_in

CLAIMS = claims_in(__name__, Claim)
