"""Trying each shortcut on the loaded model, and keeping those that match the plain path."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile
from typing import Any

import numpy as np
import torch

from ..messages import InputError, first_line, notice
from ..models.architecture import Architecture, text_config
from ..models.layers import block_kinds, find_layers, observe, takes
from ..models.precision import in_float32
from ..study.models import UNREADABLE
from .batches import PACK_TOKENS, Batch, longest_pack, split_chunks
from .hooks import Extras, skipping_blocks
from .passes import Opening, Runner, read_vectors, run_pass
from .sites import Site
from .tokens import Target

# After one block, where rounding has not built up and small faults show; and after any number.
# Pythia's float32 rounding reaches 6e-4 in deep layers; a wrong mask gives errors near 1.
_TREE_TOLERANCES = {
    torch.float32: (2e-5, 5e-3),
    torch.float16: (4e-3, 3e-2),
    torch.bfloat16: (3e-2, 0.15),
}
_SAME_PASS_TOLERANCE = 1e-6
_SHORTEST_OPENING = 16  # tokens; to recall fewer saves too little


def choose_shortcuts(
    name: str, runner: Runner, architecture: Architecture, targets: Sequence[Target], depth: int
) -> Runner:
    """The fastest runner that is right for this model, judged on its first `depth` blocks."""
    deepest = depth if architecture.editable else architecture.n_layers
    layers = [layer for layer in range(deepest + 1) if layer not in architecture.unreadable]
    try:
        if architecture.layers is None:
            runner = _with_layers(name, runner, architecture)
        if layers:
            runner.looks_ahead = _looks_ahead(runner, architecture, targets, layers)
    except InputError:
        raise
    except Exception as error:  # the model's own code
        raise InputError(f"{name} does not run on plain text ({first_line(error)}).") from None
    if runner.looks_ahead or runner.blocks is None:
        return runner
    tree = replace(runner, layout="tree")
    # A model that is not told the positions would look them up by the mask, or by the pack.
    if takes(runner.body, "position_ids"):
        opening = _common_opening(targets)
        for ids in [opening, ()] if len(opening) >= _SHORTEST_OPENING else [()]:
            tried = replace(tree, opening=Opening(ids) if ids else None)
            possible = _attends_to_whole_prefix(architecture, targets, len(ids))
            if possible and _tree_matches(tried, targets, layers):
                return tried.afresh()
    notice(f"{name}: shared prefixes would change its vectors, so each sentence runs on its own.")
    return replace(runner, layout="prefix")


def _common_opening(targets: Sequence[Target]) -> tuple[int, ...]:
    beginnings = [target.ids[: target.read.start] for target in targets]
    pairs = zip(min(beginnings), max(beginnings), strict=False)
    return tuple(token for token, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))


def _with_layers(name: str, runner: Runner, architecture: Architecture) -> Runner:
    """For a model that could not be rehearsed without its weights."""
    observed = observe(
        runner.body, [*(runner.blocks or ())], runner.device, architecture.embedded_tokens
    )
    layers = find_layers(observed, architecture.n_layers, runner.width)
    if layers.unreadable:
        raise InputError(f"{name} {UNREADABLE} at every layer.")
    return runner if layers.hooked else replace(runner, blocks=None)


def _plain_states(runner: Runner, ids: Sequence[Sequence[int]], layers: list[int]) -> torch.Tensor:
    """[layers, sequences, tokens, width], with nothing shared."""
    seen: list[torch.Tensor] = []

    def keep(states: torch.Tensor) -> None:
        seen.append(states.to("cpu", torch.float32, copy=True))

    run_pass(runner, Batch(np.array(ids)), [(Site("state", layer), keep) for layer in layers])
    return torch.stack(seen)


def _looks_ahead(
    runner: Runner, architecture: Architecture, targets: Sequence[Target], layers: list[int]
) -> bool:
    """From two sequences that differ in their second half."""
    if architecture.layers and architecture.layers.looks_ahead:
        return True
    longest = max(targets[:100], key=lambda target: target.read.stop)
    start = [*longest.ids[: min(longest.read.stop, 3)]]
    token = longest.ids[longest.read.stop - 1]
    ids = [start + [last] * len(start) for last in (token, token - 1 if token > 4 else token + 1)]
    states = _plain_states(runner, ids, layers)[:, :, : len(start)]
    # An expert's rounding depends on which other tokens it is given.
    grouped = architecture.has_experts and architecture.looks_causal
    tolerance = _TREE_TOLERANCES[runner.dtype][0] if grouped else _SAME_PASS_TOLERANCE
    return not _errors(states[:, 0], states[:, 1]).max() <= tolerance


def _attends_to_whole_prefix(
    architecture: Architecture, targets: Sequence[Target], opening: int
) -> bool:
    """Rules out what a probe of a few blocks and sentences could miss."""
    config = text_config(architecture.config)
    kinds = set(getattr(config, "layer_types", None) or [])
    depth = max(target.read.stop for target in targets)
    # A window counts tokens of the sentence in some models, and places of the pack in others.
    pack = opening + longest_pack(depth)
    windows = [getattr(config, key, None) for key in ("sliding_window", "window_size")]
    return kinds <= {"full_attention", "sliding_attention"} and all(
        window >= pack for window in windows if isinstance(window, int) and window > 0
    )


def block_extras(runner: Runner, ids: Sequence[int]) -> Extras:
    """What a skipped block must return after its states, as the first block shows."""
    assert runner.blocks is not None
    outputs: list[Any] = []
    with runner.blocks[0].register_forward_hook(lambda *call: outputs.append(call[2])):
        run_pass(runner, Batch(np.array([ids])), [(Site("state", 1), lambda _: None)])
    return (None,) * (len(outputs[0]) - 1) if isinstance(outputs[0], tuple | list) else None


def _tree_matches(tree: Runner, targets: Sequence[Target], layers: list[int]) -> bool:
    """At every layer; and strictly after one block of each kind, run on its own in float32."""
    assert tree.blocks is not None
    spread = list(targets[:: max(1, len(targets) // 50)])
    rows, _ = next(split_chunks(spread, "tree", max_tokens=PACK_TOKENS * 3 // 4, max_rows=50))
    sample = [max(targets, key=lambda target: target.read.stop), *spread[: rows.stop]]
    sample.sort(key=lambda target: target.ids)
    first, later = _TREE_TOLERANCES[tree.dtype]
    tolerances = torch.tensor([first if layer <= 1 else later for layer in layers])
    try:
        if not (_tree_errors(tree, sample, layers) <= tolerances).all():
            return False
    except Exception:  # the model takes no such mask
        return False
    kinds = {kind for kind in block_kinds([*tree.blocks]) if kind + 1 in layers}
    extras = block_extras(tree, sample[0].ids) if any(kinds) else None
    for block in sorted(kinds - {0} if tree.dtype == torch.float32 else kinds):
        # A block that cannot run so, without those before it, has been tried with them above.
        with (
            suppress(Exception),
            skipping_blocks(tree.blocks, block, extras),
            in_float32(tree.dtype),
        ):
            errors = _tree_errors(tree.afresh(), sample, [block + 1])
            if errors.max() > _TREE_TOLERANCES[torch.float32][0]:
                return False
    return True


def _tree_errors(tree: Runner, sample: Sequence[Target], layers: list[int]) -> torch.Tensor:
    """[sentences, layers], for the last of a pack, which lie furthest from their plain places."""
    ours, errors = torch.from_numpy(read_vectors(tree, sample, layers)), []
    for row in {len(sample) // 2, max(0, len(sample) - 2), len(sample) - 1}:
        target = sample[row]
        states = _plain_states(tree, [target.ids[: target.read.stop]], layers)
        errors.append(_errors(ours[:, row], states[:, 0, target.read.start :].mean(1)))
    return torch.stack(errors)


def _errors(ours: torch.Tensor, plain: torch.Tensor) -> torch.Tensor:
    ours, plain = ours.float(), plain.float()
    return (ours - plain).norm(dim=-1) / plain.norm(dim=-1).clamp_min(1e-30)
