"""Whether large numbers lie closer together than small ones at the same distance."""

import numpy as np
import polars as pl

from ..charts.dot_rows import dot_rows, stacked
from ..charts.dots import DOT_HINTS, dot_panels
from ..charts.figure import Figure, Subject
from ..declaration import TASK, Metric
from ..inference.columns import NUMBERS, TEST, real, with_interval
from ..inference.resampling import LIGHT, Resampling
from ..inference.rows import UNBOUNDED, Row
from ..inference.tasks import Task, note_counts, require_line
from ..measures import line_shape
from ..measures.distinctness import Line, line_apart, numbers_for_a_line, origin_of
from ..measures.pairs import with_pairs


def beta_size(task: Task) -> np.ndarray:
    return line_shape.weight_of_size(*with_pairs(task.cosines, task.numbers, least=4))


def on_a_line(row: Row, task: Task) -> Task:
    """The task on the numbers that `line_of` takes."""
    part = task.on(numbers_for_a_line(task.numbers))
    if part is not task:
        row.note(f"the line apart from distinctness is fitted to {len(part.numbers)} numbers")
    if len(part.numbers) > 1 and (origin := origin_of(part.numbers)):
        row.note(f"the line apart from distinctness counts from {origin:.12g}")
    return part


def line_of(task: Task) -> Line:
    return line_apart(task.gram, task.numbers)


def exponent_apart(task: Task) -> np.ndarray:
    return task.derived(line_of).exponent[..., 0]


def _compute(row: Row, resampling: Resampling, task: Task) -> None:
    note_counts(row, task)
    row.put(n_numbers=len(task.numbers))
    require_line(task, "compression")
    with row.attempt():
        draws = resampling.draws(LIGHT, len(task.numbers), row)
        found = line_shape.compression(task.cosines, task.numbers, draws=draws, rng=resampling.seed)
        row.put(beta_distance=found.beta_distance, null_beta_size=found.null_beta_size)
        row.put_estimate("beta_size", resampling.estimate(LIGHT, row, beta_size, task), UNBOUNDED)
        row.put_test(found.partial_r, null=None)
    with row.attempt("exponent"):
        line = line_shape.line_exponent(task.cosines, task.numbers)
        row.put(exponent=line.exponent, exponent_r2=line.r2)
        if line.exponent in line_shape.EXPONENT_RANGE:
            row.note("exponent: at the end of the range that is searched")
    with row.attempt("exponent_apart"):
        part = on_a_line(row, task)
        estimate = resampling.estimate(LIGHT, row, exponent_apart, part)
        row.put_estimate("exponent_apart", estimate, line_shape.EXPONENT_RANGE)
        row.put(exponent_apart_r2=part.derived(line_of).r2[0], bend=part.derived(line_of).bend[0])


def _rows(subject: Subject) -> pl.DataFrame:
    rows = subject.beside("compression").sort(subject.outline.place(), maintain_order=True)
    return stacked(
        dot_rows(rows, "Weight of distance", "beta_distance"),
        dot_rows(rows, "Weight of size (0 is linear)", "beta_size", q="q"),
        dot_rows(rows, "Exponent (0 is log, 1 is linear)", "exponent"),
        dot_rows(rows, "Exponent apart from distinctness", "exponent_apart"),
    )


COMPRESSION = Metric(
    "compression",
    TASK,
    NUMBERS
    | real("beta_distance")
    | with_interval("beta_size")
    | real("null_beta_size")
    | TEST  # of `beta_size`, two-sided
    | real("exponent", "exponent_r2"),  # of the best Box-Cox line: 0 is log, 1 is linear
    _compute,
    [
        Figure(
            "compression",
            title="Compression of the number line",
            reading="Similarity is regressed on distance and size together, so a positive weight "
            "of size means that larger numbers are more alike at the same distance. The exponent "
            "is that of the best-fitting line: below 1 it is compressed, above 1 it expands. The "
            "verdict rests on the last exponent, which a number cannot move by lying far from all "
            "the others.",
            key="The null of the weight of size is what an evenly spaced line gives.",
            hints=DOT_HINTS,
            reads=("compression",),
            rows=_rows,
            draw=lambda _: dot_panels(2, scales="independent"),
            place=20,
            follows_task=True,
        )
    ],
    added=with_interval("exponent_apart") | real("exponent_apart_r2", "bend"),
    version=3,
)
