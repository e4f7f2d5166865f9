"""The claim that the number line is compressed."""

from collections.abc import Sequence
from statistics import fmean

import numpy as np

from ....sql.summaries import MAGNITUDE
from ...inference.jackknife import Estimate, mean_of
from ...inference.resampling import LIGHT, Resampling
from ...inference.rows import CORRELATION, Row
from ...inference.tasks import Task, require_line
from ...measures.checks import Undefined
from ...measures.distinctness import line_apart, numbers_for_a_line
from ...measures.line_shape import EXPONENT_RANGE
from ...measures.without_one import WithoutOne, mean_without_one, over_numbers
from ...metrics.compression import exponent_apart, line_of, on_a_line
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
from ..judging import each, judge, pooled_test
from ..numbers import leave_out_numbers
from ..numerals import beside
from ..reasons import Reason
from ..samples import fair_sample

_NO_LINE = Reason(
    "no_line",
    "the claim that numbers are ordered is {of_premise}",
    "Only a line can be compressed, and the numbers are not shown to lie in order.",
)
_BOTH_SIDES = Reason(
    "both_sides",
    "on one side of zero alone, {found}",
    "The line may be compressed away from zero on both sides: on one side alone, {found}.",
)


def _effects(task: Task) -> np.ndarray:
    """Where there is no line, the best one bends at random. Its poor fit keeps that near 0."""
    line = task.derived(line_of)
    return line.bend * line.r2


def _compressed(row: Judgement, groups: Sequence[Group], resampling: Resampling) -> None:
    def measure(group: Group) -> tuple[Estimate, Estimate, WithoutOne]:
        require_line(group[0], "compression")
        task = on_a_line(row, *fair_sample(row, group))
        exponent = resampling.estimate(LIGHT, row, exponent_apart, task)
        effect = resampling.estimate(LIGHT, row, lambda task: _effects(task)[..., 0], task)
        return exponent, effect, WithoutOne(task.numbers, effect.value, _effects(task)[1:])

    exponents, effects, parts = zip(*each(row, groups, measure), strict=True)
    row.put_estimate("control", mean_of(exponents), EXPONENT_RANGE)
    row.put(null_control=1.0)
    found = mean_without_one(parts)
    p = pooled_test(row, [over_numbers(found, resampling.seed)], null=None)
    judge(row, mean_of(effects), effects, CORRELATION, p)
    leave_out_numbers(row, lambda: found)
    if row.values["verdict"] == NOT_SUPPORTED and any(task.numbers[0] < 0 for (task,) in groups):
        _require_even_from_zero(row, groups)


def _effect_from_zero(task: Task) -> float:
    """On the side of zero that has more numbers, by their sizes."""
    side = max(task.numbers[task.numbers >= 0], task.numbers[task.numbers <= 0][::-1], key=len)
    sizes = numbers_for_a_line(abs(side))
    places = task.numbers.searchsorted(side[np.isin(abs(side), sizes)])
    line = line_apart(task.gram[np.ix_(places, places)], sizes)
    return float(line.bend[0] * line.r2[0])


def _require_even_from_zero(row: Judgement, groups: Sequence[Group]) -> None:
    """A logarithm with a sign bends one way on each side, and so not at all on the whole."""
    try:
        effect = fmean(each(Row(), groups, lambda g: _effect_from_zero(*fair_sample(row, g))))
    except Undefined as error:
        row.decide(UNDETERMINED, _BOTH_SIDES, found=f"it cannot be measured ({error})")
        return
    if effect >= (threshold := row.values["threshold"]):
        row.decide(
            UNDETERMINED, _BOTH_SIDES, found=f"the effect size is {beside(effect, threshold)}"
        )


COMPRESSED = Claim(
    name="compressed",
    statement="The number line is compressed",
    heading="Line is|com-|pressed",
    wide_heading="The|line is|compressed",
    colour="#7fd08a",
    holds="Large numbers lie closer together along the line than small ones.",
    fails="Large numbers lie little or no closer together along the line than small ones, or the "
    "line explains too little of how the numbers are arranged.",
    figure="compression",
    paper=PaperStatistic("size effect r", "size_r", MAGNITUDE),
    measure="exponent of the line apart from each number's distinctness",
    baseline="for an even line",
    effect_size="bend of the line times its fit",
    threshold=0.1,
    evidence=EACH_TASK,
    judge=_compressed,
    rests_on=Premise("ordered", _NO_LINE),
    reasons=(_BOTH_SIDES,),
    place=2,
    version=2,
)
