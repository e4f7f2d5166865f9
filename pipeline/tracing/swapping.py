"""Scoring the choices of bases under many swaps."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
import torch

from ..forward.batches import Batch
from ..forward.passes import retrying_smaller
from ..forward.past import Recalling
from ..forward.scoring import Scorer, read_slots, starting_at
from ..forward.sites import Site, Visit, in_order
from .activations import Activations, Place
from .packs import Branch, Layout, Run, attention_of, batches_of_packs, branches_of, lay_out
from .swaps import BITS, LENS, UNEDITED, Pair, Swap

Work = Mapping[Pair, Sequence[Swap]]
Report = Callable[[float], None]  # hears which share of the work is done


@dataclass(frozen=True)
class Tracer:
    """With a plain scorer and the defaults, every swap runs whole sequences through all blocks."""

    scorer: Scorer
    skips: bool = False  # swaps that can change nothing are not run
    pack_tokens: int = 0  # if not 0, tokens before a swap are recalled, and swaps share sequences

    @property
    def n_blocks(self) -> int:
        return len(self.scorer.runner.blocks or ())


def _places(tracer: Tracer, swaps: Iterable[Swap]) -> set[Place]:
    """All that the swaps put in, and the states at which their passes begin."""
    places: set[Place] = set()
    for swap in (swap for swap in swaps if swap.places):
        places |= {(swap.table, block) for block, _ in swap.places}
        places.add(("state", min(block for block, _ in swap.places)))
    return places or {("state", tracer.n_blocks - 1)}


def stored_vectors(tracer: Tracer, swaps: Iterable[Swap]) -> float:
    """For each token, in states' widths."""
    places, config = _places(tracer, swaps), tracer.scorer.runner.body.config.get_text_config()
    recalled = (tracer.n_blocks - min(block for _, block in places)) * bool(tracer.pack_tokens)
    grouped = getattr(config, "num_key_value_heads", None)
    return len(places) + 2 * recalled * (grouped / config.num_attention_heads if grouped else 1)


def record(tracer: Tracer, work: Work) -> Activations:
    places = _places(tracer, {swap for swaps in work.values() for swap in swaps})
    prompts = (prompt for pair in work for prompt in (pair.base, pair.donor))
    return Activations(tracer.scorer.runner, prompts, places, past=bool(tracer.pack_tokens))


def swapped_scores(
    tracer: Tracer, stored: Activations, work: Work, report: Report = lambda share: None
) -> dict[Pair, np.ndarray]:
    """For each pair, [swaps, choices]. A row's scores may all be off by one constant."""
    return retrying_smaller(tracer.scorer.runner, _Swapping(tracer, stored, work, report).scores)


