"""The claims on edits. A file in this folder that declares a `CausalClaim` adds one."""

from ...claims.claim import claims_in
from ..claim import CausalClaim

CLAIMS = claims_in(__name__, CausalClaim)
