"""Designs: which numbers each task has, in which frames."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

NINE = np.arange(1.0, 10)
HALF_DECADES = np.array([m * 10.0**e for e in range(7) for m in (1, 3)][:-1])
TASKS = 3


def full(rng, frames, numbers):
    return np.ones((frames, len(numbers)), bool)


def fewer_when_large(rng, frames, numbers):
    """As in text, where small numbers are the most common."""
    return np.arange(frames)[:, None] < np.linspace(frames, frames / 3, len(numbers)).round()


def gaps(rng, frames, numbers):
    return rng.random((frames, len(numbers))) > 0.12


def halves(rng, frames, numbers):
    """Small and large numbers have no frame in common."""
    return (np.arange(frames)[:, None] % 2) == (np.arange(len(numbers)) >= len(numbers) / 2)


def ragged(count, top):
    return lambda rng: np.sort(rng.choice(top, count, replace=False)) + 1.0


@dataclass(frozen=True)
class Design:
    numbers: np.ndarray | Callable = field(
        default_factory=lambda: NINE
    )  # or drawn from a generator
    frames: int = 5
    present: Callable = full  # which frames hold which numbers, the same in every task
    parts: Callable | None = None  # from a generator and the numbers: each task's own, as masks
    natural: bool = False  # every sentence has a wording of its own
    copies: int = 1  # of each frame
    twin_tasks: bool = False  # the second task shares all but two of its frames with the first
    outliers: bool = False
    cost: float = 1  # a slow design gets fewer seeds
    full_power: bool = True  # it has nine numbers and five distinct frames


def _nested(rng, numbers):
    spans = ((1, 9), (2, 10), (0, 11))
    return [(numbers >= low) & (numbers <= high) for low, high in spans]


def _scattered(rng, numbers):
    return [rng.permutation(len(numbers)) >= len(numbers) / 4 for _ in range(TASKS)]


DESIGNS = {
    "1 to 9": Design(),
    "1 to 5": Design(np.arange(1.0, 6), full_power=False),
    "1 to 7": Design(np.arange(1.0, 8), full_power=False),
    "1 to 30": Design(np.arange(1.0, 31), cost=1.5),
    "0 to 99": Design(np.arange(100.0), cost=4),
    "1 to 200": Design(np.arange(1.0, 201), cost=5),
    "10 to 90 by tens": Design(10 * NINE),
    "1, 3, 10 to a million": Design(HALF_DECADES),
    "1, 2, 5 to 500": Design(np.outer([1, 10, 100], [1.0, 2, 5]).ravel()),
    "1 to 10, then tens": Design(np.r_[1.0:10, 10:101:10], cost=1.5),
    "powers of 2": Design(2.0 ** np.arange(9)),
    "30 on a log scale": Design(np.geomspace(10, 10_000, 30).round(), cost=1.5),
    "9 ragged": Design(ragged(9, 100)),
    "25 ragged": Design(ragged(25, 300), cost=1.5),
    "two clusters": Design(np.array([1.0, 2, 3, 4, 5, 101, 102, 103, 104, 105])),
    "odd when small": Design(
        np.array([n + (n % 2 == 1) * (n % 5 < n // 8) for n in range(1, 41, 1) if n % 2], float),
        cost=1.5,
    ),
    "-4 to 4": Design(NINE - 5),
    "tenths": Design(NINE / 10),
    "negatives and fractions": Design(np.array([-8, -3, -1.5, -1, 0, 0.25, 0.5, 1, 2, 3, 4, 9])),
    "nested ranges": Design(np.arange(12.0), parts=_nested),
    "scattered subsets": Design(np.arange(1.0, 21), parts=_scattered, cost=1.5),
    "1 frame": Design(frames=1, full_power=False),
    "2 frames": Design(frames=2, full_power=False),
    "3 frames": Design(frames=3, full_power=False),
    "50 frames": Design(frames=50, cost=2),
    "fewer frames when large": Design(frames=15, present=fewer_when_large),
    "missing sentences": Design(np.arange(1.0, 13), frames=10, present=gaps),
    "frames split by size": Design(np.arange(1.0, 19), frames=10, present=halves),
    "natural, fewer when large": Design(frames=45, present=fewer_when_large, natural=True, cost=2),
    "1 frame 8 times": Design(frames=1, copies=8, full_power=False),
    "5 frames twice": Design(copies=2),
    "tasks that share frames": Design(frames=7, twin_tasks=True),
    "outlying dimensions": Design(outliers=True),
}
