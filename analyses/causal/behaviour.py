"""The table `behaviour`: whether a model can do each question."""

import math
from collections import Counter
from collections.abc import Iterator

import polars as pl

from ..declaration import ANSWERS, Metric
from ..inference.columns import count, real, text, with_interval
from ..inference.resampling import Resampling
from ..inference.rows import CORRELATION, SHARE, UNBOUNDED, Row
from .asked import Asked, Question, put_mean

_MEANS = {
    "accuracy": SHARE,
    "log_probability": (-math.inf, 0.0),
    "probability_difference": CORRELATION,
    "separation": UNBOUNDED,
}


def behaviour_of(question: Question) -> Row:
    prompts, row = question.prompts, question.row()
    pairs = prompts["donor"].count()
    row.put(
        n_prompts=len(prompts), n_pairs=pairs, chance=float(prompts["chance"].to_numpy().mean())
    )
    for column, bounds in _MEANS.items():
        if column != "separation" or pairs:
            put_mean(row, column, question.mean(prompts, column), bounds)
    if pairs < len(prompts):
        row.note(
            f"{len(prompts) - pairs} of {len(prompts)} prompts have no donor with another answer "
            "and as many tokens"
        )
    if prompts["top_choice"].n_unique() == 1:
        row.note(f"the top choice is always {prompts['top_choice'][0]}")
    # A model that ignores the number can beat chance, by giving the commonest answer.
    given = Counter(prompts["top_choice"])
    right = sum(given[choice] for correct in prompts["correct"].to_list() for choice in correct)
    row.put(null_accuracy=right / len(prompts) ** 2)
    if (low := row.values.get("accuracy_low")) is not None:
        row.put(can_do=low > max(row.values["chance"], row.values["null_accuracy"]) + 1e-9)
    return row


def _compute(_: Row, resampling: Resampling, asked: Asked) -> Iterator[Row]:
    return map(behaviour_of, asked.questions)


BEHAVIOUR = Metric(
    "behaviour",
    ANSWERS,
    count("n_prompts", "n_pairs")
    | with_interval("accuracy")
    | real("chance", "null_accuracy")
    | with_interval("log_probability")
    | with_interval("probability_difference")
    | with_interval("separation")
    | {"can_do": pl.Boolean()},
    _compute,
    keys=text("question", "format"),
    settings=(),
)
