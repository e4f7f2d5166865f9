"""Edits that set a subspace's part of the state to the mean over numbers."""

import numpy as np

from .declaration import Edit, Mark, Needs, Subspaces, project


def _erase(base: Mark, _: Mark, subspaces: Subspaces) -> np.ndarray:
    return project(subspaces.own.mean - base.state, subspaces.own.span)


def _erase_random(base: Mark, _: Mark, subspaces: Subspaces) -> np.ndarray:
    basis = subspaces.random("erase", len(subspaces.own.span))
    return project(subspaces.own.mean - base.state, basis)


ERASE = Edit(
    "erase",
    "Does the model need the subspace?",
    _erase,
    needs=Needs.OTHER_FRAMES,
    control="erase_random",
    place=300,
)
ERASE_RANDOM = Edit(
    "erase_random",
    "Does it need a random subspace of that rank as much?",
    _erase_random,
    needs=Needs.OTHER_FRAMES,
    place=301,
)
