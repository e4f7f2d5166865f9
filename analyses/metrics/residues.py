"""Which residues of n mod 2, 3, 5, 7 and 10 can be read from the centroids of held-out numbers."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from ..charts.residues import ACCURACY_FIGURE, RECALLS_FIGURE
from ..declaration import TASK, Metric
from ..inference.columns import NUMBERS, TEST, count, real, text
from ..inference.resampling import LIGHT, Resampling
from ..inference.rows import Row
from ..inference.tasks import Task, require_line
from ..measures.gram import folds_of
from ..measures.permutation import shuffles
from ..measures.remainders import (
    CIRCLE,
    LINE,
    MODULI,
    ONE_HOT,
    Readings,
    Recall,
    given_otherwise,
    held_out_read_out,
    judge_residue,
    read_residues,
    residues_of,
)
from .codes import sample_of

_TOO_FEW = "with so few numbers, a high recall may be luck"

# A residue's verdict, and the reason if it has none.
_Judged = tuple[Recall, str | None]


def _read(row: Row, resampling: Resampling, task: Task) -> tuple[Readings, list[_Judged]]:
    """For the row's modulus. Both tables rest on this, so it is worked out once."""
    require_line(task, "a residue")
    numbers, modulus = task.numbers[task.numbers % 1 == 0], row.values["modulus"]
    residues_of(numbers, modulus)  # refuses before anything is fitted
    draws = resampling.draws(LIGHT, len(numbers), row)
    whole = task.on(numbers)
    row.put(layout=(layout := whole.derived(_layout, modulus, resampling.seed)))
    return whole.derived(_judged, modulus, layout, draws, resampling.seed)


def _layout(task: Task, modulus: int, seed: int) -> str:
    """The first of those that read the most residues, so that it takes a gain to leave one-hot."""

    def count_read(layout: str) -> tuple[int, int]:
        verdicts = [found.is_read for found, _ in _judged(task, modulus, layout, 0, seed)[1]]
        return verdicts.count(True), verdicts.count(None)

    return max((ONE_HOT, CIRCLE, LINE), key=count_read)


def _judged(
    task: Task, modulus: int, layout: str, draws: int, seed: int
) -> tuple[Readings, list[_Judged]]:
    classes, orders = residues_of(task.numbers, modulus), shuffles(len(task.numbers), draws, seed)
    read_out = task.derived(_read_out, seed) if layout == ONE_HOT else task.derived(_across_halves)
    readings, judged = read_residues(read_out, classes, orders, layout), []
    for residue, confound in enumerate(given_otherwise(task.numbers.tobytes(), modulus)):
        found = judge_residue(readings.counts, residue)
        if confound and found.is_read is not False:
            judged.append((found._replace(is_read=None), confound))
        else:
            judged.append((found, _TOO_FEW if found.is_read is None else None))
    return readings, judged


def _read_out(task: Task, seed: int) -> np.ndarray:
    return held_out_read_out(task.gram, folds_of(len(task.numbers), seed))


def _across_halves(task: Task) -> np.ndarray:
    """Any smooth code could fill in a number's place in an order from those of its neighbours."""
    count = len(task.numbers)
    return held_out_read_out(task.gram, 2 * np.arange(count) // count)


def _moduli(common: Row, resampling: Resampling, whole: Task) -> Iterator[Row]:
    task = sample_of(common, whole)
    for modulus in MODULI:
        row = common.but(modulus=modulus, n_numbers=np.count_nonzero(task.numbers % 1 == 0))
        with row.attempt():
            readings, judged = _read(row, resampling, task)
            sizes, verdicts = readings.counts.sum(axis=1), [found.is_read for found, _ in judged]
            row.put(accuracy=readings.accuracy.value, chance=sizes.max() / sizes.sum())
            row.put_test(readings.accuracy, "null_accuracy")
            is_read = False if False in verdicts else None if None in verdicts else True
            row.put(is_read=is_read, outcome=_outcome(verdicts))
            row.note(*(reason for _, reason in judged if reason))
        yield row


def _outcome(verdicts: Sequence[bool | None]) -> str:
    read, unsure = ([str(r) for r, v in enumerate(verdicts) if v is kind] for kind in (True, None))
    if len(read) == len(verdicts):
        return "every residue is read"
    if not read:
        return "the data cannot tell" if unsure else "no residue is read reliably"
    *first, last = read
    named = f"residues {', '.join(first)} and {last} are" if first else f"residue {last} is"
    return f"{'at least' if unsure else 'only'} {named} read"


def _recalls(common: Row, resampling: Resampling, whole: Task) -> Iterator[Row]:
    task = sample_of(common, whole)
    for modulus in MODULI:
        shared, rows = common.but(modulus=modulus), []
        with shared.attempt():
            readings, judged = _read(shared, resampling, task)
            for residue, (found, reason) in enumerate(judged):
                rows.append(row := shared.but(residue=residue, **found._asdict()))
                row.put(n_numbers=round(readings.counts[residue].sum()))
                row.put(null_recall=float(readings.null_recalls[residue]))
                row.note(*filter(None, [reason]))
        yield from rows or [shared]


RESIDUES = Metric(
    "residues",
    TASK,
    NUMBERS | real("accuracy", "chance", "null_accuracy") | TEST,
    _moduli,
    [ACCURACY_FIGURE],
    keys=count("modulus"),
    added={"is_read": pl.Boolean()} | text("outcome", "layout"),
    version=3,
)
RECALLS = Metric(
    "residue_recalls",
    TASK,
    NUMBERS
    | real("recall", "null_recall")
    | count("rival")
    | real("confusion")
    | {"is_read": pl.Boolean()}
    | text("layout"),
    _recalls,
    [RECALLS_FIGURE],
    keys=count("modulus", "residue"),
    version=2,
)
