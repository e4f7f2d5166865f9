"""The claim that parity has a direction of its own."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from ...inference.resampling import Resampling
from ...inference.rows import R2
from ...inference.tasks import Task, require_line
from ...measures.checks import Inapplicable
from ...measures.confounds import (
    MOST_CONFOUND,
    beyond_magnitude,
    divisor_counts,
    kinds_like_parity,
    predicted_by_magnitude,
    with_magnitude,
)
from ...measures.heldout import heldout_errors, same_axes
from ...measures.permutation import Statistic, shuffles_in_step
from ...measures.probes import shuffled_r2
from ...measures.without_one import MOST_REFITTED, all_but_one
from ...metrics.probes import probe_r2, with_target
from ...metrics.transfer import code_without_each, number_code
from ..claim import (
    EACH_TASK,
    SHUFFLED,
    SUPPORTED,
    UNDETERMINED,
    Claim,
    Group,
    Judgement,
    PaperStatistic,
)
from ..judging import against_shuffles, each, mean_test
from ..numbers import require_test
from ..numerals import beside
from ..reasons import Reason
from ..samples import fair_sample

LEAST_IN_CLASS = 3

_LAST_DIGIT = Reason(
    "last_digit",
    "on last digits that the probe never saw, R² is {size}",
    "The probe may only know last digits: on those that it never saw, its R² is {size}.",
)
_OTHER_KIND = Reason(
    "other_kind",
    "the probe follows {kind} more closely than parity",
    "The probe follows {kind} more closely than it follows parity.",
)


def _parity(row: Judgement, groups: Sequence[Group], resampling: Resampling) -> None:
    """Magnitude tasks only: the parity task's own sentences say "odd" and "even"."""

    def sample(group: Group) -> Group:
        require_line(group[0], "parity")
        _require_parity(group[0].numbers, row.values["threshold"])
        (whole,) = fair_sample(row, (with_target(group[0], "parity"),))
        _require_parity(whole.numbers, row.values["threshold"])
        return (whole,)

    def null(orders: np.ndarray, task: Task) -> np.ndarray:
        code = task.derived(number_code)
        return shuffled_r2(code, task.numbers % 2, orders)(code, same_axes)

    def measure(task: Task) -> np.ndarray:
        return probe_r2("parity", task, task)

    groups = each(row, groups, sample)
    groups = against_shuffles(row, groups, resampling, measure, null, R2, _r2_without_each)
    if row.values["verdict"] == SUPPORTED:
        _require_no_other_reading(row, [task for (task,) in groups], resampling)


def _r2_without_each(task: Task) -> np.ndarray:
    odd, count = task.numbers % 2, len(task.numbers)
    if count > MOST_REFITTED:
        code = task.derived(number_code)
        misses = (code.ridge[1] @ odd) ** 2
        totals = (odd - code.training_means(odd[:, None])[:, 0]) ** 2
        return 1 - (misses.sum() - misses) / (totals.sum() - totals)
    code, targets = task.derived(code_without_each), odd[all_but_one(count), None]
    misses, spread = code.ridge[1] @ targets, targets - code.training_means(targets)
    return 1 - (misses**2).sum(axis=(1, 2)) / (spread**2).sum(axis=(1, 2))


def _require_no_other_reading(row: Judgement, tasks: list[Task], resampling: Resampling) -> None:
    """A code for last digits, or a flag for primes, tells odd from even in part too."""
    endings = [np.unique(np.abs(task.numbers) % 10, return_inverse=True) for task in tasks]
    sets = [digits for digits, _ in endings]
    shuffled = shuffles_in_step(sets, resampling.settings.draws, resampling.seed)
    tests, leads = [], {}
    for task, (digits, folds), orders in zip(tasks, endings, shuffled, strict=True):
        # The first column is parity, and the others call random last digits odd.
        odd = np.vstack([digits, digits[orders]]).T[folds] % 2
        misses, others = heldout_errors(task.gram, folds) @ odd, folds[:, None] != folds
        wanted = odd - others @ odd / others.sum(axis=1, keepdims=True)
        r2 = 1 - (misses**2).sum(axis=0) / (wanted**2).sum(axis=0)
        tests.append(Statistic(r2[0], r2[1:], "greater"))
        read, parity = (
            beyond_magnitude(task.numbers, v) for v in (wanted[:, 0] - misses[:, 0], odd[:, 0])
        )
        for kind, members in _rivals(task.numbers.tobytes()).items():
            leads[kind] = leads.get(kind, 0) + abs(read @ members) - read @ parity
    test = mean_test(tests)
    if test.value < row.values["threshold"]:
        row.decide(UNDETERMINED, _LAST_DIGIT, size=beside(test.value, row.values["threshold"]))
    elif max(leads.values(), default=0) > 0:
        row.decide(UNDETERMINED, _OTHER_KIND, kind=max(leads, key=lambda kind: leads[kind]))
    if any(len(task.numbers) > len(digits) for task, digits in zip(tasks, sets, strict=True)):
        require_test(row, "over last digits", test)  # otherwise it would repeat that of `p`


@lru_cache(maxsize=4)
def _rivals(numbers: bytes) -> dict[str, np.ndarray]:
    kinds = kinds_like_parity(values := np.frombuffer(numbers))
    if len(np.unique(counts := divisor_counts(values))) > 2:  # two could be parity itself
        kinds["the count of divisors"] = np.log(counts)
    return {kind: beyond_magnitude(values, members) for kind, members in kinds.items()}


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
    holds="A probe tells odd from even in numbers that it never saw.",
    fails="A probe hardly tells odd from even, if at all, in numbers that it never saw.",
    figure="probes",
    paper=PaperStatistic(
        "angle between the parity and magnitude axes", "angle", "parity tasks", in_degrees=True
    ),
    measure="R² of a parity probe on held-out numbers, in magnitude tasks",
    baseline=SHUFFLED,
    effect_size="held-out R²",
    threshold=0.1,
    evidence=EACH_TASK,
    judge=_parity,
    reasons=(_LAST_DIGIT, _OTHER_KIND),
    place=6,
    version=2,
)
