"""One task's sentences in one layer, and the subsets of them that the tables need."""

import hashlib
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property, wraps
from typing import Any, TypeVar

import numpy as np
import polars as pl
import scipy

from ..measures.checks import Inapplicable, Undefined, require_at_least
from ..measures.gram import gram_of
from ..measures.pairs import cosines_of
from ..measures.shapes import Shape
from .cautions import KINDS
from .frames import wordings
from .layer import LayerRows, cycle_of
from .outline import is_corpus, is_magnitude
from .rows import Row
from .spaces import Space, rows_at
from .variables import is_mixed

T = TypeVar("T")

_MOST_GROUPS = 10
_MOST_SUBSETS = 4


@dataclass(frozen=True, eq=False)
class Task:
    """Sentences ordered by number, then item. Subsets share the layer's vectors and the space.

    `task.left_out` is a `Task` too, which stands for all the replicates at once: its `points`,
    `cosines`, `gram` and `shape` are stacks, with one entry for each group that is left out.
    """

    name: str
    format: str
    category: str | None
    layer: LayerRows
    space: Space
    places: np.ndarray  # in the layer
    row_numbers: np.ndarray
    items: np.ndarray
    groups: np.ndarray  # of frames, for intervals and halves
    n_groups: int
    frames_key: str  # equal where groups hold the same frames, as they do across formats
    cycle: int | None = None  # after this many, the numbers come round again, as months do
    is_stack: bool = False
    _derived: dict[Hashable, Any] = field(default_factory=dict, init=False)
    _subsets: dict[bytes, "Task"] = field(default_factory=dict, init=False)

    @property
    def is_magnitude(self) -> bool:
        return is_magnitude(self.category)

    @property
    def is_corpus(self) -> bool:
        return is_corpus(self.category)

    @property
    def vectors(self) -> np.ndarray:
        return rows_at(self.layer.vectors, self.places)

    @cached_property
    def seen_as(self) -> np.ndarray:
        """For each sentence, a label that it shares with those whose vector is identical."""
        return self.layer.rows["seen_as"].to_numpy()[self.places]

    @cached_property
    def is_mixed(self) -> bool:
        """Whether its number is made of several variables, as a sum is."""
        return is_mixed(self.columns("number", "variables"))

    @cached_property
    def names(self) -> list[str | None]:
        """What each number is called, in a format that names its numbers."""
        if "number_name" not in self.layer.rows:
            return [None] * len(self.numbers)
        return self.layer.rows["number_name"][self.places[self.starts]].to_list()

    @cached_property
    def starts(self) -> np.ndarray:
        """Where each number's sentences begin."""
        return np.flatnonzero(np.diff(self.row_numbers, prepend=np.nan) != 0)

    @cached_property
    def numbers(self) -> np.ndarray:
        return self.row_numbers[self.starts]

    @cached_property
    def counts(self) -> np.ndarray:
        """Sentences for each number."""
        return np.diff(self.starts, append=len(self.places))

    @cached_property
    def in_spanning_frame(self) -> np.ndarray:
        """For each sentence, whether its frame occurs with all numbers."""
        _, frames, spans = np.unique(self.items, return_inverse=True, return_counts=True)
        return spans[frames] == len(self.numbers)

    @cached_property
    def is_crossed(self) -> bool:
        """Whether every frame occurs with all numbers."""
        return bool(self.in_spanning_frame.all())

    @cached_property
    def distinct_vectors(self) -> frozenset[int]:
        """The labels in `seen_as`."""
        return frozenset(self.seen_as.tolist())

    def columns(self, *names: str) -> pl.DataFrame:
        return self.layer.columns(self.places, *names)

    def derived(self, compute: Callable[..., T], *arguments: Hashable) -> T:
        """`compute(self, *arguments)`, worked out once."""
        key = compute, arguments
        if key not in self._derived:
            self._derived[key] = compute(self, *arguments)
        return self._derived[key]

    def forget(self) -> None:
        self._derived.clear()
        self._subsets.clear()

    @property
    def coordinates(self) -> np.ndarray:
        """Its sentences, on the axes of its space."""
        return self.space.coordinates(self.places)

    @property
    def kept(self) -> np.ndarray:
        """For each group of frames, whether it counts. A stack has a row for each replicate."""
        return ~np.eye(self.n_groups, dtype=bool) if self.is_stack else np.ones(self.n_groups, bool)

    @property
    def centroids(self) -> np.ndarray:
        """On the model's own axes, as users' metrics get them. The built-in ones use `points`."""
        return self.derived(_centroids)

    @property
    def points(self) -> np.ndarray:
        """The centroids, on the axes of its space."""
        return self.derived(_points)

    def points_of(self, kept: np.ndarray, lacking: str) -> np.ndarray:
        """Those of some groups of frames. `lacking` is the reason if a number is in none."""
        sums, counts = self.derived(_by_group)
        if not (counts := kept @ counts).all():
            raise Undefined(lacking)
        points = (kept @ sums).reshape(*counts.shape, -1)
        points /= counts[..., None]
        # Sentences that cancel out on the model's axes leave rounding on these.
        points[np.vecdot(points, points) < 1e-16] = 0
        return points

    @property
    def cosines(self) -> np.ndarray:
        return self.derived(_cosines)

    @property
    def gram(self) -> np.ndarray:
        return self.derived(_gram)

    @property
    def shape(self) -> Shape:
        return self.derived(_shape)

    @property
    def replicates(self) -> list["Task"]:
        """The task without each group of frames in turn."""
        return self.derived(_replicates)

    @property
    def left_out(self) -> "Task":
        """The replicates as one stack."""
        return self.derived(_left_out)

    def stacked(self, compute: Callable[["Task"], np.ndarray]) -> np.ndarray:
        """For what takes no stack: `compute` of this task or, for a stack, of each replicate."""
        return np.stack(list(map(compute, self.replicates))) if self.is_stack else compute(self)

    @property
    def crossed(self) -> "Task":
        """Only the frames that span all numbers, unless those are fewer than two.

        Centring their centroids is the same as subtracting each frame's own mean.
        """
        return self.derived(_crossed) or self

    def where(self, keep: np.ndarray) -> "Task":
        return replace(
            self,
            places=self.places[keep],
            row_numbers=self.row_numbers[keep],
            items=self.items[keep],
            groups=self.groups[keep],
            is_stack=False,
        )

    def regrouped(self, keep: np.ndarray) -> "Task":
        """Like `where`, with the frames that are left dealt into groups anew."""
        return make_task(self.layer, self.places[keep], self.space)

    def on(self, numbers: np.ndarray) -> "Task":
        """The sentences of some of this task's numbers."""
        if len(numbers) == len(self.numbers):
            return self
        require_at_least(1, len(numbers), "number that the measure can use")
        key = numbers.tobytes()
        if key not in self._subsets:
            if len(self._subsets) >= _MOST_SUBSETS:
                self._subsets.clear()
            self._subsets[key] = self.where(np.isin(self.row_numbers, numbers))
        return self._subsets[key]


