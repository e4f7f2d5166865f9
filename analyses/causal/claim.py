"""What a claim on edits declares."""

from collections.abc import Mapping
from dataclasses import dataclass

from ..claims.claim import BaseClaim
from ..edits.registry import EDITS
from ..edits.swaps import RANDOM


@dataclass(frozen=True, kw_only=True)
class CausalClaim(BaseClaim):
    """Its effect size is an edit's recovery, as a share of the recovery of that edit's ceiling."""

    edit: str
    # For each verdict, what the headline says. `{}` stands for the layers that have that verdict.
    sentences: Mapping[str, str]
    threshold: float = 0.5
    needs: str = "two frames"  # of a question, for its edit to be made
    least_numbers: int = 2  # likewise

    @property
    def ceiling(self) -> str | None:
        return EDITS[self.edit].ceiling

    @property
    def control(self) -> str:
        """The edit whose recovery is in the column `null_control`."""
        return EDITS[self.edit].control or RANDOM.name
