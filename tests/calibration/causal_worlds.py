"""Planted responders, in NumPy, and the questions that they are asked.

A state is [code | identity | decoy | each frame's own part]. The identity, which tells the numbers
apart, and the decoy are never read.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tests.planted_networks import curve, helix

CLAIMS = (
    "number_is_read",
    "subspace_carries_it",
    "tasks_share_it",
    "line_carries_it",
    "generalises",
)


@dataclass(frozen=True)
class Design:
    numbers: tuple
    frames: int = 8
    answer: Callable = lambda number, frame: number
    operand: Callable | None = None  # of a frame. It and the number are then the only choices
    missing: float = 0  # the share of prompts that are left out
    distinct: int | None = None  # frames; the others repeat them
    settings: int = 1  # of a further variable, for each template
    cycle: int | None = None
    layers: int = 1  # each with a code of its own
    error: float = 0  # of the answers, so that only the expected answer is good
    weight: int = 1  # how many times the usual number of seeds it gets
    abstains: tuple = ()  # the claims for which no power is promised


def up_to(count):
    return tuple(range(1, count + 1))


def yes_if(holds):
    return "yes" if holds else "no"


def second(frame):
    return 1 + 2 * (frame % 5)


CODES = CLAIMS[3:]
DESIGNS = {
    "1 to 9": Design(up_to(9), weight=5),
    "1 to 5, 3 frames": Design(up_to(5), 3, abstains=CLAIMS),
    "1 to 40": Design(up_to(40), 3),
    "powers of 2": Design(tuple(2**k for k in range(9)), 6),
    "−5 to 5": Design(tuple(range(-5, 6)), 6),
    "ragged": Design(up_to(14), 8, missing=0.3),
    "duplicated frames": Design(up_to(9), 9, distinct=3, abstains=CLAIMS[2:3]),
    "months": Design(up_to(12), 6, cycle=12),
    "4 layers": Design(up_to(9), 6, layers=4),
    "n + b": Design(up_to(9), 12, lambda n, frame: n + 3 * (frame % 3), settings=3),
    "above 5?": Design(up_to(10), answer=lambda n, _: yes_if(n > 5), abstains=CODES),
    "even?": Design(up_to(10), answer=lambda n, _: yes_if(n % 2), abstains=CODES),
    "above b?": Design(
        up_to(10), 15, lambda n, frame: yes_if(n > 3 + frame % 5), settings=5, abstains=CODES
    ),
    "which third?, sparse": Design(
        up_to(12), 24, lambda n, _: "abc"[(n - 1) // 4], missing=0.7, abstains=CLAIMS[2:]
    ),
    "last digit": Design(tuple(range(10, 40)), 3, lambda n, _: n % 10, abstains=CODES),
    "the larger of n and b": Design(
        up_to(9), 20, lambda n, frame: max(n, second(frame)), second, settings=5
    ),
    "graded": Design(up_to(16), 6, error=2),
}


def ranks(numbers):
    return np.arange(len(numbers), dtype=float)


def line(rng, numbers):
    return numbers[:, None]


def log_line(rng, numbers):
    return np.log(numbers if numbers[0] > 0 else numbers - numbers[0] + 1)[:, None]


def table(rng, numbers):
    return rng.normal(size=(len(numbers), 6))


def smooth(rng, numbers):
    return curve(ranks(numbers), 1.5)


def two_groups(rng, numbers):
    """Small and large numbers lie apart, and within a group nothing is in order."""
    return np.column_stack([table(rng, numbers), 3.0 * (ranks(numbers) >= len(numbers) / 2)])


def short_line(rng, numbers):
    """The least third lies on a line, and the rest is a table."""
    code, first = 3 * table(rng, numbers), len(numbers) // 3
    code[:first] = np.outer(numbers[:first] - numbers[0], np.ones(6)) / np.ptp(numbers[: first + 1])
    return code


@dataclass(frozen=True)
class World:
    truth: str  # for each claim: + planted, - false, ? either
    code: Callable = table
    # How the answer comes about. `code`: from the nearest code. `private`: likewise, but each frame
    # has the code in a place of its own. `both`: only where those two agree. `copy`: from a copy of
    # the number that an earlier layer made. `tripwire`: from that, but at random if the mark has
    # changed. `repelled`: likewise, but then never right. `some`: from the code for a quarter of
    # the numbers, and else from the copy. `some, else …`: likewise, but else damaged.
    # `part`: as `both`, but a quarter of the numbers need only the shared code.
    # `loud`: from the copy, but the least third from the code, with far greater margins.
    reads: str = "code"
    decoy: Callable | None = None
    tasks: tuple = (True, True, True)  # which have the code, beside the identity
    in_token: bool = True  # whether frames that ask nothing have it
    task_frames: int = 5  # as many as ask nothing
    frame_noise: float = 0  # in each dimension, outside the question


WORLDS = {
    "log line": World("++-++", log_line),
    "log line, shared by tasks alone": World("+++++", log_line, in_token=False),
    "table, shared by tasks alone": World("+++--", in_token=False),
    "smooth curve": World("++--+", smooth),
    "helix": World("++--?", lambda rng, numbers: helix(numbers)),
    "scrambled axis": World("++---", lambda rng, numbers: rng.permutation(ranks(numbers))[:, None]),
    "one-hot table": World("+?---", lambda rng, numbers: np.eye(len(numbers))),
    "table beside an unread line": World("++---", decoy=line, tasks=(False,) * 3, in_token=False),
    "table beside an unread curve": World("+?---", decoy=smooth),
    "table in two groups": World("++---", two_groups),
    "table with a short line": World(
        "++---", short_line, tasks=(True, False, False), in_token=False
    ),
    "a line in each frame's own place": World("+----", log_line, "private"),
    "a check on a code in each frame's own place": World("+----", log_line, "both", in_token=False),
    "a check on the token's code": World("+----", log_line, "both"),
    "unread line": World("-----", log_line, "copy", in_token=False),
    "tripwire": World("-----", log_line, "tripwire", in_token=False),
    "repelled": World("-----", log_line, "repelled", in_token=False),
    "read for a quarter of the numbers": World("-????", reads="some"),
    "read for a quarter, and repelled": World("-????", reads="some, else repelled"),
    "read for a quarter, and a tripwire": World("-????", reads="some, else lost"),
    "read for a third, loudly": World("-????", lambda rng, numbers: np.eye(len(numbers)), "loud"),
    "a noisy token, and tasks with many frames": World(
        "++-++", log_line, task_frames=50, frame_noise=0.5
    ),
    "tasks with many frames, which alone share it": World(
        "+++++", log_line, in_token=False, task_frames=50, frame_noise=0.05
    ),
    "a line with square-root spacing": World(
        "++-??", lambda rng, numbers: np.sqrt(numbers - numbers[0] + 1)[:, None]
    ),
    "a quarter need no check": World("+-???", log_line, "part", in_token=False),
}


def truth(world, design):
    found, design = dict(zip(CLAIMS, WORLDS[world].truth, strict=True)), DESIGNS[design]
    if world == "helix" and design.numbers == up_to(40):
        found["generalises"] = "+"
    return found


def _unit(code):
    code = code - code.mean(axis=0)
    return code / np.sqrt((code**2).sum(axis=1).mean())


class Responder:
    """One layer of a world: the marks' states, and what is answered from a state."""

    def __init__(self, rng, world, design):
        numbers, self.world, self.rng = np.array(design.numbers, float), world, rng
        self.code = _unit(world.code(rng, numbers))
        (count, self.size), distinct = self.code.shape, design.distinct or design.frames
        self.homes = [frame % distinct for frame in range(design.frames)]
        decoy = 2 * _unit(world.decoy(rng, numbers)) if world.decoy else np.zeros((count, 1))
        self.shared = np.hstack([self.code, _unit(np.eye(count)), decoy])
        self.start, self.width = self.shared.shape[1], self.shared.shape[1] + 200
        apart = np.linalg.norm(self.code[:, None] - self.code, axis=2)
        self.noise = min(0.05 * apart[apart > 1e-9].min(), 0.01)
        self.states = np.array([self._frame(home) for home in range(distinct)])
        self.follows = rng.permutation(count) < count / 4

    def _frame(self, home):
        states = self._elsewhere(self.world.reads != "private")
        if self.world.reads in ("private", "both", "part"):
            states[:, self._own(home)] += self.code
        states[:, self.size : self.start] += self.rng.normal(size=self.start - self.size)
        return states

    def _own(self, home):
        return slice(self.start + home * self.size, self.start + (home + 1) * self.size)

    def _elsewhere(self, has_code):
        states = self.noise * self.rng.normal(size=(len(self.code), self.width))
        first = 0 if has_code else self.size
        states[:, first : self.start] += self.shared[:, first:]
        return states

    def centroids_elsewhere(self):
        """In each task, and last in frames that ask nothing."""
        found = [self._elsewhere(has) for has in (*self.world.tasks, self.world.in_token)]
        if self.world.frame_noise:
            for states, frames in zip(found, [self.world.task_frames] * 3 + [5], strict=True):
                states += self.rng.normal(0, self.world.frame_noise / frames**0.5, states.shape)
        return found

    def beliefs(self, state, frame, place):
        """A score for each number, if the prompt with the number at `place` has this state."""
        home, reads = self.homes[frame], self.world.reads

        def near(part):
            return -4 * ((self.code - part) ** 2).sum(axis=1)

        unedited = self.states[home, place]
        copy, lost = near(unedited[: self.size]), 0.3 * self.rng.normal(size=len(self.code))
        if reads == "loud":
            loud = 120 * (state[: self.size] - 0.3)
            return np.where(ranks(self.code) < self.size // 3, loud, copy / 3)
        if reads == "code" or (reads.startswith(("some", "part")) and self.follows[place]):
            return near(state[: self.size])
        if reads in ("private", "both", "part"):
            own = near(state[self._own(home)])
            agree = reads == "private" or own.argmax() == near(state[: self.size]).argmax()
            return own if agree else lost
        if reads in ("copy", "some") or abs(state - unedited)[: self.size].max() < 10 * self.noise:
            return copy
        return lost - copy / 2 * reads.endswith("repelled")
