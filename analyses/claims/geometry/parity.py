"""The claim that parity has a direction of its own."""

from collections.abc import Sequence

import numpy as np

from ...inference.resampling import Resampling
from ...inference.rows import R2
from ...inference.tasks import Task, require_line
from ...measures.checks import Inapplicable
from ...measures.confounds import MOST_CONFOUND, predicted_by_magnitude, with_magnitude
from ...measures.heldout import same_axes
from ...metrics.probes import probe_r2, read_out, with_target
from ...metrics.transfer import number_code
from ..claim import (
    EACH_TASK,
    SHUFFLED,
    Claim,
    Group,
    Judgement,
    PaperStatistic,
)
from ..judging import (
    against_shuffles,
    each,
)
from ..samples import fair_sample

LEAST_IN_CLASS = 3


def _parity(row: Judgement, groups: Sequence[Group], resampling: Resampling) -> None:
    """Magnitude tasks only: the parity task's own sentences say "odd" and "even"."""

    def sample(group: Group) -> Group:
        require_line(group[0], "parity")
        _require_parity(group[0].numbers, row.values["threshold"])
        (whole,) = fair_sample(row, (with_target(group[0], "parity"),))
        _require_parity(whole.numbers, row.values["threshold"])
        return (whole,)

    def null(orders: np.ndarray, task: Task) -> np.ndarray:
        return task.derived(read_out, "parity").null(orders)(task.derived(number_code), same_axes)

    def measure(task: Task) -> np.ndarray:
        return probe_r2("parity", task, task)

    against_shuffles(row, each(row, groups, sample), resampling, measure, null, R2)


def _require_parity(numbers: np.ndarray, threshold: float) -> None:
    whole = numbers[numbers % 1 == 0]
    odd = whole % 2
    if min(odd.sum(), len(odd) - odd.sum()) < LEAST_IN_CLASS:
        raise Inapplicable(f"needs at least {LEAST_IN_CLASS} odd and {LEAST_IN_CLASS} even numbers")
    # With many numbers, a weaker correlation is enough for a plain line to pass.
    if (
        with_magnitude(whole, odd) > MOST_CONFOUND
        or predicted_by_magnitude(whole, odd) > threshold / 2
    ):
        raise Inapplicable("parity goes with magnitude among these numbers")


PARITY_DIRECTION = Claim(
    name="parity_direction",
    statement="Parity has its own direction",
    heading="Parity|has a|direction",
    colour="#c5ccbd",
    holds="A read-out tells odd from even in numbers that it never saw.",
    fails="A read-out hardly tells odd from even, if at all, in numbers that it never saw.",
    figure="probes",
    paper=PaperStatistic(
        "angle between the parity and magnitude axes", "angle", "parity tasks", in_degrees=True
    ),
    measure="R² of a parity read-out on held-out numbers, in magnitude tasks",
    baseline=SHUFFLED,
    effect_size="held-out R²",
    threshold=0.1,
    evidence=EACH_TASK,
    judge=_parity,
    place=6,
    version=0,
)
