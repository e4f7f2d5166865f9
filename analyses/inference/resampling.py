"""How many permutations a layer gets, and whether its intervals are computed."""

from collections.abc import Callable, Hashable, Sequence
from types import SimpleNamespace
from typing import Any, Protocol

import numpy as np

from ..measures.checks import Undefined
from ..measures.permutation import shuffles
from ..settings import Settings
from .jackknife import Estimate
from .rows import Row
from .tasks import Task

# The most numbers for which work is done unasked: (in any layer, in the paper layer).
LIGHT = 200, 500  # a draw visits each pair of numbers
COSTLY = 20, 200  # a draw decomposes a matrix
FITS = 1200, 1200  # no draws: only a fit for each group of frames


# "draws" stands for `draws_elsewhere` outside the paper layer.
RESAMPLING = ("seed", "draws", "nulls_everywhere")


class Sample(Protocol):
    """What the jackknife needs of a task. Only `Any` lets a cached property match."""

    @property
    def numbers(self) -> Any: ...
    @property
    def frames_key(self) -> Any: ...
    @property
    def left_out(self) -> Any: ...


class Resampling:
    """It shows a metric only the settings that the metric declares, which key its results."""

    def __init__(
        self, settings: Settings, at_paper_layer: bool, declared: Sequence[str] = RESAMPLING
    ) -> None:
        known = dict(settings) | ({} if at_paper_layer else {"draws": settings.draws_elsewhere})
        self.settings = SimpleNamespace(**{name: known[name] for name in declared})
        self.at_paper_layer = at_paper_layer

    @property
    def inputs(self) -> list[Any]:
        return [vars(self.settings), self.at_paper_layer]

    @property
    def seed(self) -> int:
        """One for all tests, so that no value depends on what else was computed."""
        return self.settings.seed

    def allows(
        self, cost: tuple[int, int], n_numbers: int, row: Row, what: str = "resampling"
    ) -> bool:
        """Whether nulls and intervals of this cost are computed. If not, the row says so."""
        anywhere, at_paper_layer = cost
        if self.settings.nulls_everywhere or n_numbers <= cost[self.at_paper_layer]:
            return True
        where = (
            f"above {at_paper_layer} numbers"
            if n_numbers > at_paper_layer
            else f"above {anywhere} numbers outside the paper layer"
        )
        row.note(f"no {what} {where}, unless nulls_everywhere is set")
        return False

    def draws(self, cost: tuple[int, int], n_numbers: int, row: Row) -> int:
        return self.settings.draws if self.allows(cost, n_numbers, row) else 0

    def orders(self, cost: tuple[int, int], n_numbers: int, row: Row) -> np.ndarray:
        """One shuffle of the numbers for each draw."""
        return shuffles(n_numbers, self.draws(cost, n_numbers, row), self.seed)

    def estimate(
        self, cost: tuple[int, int], row: Row, measure: Callable[..., Any], *tasks: Sample
    ) -> Estimate:
        """`measure(*tasks)`, with an interval where that is possible and allowed.

        The measure must take stacks (`Task.left_out`), or be wrapped in `one_at_a_time`.
        """
        value = float(measure(*tasks))
        if not self.allows(cost, len(tasks[0].numbers), row):
            return Estimate(value)
        try:
            return Estimate(value, leave_out(measure, tasks))
        except Undefined as reason:
            row.note(f"no interval: {reason}")
            return Estimate(value)


class ValuesOnly(Resampling):
    """No nulls and no intervals."""

    def allows(
        self, cost: tuple[int, int], n_numbers: int, row: Row, what: str = "resampling"
    ) -> bool:
        return False


def leave_out(measure: Callable[..., Any], tasks: Sequence[Sample]) -> dict[Hashable, np.ndarray]:
    """Tasks with the same frames lose them together; the others stay whole meanwhile."""
    return {
        key: measure(*(task.left_out if task.frames_key == key else task for task in tasks))
        for key in dict.fromkeys(task.frames_key for task in tasks)
    }


def one_at_a_time(measure: Callable[..., float]) -> Callable[..., Any]:
    """Make a measure of single tasks, such as a user's, take stacks."""

    def of_stacks(*tasks: Task) -> Any:
        if not (count := max(task.n_groups * task.is_stack for task in tasks)):
            return measure(*tasks)
        versions = [task.replicates if task.is_stack else [task] * count for task in tasks]
        return np.array([measure(*chosen) for chosen in zip(*versions, strict=True)])

    return of_stacks
