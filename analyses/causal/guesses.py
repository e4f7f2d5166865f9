"""Ways to get answers right without doing the question. A model must beat the best of them."""

from collections import Counter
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
COPYING, CONSTANT, ONE_SIDED = "copying", "constant", "one_sided"
LIKING = "liking"
# Each follows "against 11% for".
IN_WORDS = {
    CHOICES: "guessing among the choices",
    OFFERED: "guessing among the answers that the prompt offers",
    SHUFFLED: "its own answers with the numbers shuffled",
    COPYING: "copying from the prompt",
    CONSTANT: "the best answer that ignores the number",
    ONE_SIDED: "a guess from the number alone, or from the other variables alone",
    LIKING: "a fixed preference for some choices, whatever the prompt says",
}

_MOST_PAIRED = 5_000  # numbers, of which every pair is held


def best_of(scores: Iterable[tuple[str, float]], lowest: bool = False) -> tuple[str, float]:
    """Of guesses that differ only by rounding, the first."""
    kind, score = (min if lowest else max)(scores, key=lambda pair: float(f"{pair[1]:.9g}"))
    return kind, float(score)


def accuracy_to_beat(behaviour: dict[str, Any]) -> float:
    """Of a row of `behaviour`. A stored one may be of a release that had fewer guesses."""
    return max(behaviour.get(c) or 0 for c in ("chance", "null_accuracy", "baseline_accuracy"))


def by_habit(prompts: pl.DataFrame, offers: Offers, parts: Iterable[np.ndarray]) -> np.ndarray:
    """For each prompt, how often one is right who copies each place as often as the model does,
    and gives its other answers as often, but blindly. Each part of the prompts has its own habit.
    """
    given, correct = prompts["top_choice"].to_numpy(), prompts["correct"].to_list()
    hits = np.zeros(len(prompts))
    for part in parts:
        left = part
        # An answer that stands in two places counts for the one that explains more answers.
        while (counts := offers.is_given[left].sum(axis=0)).any():
            place = counts.argmax()
            hits[part] += counts[place] * offers.is_right[part, place]
            left = left[~offers.is_given[left, place]]
        others = Counter(given[left])
        hits[part] += [sum(others[choice] for choice in correct[row]) for row in part]
        hits[part] /= len(part)
    return hits


def sides_of(prompts: pl.DataFrame, offers: Offers) -> list[list[np.ndarray]]:
    """The prompts' places in parts by number, and in parts by the setting of further variables.

    There are none unless the right answer needs both, and most parts vary in the other.
    """
    cells = prompts.select("number", "correct", setting=setting_of_variables()).with_row_index()
    sides = [
        cells.group_by(side, maintain_order=True).agg(
            "index", answers=pl.n_unique("correct"), cells=pl.n_unique(other)
        )
        for side, other in (("number", "setting"), ("setting", "number"))
    ]
    if offers.copying_is_the_task or not all(
        (side["answers"] > 1).any() and 2 * (side["cells"] > 1).sum() > len(side) for side in sides
    ):
        return []
    return [[part.to_numpy() for part in side["index"]] for side in sides]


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


def over_cells(prompts: pl.DataFrame, leads: np.ndarray) -> Estimate:
    """The same with each cell left out: a number at one setting of the further variables."""
    cells = prompts.select("number", setting=setting_of_variables(), lead=pl.Series(leads))
    held = cells.group_by("number", "setting", maintain_order=True).agg(pl.len(), pl.sum("lead"))
    rest = (leads.sum() - held["lead"].to_numpy()) / (len(leads) - held["len"].to_numpy())
    return Estimate(float(leads.mean()), {"cells": rest})


def setting_of_variables() -> pl.Expr:
    """The same for frames that differ only in their template, and NULL without variables."""
    item = pl.col("item")
    return pl.when(item >= TEMPLATE_STRIDE).then(item % TEMPLATE_STRIDE)


def with_shuffled_numbers(
    prompts: pl.DataFrame, offers: Offers, resampling: Resampling
) -> Statistic:
    """The accuracy if each number got another's answers.

    Frames cannot show luck with the numbers, as all of them hold the same ones. And a model that
    ignores the number beats chance by always giving the commonest answer. An answer that is not
    among a prompt's choices counts as a guess among them.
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
        if offers.choices_differ:
            for place, (own, chance) in zip(places, rows["choices", "chance"].rows(), strict=True):
                right[place] += chance
                right[place, [choices[choice] for choice in own if choice in choices]] -= chance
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
