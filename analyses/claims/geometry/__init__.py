"""The claims on the geometry. A file in this folder that declares a `Claim` adds one."""

from ..claim import Claim, claims_in

CLAIMS = claims_in(__name__, Claim)