def make_task(layer: LayerRows, places: np.ndarray, space: Space | None = None) -> Task:
    rows = layer.columns(places, "format", "task", "category", "number", "item", "cycle")
    numbers, items = rows["number"].to_numpy(), rows["item"].to_numpy()
    frames, ranks = np.unique(items), np.unique(wordings(items), return_inverse=True)[1]
    if len(set(zip(numbers.tolist(), items.tolist(), strict=True))) == len(frames):
        # Each frame belongs to one number, as in a corpus: deal them out number by number.
        ranks = rows.select(pl.col("item").rank("dense").over("number") - 1).to_series().to_numpy()
    name, category = rows["task"][0], min(set(rows["category"].to_list()) - {None}, default=None)
    groups = ranks % _MOST_GROUPS
    n_groups = int(groups.max()) + 1
    key = hashlib.sha256(f"{name} {n_groups} ".encode() + frames.tobytes()).hexdigest()
    return Task(
        name=name,
        format=rows["format"][0],
        category=category,
        layer=layer,
        space=space or Space(layer.vectors, places),
        places=places,
        row_numbers=numbers,
        items=items,
        groups=groups,
        n_groups=n_groups,
        frames_key=key[:16],
        cycle=cycle_of(rows),
    )


def split_tasks(layer: LayerRows) -> dict[str, list[Task]]:
    """Format -> its tasks, both by name."""
    found: dict[str, list[Task]] = {}
    runs = layer.rows.select(pl.struct("format", "task").rle_id()).to_series().to_numpy()
    for places in np.split(np.arange(len(runs)), np.flatnonzero(np.diff(runs)) + 1):
        task = make_task(layer, places)
        found.setdefault(task.format, []).append(task)
    return found


