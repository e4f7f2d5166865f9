"""The paper's claims in plain words, and the rule that judges them."""

import math
from dataclasses import dataclass

SUPPORTED, NOT_SUPPORTED, UNDETERMINED = "supported", "not supported", "undetermined"
ALPHA = 0.05


@dataclass(frozen=True)
class Claim:
    """What the columns of one `claims` row mean."""

    statement: str
    statistic: str
    control: str
    baseline: str  # what `null_control` or `ceiling` holds
    effect_size: str
    threshold: float


_SHUFFLED = "with the numbers shuffled"

# The thresholds were fixed on planted data. Never tune one to a model's result.
CLAIMS: dict[str, Claim] = {
    "ordered": Claim(
        statement="Numbers are ordered by distance",
        statistic="distance effect r",
        control="rank correlation of vector distance with numerical distance",
        baseline=_SHUFFLED,
        effect_size="rank correlation",
        threshold=0.3,
    ),
    "compressed": Claim(
        statement="The number line is compressed",
        statistic="size effect r",
        control="weight of size at equal distance",
        baseline="for an even line",
        effect_size="standardised weight",
        threshold=0.1,
    ),
    "shared_shape": Claim(
        statement="Tasks share a shape",
        statistic="Procrustes disparity between tasks",
        control="rank correlation of distances between tasks",
        baseline=_SHUFFLED,
        effect_size="rank correlation",
        threshold=0.3,
    ),
    "distinct_subspaces": Claim(
        statement="Tasks use distinct subspaces",
        statistic="subspace overlap between tasks",
        control="overlap between tasks on held-out sentences",
        baseline="within a task",
        effect_size="share of the within-task overlap that is lost between tasks",
        threshold=0.5,
    ),
    "linear_map": Claim(
        statement="Task subspaces map linearly onto each other",
        statistic="SVCCA between tasks",
        control="R² of a linear map between tasks on held-out numbers",
        baseline="within a task",
        effect_size="share of the within-task R² that is kept between tasks",
        threshold=0.5,
    ),
    "parity_direction": Claim(
        statement="Parity has its own direction",
        statistic="angle between the parity and magnitude axes",
        control="R² of a parity read-out on held-out numbers, in magnitude tasks",
        baseline=_SHUFFLED,
        effect_size="held-out R²",
        threshold=0.1,
    ),
    "shared_formats": Claim(
        statement="Formats share a structure",
        statistic="Procrustes disparity between formats",
        control="rank correlation of distances between formats",
        baseline=_SHUFFLED,
        effect_size="rank correlation",
        threshold=0.3,
    ),
}


def verdict(effect: float, interval: tuple[float, float], threshold: float, p: float | None) -> str:
    """Judge an effect size by which side of the threshold its interval lies on.

    Without an interval (NaN) the effect itself stands in. `p` is None for a claim that has a
    ceiling in place of a null, and NaN where its null was not drawn.
    """
    low, high = (effect, effect) if math.isnan(interval[0]) else interval
    if high < threshold:
        return NOT_SUPPORTED
    if low >= threshold and (p is None or p <= ALPHA):
        return SUPPORTED
    return UNDETERMINED
