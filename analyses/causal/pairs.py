"""How far a question's edited answers follow their donors, with frames and numbers left out.

A *series* is an array: a value, then that value without each group of frames, then without each
number. Arithmetic on series is arithmetic on all of those at once.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from ..edits.registry import EDITS
from ..inference.jackknife import Estimate
from ..inference.resampling import Resampling
from ..measures.checks import Undefined
from ..measures.permutation import shuffles
from .asked import Question

Series = np.ndarray


@dataclass(frozen=True, eq=False)
class Pairs:
    question: Question
    graded: bool  # the model can do it in its expected answer alone, which is then what counts
    resampling: Resampling

    @cached_property
    def users_names(self) -> set[str]:
        """Names of built-in edits that hold a user's directions, which have such a control."""
        stored = set(self.question.edits.drop_nulls("donor")["edit"].unique())
        return {name for name in EDITS if f"{name}_random" in stored}

    def rows(self, layer: int, edit: str) -> pl.DataFrame:
        """Of a built-in edit."""
        return self._by_edit.get((layer, edit), self.question.edits.clear())

    @cached_property
    def _by_edit(self) -> dict[tuple, pl.DataFrame]:
        rows = self.question.edits.drop_nulls("donor")
        rows = rows.filter(~pl.col("edit").is_in(list(self.users_names)))
        return rows.partition_by("layer", "edit", as_dict=True)

    def recovery(self, rows: pl.DataFrame) -> Series:
        if self.graded:
            return self.following(rows)
        return self._ratio(rows, rows["moved"].to_numpy(), rows["separation"].to_numpy())

    def following(self, rows: pl.DataFrame) -> Series:
        """The share of flipped answers or, if graded, of the way to the donor's expected answer."""
        if not self.graded:
            return self._ratio(rows, rows["flipped"].to_numpy(), np.ones(len(rows)))
        gaps = self._expected[self._frames(rows), self._places(rows["donor"])]
        gaps = gaps - rows["before"].to_numpy()
        return self._ratio(rows, rows["shift"].to_numpy() * np.sign(gaps), abs(gaps))

    def _ratio(self, rows: pl.DataFrame, top: np.ndarray, bottom: np.ndarray) -> Series:
        groups, count = rows["group"].to_numpy(), len(self._numbers)
        sides = [self._places(rows[side]) for side in ("number", "donor")]

        def sums(values: np.ndarray) -> Series:
            by_number = sum(np.bincount(side, values, count) for side in sides)
            by_group = np.bincount(groups, values, self.question.n_groups)
            return values.sum() - np.r_[0, by_group, by_number]

        divisors = sums(bottom)
        defined = abs(divisors) > 1e-4 * len(rows)
        if not defined[0]:
            raise Undefined("the unedited answers do not depend on the number")
        return sums(top) / np.where(defined, divisors, np.nan)

    def over_frames(self, series: Series) -> Estimate:
        frames = series[1 : 1 + self.question.n_groups]
        return Estimate(float(series[0]), None if np.isnan(frames).any() else {"frames": frames})

    def over_frames_and_numbers(self, series: Series) -> Estimate:
        frames, numbers = self.over_frames(series), self.without_each_number(series)
        if frames.replicates is None or len(numbers) < 2:
            return Estimate(frames.value)
        return Estimate(frames.value, {**frames.replicates, "numbers": numbers})

    def without_each_number(self, series: Series) -> np.ndarray:
        values = series[1 + self.question.n_groups :]
        return values[np.isfinite(values)]

    def against_other_donors(self, rows: pl.DataFrame, donors: np.ndarray) -> np.ndarray:
        """How well the answers suit their donors, and then the `donors` in each shuffled order.

        All less the mean of the shuffles. Damage suits one donor as well as another, and the same
        shuffles serve every edit and layer, so that they can share a maximum.
        """
        top, bottom = (self._moves if self.graded else self._hits)(rows)
        places = self._places(donors)
        orders = shuffles(len(places), self.resampling.settings.draws, self.resampling.seed)
        cells = places, np.vstack([places, places[orders]])
        values = top[cells].sum(axis=1) / bottom[cells].sum(axis=1).clip(min=1e-12)
        return values - values[1:].sum() / max(len(orders), 1)

    def _hits(self, rows: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """By donor and number: the answers that are right for it, and those that can be."""
        count = len(self._numbers)
        right = rows.select("item", "donor", "top_choice").join(
            self._correct, ["item", "top_choice"]
        )
        hits, used = np.zeros((count, count)), np.zeros((count, len(self._items)))
        np.add.at(hits, (self._places(right["donor"]), self._places(right["number"])), 1)
        np.add.at(used, (self._places(rows["donor"]), self._frames(rows)), 1)
        return hits, used @ self._by_prompt(np.ones(len(self.question.prompts)), 0)

    def _moves(self, rows: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """By donor and number: the way gone towards that number's answer, and the whole way."""
        gone, whole = np.zeros((2, len(self._numbers), len(self._numbers)))
        donors, frames = self._places(rows["donor"]), self._frames(rows)
        before, shift = rows["before"].to_numpy(), rows["shift"].to_numpy()
        for donor in np.unique(donors):
            own = donors == donor
            gaps = np.nan_to_num(self._expected[frames[own]] - before[own, None])
            gone[donor], whole[donor] = shift[own] @ np.sign(gaps), abs(gaps).sum(axis=0)
        return gone, whole

    @cached_property
    def steps(self) -> int:
        """The fewest cuts of the number line that part all numbers with different answers."""
        prompts = self.question.prompts.sort("item", "number")
        earlier = [pl.col(name).shift() for name in ("item", "correct", "number")]
        changes = prompts.with_columns(low=earlier[2]).filter(
            pl.col("item") == earlier[0], pl.col("correct") != earlier[1]
        )
        cuts = [-np.inf]  # each lies just below its number
        for high, low in changes.select("number", "low").unique().sort("number", "low").rows():
            cuts += [high] * (cuts[-1] <= low)
        return len(cuts) - 1

    @cached_property
    def _correct(self) -> pl.DataFrame:
        prompts = self.question.prompts
        return prompts.select("item", "number", top_choice="correct").explode("top_choice")

    @cached_property
    def _expected(self) -> np.ndarray:
        return self._by_prompt(self.question.prompts["expected"].to_numpy(), np.nan)

    def _by_prompt(self, values: np.ndarray, absent: float) -> np.ndarray:
        """[frames, numbers]"""
        prompts = self.question.prompts
        grid = np.full((len(self._items), len(self._numbers)), absent, float)
        grid[self._frames(prompts), self._places(prompts["number"])] = values
        return grid

    @cached_property
    def _numbers(self) -> np.ndarray:
        return np.unique(self.question.prompts["number"].to_numpy())

    @cached_property
    def _items(self) -> np.ndarray:
        return np.unique(self.question.prompts["item"].to_numpy())

    def _places(self, numbers: pl.Series | np.ndarray) -> np.ndarray:
        return np.searchsorted(self._numbers, np.asarray(numbers))

    def _frames(self, rows: pl.DataFrame) -> np.ndarray:
        return np.searchsorted(self._items, rows["item"].to_numpy())
