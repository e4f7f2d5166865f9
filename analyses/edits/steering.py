"""Edits that push the state along the number line. A dose is in standard deviations."""

import numpy as np

from .declaration import Edit, Mark, Needs, Subspaces


def _steer(_: Mark, __: Mark, subspaces: Subspaces) -> np.ndarray:
    return subspaces.own.step


def _steer_random(_: Mark, __: Mark, subspaces: Subspaces) -> np.ndarray:
    return subspaces.random("steer", 1)[0] * np.linalg.norm(subspaces.own.step)


STEER = Edit(
    "steer",
    "Does the answer move along the line?",
    _steer,
    needs=Needs.OTHER_FRAMES,
    control="steer_random",
    doses=(-2, -1, 1, 2),
    place=400,
)
STEER_RANDOM = Edit(
    "steer_random",
    "Does it move as far along a random direction?",
    _steer_random,
    needs=Needs.OTHER_FRAMES,
    doses=(-2, 2),
    place=401,
)
