"""The table `behaviour`: whether a model can do each question."""

import math
from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

from ..declaration import ANSWERS, Metric
from ..inference.columns import count, real, text, with_interval
from ..inference.jackknife import Estimate
from ..inference.resampling import Resampling
from ..inference.rows import CORRELATION, SHARE, UNBOUNDED, Row
from ..measures.checks import Inapplicable
from ..measures.permutation import ALPHA
from .asked import ModelAnswers, Question, put_mean
from .graded import follows_roughly
from .guesses import (
    CHOICES,
    COPYING,
    LIKING,
    OFFERED,
    ONE_SIDED,
    SHUFFLED,
    best_of,
    by_habit,
    over_cells,
    over_numbers,
    sides_of,
    with_shuffled_numbers,
)
from .liking import Liking, liking_of
from .offers import Offers, offers_of

MOSTLY = 0.5  # the accuracy from which the top choice stands for what the model knows
_MEANS = {
    "accuracy": SHARE,
    "log_probability": (-math.inf, 0.0),
    "probability_difference": CORRELATION,
    "separation": UNBOUNDED,
}


def behaviour_of(question: Question, resampling: Resampling) -> Row:
    prompts, row = question.prompts, question.row()
    pairs = prompts["donor"].count()
    row.put(n_prompts=len(prompts), n_pairs=pairs)
    for column, bounds in _MEANS.items():
        if column != "separation" or prompts[column].count() == pairs > 0:
            put_mean(row, column, question.mean(prompts, column), bounds)
    if prompts["separation"].count() < pairs:
        row.note("no separation, as prompts and their donors have different choices")
    if pairs < len(prompts):
        row.note(
            f"{len(prompts) - pairs} of {len(prompts)} prompts have no donor with another answer "
            "and as many tokens"
        )
    if prompts["top_choice"].n_unique() == 1:
        row.note(f"the model's answer is always {prompts['top_choice'][0]}")
    offers = offers_of(prompts)
    exactly = _beats_guessing(row, prompts, offers, resampling)
    mostly_right = exactly is True and row.values["accuracy"] >= MOSTLY
    try:
        roughly = follows_roughly(row, question, offers, resampling)
    except Inapplicable as reason:
        roughly = False
        if not exactly:
            row.note(f"near misses do not count, as {reason}")
    can_do = True if exactly or roughly else None if None in (exactly, roughly) else False
    row.put(can_do=can_do, graded=roughly is True and not mostly_right)
    return row


def _beats_guessing(
    row: Row, prompts: pl.DataFrame, offers: Offers, resampling: Resampling
) -> bool | None:
    """Whether the top choice is right more often than the best guess. None if that may be luck."""
    shuffled = with_shuffled_numbers(prompts, offers, resampling)
    blind = prompts["chance"].to_numpy()
    row.put_test(shuffled, "null_accuracy")
    offered = offers.mean_pick(offers.is_right, blind)
    guesses = [(CHOICES, blind), (OFFERED, offered), (SHUFFLED, np.array([shuffled.null_mean]))]
    if offers.copying_pays and not offers.copying_is_the_task:
        guesses.append((COPYING, by_habit(prompts, offers, [np.arange(len(prompts))])))
    row.put(chance=float(max(blind.mean(), offered.mean())))
    right, best = prompts["accuracy"].to_numpy(), _put_best(row, guesses)
    # Shuffling the numbers cannot test a lead over these: whoever follows the number passes.
    copies = [hits for kind, hits in guesses if kind == COPYING or kind == best == OFFERED]
    copies += [blind] * offers.choices_differ  # as the choices themselves may follow it
    leading = _leads(row, prompts, (over_numbers(prompts, offers, right - hits) for hits in copies))
    if leading and (sides := [by_habit(prompts, offers, s) for s in sides_of(prompts, offers)]):
        guesses += [(ONE_SIDED, hits) for hits in sides]
        _put_best(row, guesses)
        leading = _leads(row, prompts, (over_cells(prompts, right - hits) for hits in sides))
    if leading and shuffled.p > 0.5:  # no better than most shuffles, whatever their mean
        return False
    if leading and shuffled.p > ALPHA:
        row.note(f"with so few numbers, this accuracy may be luck (p = {shuffled.p:.2g})")
        return None
    if leading and offers.choices_differ:
        liking = liking_of(prompts)
        if not (leading := _is_more_than_liking(row, liking)):
            _put_best(row, [*guesses, (LIKING, liking.hits)])
    return leading


def _is_more_than_liking(row: Row, liking: Liking) -> bool | None:
    """The choices' scores must follow the prompt at least half as well as the top choice does."""
    if liking.share is None:
        row.note(
            "no choice is both right and wrong somewhere, so a fixed preference may explain it"
        )
        return None
    accuracy, chance = row.values["accuracy"], row.values["chance"]
    is_enough = 2 * liking.share - 1 >= (accuracy - chance) / (1 - chance) / 2
    if is_enough and liking.p <= ALPHA:
        return True
    row.note(
        f"a choice scores higher where it is right than where it is wrong in {liking.share:.0%} "
        f"of cases (p = {liking.p:.2g}), so a fixed preference may explain it"
    )
    return None if is_enough or liking.p <= ALPHA else False


def _put_best(row: Row, guesses: Iterable[tuple[str, np.ndarray]]) -> str:
    guess, baseline = best_of((kind, hits.mean()) for kind, hits in guesses)
    row.put(guess=guess, baseline_accuracy=baseline)
    return guess


def _leads(row: Row, prompts: pl.DataFrame, leads: Iterable[Estimate]) -> bool | None:
    """Whether the accuracy's interval lies above the row's guess, and those of `leads` above 0."""
    if (low := row.values.get("accuracy_low")) is None:
        return None
    baseline = row.values["baseline_accuracy"]
    halfway = (1 + baseline) / 2
    if low <= baseline + 1e-9:
        worst = prompts.group_by("group").agg(pl.mean("accuracy"))["accuracy"].to_numpy().min()
        if worst <= halfway:
            return False
        row.note("it does well in every frame, but the frames are too few for a narrow interval")
        return None
    if any(lead.interval()[0] <= 1e-9 for lead in leads):
        row.note("its lead over guessing differs so much between numbers that it may be luck")
        return None if row.values["accuracy"] > halfway else False
    return True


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
    added={"graded": pl.Boolean()}
    | real("baseline_accuracy")
    | text("guess")
    | with_interval("correlation")
    | real("correlation_p")
    | with_interval("error")
    | real("baseline_error")
    | text("error_guess"),
    version=6,
    settings=("seed", "draws"),
)
