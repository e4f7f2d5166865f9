"""The table `alignment`: one task's shape in two formats, or in two models."""

from dataclasses import dataclass

import numpy as np

from ..inference.resampling import COSTLY, LIGHT, Resampling
from ..inference.rows import Row
from ..inference.tasks import Task
from ..measures.checks import Undefined, require_at_least
from ..measures.permutation import shuffles
from ..measures.shapes import Shape

_MEASURES = {
    "rsa": (Shape.rsa, LIGHT),
    "cka": (Shape.cka, LIGHT),
    "disparity": (Shape.procrustes, COSTLY),
}


@dataclass(frozen=True, eq=False)
class Outline:
    """What alignment needs of a task: far smaller than its vectors."""

    numbers: np.ndarray
    shape: Shape | str  # or why there is none

    def on(self, numbers: np.ndarray) -> Shape:
        if isinstance(self.shape, str):
            raise Undefined(self.shape)
        if len(numbers) == len(self.numbers):
            return self.shape
        return Shape(self.shape.coordinates[np.isin(self.numbers, numbers)])


def outline(task: Task) -> Outline:
    try:
        return Outline(task.numbers, task.shape)
    except Undefined as reason:
        return Outline(task.numbers, str(reason))


def alignment_row(first: Outline, second: Outline, resampling: Resampling) -> Row:
    """The values of a row, without its keys. They hold for both orders."""
    numbers = np.intersect1d(first.numbers, second.numbers)
    row = Row(n_numbers=len(numbers))
    with row.attempt():
        require_at_least(3, len(numbers), "shared numbers")
        shapes = first.on(numbers), second.on(numbers)
        for name, (measure, cost) in _MEASURES.items():
            with row.attempt(name):
                draws = resampling.draws(cost, len(numbers), row)
                found = measure(*shapes, shuffles(len(numbers), draws, resampling.seed))
                row.values[name] = found.value
                row.put_test(found, f"null_{name}", f"{name}_p")
    return row
