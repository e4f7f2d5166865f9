"""What a task's variables explain of its sentences' vectors, and what the number adds to them."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import scipy
from numpy.typing import ArrayLike

from .beyond_operands import cells_of
from .checks import Undefined, as_array, as_column, centred, energy, require_at_least
from .gram import folds_of
from .permutation import Seed, shuffles
from .shapes import in_own_span

NUMBER = "number"

_RIDGE = 1e-6  # only settles what the factors leave open
_LEAST_GROUPS = 4
_MOST_LEVELS = 3000  # of a joint fit, besides its largest factor
_MOST_CELLS = 1000  # for a number's own share, whose cost grows with their cube
_ROUNDING = 1e-9  # of an R²

Levels = np.ndarray  # for each sentence, which of a factor's values it has, from 0


@dataclass(frozen=True)
class VariableEffect:
    """NaN stands for an undefined value, and `note` says why."""

    n_values: int
    n_sentences: int = 0  # that are scored
    r2: float = math.nan
    unique_r2: float = math.nan
    unique_r2_low: float = math.nan
    unique_r2_high: float = math.nan
    note: str | None = None


def variable_effects(
    vectors: ArrayLike,
    numbers: ArrayLike,
    variables: Mapping[str, Sequence[object] | np.ndarray],
    *,
    frames: Sequence[object] | np.ndarray | None = None,
    rng: Seed = 0,
) -> dict[str, VariableEffect]:
    """The held-out R² of sentence vectors from each variable as a factor, and from "number".

    `unique_r2` is what a factor adds to the sum of the others. A number that the variables
    determine is not among those others. If it is made of several, as n + b is, its `unique_r2` is
    the share of the variance in a code of its own. A line or a gentle curve in n + b is also a
    mix or a smooth interaction of n and b, and does not count.

    Whole cells are held out: all sentences with the same values, in either order, of the variables
    that make the number. A variable that only groups the numbers is scored on held-out numbers,
    and with `frames`, one that only groups those on held-out frames. Folds are as in `codes`. A
    sentence is scored if the values in use occur outside its fold. The interval is over the cells.
    """
    rows = as_array(vectors, "vectors", 2)
    values = as_column(numbers, "numbers", len(rows))
    if NUMBER in variables:
        raise ValueError(f"No variable may be named {NUMBER!r}; pass those values as numbers.")
    for name, column in [*variables.items(), *([] if frames is None else [("frames", frames)])]:
        if len(column) != len(rows):
            raise ValueError(f"{name} must hold one value for each of {len(rows)} rows.")
    texts = {name: np.array(list(map(str, column))) for name, column in variables.items()}
    design = Factors(values, texts, None if frames is None else np.array(list(map(str, frames))))
    points = in_own_span(centred(rows))
    return {name: design.effect(name, points, rng) for name in (NUMBER, *texts)}


def levels_of(*columns: np.ndarray) -> Levels:
    """Of the combinations of these columns' values."""
    levels = np.zeros(len(columns[0]), np.intp)
    for column in columns:
        own = np.unique(column, return_inverse=True)[1]
        levels = np.unique(levels * (own.max() + 1) + own, return_inverse=True)[1]
    return levels


def determines(first: Levels, second: Levels) -> bool:
    return bool(levels_of(first, second).max() == first.max())


