"""Edits that give the base a part of its donor's state."""

from functools import partial

import numpy as np

from ..charts.colours import BLUE, INK, RED
from .declaration import DASHED, DOTTED, Edit, Mark, Needs, Subspaces, project

N_NEUTRAL_FRAMES = 5  # that ask nothing, for `context_free`

_FITTED = Needs.DONOR | Needs.OTHER_FRAMES


def _whole(base: Mark, donor: Mark, _: Subspaces) -> np.ndarray:
    return donor.state - base.state


def _wrong_donor(base: Mark, _: Mark, subspaces: Subspaces) -> np.ndarray:
    return subspaces.third.state - base.state


def _context_free(base: Mark, donor: Mark, subspaces: Subspaces) -> np.ndarray:
    return project(donor.state - base.state, subspaces.neutral)


def _own(base: Mark, donor: Mark, subspaces: Subspaces) -> np.ndarray:
    return project(donor.state - base.state, subspaces.own.span)


def _given(base: Mark, donor: Mark, subspaces: Subspaces) -> np.ndarray:
    return project(donor.state - base.state, subspaces.given)


def _heldout(base: Mark, donor: Mark, subspaces: Subspaces) -> np.ndarray | None:
    pair = {base.number, donor.number}
    if len(set(subspaces.own.numbers.tolist()) - pair) < 2:  # one number spans nothing
        return None
    return project(donor.state - base.state, subspaces.own.span_without(pair))


def _magnitude(base: Mark, donor: Mark, subspaces: Subspaces) -> np.ndarray:
    return project(donor.state - base.state, subspaces.own.line)


def _input(base: Mark, donor: Mark, subspaces: Subspaces) -> np.ndarray:
    return project(donor.state - base.state, subspaces.at_input.span)


def _complement(base: Mark, donor: Mark, subspaces: Subspaces) -> np.ndarray:
    return donor.state - base.state - _own(base, donor, subspaces)


# The random controls carry the swap's coordinates over to a random basis. Projecting the
# difference on that basis would be shorter than the swap, and would still point towards the donor.
def _random(base: Mark, donor: Mark, subspaces: Subspaces) -> np.ndarray:
    span = subspaces.own.span
    return (donor.state - base.state) @ span.T @ subspaces.random("random", len(span))


def _given_random(name: str, base: Mark, donor: Mark, subspaces: Subspaces) -> np.ndarray:
    span = subspaces.given
    return (donor.state - base.state) @ span.T @ subspaces.random(name, len(span))


WHOLE = Edit(
    "whole",
    "Does the model still read the number here?",
    _whole,
    needs=Needs.DONOR,
    brings=("wrong_donor",),
    place=1,
    colour=INK,
)
OWN = Edit(
    "own",
    "Is the question's own subspace enough to move the answer?",
    _own,
    needs=_FITTED,
    control="random",
    ceiling="whole",
    place=2,
    colour=BLUE,
)
TASK = Edit(
    "task",
    "Is that task's subspace the one that this question uses?",
    _given,
    needs=Needs.DONOR | Needs.TASK,
    control="random",
    ceiling="own",
    brings=("context_free",),
    place=3,
    colour=RED,
)
CONTEXT_FREE = Edit(
    "context_free",
    "Does the subspace of nonsense text do as well?",
    _context_free,
    needs=Needs.DONOR | Needs.NEUTRAL,
    control="random",
    ceiling="own",
    place=3.5,
    colour=RED,
    dash=DASHED,
)
HELDOUT = Edit(
    "heldout",
    "Do the other numbers span the difference?",
    _heldout,
    needs=_FITTED,
    control="random",
    ceiling="own",
    brings=("as_neighbours",),
    place=4,
    colour="#068949",
)
MAGNITUDE = Edit(
    "magnitude",
    "Does the direction in which numbers grow carry it?",
    _magnitude,
    needs=_FITTED,
    control="random",
    ceiling="whole",
    brings=("as_linear",),
    place=5,
    colour="#f5a623",
)
INPUT = Edit(
    "input",
    "Is it only the token's embedding?",
    _input,
    needs=_FITTED,
    control="random",
    ceiling="own",
    place=6,
    colour="#7c1d56",
    dash=DASHED,
)
COMPLEMENT = Edit(
    "complement",
    "Does anything outside the subspace carry it?",
    _complement,
    needs=_FITTED,
    control="random",
    ceiling="whole",
    place=7,
    colour="#5aa2f0",
    dash=DASHED,
)
WRONG_DONOR = Edit(
    "wrong_donor",
    "What does damage alone recover?",
    _wrong_donor,
    needs=Needs.DONOR | Needs.THIRD,
    place=199,
    colour="#7e7372",
    dash=DASHED,
)
RANDOM = Edit(
    "random",
    "What does a push of that size do by itself?",
    _random,
    needs=_FITTED,
    place=200,  # after the edits that it is the control of, also those that give no place
    colour="#7e7372",
    dash=DOTTED,
)


def along_directions(name: str) -> list[Edit]:
    """The swap within a user's own directions, and its control."""
    control = f"{name}_random"
    return [
        Edit(name, "Do they carry the number?", _given, needs=Needs.DONOR, control=control),
        Edit(control, RANDOM.words, partial(_given_random, control), needs=Needs.DONOR),
    ]
