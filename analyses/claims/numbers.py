"""What a verdict owes to single numbers."""

from collections.abc import Callable

import numpy as np

from ..inference.tasks import Task
from ..measures.checks import Undefined
from ..measures.permutation import ALPHA, Statistic
from ..measures.without_one import WithoutOne
from .claim import NOT_SUPPORTED, SUPPORTED, UNDETERMINED, Judgement
from .numerals import beside, p_value
from .reasons import HIDDEN_BY_ONE, LUCK, RESTS_ON_ONE, UNMEASURED


def refitted(measure: Callable[..., np.ndarray], *tasks: Task) -> np.ndarray:
    """Any measure without each number, the slow way."""
    numbers = tasks[0].numbers
    return np.array([measure(*(task.on(numbers[numbers != n]) for task in tasks)) for n in numbers])


def leave_out_numbers(row: Judgement, effect: Callable[[], WithoutOne]) -> WithoutOne | None:
    """Give a judged row the range of its effect size. Support must outlast any one number."""
    threshold, verdict = row.values["threshold"], row.values["verdict"]
    try:
        found = effect()
    except Undefined as error:
        why = f"with one number left out, {error}"
        if verdict == SUPPORTED:
            row.decide(UNDETERMINED, UNMEASURED, why=why)
        row.note(why)
        return None

    def without(place: np.intp) -> dict[str, str]:
        number = f"{found.numbers[place]:.15g}".replace("-", "−")
        return {"number": number, "size": beside(found.values[place], threshold)}

    low, high = float(found.values.min()), float(found.values.max())
    row.put(without_one_low=low, without_one_high=high)
    if verdict == SUPPORTED and low < threshold:
        row.decide(UNDETERMINED, RESTS_ON_ONE, **without(found.values.argmin()))
    elif low < threshold <= row.values.get("effect_size_low", found.whole):  # a test has failed
        row.remark(RESTS_ON_ONE, **without(found.values.argmin()))
    elif verdict == NOT_SUPPORTED and high >= threshold:
        row.remark(HIDDEN_BY_ONE, **without(found.values.argmax()))
    return found


def require_test(row: Judgement, name: str, test: Statistic) -> None:
    """A test that support needs, besides that of the column `p`."""
    row.tests[name] = test
    if row.values["verdict"] == SUPPORTED and test.p > ALPHA:
        row.decide(UNDETERMINED, LUCK, test=name, p=p_value(test.p))
