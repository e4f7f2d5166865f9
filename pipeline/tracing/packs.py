"""Laying out the tokens that swaps must run, many swaps to a batch.

A swap at a causal model's blank changes no earlier token. So a *pack* holds that one token once for
each swap, and all of them attend to the same stored keys and values.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..forward.prompts import Slot
from ..forward.states import Tokens
from .swaps import Pair, blanks, deciding_slots

_MOST_PADDING = 1 / 8


@dataclass(frozen=True, eq=False)
class Branch:
    """Sequences of a base that are run together, with each distinct token once."""

    pair: Pair
    ids: np.ndarray
    rows: np.ndarray  # of the activations
    twins: np.ndarray  # the rows of the donor's counterparts
    bits: np.ndarray  # see `swaps.BITS`
    depths: np.ndarray  # the tokens' places in their sequences
    paths: list[np.ndarray]  # each sequence's tokens
    slots: list[tuple[int, Slot]]  # each with the token that it is read at
    blank: int  # the first token at which an answer is read

    @cached_property
    def sees(self) -> np.ndarray:
        """[tokens, tokens], in a causal model."""
        visible = np.zeros((len(self.ids), len(self.ids)), bool)
        for path in self.paths:
            visible[np.ix_(path, path)] = np.tri(len(path), dtype=bool)
        return visible


class Run(NamedTuple):
    """One swap on one branch. The tokens before `cut` are recalled, and not run."""

    branch: Branch
    swap: int
    cut: int
    size: int  # the tokens that are run


def branches_of(pair: Pair, tokens: Tokens, most: int) -> Iterator[Branch]:
    """Each has at most `most` tokens, or else one sequence."""
    slots: dict[int, list[Slot]] = {}
    for slot in deciding_slots(pair.base):
        slots.setdefault(slot.sequence, []).append(slot)
    own, donors = (
        [[*rows.values()] for rows in tokens.rows[prompt]] for prompt in (pair.base, pair.donor)
    )
    groups: list[list[int]] = []
    held: set[int] = set()
    for index in sorted(slots, key=lambda index: pair.base.sequences[index]):
        held.update(own[index])
        if not groups or len(held) > most:
            groups.append([])
            held = set(own[index])
        groups[-1].append(index)
    alignment, blank = pair.alignment(), blanks(pair.base)[0].start
    for group in groups:
        places: dict[int, int] = {}  # in order of appearance, so what all share comes first
        paths = [
            np.array([places.setdefault(row, len(places)) for row in own[index]]) for index in group
        ]
        ids, twins, bits, depths = np.zeros((4, len(places)), np.int64)
        read = []
        for index, path in zip(group, paths, strict=True):
            ids[path], depths[path] = pair.base.sequences[index], np.arange(len(path))
            bits[path], counterparts = alignment[index]
            twins[path] = np.take(donors[index], counterparts)
            read += [(int(path[slot.position]), slot) for slot in slots[index]]
        yield Branch(pair, ids, np.array([*places]), twins, bits, depths, paths, read, blank)


def batches_of_packs(runs: Sequence[Run], most: int, max_tokens: int) -> Iterator[list[list[Run]]]:
    """A pack has at most `most` tokens, the recalled ones included, or else one run."""
    batch: list[list[Run]] = []
    recalled = length = 0
    for size, pack in sorted(_packs(runs, most), key=lambda sized: -sized[0]):
        recalled = max(recalled, *(run.cut for run in pack))
        padding = _MOST_PADDING * length if most and recalled + length <= most else -bool(most)
        if batch and (length - size > padding or (len(batch) + 1) * length > max_tokens):
            yield batch
            batch, recalled = [], max(run.cut for run in pack)
        length = length if batch else size
        batch.append(pack)
    if batch:
        yield batch


def _size(pack: Sequence[Run]) -> int:
    return sum(run.size for run in pack)


def _packs(runs: Sequence[Run], most: int) -> Iterator[tuple[int, list[Run]]]:
    by_branch: dict[Branch, list[Run]] = {}
    for run in runs:
        by_branch.setdefault(run.branch, []).append(run)
    for branch, own in by_branch.items():
        room, pack, size = most - branch.blank, [], 0
        for run in own:
            if pack and size + run.size > room:
                yield size, pack
                pack, size = [], 0
            pack.append(run)
            size += run.size
        yield size, pack


class Layout(NamedTuple):
    """A batch of packs. Each array is [packs, length], and padding belongs to swap -1."""

    ids: np.ndarray
    rows: np.ndarray
    twins: np.ndarray
    bits: np.ndarray
    depths: np.ndarray
    swaps: np.ndarray
    reads: list[tuple[int, Run, Slot]]  # each with its token of the flattened batch


def lay_out(packs: Sequence[Sequence[Run]]) -> Layout:
    length, reads = _size(packs[0]), []
    fields = np.zeros((6, len(packs), length), np.int64)
    fields[-1] = -1
    for index, pack in enumerate(packs):
        branch, tokens = pack[0].branch, _tokens(pack)
        own = np.array([branch.ids, branch.rows, branch.twins, branch.bits, branch.depths])
        fields[:-1, index, : len(tokens)] = own[:, tokens]
        fields[-1, index, : len(tokens)] = _of_runs(pack, [run.swap for run in pack])
        start = index * length
        for run in pack:
            reads += [(start + token - run.cut, run, slot) for token, slot in branch.slots]
            start += run.size
    return Layout._make([*fields, reads])


def attention_of(packs: Sequence[Sequence[Run]]) -> tuple[np.ndarray, np.ndarray]:
    """The rows that each pack recalls, and [packs, length, recalled + length] what a token sees."""
    length, recalled = _size(packs[0]), max(run.cut for pack in packs for run in pack)
    rows = np.zeros((len(packs), recalled), np.int64)
    visible = np.zeros((len(packs), length, recalled + length), bool)
    visible[:, :, recalled:] = np.eye(length, dtype=bool)  # padding sees itself alone
    for index, pack in enumerate(packs):
        branch, tokens = pack[0].branch, _tokens(pack)
        cuts, runs = _of_runs(pack, [run.cut for run in pack]), _of_runs(pack, range(len(pack)))
        rows[index, : cuts.max()] = branch.rows[: cuts.max()]
        own = visible[index, : len(tokens)]
        own[:, :recalled] = np.arange(recalled) < cuts[:, None]
        sees = branch.sees[tokens][:, tokens] & (runs == runs[:, None])
        own[:, recalled : recalled + len(tokens)] = sees
    return rows, visible


def _tokens(pack: Sequence[Run]) -> np.ndarray:
    return np.array([token for run in pack for token in range(run.cut, run.cut + run.size)])


def _of_runs(pack: Sequence[Run], values: Sequence[int]) -> np.ndarray:
    return np.asarray(values).repeat([run.size for run in pack])
