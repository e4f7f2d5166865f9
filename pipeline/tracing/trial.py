"""Trying the fast ways to swap on the loaded model, and keeping the first that is right."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import torch

from ..forward.batches import longest_pack
from ..forward.passes import Runner
from ..forward.scoring import Scorer
from ..forward.scoring_shortcuts import Setting, first_usable, shortened
from ..messages import InputError, notice
from ..models.layers import block_kinds
from .swapping import Tracer, Work, record, swapped_scores
from .swaps import LENS, UNEDITED, Pair, Swap


def choose_tracer(name: str, scorer: Scorer, pairs: Sequence[Pair]) -> Tracer:
    """Judged on one block of each kind, the second and the last, with every site of theirs."""
    runner = scorer.runner
    assert runner.blocks is not None
    plain = Tracer(
        Scorer(scorer.model, replace(runner, layout="whole"), block_extras=scorer.block_extras)
    )
    count = len(runner.blocks)
    tried = {*block_kinds([*runner.blocks]), min(1, count - 1), count - 1}
    work = _work(plain, pairs, tried)
    setting, expected = first_usable(
        tried, lambda own: (own, _scores(plain, work, own)), lambda found: found[1][0]
    )
    tolerance = setting.tolerance(runner)
    _check_heads(name, runner, dict(zip([*work.values()][0], expected[0], strict=True)), tolerance)
    ways = {"starting at the swapped block": Tracer(scorer, skips=True)}
    if runner.layout == "tree" and scorer.resumes:
        most = longest_pack(max(len(ids) for pair in pairs for ids in pair.base.sequences))
        ways = {"recalling keys and values": Tracer(scorer, True, most)} | ways
    for what, tracer in ways.items():
        with suppress(Exception):  # the model's own code, which may not allow the shortcut
            errors = map(np.subtract, _scores(tracer, work, setting), expected)
            if all(np.ptp(own, axis=1).max() <= tolerance for own in errors):
                return tracer
        notice(f"{name}: {what} would change its swaps, so that shortcut is dropped.")
    return plain


def _work(tracer: Tracer, pairs: Sequence[Pair], blocks: Collection[int]) -> Work:
    components = tracer.scorer.runner.components
    heads = [
        (block, components[block].heads) for block in sorted(blocks) if components[block].heads
    ]
    swaps = [UNEDITED, Swap("head", "blank", tuple((block, count - 1) for block, count in heads))]
    swaps += [_all_heads(*own) for own in heads]
    for block in sorted(blocks):
        swaps += [
            Swap(component, position, ((block, None),))
            for component in ("state", "attention", "mlp")
            for position in ("mark", "blank", "rest")
            if components[block].has(component)
        ]
        swaps.append(Swap(LENS, "blank", ((block, None),)))
    fullest = max(pairs, key=lambda pair: len(pair.positions))
    longest = max(pairs, key=lambda pair: len(pair.base.sequences[0]))
    return {
        Pair(shortened(pair.base), shortened(pair.donor)): [s for s in swaps if s.position in own]
        for pair, own in ((fullest, fullest.positions), (longest, ["blank"]))
    }


def _scores(tracer: Tracer, work: Work, setting: Setting) -> list[np.ndarray]:
    """Donors give noise as large as their values, since a real swap may do too little to tell."""
    generator = torch.Generator().manual_seed(0)
    with setting.applied(tracer.scorer) as scorer:
        tracer = replace(tracer, scorer=scorer)
        stored = record(tracer, work)
        stored.given = {
            place: own + own.abs().mean() * torch.randn(own.shape, generator=generator).to(own)
            for place, own in sorted(stored.own.items())
        }
        return [*swapped_scores(tracer, stored, work).values()]


def _all_heads(block: int, count: int) -> Swap:
    return Swap("head", "blank", tuple((block, head) for head in range(count)))


def _check_heads(
    name: str, runner: Runner, found: Mapping[Swap, np.ndarray], tolerance: float
) -> None:
    """Swapping all of a block's heads must equal swapping its attention."""
    for block, own in enumerate(runner.components):
        if own.heads and (heads := found.get(_all_heads(block, own.heads))) is not None:
            whole = found[Swap("attention", "blank", ((block, None),))]
            if np.ptp(heads - whole) > tolerance:
                raise InputError(
                    f"{name} cannot be traced: the heads of block {block} do not add up to its "
                    "attention. `numgeom intervene` can still edit its states."
                )
