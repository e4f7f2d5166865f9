"""The claim that the number line is compressed."""

from collections.abc import Sequence
from functools import lru_cache
from statistics import fmean

import numpy as np

from ....sql.summaries import MAGNITUDE
from ...inference.jackknife import Estimate, constant, difference_of, mean_of
from ...inference.resampling import LIGHT, Resampling
from ...inference.rows import UNBOUNDED, Row
from ...inference.tasks import Task, require_line
from ...measures.line_shape import compression, compression_under
from ...measures.pairs import with_pairs
from ...measures.permutation import Statistic
from ...metrics.compression import beta_size
from ..claim import (
    EACH_TASK,
    NOT_SUPPORTED,
    UNDETERMINED,
    Claim,
    Group,
    Judgement,
    PaperStatistic,
    Premise,
)
from ..judging import (
    each,
    in_step,
    judge,
    pooled_test,
)
from ..reasons import Reason
from ..samples import fair_sample

_NO_LINE = Reason(
    "no_line",
    "the claim that numbers are ordered is {of_premise}",
    "Only a line can be compressed, and the numbers are not shown to lie in order.",
)
_OUT_OF_REACH = Reason(
    "out_of_reach",
    "on these numbers even a pure log line would reach only {best:z.2f}",
    "On these numbers even a pure log line would reach only {best:z.2f}.",
)


def _compressed(row: Judgement, groups: Sequence[Group], resampling: Resampling) -> None:
    def measure(orders: np.ndarray, task: Task) -> tuple[Estimate, float, Statistic]:
        found = compression_under(*with_pairs(task.cosines, task.numbers, least=4), orders)
        estimate = resampling.estimate(LIGHT, row, beta_size, task)
        return estimate, found.null_beta_size, found.partial_r

    def sample(group: Group) -> Group:
        require_line(group[0], "compression")
        return fair_sample(row, group)

    groups = each(row, groups, sample)
    found = in_step(row, groups, resampling, measure)
    estimates, nulls, tests = zip(*found, strict=True)
    row.put_estimate("control", mean_of(estimates), UNBOUNDED)
    row.put(null_control=fmean(nulls))
    effects = [difference_of(estimate, constant(null)) for estimate, null, _ in found]
    judge(row, mean_of(effects), effects, UNBOUNDED, pooled_test(row, tests, null=None))
    if row.values["verdict"] == NOT_SUPPORTED:
        best = fmean(each(Row(), groups, lambda group: _of_log_line(group[0].numbers.tobytes())))
        if best < 2 * row.values["threshold"]:
            row.decide(UNDETERMINED, _OUT_OF_REACH, best=best)


@lru_cache(maxsize=4)
def _of_log_line(numbers: bytes) -> float:
    """The effect size of a line that is as compressed as 1, 2, 3 are on a log scale."""
    values = np.frombuffer(numbers)
    places = np.log(values - values[0] + np.diff(values).min())
    found = compression(-np.abs(places[:, None] - places), values)
    return found.beta_size - found.null_beta_size


COMPRESSED = Claim(
    name="compressed",
    statement="The number line is compressed",
    heading="Line is|com-|pressed",
    wide_heading="The|line is|compressed",
    colour="#7fd08a",
    holds="At the same distance, large numbers are more alike than small ones.",
    fails="At the same distance, large numbers are little or no more alike than small ones.",
    figure="compression",
    paper=PaperStatistic("size effect r", "size_r", MAGNITUDE),
    measure="weight of size at equal distance",
    baseline="for an even line",
    effect_size="excess over an even line",
    threshold=0.1,
    evidence=EACH_TASK,
    judge=_compressed,
    rests_on=Premise("ordered", _NO_LINE),
    reasons=(_OUT_OF_REACH,),
    place=2,
    version=0,
)
