"""Each number's mean state, token by token: what predicted states are made from."""

from collections.abc import Sequence

import numpy as np

from ...analyses.edits.declaration import NumberStates


class StateTable:
    """The marks of one question at one layer that have equally many tokens.

    Tokens are not pooled: where a model splits 17 into 1 and 7, each needs a state of its own.
    """

    def __init__(
        self, numbers: Sequence[float], items: Sequence[int], states: Sequence[np.ndarray]
    ) -> None:
        """For each prompt: its number, its frame, and its mark's [tokens, width]."""
        self._numbers, self._places = np.unique(np.array(numbers, float), return_inverse=True)
        self._items, self._shape = np.array(items), states[0].shape
        rows = np.array(states, np.float64).reshape(len(states), -1)
        frames = np.unique(self._items, return_inverse=True)[1]
        self._rows = rows - _frame_offsets(rows, self._places, frames)
        self._sums, self._counts = _sums(self._rows, self._places), np.bincount(self._places)

    def without_frame(self, item: int, cycle: int | None, seed: int) -> NumberStates | None:
        """None if no other frame has such a mark."""
        own, sums, counts = self._items == item, self._sums.copy(), self._counts.copy()
        sums[self._places[own]] -= self._rows[own]
        counts[self._places[own]] -= 1
        if not (held := counts > 0).any():
            return None
        means = (sums[held] / counts[held, None]).reshape(-1, *self._shape)
        order = np.random.default_rng(seed).permutation(len(means))
        return NumberStates(self._numbers[held], means, cycle, order)


def _sums(rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """For each label from 0, all of which occur."""
    order = np.argsort(labels, kind="stable")
    return np.add.reduceat(rows[order], np.flatnonzero(np.diff(labels[order], prepend=-1)))


def _means(rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """For each row, the mean of those with its label."""
    return (_sums(rows, labels) / np.bincount(labels)[:, None])[labels]


def _frame_offsets(rows: np.ndarray, numbers: np.ndarray, frames: np.ndarray) -> np.ndarray | int:
    """For each row, its frame's part in the least-squares fit of state = number + frame.

    Where frames lack some numbers, plain means would take a difference between frames for one
    between numbers. What the design cannot tell apart stays with the numbers.
    """
    present = np.zeros((frames.max() + 1, numbers.max() + 1))
    present[frames, numbers] = 1
    if present.all():
        return 0
    rest = rows - _means(rows, numbers)
    normal = np.diag(present.sum(axis=0)) - present.T @ (present / present.sum(axis=1)[:, None])
    within = _sums(rest - _means(rest, frames), numbers)
    corrections = np.linalg.pinv(normal, 1e-10, hermitian=True) @ within
    return _means(rest - corrections[numbers], frames)
