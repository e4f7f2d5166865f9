"""Why a verdict is what it is, where the effect size alone does not tell.

A claim's row keeps a reason's code and its details. The table words it as a note, and the report
as a sentence, so nothing has to read a note to learn the reason.
"""

from typing import NamedTuple


class Reason(NamedTuple):
    """Both texts may have `{fields}`, which the details fill."""

    code: str
    note: str  # in the table
    sentence: str  # in the report


LACKS_TASKS = Reason("lacks_tasks", "needs {what}", "This study cannot test it: it needs {what}.")
INAPPLICABLE = Reason("inapplicable", "{why}", "This study cannot test it ({why}).")
UNMEASURED = Reason("unmeasured", "{why}", "It could not be measured ({why}).")
RESTS_ON_ONE = Reason(
    "rests_on_one",
    "it rests on the number {number}, without which the effect size is {size}",
    "It rests on the number {number}: without it, the effect size is {size}.",
)
HIDDEN_BY_ONE = Reason(
    "hidden_by_one",
    "without the number {number}, the effect size is {size}",
    "Without the number {number}, the effect size reaches the threshold: it is {size}.",
)
LUCK = Reason("luck", "{test}, {p}", "The effect is large enough, but {test} it may be luck ({p}).")
# Any claim may give these. Others are declared with the claim that gives them.
COMMON_REASONS = (LACKS_TASKS, INAPPLICABLE, UNMEASURED, RESTS_ON_ONE, HIDDEN_BY_ONE, LUCK)
