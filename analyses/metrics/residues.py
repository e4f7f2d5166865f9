"""Whether n mod 2, 3, 5, 7 and 10 can be read from the centroids of held-out numbers."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from ..charts.dot_rows import dot_rows, stacked
from ..charts.dots import DOT_HINTS, dot_panels
from ..charts.figure import Figure, Subject
from ..declaration import TASK, Metric
from ..inference.columns import NUMBERS, TEST, count, real
from ..inference.resampling import LIGHT, Resampling
from ..inference.rows import Row
from ..inference.tasks import Task, require_line
from ..measures.gram import folds_of
from ..measures.remainders import MODULI, accuracy, held_out_read_out, residues_of
from .codes import sample_of


def _compute(common: Row, resampling: Resampling, whole: Task) -> Iterator[Row]:
    task = sample_of(common, whole)
    numbers = task.numbers[task.numbers % 1 == 0]
    for modulus in MODULI:
        row = common.but(modulus=modulus, n_numbers=len(numbers))
        with row.attempt():
            require_line(task, "a residue")
            classes = residues_of(numbers, modulus)
            read_out = task.on(numbers).derived(_read_out, resampling.seed)
            found = accuracy(read_out, classes, resampling.orders(LIGHT, len(numbers), row))
            row.put(accuracy=found.value, chance=np.bincount(classes).max() / len(classes))
            row.put_test(found, "null_accuracy")
        yield row


def _read_out(task: Task, seed: int) -> np.ndarray:
    return held_out_read_out(task.gram, folds_of(len(task.numbers), seed))


def _rows(subject: Subject) -> pl.DataFrame:
    rows = subject.beside("residues").sort(subject.outline.place(), maintain_order=True)
    # A modulus that no task allows would only repeat its note, unless none is left.
    defined = pl.col("accuracy").is_not_null().any().over("format", "modulus")
    rows = rows.filter(defined | (pl.col("modulus") == MODULI[0]))
    return stacked(
        *(
            dot_rows(
                rows.filter(modulus=modulus), f"Accuracy of n mod {modulus}", "accuracy", q="q"
            )
            for modulus in MODULI
        )
    )


RESIDUES = Metric(
    "residues",
    TASK,
    NUMBERS | real("accuracy", "chance", "null_accuracy") | TEST,
    _compute,
    [
        Figure(
            "residues",
            title="Residues of held-out numbers",
            reading="A linear read-out learns each number's remainder, and is scored on numbers "
            "that it never saw. The bar is its accuracy with the remainders shuffled; a peak in "
            "the spectrum does not by itself mean that a residue can be read.",
            hints=DOT_HINTS,
            reads=("residues",),
            rows=_rows,
            draw=lambda _: dot_panels(3, domain=(0, 1)),
            section="codes",
            place=50,
            follows_task=True,
        )
    ],
    keys=count("modulus"),
)
