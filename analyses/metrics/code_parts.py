"""Which parts the code of a task's numbers has, and how large each is."""

from ..charts.code_parts import PARTS_FIGURE
from ..declaration import TASK, Metric
from ..inference.columns import NUMBERS, text, with_interval
from ..inference.resampling import Resampling
from ..inference.rows import NOT_SUPPORTED, SUPPORTED, UNDETERMINED, Row
from ..inference.tasks import Task
from ..measures.code_parts import OWN, Part
from ..measures.contest import OF_VARIABLES
from ..measures.local import LOCAL
from .codes import entrants, has_own_code, judged_sample

_VERDICTS = {True: SUPPORTED, False: NOT_SUPPORTED, None: UNDETERMINED}


def _compute(common: Row, resampling: Resampling, whole: Task) -> list[Row]:
    task = judged_sample(common, whole, resampling.seed)
    common.put(n_numbers=len(task.numbers))
    with common.attempt():
        parts = task.derived(entrants, resampling.seed).parts
        return [_row(common.but(part=name), parts[name], task, resampling.seed) for name in parts]
    return [common.but(part=name) for name in (LOCAL, OWN)]


def _row(row: Row, part: Part, task: Task, seed: int) -> Row:
    row.put(share=part.share, share_low=part.low, share_high=part.high)
    row.put(verdict=_VERDICTS[part.present])
    if part.note:
        row.note(f"{row.values['part']}: {part.note}")
    # Near sums share operands, so their neighbourhood says nothing of a code for the sum.
    if (
        part.present
        and task.is_mixed
        and (part.kind == LOCAL or not task.derived(has_own_code, seed))
    ):
        row.put(verdict=UNDETERMINED)
        row.note(f"{row.values['part']}: {OF_VARIABLES}")
    return row


CODE_PARTS = Metric(
    "code_parts",
    TASK,
    NUMBERS | with_interval("share") | text("verdict"),
    _compute,
    [PARTS_FIGURE],
    keys=text("part"),
    version=2,
    settings=("seed",),
)
