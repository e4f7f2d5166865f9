"""What an edit declares, and what its function is given. All arrays are NumPy's, in float64."""

from collections.abc import Callable, Collection
from dataclasses import KW_ONLY, dataclass
from enum import Flag, auto
from typing import NamedTuple, Protocol

import numpy as np

SOLID, DASHED, DOTTED = (1, 0), (6, 3), (2, 3)
UNLIKE_DONORS = (
    "the donor's text differs outside the mark too, so an edit of the mark may be unable to give "
    "the donor's answer"
)


class Needs(Flag):
    """What an edit is made from, beside the base's state. A prompt that lacks it gets no row."""

    DONOR = auto()  # the same frame with another number
    OTHER_FRAMES = auto()  # the question's centroids, so any changed template changes the edit
    TASK = auto()  # a stored task's span: the edit runs once for each task
    THIRD = auto()  # a third number of the frame, whose answer is not the donor's
    NEUTRAL = auto()  # the span of the question's numbers in frames that ask nothing
    NUMBER_STATES = auto()  # to predict a state from. Such an edit is judged by flipped answers


class Mark(NamedTuple):
    """A prompt's marked number."""

    number: float
    state: np.ndarray  # [sequences, marked tokens, width]


class Centroids(Protocol):
    """The mean state of each number. A basis has orthonormal rows, and may have none."""

    numbers: np.ndarray  # ascending
    mean: np.ndarray
    centred: np.ndarray  # a row for each number
    span: np.ndarray  # a basis of `centred`
    line: np.ndarray  # a basis of the direction in which numbers grow
    step: np.ndarray  # one standard deviation along it

    def span_without(self, numbers: Collection[float]) -> np.ndarray: ...


class NumberStates(NamedTuple):
    """The mean state of each number whose mark has as many tokens as the base's."""

    numbers: np.ndarray  # ascending
    states: np.ndarray  # [numbers, marked tokens, width]
    cycle: int | None  # of the format
    order: np.ndarray  # a shuffle of the numbers' places. Each frame has its own


class Subspaces(NamedTuple):
    """What is known at one frame and layer. An edit may read the parts that it `needs`."""

    own: Centroids  # of the question's other frames
    at_input: Centroids  # the same, at layer 0
    given: np.ndarray  # the basis of a task, or of a user's directions
    # A basis of some rank. The study's seed, the frame, the layer and a name decide it.
    random: Callable[[str, int], np.ndarray]
    by_number: NumberStates  # in the question's other frames
    neutral: np.ndarray  # a basis
    third: Mark


@dataclass(frozen=True)
class Edit:
    name: str  # in the column `edit`, and in a study's `interventions.edits`
    words: str  # the question that it asks
    # From the base, the donor and the subspaces: what is added to the base's state, or None where
    # the edit is undefined. An edit that needs no donor is given the base twice.
    added: Callable[[Mark, Mark, Subspaces], np.ndarray | None]
    _: KW_ONLY
    needs: Needs
    # A study that names this edit also gets those of the next three fields.
    control: str | None = None  # the edit that shows what a push of this size does by itself
    ceiling: str | None = None  # the edit whose effect it is a share of
    brings: tuple[str, ...] = ()  # others that its claim is judged by
    code: str | None = None  # that it predicts a state from. A narrower one has an earlier place
    doses: tuple[float, ...] = ()  # if any, it runs once for each, with `added` times the dose
    version: int = 1  # raise it when the same inputs would give other rows
    # For the figures. Only an edit with a donor has a recovery, and so a line.
    place: float = 100
    colour: str = "#b8860b"
    dash: tuple[int, int] = SOLID


def project(vectors: np.ndarray, basis: np.ndarray) -> np.ndarray:
    return vectors @ basis.T @ basis
