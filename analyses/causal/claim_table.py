"""The table `causal_claims`: each claim on each question and edited layer."""

from collections.abc import Iterator

import polars as pl
import scipy
from duckdb import DuckDBPyConnection

from ..claims.claim import COLUMNS, LATER_COLUMNS, UNDETERMINED, Judgement, version_of
from ..declaration import ANSWERS, Metric
from ..edits.declaration import Needs
from ..edits.registry import EDITS
from ..inference.columns import count, real, text
from ..inference.outline import place_in
from ..inference.resampling import Resampling
from ..inference.rows import Row
from ..measures.checks import Inapplicable, Undefined
from ..settings import Settings
from .asked import ModelAnswers, Question
from .behaviour import BEHAVIOUR, behaviour_of
from .claim import LACKS_EDITS
from .claims import CLAIMS
from .pairs import Pairs
from .rules import MissingEdit, Trial


def _compute(_: Row, resampling: Resampling, asked: ModelAnswers) -> Iterator[Row]:
    for question in asked.questions:
        ability = behaviour_of(question, resampling).values
        pairs = Pairs(question, bool(ability.get("graded")), resampling)
        layers = question.edits["layer"].unique().sort().to_list()
        for claim in CLAIMS.values():
            trial = Trial(claim, pairs, layers, asked.magnitude_tasks, ability.get("can_do"))
            yield from (_judged(trial, layer) for layer in layers)


def _judged(trial: Trial, layer: int) -> Judgement:
    claim, question = trial.claim, trial.pairs.question
    row = Judgement(question=question.name, format=question.format, layer=layer, claim=claim.name)
    row.put(threshold=claim.threshold, verdict=UNDETERMINED, applicable=True)
    try:
        trial.judge(row, layer)
    except MissingEdit as missing:
        if obstacle := _obstacle(edit := missing.args[0], trial.pairs):
            row.give_up(obstacle)
        else:
            row.decide(UNDETERMINED, LACKS_EDITS, edit=edit)
    except Undefined as error:
        row.give_up(error)
    row.put(reason=row.reason and row.reason[0])
    row.note(*question.row().notes)
    return row


def _obstacle(edit: str, pairs: Pairs) -> Undefined | None:
    """Why `intervene` would not add the edit, if it would not."""
    needs, question = EDITS[edit].needs, pairs.question
    if edit in pairs.users_names:
        return Undefined(
            f"your own directions have the name of the edit {edit}: give them another, and run "
            "`numgeom intervene` with a new --warehouse"
        )
    if not question.prompts["donor"].count():
        return Undefined("no prompt has a donor")
    if needs & (Needs.OTHER_FRAMES | Needs.TASK) and question.prompts["item"].n_unique() < 2:
        return Undefined("needs two frames")
    if Needs.THIRD in needs and question.prompts["item"].unique_counts().max() == 2:
        return Undefined("needs a third number in a frame, to tell reading from damage")
    if Needs.NUMBER_STATES in needs and not _allows_predictions(question.prompts):
        return Undefined("needs a donor between two other numbers, and in another frame too")
    if Needs.TASK in needs and _lacks_a_task(question):
        return Inapplicable("needs a magnitude task in this format")
    return None


def _allows_predictions(prompts: pl.DataFrame) -> bool:
    number, donor = pl.col("number"), pl.col("donor")
    recurring = prompts.filter(pl.len().over("number") > 1)
    inner = donor.is_between(number.min(), number.max(), closed="none")
    return len(recurring.filter(inner, donor.is_in(number.implode()))) > 0


def _lacks_a_task(question: Question) -> bool:
    """A study that leaves edits out may have tasks that `intervene` had no need to store."""
    stored = set(question.edits["edit"])
    asked_for = "context_free" in stored or {"own", "magnitude", "heldout"} <= stored
    return question.edits["task"].count() > 0 or (asked_for and not question.task_frames)


def _finish(con: DuckDBPyConnection, table: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    """A layer's rows are not next to each other here, so its q-values are made anew."""
    table = table.sort("model", "question", "format", "layer", place_in(list(CLAIMS), "claim"))
    q = table["p"].to_numpy(writable=True)
    tested = table.with_row_index().drop_nulls("p")
    for family in tested.partition_by("model", "layer"):
        q[family["index"].to_numpy()] = scipy.stats.false_discovery_control(family["p"])
    return table.with_columns(pl.Series("q", q, nan_to_null=True))


TABLE = Metric(
    "causal_claims",
    ANSWERS,
    COLUMNS,
    _compute,
    keys=text("question", "format") | count("layer") | text("claim"),
    added=LATER_COLUMNS | text("code", "codes_tried") | real("wrong_donor") | text("reason"),
    version=f"{version_of(CLAIMS.values())}.{BEHAVIOUR.version}",
    settings=BEHAVIOUR.settings,
    finish=_finish,
)