class Factors:
    """Which sentences belong together, and so must be held out together."""

    def __init__(
        self, numbers: np.ndarray, texts: Mapping[str, np.ndarray], frames: np.ndarray | None
    ) -> None:
        self.number, self._texts = levels_of(numbers), texts
        self._frames = None if frames is None else levels_of(frames)
        self._levels = {NUMBER: self.number} | {name: levels_of(t) for name, t in texts.items()}
        # A sentence's id or frequency is no factor, and would make each sentence a cell.
        self._factors = {
            name: self._levels[name]
            for name in sorted(texts, key=lambda name: (self._levels[name].max(), name))
            if 2 <= self._levels[name].max() + 1 <= len(numbers) / 2
        }
        self._makers = self._least_that_make_the_number()

    def _least_that_make_the_number(self) -> list[str]:
        def suffice(names: list[str]) -> bool:
            columns = [self._levels[name] for name in names]
            return bool(names) and determines(levels_of(*columns), self.number)

        # A variable that follows from the number would hide the operands, so it goes first.
        spelt = [name for name, own in self._factors.items() if determines(self.number, own)]
        names = [name for name in self._factors if name not in spelt or suffice([name])]
        for name in dict.fromkeys([*spelt, *names]):
            if suffice(rest := [other for other in names if other != name]):
                names = rest
        return names if suffice(names) else []

    def _groups(self, name: str) -> Levels:
        own = self._levels[name]
        for finer in [self.number, *([] if name in self._makers else [self._frames])]:
            if finer is not None and finer.max() > own.max() and determines(finer, own):
                return finer
        if len(self._makers) > 1:
            # 2 + 3 would give away 3 + 2 in any code that is blind to order.
            return levels_of(*np.sort([self._texts[maker] for maker in self._makers], axis=0))
        crossed = [f for f in self._factors.values() if not determines(self.number, f)]
        if not crossed and self._frames is not None:
            crossed = [self._frames]
        if not crossed:
            return np.arange(len(own))
        return levels_of(self.number, crossed[-1])

    def effect(self, name: str, points: np.ndarray, rng: Seed) -> VariableEffect:
        own = self._levels[name]
        found = VariableEffect(int(own.max()) + 1)
        if found.n_values == 1:
            return replace(found, note="it has only one value")
        if name != NUMBER and name not in self._factors:
            return replace(found, note="its values seldom recur, so it is no factor")
        groups = self._groups(name)
        if groups.max() + 1 < _LEAST_GROUPS:
            return replace(found, note=f"needs {_LEAST_GROUPS} cells to hold out")
        folds = folds_of(groups.max() + 1, rng)[groups]

        def scored(factors: list[Levels]) -> np.ndarray:
            """One factor would stand in for another whose value the fit has never seen."""
            seen = np.all([_occurs_outside(levels, folds) for levels in factors], axis=0)
            if len(np.unique(groups[seen])) < _LEAST_GROUPS:
                raise Undefined(f"needs {_LEAST_GROUPS} cells whose values occur in others")
            if baseline[seen].sum() <= _ROUNDING * baseline.sum():
                raise Undefined("the vectors that can be scored do not vary")
            return seen

        baseline, alone = (held_out_errors(points, factors, folds) for factors in ([], [own]))
        try:
            seen = scored([own])
        except Undefined as reason:
            return replace(found, note=str(reason))
        r2 = float(1 - alone[seen].sum() / baseline[seen].sum())
        found = replace(found, n_sentences=int(seen.sum()), r2=r2)
        try:
            others = self._others(name)
            if name == NUMBER and len(self._makers) > 1:
                return _with_unique(found, *self._own_share(points, rng))
            seen = scored([own, *others])
        except Undefined as reason:
            return replace(found, note=f"unique_r2: {reason}")
        without, both = baseline, alone
        if others:
            without, both = (held_out_errors(points, f, folds) for f in (others, [own, *others]))
        if without[seen].sum() > baseline[seen].sum():
            without = baseline  # or undoing the others' overfit would count as something added
        cells = levels_of(groups[seen])
        sums = (np.bincount(cells, errors[seen]) for errors in (without - both, baseline))
        return _with_unique(found, *_ratio(*sums))

    def _own_share(self, points: np.ndarray, rng: Seed) -> tuple[float, float]:
        """Of a number that is made of several variables, with half its interval."""
        operands = np.column_stack([_as_values(self._texts[name]) for name in sorted(self._makers)])
        rows = np.flatnonzero(_within_limit(operands, rng))
        require_at_least(_LEAST_GROUPS, len(rows), "sentences whose operands recur")
        cells = levels_of(*operands[rows].T)
        _, first, counts = np.unique(cells, return_index=True, return_counts=True)
        averaging = scipy.sparse.csr_array((1 / counts[cells], (cells, np.arange(len(rows)))))
        others = [
            averaging @ (levels[rows, None] == np.arange(levels.max() + 1))
            for name, levels in self._factors.items()
            if name not in self._makers
        ]
        further = np.hstack([np.zeros((len(counts), 0)), *others])
        design = cells_of(operands[rows[first]], self.number[rows[first]], counts, further)
        variance, margin = design.variance(averaging @ points[rows])
        total = energy(points[rows] - points[rows].mean(axis=0)) / len(rows)
        return min(variance / total, 1), margin / total

    def _others(self, name: str) -> list[Levels]:
        others = {other: levels for other, levels in self._factors.items() if other != name}
        if name != NUMBER and not self._makers:
            others[NUMBER] = self.number
        for other, levels in others.items():
            if determines(levels, self._levels[name]):
                raise Undefined(f"it follows from {other} alone")
        sizes = [levels.max() + 1 for levels in (self._levels[name], *others.values())]
        if sum(sizes) - max(sizes) > _MOST_LEVELS:
            raise Undefined(f"the variables have over {_MOST_LEVELS:,} values between them")
        return list(others.values())


