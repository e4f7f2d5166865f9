"""Tables on how one task lays out its numbers: effects, compression and periodicity."""

from collections.abc import Callable

import numpy as np

from ..inference.resampling import LIGHT, Resampling
from ..inference.rows import CORRELATION, UNBOUNDED, Row
from ..inference.tasks import Task
from ..measures import effects, number_line, periods
from ..measures.pairs import cosine_similarities

UNEQUAL_COUNTS = "numbers have unequal counts of sentences, which can itself shape similarities"

_EFFECTS = {
    "distance": effects.distance_effect,
    "size": effects.size_effect,
    "ratio": effects.ratio_effect,
}


def cosines(task: Task) -> np.ndarray:
    return cosine_similarities(task.centroids)


def task_row(task: Task) -> Row:
    row = Row(format=task.format, task=task.name)
    if np.ptp(task.counts):
        row.note(UNEQUAL_COUNTS)
    return row


def effects_row(task: Task, resampling: Resampling) -> Row:
    row = task_row(task)
    row.put(n_numbers=len(task.numbers))
    for name, effect in _EFFECTS.items():
        with row.attempt(name):
            _put_effect(row, name, effect, task, resampling)
    with row.attempt("ratio curve"):
        curve = effects.ratio_curve(task.derived(cosines), task.numbers)
        row.put(
            ratio_exp_r2=curve.r2, ratio_exp_a=curve.a, ratio_exp_b=curve.b, ratio_exp_c=curve.c
        )
        if not np.isfinite(curve.a):
            row.note("ratio curve: a is too large to store")
    return row


def _put_effect(
    row: Row, name: str, effect: Callable[..., effects.Effect], task: Task, resampling: Resampling
) -> None:
    def r(sample: Task) -> float:
        return effect(sample.derived(cosines), sample.numbers).r.value

    draws = resampling.draws(LIGHT, len(task.numbers), row)
    found = effect(task.derived(cosines), task.numbers, draws=draws, rng=resampling.seed)
    row.put_estimate(f"{name}_r", resampling.estimate(LIGHT, row, r, task), CORRELATION)
    row.put_test(found.r, f"null_{name}_r", f"{name}_p")
    for column in ("slope", "intercept", "pearson_p"):
        row.values[f"{name}_{column}"] = getattr(found, column)


def compression_of(task: Task, draws: int = 0, seed: int = 0) -> number_line.Compression:
    return number_line.compression(task.derived(cosines), task.numbers, draws=draws, rng=seed)


def beta_size(task: Task) -> float:
    return task.derived(compression_of).beta_size


def compression_row(task: Task, resampling: Resampling) -> Row:
    row = task_row(task)
    row.put(n_numbers=len(task.numbers))
    with row.attempt():
        draws = resampling.draws(LIGHT, len(task.numbers), row)
        found = task.derived(compression_of, draws, resampling.seed)
        row.put(beta_distance=found.beta_distance, null_beta_size=found.null_beta_size)
        row.put_estimate("beta_size", resampling.estimate(LIGHT, row, beta_size, task), UNBOUNDED)
        row.put_test(found.partial_r, null=None)
    with row.attempt("exponent"):
        line = number_line.line_exponent(task.derived(cosines), task.numbers)
        row.put(exponent=line.exponent, exponent_r2=line.r2)
        if line.exponent in number_line.EXPONENT_RANGE:
            row.note("exponent: at the end of the range that is searched")
    return row


def periodicity_rows(task: Task, resampling: Resampling) -> list[Row]:
    count = len(periods.longest_run(task.numbers))
    if count < periods.LEAST_RUN:
        return []
    common = task_row(task)
    common.put(n_numbers=count)
    draws = resampling.draws(LIGHT, count, common)
    with common.attempt():
        found = periods.periodicity(task.centroids, task.numbers, draws=draws, rng=resampling.seed)
        rows = [common.but(period=period, share=share.value) for period, share in found.items()]
        for row, share in zip(rows, found.values(), strict=True):
            row.put_test(share, "null_share")
        return rows
    return [common]
