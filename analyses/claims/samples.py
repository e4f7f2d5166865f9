"""The sentences that a claim may be judged on."""

import numpy as np

from ..inference.balance import LEAST_NUMBERS, even_part
from ..inference.rows import Row
from ..inference.tasks import Task, on_shared_numbers, require_other_tokens
from ..measures.checks import Inapplicable, require_at_least
from .claim import Group


def distinct_tasks(tasks: list[Task]) -> list[Task]:
    """Without those whose vectors an earlier one holds. In layer 0 that happens by chance, and
    counts only if no two differ."""
    kept: list[Task] = []
    for task in sorted(tasks, key=lambda task: -len(task.places)):
        if not any(task.distinct_vectors <= earlier.distinct_vectors for earlier in kept):
            kept.append(task)
    if len(kept) > 1 and not tasks[0].layer.contextual:
        return tasks
    return [task for task in tasks if task in kept]


def fair_sample(row: Row, group: Group) -> Group:
    """The tasks on shared numbers, with no vector in common and the same frames for each."""
    if len(group) == 2:
        group = on_shared_numbers(*_apart(*on_shared_numbers(*group)))
    even = tuple(even_part(row, task) for task in group)
    group = on_shared_numbers(*even) if len(even) == 2 else even
    require_at_least(LEAST_NUMBERS, len(group[0].numbers))
    return group


def _apart(task: Task, other: Task) -> tuple[Task, Task]:
    """A vector that both hold would make them look alike, whatever the model does."""
    require_other_tokens(task, other)
    by_chance = task.format == other.format and not task.layer.contextual
    if by_chance or task.distinct_vectors.isdisjoint(other.distinct_vectors):
        return task, other
    mine, theirs = ~np.isin(task.seen_as, other.seen_as), ~np.isin(other.seen_as, task.seen_as)
    if not (mine.any() and theirs.any()):
        raise Inapplicable("one task holds all the vectors of the other")
    return task.derived(_part, mine.tobytes()), other.derived(_part, theirs.tobytes())


def _part(task: Task, keep: bytes) -> Task:
    return task.regrouped(np.frombuffer(keep, bool))
