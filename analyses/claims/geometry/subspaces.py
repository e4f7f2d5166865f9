"""The claims on the directions that tasks use, each held against what a task gives with itself."""

from collections.abc import Sequence
from contextlib import suppress
from statistics import fmean

from ....sql.summaries import MAGNITUDE
from ...inference.jackknife import constant, difference_of
from ...inference.resampling import Resampling
from ...inference.rows import R2, SHARE, UNBOUNDED, Row
from ...inference.tasks import item_centred
from ...measures.checks import Undefined
from ...measures.heldout import heldout_rank
from ...metrics.transfer import heldout_overlap, map_r2, shift_r2
from ..claim import (
    NOT_SUPPORTED,
    ORDERED_PAIRS,
    UNDETERMINED,
    Claim,
    Group,
    Judgement,
    PaperStatistic,
)
from ..judging import (
    LEAST_CEILING,
    judge,
    samples,
    share_of_ceiling,
)
from ..reasons import UNMEASURED, Reason

MOST_CHANCE_OVERLAP = 0.25
_SHIFT_SERVES = Reason(
    "shift_serves",
    "a plain shift does {how} the map (shift_r2 {r2:.2f})",
    "But so does a plain shift, with no map.",
)
_UNPREDICTABLE = Reason(
    "unpredictable",
    "neither a map nor a shift predicts held-out numbers",
    "Neither a map nor a shift predicts held-out numbers.",
)


def _distinct(row: Judgement, groups: Sequence[Group], resampling: Resampling) -> None:
    groups = samples(row, groups)
    kept, of_pairs = share_of_ceiling(row, groups, resampling, heldout_overlap, SHARE)
    k = max(heldout_rank(len(task.numbers)) for task, _ in groups)
    if k / groups[0][0].layer.vectors.shape[1] > MOST_CHANCE_OVERLAP * row.values["ceiling"]:
        raise Undefined("the ceiling is too near the overlap of random subspaces")
    lost, *parts = (difference_of(constant(1), share) for share in (kept, *of_pairs))
    judge(row, lost, parts, R2, None)


def _linear_map(row: Judgement, groups: Sequence[Group], resampling: Resampling) -> None:
    groups = samples(row, groups)
    try:
        judge(row, *share_of_ceiling(row, groups, resampling, map_r2, R2), UNBOUNDED, None)
    except Undefined as error:
        row.decide(UNDETERMINED, UNMEASURED, why=str(error))
    # A shift is a linear map too, and it can work where no number is predictable from others.
    shifts = []
    for pair in groups:
        with suppress(Undefined):
            shifts.append(shift_r2(*item_centred(Row(), *pair)))
    if "control" not in row.values or not shifts:
        return
    shift, mapped = fmean(shifts), row.values["control"]
    if shift >= max(mapped, LEAST_CEILING):
        clearly = shift > row.values.get("control_high", mapped + 0.05)
        how = "better than" if clearly else "at least as well as"
        row.doubt(_SHIFT_SERVES, how=how, r2=shift)
    elif max(row.values.get("control_high", mapped), shift) < LEAST_CEILING:
        row.decide(NOT_SUPPORTED, _UNPREDICTABLE)


DISTINCT_SUBSPACES = Claim(
    name="distinct_subspaces",
    statement="Tasks use distinct subspaces",
    heading="Distinct|sub-|spaces",
    wide_heading="Tasks use|distinct|subspaces",
    colour="#7e7372",
    holds="Two tasks overlap at most half as much as a task overlaps with itself.",
    fails="Two tasks overlap more than half as much as a task overlaps with itself.",
    figure="transfer",
    paper=PaperStatistic("mean subspace overlap between magnitude tasks", "overlap", MAGNITUDE),
    measure="overlap between tasks on held-out sentences",
    baseline="within a task",
    effect_size="share of the within-task overlap that is lost between tasks",
    threshold=0.5,
    evidence=ORDERED_PAIRS,
    judge=_distinct,
    place=4,
    version=0,
)
LINEAR_MAP = Claim(
    name="linear_map",
    statement="Task subspaces map linearly onto each other",
    heading="They|map|linearly",
    wide_heading="Subspaces|map|linearly",
    colour="#abd1fe",
    holds="A map from another task predicts at least half as well as a task predicts itself.",
    fails="A map from another task predicts less than half as well as a task predicts itself.",
    figure="transfer",
    paper=PaperStatistic("mean SVCCA between magnitude tasks", "svcca", MAGNITUDE),
    measure="R² of a linear map between tasks on held-out numbers",
    baseline="within a task",
    effect_size="share of the within-task R² that is kept between tasks",
    threshold=0.5,
    evidence=ORDERED_PAIRS,
    judge=_linear_map,
    reasons=(_SHIFT_SERVES, _UNPREDICTABLE),
    place=5,
    version=0,
)
