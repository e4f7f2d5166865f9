"""The table `causal_effects`: what each edit does to the answers."""

from collections.abc import Iterator
from contextlib import suppress

import polars as pl

from ..declaration import ANSWERS, Metric
from ..edits.registry import EDITS
from ..edits.swaps import WRONG_DONOR
from ..inference.columns import count, real, text, with_interval
from ..inference.jackknife import Estimate
from ..inference.resampling import Resampling
from ..inference.rows import SHARE, UNBOUNDED, Row
from ..measures.checks import Undefined
from .asked import ModelAnswers, Question, put_mean
from .behaviour import BEHAVIOUR, behaviour_of
from .code_use import CODE_USE
from .drive import drive_of
from .edit_dots import EDIT_DOTS
from .pairs import Pairs
from .recovery import RECOVERY
from .steering import STEERING
from .task_edits import TASK_EDITS

_KEYS = ["layer", "edit", "task", "dose"]
_UNABLE = {
    False: "the model cannot do this question, so its edits tell little",
    None: "the data cannot tell whether the model can do this question",
}


def recovery(question: Question, edits: pl.DataFrame) -> Estimate:
    """A ratio of means: a mean of ratios would follow the pairs that barely differ."""
    return question.mean(edits, "moved", over="separation")


def _compute(_: Row, resampling: Resampling, asked: ModelAnswers) -> Iterator[Row]:
    for question in asked.questions:
        ability = behaviour_of(question, resampling).values
        paired = Pairs(question, bool(ability.get("graded")), resampling)
        for keys, edits in question.edits.partition_by(_KEYS, as_dict=True).items():
            row = question.row(**dict(zip(_KEYS, keys, strict=True)))
            if not ability["can_do"]:  # first, as a figure has room for few notes
                row.notes.insert(0, _UNABLE[ability["can_do"]])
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
                _put_beside(row, paired, *keys[:2])
            yield row


def _put_beside(row: Row, pairs: Pairs, layer: int, edit: str) -> None:
    """What damage alone recovers, and for a code its drive."""
    if len(wrong := pairs.rows(layer, WRONG_DONOR.name)):
        with suppress(Undefined):  # as is the recovery, whose note says why
            row.put(wrong_donor=recovery(pairs.question, wrong).value)
    if edit in EDITS and EDITS[edit].code and edit not in pairs.users_names:
        with row.attempt("drive"):
            drive = drive_of(pairs, layer, edit).effect()
            row.put_estimate("drive", pairs.over_frames_and_numbers(drive), UNBOUNDED)
            row.note(*["drive is that of the expected answer"] * pairs.graded)


EFFECTS = Metric(
    "causal_effects",
    ANSWERS,
    with_interval("recovery")
    | with_interval("flipped")
    | count("n_pairs", "n_left_out")
    | with_interval("accuracy")
    | with_interval("shift"),
    _compute,
    [EDIT_DOTS, RECOVERY, TASK_EDITS, STEERING, CODE_USE],
    keys=text("question", "format") | count("layer") | text("edit", "task") | real("dose"),
    added=real("wrong_donor") | with_interval("drive"),
    version=f"3.{BEHAVIOUR.version}",
    settings=BEHAVIOUR.settings,
)
