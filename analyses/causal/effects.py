"""The table `causal_effects`: what each edit does to the answers."""

from collections.abc import Iterator

import polars as pl

from ..declaration import ANSWERS, Metric
from ..inference.columns import count, real, text, with_interval
from ..inference.jackknife import Estimate
from ..inference.resampling import Resampling
from ..inference.rows import SHARE, UNBOUNDED, Row
from .asked import ModelAnswers, Question, put_mean
from .edit_dots import EDIT_DOTS
from .recovery import RECOVERY
from .steering import STEERING
from .task_edits import TASK_EDITS

_KEYS = ["layer", "edit", "task", "dose"]


def recovery(question: Question, edits: pl.DataFrame) -> Estimate:
    """A ratio of means: a mean of ratios would follow the pairs that barely differ."""
    return question.mean(edits, "moved", over="separation")


def _compute(_: Row, resampling: Resampling, asked: ModelAnswers) -> Iterator[Row]:
    for question in asked.questions:
        for keys, edits in question.edits.partition_by(_KEYS, as_dict=True).items():
            row = question.row(**dict(zip(_KEYS, keys, strict=True)))
            put_mean(row, "accuracy", question.mean(edits, "accuracy"), SHARE)
            if edits["shift"].count():
                put_mean(row, "shift", question.mean(edits, "shift"), UNBOUNDED)
            if pairs := edits["donor"].count():
                row.put(n_pairs=pairs, n_left_out=len(question.prompts) - pairs)
                put_mean(row, "flipped", question.mean(edits, "flipped"), SHARE)
                with row.attempt("recovery"):
                    put_mean(row, "recovery", recovery(question, edits), UNBOUNDED)
                    separation = question.mean(edits, "separation")
                    if min(separation.value, separation.interval()[0]) <= 0:
                        row.note(
                            "the unedited answers barely follow the number, so recovery is unsteady"
                        )
            yield row


EFFECTS = Metric(
    "causal_effects",
    ANSWERS,
    with_interval("recovery")
    | with_interval("flipped")
    | count("n_pairs", "n_left_out")
    | with_interval("accuracy")
    | with_interval("shift"),
    _compute,
    [EDIT_DOTS, RECOVERY, TASK_EDITS, STEERING],
    keys=text("question", "format") | count("layer") | text("edit", "task") | real("dose"),
    settings=(),
)
