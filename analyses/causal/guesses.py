"""Ways to get answers right without doing the question. A model must beat the best of them."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from ..inference.frames import TEMPLATE_STRIDE
from ..inference.jackknife import Estimate
from ..inference.resampling import Resampling
from ..measures.permutation import Statistic, in_batches, shuffles
from .offers import Offers

CHOICES, OFFERED, SHUFFLED = "choices", "offered", "shuffled"
COPYING, CONSTANT = "copying", "constant"
# Each follows "against 11% for".
IN_WORDS = {
    CHOICES: "guessing among the choices",
    OFFERED: "guessing among the answers that the prompt offers",
    SHUFFLED: "its own answers with the numbers shuffled",
    COPYING: "copying from the prompt",
    CONSTANT: "the best answer that ignores the number",
}

_MOST_PAIRED = 5_000  # numbers, of which every pair is held


def best_of(scores: Iterable[tuple[str, float]], lowest: bool = False) -> tuple[str, float]:
    """Of guesses that differ only by rounding, the first."""
    kind, score = (min if lowest else max)(scores, key=lambda pair: float(f"{pair[1]:.9g}"))
    return kind, float(score)


def accuracy_to_beat(behaviour: dict[str, Any]) -> float:
    """Of a row of `behaviour`. A stored one may be of a release that had fewer guesses."""
    return max(behaviour.get(c) or 0 for c in ("chance", "null_accuracy", "baseline_accuracy"))


def by_habit(prompts: pl.DataFrame, offers: Offers) -> np.ndarray | None:
    """For each prompt, how often one is right who copies each place as often as the model does,
    and gives its other answers as often, but blindly. None if that gains nothing by copying."""
    if offers.copying_is_the_task:
        return None
    hits, left = np.zeros(len(prompts)), np.ones(len(prompts), bool)
    # An answer that stands in two places counts for the one that explains more answers.
    while (counts := offers.is_given[left].sum(axis=0)).any():
        place = counts.argmax()
        hits += counts[place] * offers.is_right[:, place]
        left &= ~offers.is_given[:, place]
    if not hits.any():
        return None
    others = dict(prompts["top_choice"].filter(left).value_counts().rows())
    hits += [sum(others.get(c, 0) for c in correct) for correct in prompts["correct"].to_list()]
    return hits / len(prompts)


def over_numbers(prompts: pl.DataFrame, offers: Offers, leads: np.ndarray) -> Estimate:
    """The prompts' mean lead over a guess, with each number left out wherever it stands.

    A model that merely likes some numbers better than others picks the same operand in every
    frame, and may like the larger ones by luck.
    """
    numbers = np.column_stack([prompts["number"].to_numpy(), offers.numbers])
    held = (
        pl.DataFrame({"number": numbers, "lead": leads})
        .with_columns(pl.col("number").arr.to_list().list.unique())
        .explode("number")
        .drop_nans("number")
        .group_by("number")
        .agg(pl.len(), pl.sum("lead"))
        .filter(pl.col("len") < len(leads))
        .sort("number")
    )
    rest = (leads.sum() - held["lead"].to_numpy()) / (len(leads) - held["len"].to_numpy())
    return Estimate(float(leads.mean()), {"numbers": rest} if len(rest) > 1 else None)


def setting_of_variables() -> pl.Expr:
    """The same for frames that differ only in their template, and NULL without variables."""
    item = pl.col("item")
    return pl.when(item >= TEMPLATE_STRIDE).then(item % TEMPLATE_STRIDE)


def with_shuffled_numbers(prompts: pl.DataFrame, resampling: Resampling) -> Statistic:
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
    settings = prompts.group_by(setting_of_variables())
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
