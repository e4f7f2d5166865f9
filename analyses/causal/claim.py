"""What a claim on edits declares."""

from collections.abc import Mapping
from dataclasses import dataclass

from ..claims.claim import BaseClaim
from ..claims.reasons import Reason
from ..edits.registry import EDITS
from ..edits.swaps import RANDOM

# Their codes go in the column `reason`, and may have a sentence among a claim's.
LACKS_EDITS = Reason(
    "lacks_edits",
    "the edit {edit} is not stored: `numgeom intervene` adds it (if the study lists `edits`, name "
    "it there)",
    "Judging {claims} needs edits that are not stored for {layers}: run `numgeom intervene` on the "
    "study, without a list of `edits` or with them in it.",
)
DAMAGE = Reason("damage", "this may be damage, as {why}", "")
FEW_PAIRS = Reason("few_pairs", "only {share:.0%} of the answers flip to the donor's", "")
OF_THE_TOKEN = Reason(
    "token", "the token {has} the code even in nonsense text, which gives {share:z.2f}", ""
)
ROUGH = Reason(
    "rough",
    "the edited answers do not single out the donor, and a mix of a table's entries can give "
    "roughly the right one too",
    "",
)


@dataclass(frozen=True, kw_only=True)
class CausalClaim(BaseClaim):
    """Its effect size is an edit's recovery, as a share of the recovery of that edit's ceiling.

    If the edit writes a predicted state, it is the drive of the best code among those it brings.
    """

    edit: str
    # What the headline says for a verdict, or for a verdict and a reason's code. `{}` stands for
    # the layers, and `{code}` or any other column for the row's value.
    sentences: Mapping[str | tuple[str, str], str]
    threshold: float = 0.5
    beats: str | None = None  # an edit that shows what the token alone gives

    @property
    def ceiling(self) -> str | None:
        return EDITS[self.edit].ceiling

    @property
    def control(self) -> str:
        """The edit whose effect is in the column `null_control`."""
        return EDITS[self.edit].control or RANDOM.name

    @property
    def codes(self) -> list[str]:
        """The edits of the codes that compete for it, the narrowest first."""
        edit = EDITS[self.edit]
        return [name for name in EDITS if edit.code and name in edit.brings]
