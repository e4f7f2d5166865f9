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


LACKS_TASKS = Reason("lacks_tasks", "needs {what}", "This design cannot test it: it needs {what}.")
INAPPLICABLE = Reason("inapplicable", "{why}", "This design cannot test it ({why}).")
UNMEASURED = Reason("unmeasured", "{why}", "It could not be measured ({why}).")
# Any claim may give these. Others are declared with the claim that gives them.
COMMON_REASONS = (LACKS_TASKS, INAPPLICABLE, UNMEASURED)