def _with_unique(found: VariableEffect, unique: float, margin: float) -> VariableEffect:
    return replace(
        found, unique_r2=unique, unique_r2_low=unique - margin, unique_r2_high=unique + margin
    )


def _as_values(texts: np.ndarray) -> np.ndarray:
    """An operand's numbers or, if it is a word, the places of its values in the alphabet."""
    with suppress(ValueError):
        values = texts.astype(float)
        if np.isfinite(values).all() and determines(levels_of(values), levels_of(texts)):
            return values
    return levels_of(texts).astype(float)


def _within_limit(operands: np.ndarray, rng: Seed) -> np.ndarray:
    """Which rows to use. Whole values are dropped at random, so that those left keep recurring."""
    values = np.unique(operands, return_inverse=True)[1].reshape(operands.shape)
    turns = shuffles(values.max() + 1, 1, 0 if rng is None else rng)[0][values].max(axis=1)
    of_cells = np.sort(turns[np.unique(levels_of(*values.T), return_index=True)[1]])
    return turns < (of_cells[_MOST_CELLS] if len(of_cells) > _MOST_CELLS else np.inf)


def _occurs_outside(levels: Levels, folds: np.ndarray) -> np.ndarray:
    within = levels_of(levels, folds)
    return np.bincount(levels)[levels] > np.bincount(within)[within]


def _ratio(top: np.ndarray, bottom: np.ndarray) -> tuple[float, float]:
    """The ratio of two sums over cells, and half its 95% interval."""
    ratio, count = float(top.sum() / bottom.sum()), len(top)
    error = math.sqrt(count) * float(np.std(top - ratio * bottom, ddof=1) / bottom.sum())
    return ratio, float(scipy.special.stdtrit(count - 1, 0.975)) * error


def held_out_errors(points: np.ndarray, factors: list[Levels], folds: np.ndarray) -> np.ndarray:
    """Each row's squared error under a sum of the factors' effects, fitted without its fold.

    A fold's normal equations are those of all rows less its own, so the rows are read only twice.
    """
    factors = sorted(factors, key=lambda levels: -levels.max())
    starts = np.cumsum([0, *(levels.max() + 1 for levels in factors)])
    columns = np.array(factors, np.intp).reshape(-1, len(points)).T + starts[:-1]
    design = scipy.sparse.csr_array(
        (np.ones(columns.size), columns.ravel(), len(factors) * np.arange(len(points) + 1)),
        shape=(len(points), starts[-1]),
    )
    products, sums, total = design.T @ design, design.T @ points, points.sum(axis=0)
    errors = np.empty(len(points))
    for fold in range(folds.max() + 1):
        held = np.flatnonzero(folds == fold)
        rows, own = points[held], design[held]
        mean = (total - rows.sum(axis=0)) / (len(points) - len(held))
        left = rows - mean
        if factors:
            training = products - own.T @ own
            wanted = sums - own.T @ rows - training.diagonal()[:, None] * mean
            left -= own @ _solve(training.tocsr(), wanted, starts[1])
        errors[held] = np.vecdot(left, left)
    return errors


def _solve(products: "scipy.sparse.csr_array", wanted: np.ndarray, first: int) -> np.ndarray:
    """The first factor's block is diagonal, so only the other factors need a dense solution."""
    counts = products.diagonal()[:first, None] + _RIDGE
    if first == len(wanted):
        return wanted / counts
    across = products[first:, :first]
    scaled = across.multiply(1 / counts.T).tocsr()
    block = (products[first:, first:] - scaled @ across.T).toarray()
    block[np.diag_indices_from(block)] += _RIDGE
    factor = scipy.linalg.cho_factor(block, check_finite=False)
    rest = scipy.linalg.cho_solve(factor, wanted[first:] - scaled @ wanted[:first], False, False)
    return np.vstack([(wanted[:first] - across.T @ rest) / counts, rest])
