"""Arranging sentences so that no token is computed twice and none is padding."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

if TYPE_CHECKING:
    from .tokens import Target

# whole: each distinct sentence. prefix: likewise, cut after the target. tree: each shared prefix.
Layout = Literal["whole", "prefix", "tree"]

# Attention costs the square of a pack's length, and each pack repeats a few ancestors.
PACK_TOKENS = 128


@dataclass
class Batch:
    ids: np.ndarray  # [sequences, length]
    # Row `rows[i]` of the result takes the state of token `places[i]` of the flattened batch.
    rows: list[int] = field(default_factory=list)
    places: list[int] = field(default_factory=list)
    positions: np.ndarray | None = None  # for trees: [sequences, length]
    visible: np.ndarray | None = None  # for trees: [sequences, length, earlier tokens + length]
    cache: Any = None  # recalls the keys and values of earlier tokens, or records the batch's own


def longest_pack(depth: int) -> int:
    """For sequences of up to `depth` tokens."""
    return max(PACK_TOKENS, 2 * depth)


def sequence_of(target: "Target", layout: Layout) -> tuple[int, ...]:
    return target.ids if layout == "whole" else target.ids[: target.read.stop]


class Tree:
    """The distinct prefixes of some sequences. Each is a node, numbered as it first appears."""

    def __init__(self) -> None:
        self._children: dict[tuple[int, int], int] = {}
        self.tokens: list[int] = []
        self.parents: list[int] = []
        self._last: tuple[Sequence[int], list[int]] = (), []  # a sequence, and its path

    def add(self, sequence: Sequence[int]) -> list[int]:
        # A prompt's choices follow each other, and only their ends need to be looked up.
        last, path = self._last
        shared, step = min(len(sequence), len(last)), 1
        while shared and sequence[:shared] != last[:shared]:
            shared, step = max(0, shared - step), 2 * step
        path = path[:shared]
        parent, self._last = path[-1] if path else -1, (sequence, path)
        for token in sequence[shared:]:
            node = self._children.setdefault((parent, token), len(self.tokens))
            if node == len(self.tokens):
                self.tokens.append(token)
                self.parents.append(parent)
            path.append(parent := node)
        return path

    def ancestors(self, node: int) -> list[int]:
        path = []
        while (node := self.parents[node]) >= 0:
            path.append(node)
        return path[::-1]


def split_chunks(
    targets: Sequence["Target"], layout: Layout, *, max_tokens: int, max_rows: int
) -> Iterator[tuple[range, int]]:
    """Runs of targets that get stored together, and the tokens that each must compute.

    A run depends only on where it starts, so a resumed extraction repeats the batches of an
    undisturbed one, and with them its rounding.
    """
    start = 0
    while start < len(targets):
        tree, seen, tokens, stop = Tree(), set(), 0, start
        while stop < len(targets) and stop - start < max_rows and tokens < max_tokens:
            sequence = sequence_of(targets[stop], layout)
            if layout == "tree":
                tree.add(sequence)
                tokens = len(tree.tokens)
            elif sequence not in seen:
                seen.add(sequence)
                tokens += len(sequence)
            stop += 1
        yield range(start, stop), tokens
        start = stop


def make_batches(targets: Sequence["Target"], layout: Layout, max_tokens: int) -> Iterator[Batch]:
    if layout == "tree":
        return _tree_batches(targets, max_tokens)
    return _equal_length_batches(targets, layout, max_tokens)


def _equal_length_batches(
    targets: Sequence["Target"], layout: Layout, max_tokens: int
) -> Iterator[Batch]:
    by_length: dict[int, dict[tuple[int, ...], list[int]]] = defaultdict(dict)
    for row, target in enumerate(targets):
        sequence = sequence_of(target, layout)
        by_length[len(sequence)].setdefault(sequence, []).append(row)
    for length, readers in sorted(by_length.items()):
        for sequences in _evenly(list(readers), max(1, max_tokens // length)):
            batch = Batch(np.array(sequences))
            for index, sequence in enumerate(sequences):
                for row in readers[sequence]:
                    batch.rows += [row] * len(targets[row].read)
                    batch.places += [index * length + place for place in targets[row].read]
            yield batch


def _evenly(items: list, most: int) -> Iterator[list]:
    """Groups of about equal size: a small remainder would run slowly."""
    groups = -(-len(items) // most)
    for index in range(groups):
        yield items[index * len(items) // groups : (index + 1) * len(items) // groups]


def _tree_batches(targets: Sequence["Target"], max_tokens: int) -> Iterator[Batch]:
    tree = Tree()
    readers: dict[int, list[int]] = defaultdict(list)
    # Added in sorted order, the nodes are numbered depth first.
    for row in sorted(range(len(targets)), key=lambda row: sequence_of(targets[row], "tree")):
        path = tree.add(sequence_of(targets[row], "tree"))
        for place in targets[row].read:
            readers[path[place]].append(row)
    packs = _equal_packs(tree, depth=max(target.read.stop for target in targets))
    length = len(packs[0])
    for group in _evenly(packs, max(1, max_tokens // length)):
        shape = (len(group), length)
        ids, positions = np.zeros(shape, np.int64), np.zeros(shape, np.int64)
        # The few places that the last pack leaves free see only themselves, and are never read.
        visible = np.tile(np.eye(length, dtype=bool), (len(group), 1, 1))
        batch = Batch(ids, positions=positions, visible=visible)
        for index, pack in enumerate(group):
            places = {node: place for place, node in enumerate(pack)}
            for node, place in places.items():
                ids[index, place] = tree.tokens[node]
                if (parent := places.get(tree.parents[node])) is not None:
                    positions[index, place] = positions[index, parent] + 1
                    visible[index, place] |= visible[index, parent]
                rows = readers.pop(node, [])  # an ancestor recurs in later packs; read it once
                batch.rows += rows
                batch.places += [index * length + place] * len(rows)
        yield batch


def _equal_packs(tree: Tree, depth: int) -> list[list[int]]:
    """Cut the tree into packs of one length, the shortest that needs no further pack."""
    longest = longest_pack(depth)
    packs = _packs(tree, longest)
    for length in range(max(depth, len(tree.tokens) // len(packs)), longest):
        if len(shorter := _packs(tree, length)) <= len(packs):
            return shorter
    return packs


def _packs(tree: Tree, length: int) -> list[list[int]]:
    packs, node = [], 0
    while node < len(tree.tokens):
        pack = tree.ancestors(node)
        stop = min(len(tree.tokens), node + length - len(pack))
        packs.append([*pack, *range(node, stop)])
        node = stop
    return packs
