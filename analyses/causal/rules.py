"""The rules that judge a claim on edits, on one question at all of its edited layers."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from ..claims.claim import NOT_SUPPORTED, SUPPORTED, UNDETERMINED, Judgement
from ..claims.judging import LEAST_CEILING, judge
from ..edits.declaration import Needs
from ..edits.predictions import AS_CIRCLE
from ..edits.registry import EDITS
from ..edits.swaps import N_NEUTRAL_FRAMES, WHOLE, WRONG_DONOR
from ..inference.jackknife import Estimate, ratio_of
from ..inference.rows import SHARE, UNBOUNDED
from ..measures.checks import Inapplicable, Undefined
from ..measures.permutation import ALPHA, Statistic
from .claim import DAMAGE, FEW_PAIRS, OF_THE_TOKEN, ROUGH, CausalClaim
from .drive import Drive, drive_of
from .pairs import Pairs, Series

_LEAST_LEAD = 0.1  # of the tasks over the token, as a share of the ceiling
_AS_WELL = 0.05  # a narrower code that comes this near to the best is named in its place


class MissingEdit(Exception):
    """Its argument is the edit's name."""


@dataclass(frozen=True, eq=False)
class Trial:
    claim: CausalClaim
    pairs: Pairs
    layers: Sequence[int]
    magnitude_tasks: Sequence[str]
    can_do: bool | None

    def judge(self, row: Judgement, layer: int) -> None:
        if self.can_do is False:
            raise Inapplicable("the model cannot do this question")
        if self.pairs.graded:
            row.note("judged by the expected answer")
        # Without one number, a ceiling may be 0. `Pairs` drops what that leaves undefined.
        with np.errstate(divide="ignore", invalid="ignore"):
            (self._by_drive if self.claim.codes else self._by_recovery)(row, layer)

    def _by_recovery(self, row: Judgement, layer: int) -> None:
        claim, estimate = self.claim, self.pairs.over_frames
        tasks = self._require(layer, claim.edit).partition_by("task")
        parts = [self.pairs.recovery(rows) for rows in tasks]
        recovered = np.mean(parts, axis=0)
        ceiling = self._recovery(layer, claim.ceiling) if claim.ceiling else np.ones(len(recovered))
        chance, damage = (self._if_stored(layer, e) for e in (claim.control, WRONG_DONOR.name))
        row.put_estimate("control", estimate(recovered), UNBOUNDED)
        row.put(statistic=recovered[0], ceiling=ceiling[0], null_control=chance, wrong_donor=damage)
        self._require_ability()
        if ceiling[0] < LEAST_CEILING:
            raise Inapplicable(f"the edit {claim.ceiling} recovers less than {LEAST_CEILING}")
        if claim.ceiling and EDITS[claim.edit].control:
            self._require(layer, claim.control)  # without it, any push could pass for support
        effect, *shares = (ratio_of(estimate(r), estimate(ceiling)) for r in (recovered, *parts))
        of_tasks = Needs.TASK in EDITS[claim.edit].needs
        self._decide(row, layer, recovered / ceiling, effect, shares if of_tasks else [])
        if row.values["verdict"] == SUPPORTED:
            if claim.ceiling and (chance or 0) / ceiling[0] >= claim.threshold:
                row.decide(UNDETERMINED, DAMAGE, why="a random edit of the same size passes too")
            elif not self._is_beyond_damage(layer, recovered, ceiling):
                if damage is None and not claim.ceiling:
                    raise MissingEdit(WRONG_DONOR.name)
                row.decide(
                    UNDETERMINED, DAMAGE, why="its lead over what a wrong number gives is small"
                )
            elif not claim.ceiling and (share := self.pairs.going_over(tasks[0])) < 0.5:
                row.decide(UNDETERMINED, FEW_PAIRS, share=share)
        if claim.beats and row.values["verdict"] != NOT_SUPPORTED:
            self._rule_out_token(row, layer, recovered, ceiling)

    def _is_beyond_damage(self, layer: int, recovered: Series, ceiling: Series) -> bool:
        """Whether enough is left of a recovery once the most that damage can give is taken off.

        Destroying the number moves the margin half as far as the whole state does. A wrong donor
        can show that damage gives more than that or, for the whole state, less.
        """
        pairs, is_part = self.pairs, bool(self.claim.ceiling)
        wrong, whole = (self._rows(layer, edit.name) for edit in (WRONG_DONOR, WHOLE))
        half = (pairs.recovery(whole) if is_part and len(whole) else ceiling) / 2

        def leads(damage: Series, room: Series | None = None) -> bool:
            if room is None:
                room = np.clip(ceiling - damage, ceiling / 4, ceiling / 2)
            return _ends(pairs.over_frames((recovered - damage) / room))[0] >= self.claim.threshold

        if wrong.is_empty():
            return leads(half)
        measured = pairs.recovery(wrong)
        if _ends(pairs.over_frames(measured - half))[0] > 0:
            return leads(measured)
        # With two answers, a model that reads the wrong donor stays where it was.
        room = ceiling if pairs.has_two_answers else None
        return leads(half) or (not is_part and leads(measured, room))

    def _rule_out_token(
        self, row: Judgement, layer: int, recovered: Series, ceiling: Series
    ) -> None:
        assert self.claim.beats
        token = self._recovery(layer, self.claim.beats)
        high, low = (
            _ends(self.pairs.over_frames_and_numbers((recovered - rival) / ceiling))[end]
            for rival, end in ((token, 1), (self._with_the_tasks_frames(layer, token, ceiling), 0))
        )
        share = token[0] / ceiling[0]
        if high < _LEAST_LEAD and self._is_beyond_damage(layer, token, ceiling):
            row.decide(NOT_SUPPORTED, OF_THE_TOKEN, has="has", share=share)
        elif low < _LEAST_LEAD and row.values["verdict"] == SUPPORTED:
            row.decide(UNDETERMINED, OF_THE_TOKEN, has="may have", share=share)

    def _with_the_tasks_frames(self, layer: int, token: Series, ceiling: Series) -> Series:
        """The most that the token's code could recover if it were a mean over as many frames.

        That is if noise alone holds it back, and follows the Spearman–Brown formula.
        """
        tasks, counts = self._rows(layer, self.claim.edit)["task"], self.pairs.question.task_frames
        times = np.array([counts.get(task, 0) for task in sorted(set(tasks))]) / N_NEUTRAL_FRAMES
        whole = self._rows(layer, WHOLE.name)
        most = np.maximum(self.pairs.recovery(whole), ceiling) if len(whole) else ceiling
        share, times = (token / most).clip(0, 1), times.clip(min=1)[:, None]
        return token + most * (np.mean(times * share / (1 + (times - 1) * share), axis=0) - share)

    def _by_drive(self, row: Judgement, layer: int) -> None:
        claim, pairs = self.claim, self.pairs
        for edit in (claim.edit, claim.ceiling, claim.control):
            self._require(layer, str(edit))
        tried = self._tried(layer)
        drives = {edit: drive_of(pairs, layer, edit) for edit in tried}
        row.put(codes_tried=", ".join(str(EDITS[edit].code) for edit in tried))
        self._require_ability()
        by_chance = self._shuffled[layer][1:]
        luck = max(0.0, float(by_chance.mean())) if len(by_chance) else 0.0
        effects = _effects(drives, luck)
        if claim.edit not in effects:  # which is tried on every pair
            raise Inapplicable(f"the edit {claim.ceiling} does hardly better than the null")
        best = np.fmax.reduce(list(effects.values()))
        code, null, ceiling = drives[max(effects, key=lambda edit: effects[edit][0])]
        bounds = UNBOUNDED if pairs.graded else SHARE
        row.put_estimate("control", pairs.over_frames_and_numbers(code), bounds)
        row.put(statistic=code[0], null_control=null[0] + luck, ceiling=ceiling[0])
        self._decide(row, layer, best, pairs.over_frames_and_numbers(best), [])
        if row.values["verdict"] == SUPPORTED:
            exact = _effects({e: drive_of(pairs, layer, e, exactly=True) for e in effects}, luck)
            if exact and self._passes(np.fmax.reduce(list(exact.values()))):
                effects = exact
            else:
                row.decide(UNDETERMINED, ROUGH)
        if row.values["verdict"] != NOT_SUPPORTED or (row.values.get("p") or 1) <= ALPHA:
            row.put(code=_narrowest(effects))
        if row.values["verdict"] != SUPPORTED:
            row.note(f"codes tried: {row.values['codes_tried']}")
            # Only a format with a cycle has a circle to miss.
            if untried := [e for e in claim.codes if e not in (*tried, AS_CIRCLE.name)]:
                names = ", ".join(str(EDITS[edit].code) for edit in untried)
                row.note(f"these numbers do not allow: {names}")

    def _passes(self, effect: Series) -> bool:
        return _ends(self.pairs.over_frames_and_numbers(effect))[0] >= self.claim.threshold

    def _decide(
        self, row: Judgement, layer: int, series: Series, effect: Estimate, parts: list[Estimate]
    ) -> None:
        """The null is the most that any layer and code gives, as the headline looks at all."""
        null = np.max([values[1:] for values in self._shuffled.values()], axis=0)
        test = Statistic(float(self._shuffled[layer][0]), null, "greater")
        row.put_test(test, None)
        judge(row, effect, parts, UNBOUNDED, test.p)
        if len(without := self.pairs.without_each_number(series)):
            row.put(without_one_low=without.min(), without_one_high=without.max())

    @cached_property
    def _shuffled(self) -> dict[int, np.ndarray]:
        """For each layer, the most that `against_other_donors` gives for any of its codes."""
        found = {
            layer: rows
            for layer in self.layers
            if (rows := [self._rows(layer, edit) for edit in self._tried(layer)])
        }
        donors = pl.concat(rows["donor"] for own in found.values() for rows in own).unique().sort()
        return {
            layer: np.max([self.pairs.against_other_donors(r, donors.to_numpy()) for r in own], 0)
            for layer, own in found.items()
        }

    def _tried(self, layer: int) -> list[str]:
        """A code that could be tried on only a minority of the pairs does not speak for them."""
        least = max(1, len(self._rows(layer, self.claim.edit)) / 2)
        edits = self.claim.codes or [self.claim.edit]
        return [edit for edit in edits if len(self._rows(layer, edit)) >= least]

    def _rows(self, layer: int, edit: str) -> pl.DataFrame:
        rows = self.pairs.rows(layer, edit)
        if Needs.TASK not in EDITS[edit].needs:
            return rows
        return rows.filter(pl.col("task").is_in(list(self.magnitude_tasks)))

    def _require(self, layer: int, edit: str) -> pl.DataFrame:
        if (rows := self._rows(layer, edit)).is_empty():
            raise MissingEdit(edit)
        return rows

    def _require_ability(self) -> None:
        if self.can_do is None:
            raise Undefined("the data cannot tell whether the model can do this question")

    def _recovery(self, layer: int, edit: str) -> Series:
        return self.pairs.recovery(self._require(layer, edit))

    def _if_stored(self, layer: int, edit: str) -> float | None:
        rows = self._rows(layer, edit)
        return float(self.pairs.recovery(rows)[0]) if len(rows) else None


def _ends(estimate: Estimate) -> tuple[float, float]:
    """Of its interval. Without one, the value stands in."""
    value = estimate.value
    return (value, value) if estimate.replicates is None else estimate.interval()


def _effects(drives: Mapping[str, Drive], luck: float) -> dict[str, Series]:
    """Of the codes whose pairs leave room between the null and the ceiling."""
    effects = {}
    for edit, drive in drives.items():
        with suppress(Inapplicable):
            effects[edit] = drive.effect(luck)
    return effects


def _narrowest(effects: Mapping[str, Series]) -> str | None:
    best = max(effect[0] for effect in effects.values())
    return next(EDITS[edit].code for edit, own in effects.items() if own[0] >= best - _AS_WELL)