class _Swapping:
    def __init__(self, tracer: Tracer, stored: Activations, work: Work, report: Report) -> None:
        self.tracer, self.stored, self.work, self.report = tracer, stored, work, report
        self.swaps = list(dict.fromkeys([UNEDITED, *(s for own in work.values() for s in own)]))
        self.numbers = {swap: number for number, swap in enumerate(self.swaps)}
        self.branches = [
            branch
            for pair in work
            for branch in branches_of(pair, stored.tokens, tracer.pack_tokens)
        ]
        self.differing = cache(self._differing)

    def scores(self) -> dict[Pair, np.ndarray]:
        tracer, starts = self.tracer, [self._start(swap) for swap in self.swaps]
        by_start: dict[int, list[Run]] = defaultdict(list)
        offsets: dict[Branch, dict[int, int]] = defaultdict(dict)  # of each run's scores
        size = 0
        for branch in self.branches:
            for number, cut in self._cuts(branch).items():
                by_start[starts[number]].append(Run(branch, number, cut, len(branch.ids) - cut))
                offsets[branch][number] = size
                size += branch.pair.base.n_choices
        most = tracer.pack_tokens, tracer.scorer.runner.batch_tokens
        batches = [
            (start, packs, (tracer.n_blocks + 1 - start) * sum(r.size for p in packs for r in p))
            for start, runs in sorted(by_start.items())
            for packs in batches_of_packs(runs, *most)
        ]
        found, total, done = np.zeros(size), sum(cost for _, _, cost in batches), 0
        for start, packs, cost in batches:
            layout = lay_out(packs)
            choices = [slot.choices for _, _, slot in layout.reads]
            firsts = [offsets[run.branch][run.swap] for _, run, _ in layout.reads]
            places = np.repeat(firsts, [*map(len, choices)]) + np.concatenate(choices)
            np.add.at(found, places, self._run(start, packs, layout))
            self.report((done := done + cost) / total)
        scores = {p: np.zeros((len(swaps), p.base.n_choices)) for p, swaps in self.work.items()}
        for branch, own in offsets.items():
            pair = branch.pair
            firsts = [own.get(self.numbers[swap], own.get(0)) for swap in self.work[pair]]
            scores[pair] += found[np.array(firsts)[:, None] + np.arange(pair.base.n_choices)]
        return scores

    def _cuts(self, branch: Branch) -> dict[int, int]:
        """For the swaps that must run. The unedited run, number 0, stands for the others."""
        cuts = {}
        for swap in self.work[branch.pair]:
            if (cut := self._cut(branch, swap)) is None:
                swap, cut = UNEDITED, self._cut(branch, UNEDITED)
            cuts[self.numbers[swap]] = cut
        return cuts

    def _start(self, swap: Swap) -> int:
        """The first block that must run."""
        if not self.tracer.scorer.resumes:
            return 0
        if swap.component == LENS:
            return self.tracer.n_blocks
        deepest = max(block for component, block in self.stored.own if component == "state")
        return min((block for block, _ in swap.places), default=deepest)

    def _cut(self, branch: Branch, swap: Swap) -> int | None:
        """How many of the branch's tokens can be recalled. None if the swap changes nothing."""
        first = branch.blank
        if swap.places and swap.component != LENS and self.tracer.skips:
            firsts = [
                found
                for block in {block for block, _ in swap.places}
                if (found := self.differing(swap.table, block, swap.position)[branch]) is not None
            ]
            if not firsts:
                return None
            first = min(first, *firsts)
        elif swap.position != "blank":
            first = 0
        return first if self.tracer.pack_tokens else 0

    def _differing(self, table: str, block: int, position: str) -> dict[Branch, int | None]:
        """Each branch's first token there that the donor would change, in a way that is read."""
        own, given = self.stored.own[table, block], self.stored.given[table, block]
        tokens = [np.flatnonzero(branch.bits & BITS[position]) for branch in self.branches]
        if table != "state" and block == self.tracer.n_blocks - 1:  # no attention comes after it
            read = ([token for token, _ in branch.slots] for branch in self.branches)
            tokens = [np.intersect1d(*both) for both in zip(tokens, read, strict=True)]
        sides = [[b.rows[t], b.twins[t]] for b, t in zip(self.branches, tokens, strict=True)]
        rows, twins = torch.from_numpy(np.hstack(sides)).to(own.device)
        differs = (own[rows] != given[twins]).any(1).cpu().numpy()
        flags = np.split(differs, np.cumsum([*map(len, tokens)])[:-1])
        return {
            branch: int(own[changed][0]) if changed.any() else None
            for branch, own, changed in zip(self.branches, tokens, flags, strict=True)
        }

    def _run(self, start: int, packs: list[list[Run]], layout: Layout) -> np.ndarray:
        scorer, n_blocks = self.tracer.scorer, self.tracer.n_blocks
        batch = Batch(layout.ids, places=[place for place, _, _ in layout.reads])
        if self.tracer.pack_tokens:
            rows, visible = attention_of(packs)
            cache = Recalling(self.stored.past, rows) if rows.size else None
            batch = replace(batch, positions=layout.depths, visible=visible, cache=cache)
        visits = sorted(self._visits(layout), key=lambda visit: in_order(visit[0]))
        in_last = any(
            site.block == n_blocks - 1 and site.component != "state" for site, _ in visits
        )
        if in_last or len(batch.places) == layout.ids.size:
            scorer = replace(scorer, ends_at_blank=False)
        if 0 < start < n_blocks:
            table = self.stored.own["state", start]
            states = table[torch.from_numpy(layout.rows).to(table.device)]
            visits.insert(0, (Site("state", start), lambda _: states))
        slots = [slot for _, _, slot in layout.reads]
        # Choices that are all read at one place share the sum over the vocabulary.
        narrow = scorer.narrows and all(
            len(slot.choices) == run.branch.pair.base.n_choices for _, run, slot in layout.reads
        )
        if not scorer.resumes:
            return read_slots(scorer, batch, slots, visits, narrow)
        with starting_at(scorer, start, self._first_states(layout, start, visits)):
            return read_slots(scorer, batch, slots, visits, narrow)

    def _first_states(
        self, layout: Layout, start: int, visits: Sequence[tuple[Site, Visit]]
    ) -> torch.Tensor:
        """Equal numbers for the tokens that enter the first block with equal states."""
        kinds = torch.from_numpy(np.where(layout.swaps < 0, -1, layout.rows))
        for site, _ in visits:
            if site[:2] == ("state", start) and site.position is not None:
                twins = torch.from_numpy(layout.twins).flatten()[site.position]
                kinds.view(-1)[site.position] = -2 - twins
        return kinds

    def _visits(self, layout: Layout) -> Iterator[tuple[Site, Visit]]:
        """One for each module that any swap of the batch changes."""
        swaps, runner = layout.swaps.ravel(), self.tracer.scorer.runner
        # For each place, by swap, the heads that it takes. A whole component counts as one head.
        taken: dict[tuple[bool, str, int], np.ndarray] = {}
        wanted = np.zeros(len(self.swaps) + 1, np.int64)  # the last is for padding
        for number in np.unique(swaps[swaps >= 0]).tolist():
            swap = self.swaps[number]
            wanted[number] = BITS[swap.position]
            for block, head in swap.places:
                if (key := (swap.component == LENS, swap.table, block)) not in taken:
                    heads = runner.components[block].heads if swap.table == "attention" else 1
                    taken[key] = np.zeros((len(wanted), heads or 1), bool)
                taken[key][number, slice(None) if head is None else head] = True
        touched = (layout.bits.ravel() & wanted[swaps]) > 0
        for (is_lens, table, block), heads in taken.items():
            tokens = np.flatnonzero(touched & heads[swaps].any(1))
            source = (self.stored.own if is_lens else self.stored.given)[table, block]
            rows = (layout.rows if is_lens else layout.twins).ravel()[tokens]
            site = Site("exit", self.tracer.n_blocks - 1) if is_lens else Site(table, block)
            put = partial(_mixed, source, rows, heads[swaps[tokens]])
            yield site._replace(position=torch.from_numpy(tokens)), put


def _mixed(
    source: torch.Tensor, rows: np.ndarray, heads: np.ndarray, own: torch.Tensor
) -> torch.Tensor:
    """[tokens, width], with the source's values in the slices of the heads that are taken."""
    given = source[torch.from_numpy(rows).to(source.device)]
    taken = torch.from_numpy(heads).to(source.device)
    return torch.where(taken.repeat_interleave(own.shape[1] // heads.shape[1], 1), given, own)
