"""How far a question's edited answers follow their donors, with frames and numbers left out.

A *series* is an array: a value, then that value without each group of frames, then without each
number. Arithmetic on series is arithmetic on all of those at once.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
import scipy

from ..edits.registry import EDITS
from ..inference.jackknife import Estimate
from ..inference.resampling import Resampling
from ..measures.checks import Undefined
from ..measures.permutation import shuffles
from .asked import Question

Series = np.ndarray

_MOST_SHUFFLED = 500  # donors, of which every pair is held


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
        return self._ratio(rows, *self._ways(rows))

    def going_over(self, rows: pl.DataFrame) -> float:
        """The answers that flip, as a share of those that would with the donor's own prompt.

        If graded, the share that moves at least halfway. No pair weighs more than another.
        """
        if self.graded:
            gone, whole = self._ways(rows)
            return float(np.mean(gone >= whole / 2))
        is_own, is_donors = (
            pl.col(side).list.contains(pl.col("donors_top"))
            for side in ("correct", "donors_correct")
        )
        would = rows.filter(is_donors & ~is_own)
        return float(rows["flipped"].sum()) / len(would) if len(would) else 1.0

    def _ways(self, rows: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """For each pair: the way gone towards the donor's expected answer, and the whole way."""
        gaps = self._expected[self._frames(rows), self._places(rows["donor"])]
        gaps = gaps - rows["before"].to_numpy()
        return rows["shift"].to_numpy() * np.sign(gaps), abs(gaps)

    def singling_out(self, rows: pl.DataFrame) -> Series:
        """The share of answers that are the donor's, and no other number's."""
        if self.graded:
            cells = self._frames(rows), self._places(rows["donor"])
            low, high = (edges[cells] for edges in self._nearest_within)
            found = rows["expected"].to_numpy()
            hits = (low < found) & (found < high)
        else:
            keys = ["item", "donor", "top_choice"]
            own = self._unshared.select("item", "top_choice", donor="number", hit=True)
            hits = rows.join(own, keys, "left", maintain_order="left")["hit"].is_not_null()
        return self._ratio(rows, np.asarray(hits, float), np.ones(len(rows)))

    @cached_property
    def _unshared(self) -> pl.DataFrame:
        """Of `_correct`. A number that a frame lacks is taken to have its usual answers there."""
        prompts, cell = self.question.prompts, ["item", "top_choice"]
        usual = (
            self._correct.join(prompts.group_by("number").len("frames"), "number")
            .filter(2 * pl.len().over("number", "top_choice") >= pl.col("frames"))
            .select("number", "top_choice")
            .unique()
            .with_columns(holders=pl.len().over("top_choice"))
        )
        present = prompts.select("item", "number").join(usual, "number")
        whole = present.filter(pl.len().over(cell) == pl.col("holders"))
        alone = self._correct.filter(pl.len().over(cell) == 1)
        return pl.concat([alone.join(usual, "top_choice", "anti"), alone.join(whole, cell, "semi")])

    @cached_property
    def _nearest_within(self) -> tuple[np.ndarray, np.ndarray]:
        """By frame and number: between which values an answer is nearest to its expected one."""
        grid = np.where(np.isnan(self._expected), np.nanmean(self._expected, 0), self._expected)
        order = grid.argsort(axis=1)
        rising = np.take_along_axis(grid, order, 1)
        edges = np.pad(
            (rising[:, 1:] + rising[:, :-1]) / 2, ((0, 0), (1, 1)), constant_values=np.inf
        )
        edges[:, 0], ranks = -np.inf, order.argsort(axis=1)
        return np.take_along_axis(edges, ranks, 1), np.take_along_axis(edges, ranks + 1, 1)

    @cached_property
    def has_two_answers(self) -> bool:
        """In most frames, so that a wrong donor has the base's answer."""
        counts = self.question.prompts.group_by("item").agg(pl.n_unique("correct"))["correct"]
        return 2 * (counts <= 2).sum() > len(counts)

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
        donors = donors[:: -(-len(donors) // _MOST_SHUFFLED)]
        rows = rows.filter(pl.col("donor").is_in(donors.tolist()))
        top, bottom = (self._moves if self.graded else self._hits)(rows, donors)
        places = np.arange(len(donors))
        orders = shuffles(len(donors), self.resampling.settings.draws, self.resampling.seed)
        cells = places, np.vstack([places, orders])
        values = top[cells].sum(axis=1) / bottom[cells].sum(axis=1).clip(min=1e-12)
        return values - values[1:].sum() / max(len(orders), 1)

    def _hits(self, rows: pl.DataFrame, donors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """By real and supposed donor: the answers that are right for it, and those that can be."""
        correct = self._correct.filter(pl.col("number").is_in(donors.tolist()))
        answers = pl.concat(part.select("item", "top_choice") for part in (rows, correct))
        kinds = answers.select(pl.struct(pl.all()).rank("dense")).to_series().to_numpy()

        def tally(numbers: pl.Series, columns: np.ndarray, count: int) -> Any:
            cells = np.searchsorted(donors, numbers.to_numpy()), columns
            return scipy.sparse.csr_array((np.ones(len(columns)), cells), (len(donors), count))

        given = tally(rows["donor"], kinds[: len(rows)], kinds.max() + 1)
        right = tally(correct["number"], kinds[len(rows) :], kinds.max() + 1)
        used = tally(rows["donor"], self._frames(rows), len(self._items))
        return (given @ right.T).toarray(), used @ self._present[:, self._places(donors)]

    def _moves(self, rows: pl.DataFrame, donors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Likewise: the way gone towards its expected answer, and the whole way."""
        gone, whole = np.zeros((2, len(donors), len(donors)))
        real, frames = np.searchsorted(donors, rows["donor"].to_numpy()), self._frames(rows)
        before, shift = rows["before"].to_numpy(), rows["shift"].to_numpy()
        expected = self._expected[:, self._places(donors)]
        for place in np.unique(real):
            own = real == place
            gaps = np.nan_to_num(expected[frames[own]] - before[own, None])
            gone[place], whole[place] = shift[own] @ np.sign(gaps), abs(gaps).sum(axis=0)
        return gone, whole

    @cached_property
    def _present(self) -> np.ndarray:
        return self._by_prompt(np.ones(len(self.question.prompts)), 0)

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
