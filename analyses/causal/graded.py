"""Whether a model's expected answer follows the right one, though its top choice may miss it."""

import numpy as np
import polars as pl
import scipy

from ..inference.jackknife import Estimate
from ..inference.resampling import Resampling
from ..inference.rows import CORRELATION, Row
from ..measures.checks import Inapplicable
from ..measures.permutation import ALPHA, Statistic, in_batches, shuffles
from .asked import Question, put_mean
from .guesses import (
    CONSTANT,
    COPYING,
    OFFERED,
    ONE_SIDED,
    best_of,
    over_numbers,
    setting_of_variables,
    sides_of,
)
from .offers import Offers

# Frames of one prompt count as one frame together.
_FRAME = pl.when(pl.len().over("item") > 1).then("item").alias("frame")


def follows_roughly(
    row: Row, question: Question, offers: Offers, resampling: Resampling
) -> bool | None:
    """Whether the expected answer errs less than the best guess. None if the data cannot tell.

    A correlation would not do: it is perfect for a model that copies n when asked for n + 1.
    """
    prompts = _numerical(question.prompts)
    truth, expected = prompts["truth"].to_numpy(), prompts["expected"].to_numpy()
    guesses, levels = _guesses(prompts, offers), np.unique(truth)

    def ranks(values: np.ndarray) -> np.ndarray:
        return np.interp(values, levels, np.arange(len(levels)))

    def over_frames(values: np.ndarray) -> Estimate:
        return question.mean(prompts.with_columns(value=pl.Series(values)), "value")

    error = over_frames(np.abs(expected - truth))
    put_mean(row, "error", error, (0, np.inf))
    errors = [(kind, np.abs(guess - truth).mean()) for kind, guess in guesses]
    kind, baseline = best_of(errors, lowest=True)
    row.put(error_guess=kind, baseline_error=baseline)
    if not (_varies(truth) and _varies(expected)):
        row.note(f"no correlation: the {'expected' if _varies(truth) else 'right'} answer is fixed")
        return False
    row.put_estimate("correlation", _correlation(prompts), CORRELATION)
    shuffled = _against_shuffled_numbers(prompts, ranks(truth), ranks(expected), resampling)
    row.put_test(shuffled, None, "correlation_p")
    # In ranks, or on a logarithmic range the largest number would decide alone.
    least = min((np.abs(ranks(guess) - ranks(truth)) for _, guess in guesses), key=np.mean)
    leads = least - np.abs(ranks(expected) - ranks(truth))
    samples = over_frames(leads), over_numbers(prompts, offers, leads)
    if error.value >= baseline or any(lead.interval()[0] <= 1e-9 for lead in samples):
        return False
    if shuffled.p > ALPHA:
        row.note(f"with so few numbers, so small an error may be luck (p = {shuffled.p:.2g})")
        return None
    return True if all(lead.replicates for lead in samples) else None


def _numerical(prompts: pl.DataFrame) -> pl.DataFrame:
    if prompts["expected"].null_count():
        raise Inapplicable("a choice is a text")
    if prompts["number_name"].count():  # the mean of December and January is not June
        raise Inapplicable("the choices are names, which may go round a cycle")
    if prompts["truth"].null_count():
        raise Inapplicable("several choices are right")
    if (prompts.group_by(_FRAME).agg(pl.n_unique("choices"))["choices"] > 1).any():
        raise Inapplicable("each prompt has its own choices, which keep any guess near the answer")
    return prompts


def _guesses(prompts: pl.DataFrame, offers: Offers) -> list[tuple[str, np.ndarray]]:
    """Answers that take no skill. Within a frame, only the marked number changes."""
    truth = prompts["truth"].to_numpy()
    choices = prompts["choice_numbers"].list
    least, most = choices.min().to_numpy(), choices.max().to_numpy()
    frames = prompts.select(_FRAME)

    def blend(copy: np.ndarray, share: float) -> np.ndarray:
        """An expected answer is a mean, so it can mix copying with any fixed answer."""
        rest = frames.with_columns(rest=pl.Series(truth - share * copy))
        fixed = rest.select(pl.median("rest").over("frame")).to_series().to_numpy()
        return share * copy + fixed.clip((1 - share) * least, (1 - share) * most)

    def best_blend(copy: np.ndarray) -> np.ndarray:
        found = scipy.optimize.minimize_scalar(
            lambda share: np.abs(blend(copy, share) - truth).mean(), bounds=(0, 1)
        )
        return blend(copy, found.x)

    constant = blend(truth, 0)
    places = (
        []
        if offers.copying_is_the_task
        else np.where(np.isnan(offers.numbers), constant[:, None], offers.numbers).T
    )
    copies = list({place.tobytes(): place for place in places}.values())
    guesses = [
        (CONSTANT, constant),
        *((COPYING, guess) for copy in copies for guess in (copy, best_blend(copy))),
        (OFFERED, offers.mean_pick(offers.numbers, constant)),
    ]

    def best_for_each(parts: list[np.ndarray]) -> np.ndarray:
        found = np.empty(len(truth))
        for part in parts:
            options = [np.median(truth[part]), *(guess[part] for _, guess in guesses)]
            found[part] = options[np.argmin([np.abs(o - truth[part]).sum() for o in options])]
        return found

    return guesses + [(ONE_SIDED, best_for_each(side)) for side in sides_of(prompts, offers)]


def _varies(values: np.ndarray) -> bool:
    return bool(np.ptp(values) > 1e-12 * np.abs(values).max())


def _correlation(prompts: pl.DataFrame) -> Estimate:
    pairs, groups = prompts["truth", "expected"].to_numpy().T, prompts["group"].to_numpy()
    value = float(np.corrcoef(pairs)[0, 1])
    parts = [pairs[:, groups != group] for group in np.unique(groups)]
    if len(parts) < 2 or not all(_varies(side) for part in parts for side in part):
        return Estimate(value)
    return Estimate(value, {"frames": np.array([np.corrcoef(part)[0, 1] for part in parts])})


def _against_shuffled_numbers(
    prompts: pl.DataFrame, truth: np.ndarray, expected: np.ndarray, resampling: Resampling
) -> Statistic:
    """How the two go together if each number gets another's answers, at the same variables."""
    sides = pl.col("truth", "expected")
    cells = (
        prompts.select(
            setting=setting_of_variables().fill_null(-1).rank("dense") - 1,
            place=pl.col("number").rank("dense") - 1,
            truth=pl.Series(truth),
            expected=pl.Series(expected),
        )
        .group_by("setting", "place", maintain_order=True)
        .agg(sides.mean())
        .with_columns(sides - sides.mean().over("setting"))
    )
    settings, places = cells["setting", "place"].to_numpy().T
    right, given = np.zeros((2, settings.max() + 1, places.max() + 1))
    right[settings, places], given[settings, places] = cells.select(sides).to_numpy().T
    orders = shuffles(right.shape[1], resampling.settings.draws, resampling.seed)
    null = in_batches(
        lambda some: np.einsum("sdn,sn->d", given[:, some], right), orders, given.size
    )
    return Statistic(float(np.vdot(given, right)), null, "greater")
