"""The table `behaviour`: whether a model can do each question."""

import math
from collections.abc import Iterator

import numpy as np
import polars as pl

from ..declaration import ANSWERS, Metric
from ..inference.columns import count, real, text, with_interval
from ..inference.frames import TEMPLATE_STRIDE
from ..inference.resampling import Resampling
from ..inference.rows import CORRELATION, SHARE, UNBOUNDED, Row
from ..measures.permutation import ALPHA, Statistic, in_batches, shuffles
from .asked import ModelAnswers, Question, put_mean

_MOST_PAIRED = 5_000  # numbers, of which every pair is held
_MEANS = {
    "accuracy": SHARE,
    "log_probability": (-math.inf, 0.0),
    "probability_difference": CORRELATION,
    "separation": UNBOUNDED,
}


def behaviour_of(question: Question, resampling: Resampling) -> Row:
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
    shuffled = _against_shuffled_numbers(prompts, resampling)
    row.put_test(shuffled, "null_accuracy")
    if (low := row.values.get("accuracy_low")) is not None:
        if low <= max(row.values["chance"], shuffled.null_mean) + 1e-9:
            row.put(can_do=False)
        elif shuffled.p <= ALPHA:
            row.put(can_do=True)
        else:
            row.note(f"with so few numbers, this accuracy may be luck (p = {shuffled.p:.2g})")
    return row


def _against_shuffled_numbers(prompts: pl.DataFrame, resampling: Resampling) -> Statistic:
    """The accuracy if each number got another's answers.

    Frames cannot show luck with the numbers, as all of them hold the same ones. And a model that
    ignores the number beats chance by always giving the commonest answer.
    """
    numbers = prompts["number"].unique().sort().to_numpy()
    choices = {choice: place for place, choice in enumerate(prompts["top_choice"].unique().sort())}

    def tally(rows: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """For each number: how its answers are spread, and the weight of the right ones."""
        given, right = np.zeros((2, len(numbers), len(choices)))
        places = np.searchsorted(numbers, rows["number"])
        for place, (top, correct) in zip(places, rows["top_choice", "correct"].rows(), strict=True):
            given[place, choices[top]] += 1
            right[place, [choices[choice] for choice in correct if choice in choices]] += 1
        return given / given.sum(axis=1, keepdims=True).clip(min=1), right / len(prompts)

    given, right = tally(prompts)
    orders = shuffles(len(numbers), resampling.settings.draws, resampling.seed)
    item = pl.col("item")
    settings = prompts.group_by(pl.when(item >= TEMPLATE_STRIDE).then(item % TEMPLATE_STRIDE))
    groups = [rows for _, rows in sorted(settings, key=lambda group: group[0][0] or 0)]
    if len(groups) == 1 or len(numbers) > _MOST_PAIRED:
        null = in_batches(lambda some: (given[some] * right).sum(axis=(1, 2)), orders, given.size)
        return Statistic(float(np.vdot(given, right)), null, "greater")
    # The answer depends on further variables too, so those stay as they are.
    hits = np.zeros((len(numbers), len(numbers)))
    for own_given, own_right in map(tally, groups):
        hits += own_right @ np.where(own_given.any(axis=1, keepdims=True), own_given, given).T
    null = hits[np.arange(len(numbers)), orders].sum(axis=1)
    return Statistic(float(np.trace(hits)), null, "greater")


def _compute(_: Row, resampling: Resampling, asked: ModelAnswers) -> Iterator[Row]:
    return (behaviour_of(question, resampling) for question in asked.questions)


BEHAVIOUR = Metric(
    "behaviour",
    ANSWERS,
    count("n_prompts", "n_pairs")
    | with_interval("accuracy")
    | real("chance", "null_accuracy", "p")
    | count("draws")
    | with_interval("log_probability")
    | with_interval("probability_difference")
    | with_interval("separation")
    | {"can_do": pl.Boolean()},
    _compute,
    keys=text("question", "format"),
    settings=("seed", "draws"),
)