def on_shared_numbers(first: Task, second: Task) -> tuple[Task, Task]:
    if first.numbers.tobytes() == second.numbers.tobytes():
        return first, second
    shared = np.intersect1d(first.numbers, second.numbers)
    if not len(shared):
        raise Undefined("the two share no number")
    return first.on(shared), second.on(shared)


def note_cycle(row: Row, *tasks: Task) -> None:
    row.note(*(f"distances go round the cycle of {task.cycle}" for task in tasks if task.cycle))


def require_line(task: Task, what: str) -> None:
    """Months have an order, but December is neither even nor twice June."""
    if task.cycle:
        raise Inapplicable(f"{what} does not apply to numbers that go round a cycle")


def require_other_tokens(task: Task, other: Task) -> None:
    """An uncased model reads `word` and `capitalized` alike, which shows nothing about numbers."""
    if task.format != other.format and task.distinct_vectors <= other.distinct_vectors:
        raise Inapplicable(KINDS["identical_formats"].note)


def of_pair(compute: Callable[[Task, Task], T]) -> Callable[[Task, Task], T]:
    """Work a measure of two tasks out once, though a table and a claim both ask for it."""

    @wraps(compute)
    def once(task: Task, other: Task) -> T:
        return task.derived(compute, other)

    return once


def note_counts(row: Row, *tasks: Task) -> None:
    if any(np.ptp(task.counts) for task in tasks):
        row.note("numbers have unequal counts of sentences, which can itself shape similarities")


def item_centred(row: Row, task: Task, other: Task) -> tuple[Task, Task]:
    """Both tasks on their shared numbers, and on the frames that span those."""
    first, second = on_shared_numbers(task, other)
    for side in (first, second):
        if side.crossed is not side:
            row.note("frames that lack some numbers are left out")
        elif not side.is_crossed:
            row.note("the frames' means are not subtracted: too few frames have all numbers")
    return first.crossed, second.crossed


def _by_group(task: Task) -> tuple[np.ndarray, np.ndarray]:
    """The sum and the count of the sentences of each group and number. All means follow."""
    size, sentences = (task.n_groups, len(task.numbers)), np.arange(len(task.places))
    cells = task.groups * size[1] + task.numbers.searchsorted(task.row_numbers)
    members = scipy.sparse.csr_array(
        (np.ones(len(cells)), (cells, sentences)), shape=(size[0] * size[1], len(cells))
    )
    counts = np.bincount(cells, minlength=size[0] * size[1])
    return (members @ task.coordinates).reshape(task.n_groups, -1), counts.reshape(size)


def _centroids(task: Task) -> np.ndarray:
    return np.add.reduceat(task.vectors, task.starts) / task.counts[:, None]


def _points(task: Task) -> np.ndarray:
    return task.points_of(task.kept, "some numbers have too few frames")


def _cosines(task: Task) -> np.ndarray:
    return cosines_of(task.points)


def _gram(task: Task) -> np.ndarray:
    return gram_of(task.points)


def _shape(task: Task) -> Shape:
    return Shape(task.points)


def _left_out(task: Task) -> Task:
    if task.counts.max() == 1:
        raise Undefined("only one sentence a number")
    _, counts = by_group = task.derived(_by_group)
    if (counts == task.counts).any():
        few = "only one sentence" if task.counts.min() == 1 else "too few frames"
        raise Undefined(f"some numbers have {few}")
    stack = replace(task, is_stack=True)
    stack._derived[_by_group, ()] = by_group
    return stack


def _replicates(task: Task) -> list[Task]:
    return [
        task.where(kept[task.groups]) for kept in (task if task.is_stack else task.left_out).kept
    ]


def _crossed(task: Task) -> Task | None:
    spanning = task.in_spanning_frame
    enough = 2 * len(task.numbers) <= spanning.sum() < len(spanning)
    return task.regrouped(spanning) if enough else None
