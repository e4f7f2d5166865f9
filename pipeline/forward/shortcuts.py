"""Trying each shortcut on the loaded model, and keeping those that match the plain path."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import torch

from ..messages import InputError, first_line, notice
from ..models.architecture import Architecture, text_config
from .batches import PACK_TOKENS, Batch, split_chunks
from .passes import Runner, hidden_states, read_vectors, visit_layers
from .tokens import Target

# Pythia's float32 rounding reaches 6e-4 in deep layers; a wrong mask gives errors above 1.
_TREE_TOLERANCE = 5e-3
# Rounding has not built up after one block, so smaller faults show there.
_FIRST_BLOCK_TOLERANCE = 2e-5
_SAME_PASS_TOLERANCE = 1e-6


def choose_shortcuts(
    name: str, runner: Runner, architecture: Architecture, targets: Sequence[Target], depth: int
) -> Runner:
    """The fastest runner that is right for this model, judged on its first `depth` blocks."""
    sentence = max(targets[:100], key=lambda target: target.read.stop).ids[: PACK_TOKENS // 4]
    # Two sentences that differ in their last token only.
    pair = Batch(np.array([[*sentence[:-1], sentence[0], token] for token in (1, 2)]))
    if runner.blocks is not None:
        with first_blocks(runner, depth):
            if _hooks_match(runner, pair):
                return _choose_layout(name, runner, architecture, targets, pair)
    runner = replace(runner, blocks=None)
    try:
        shapes = [tuple(states.shape) for states in hidden_states(runner, pair)]
    except Exception as error:  # the model's own code
        raise InputError(f"{name} does not run on plain text ({first_line(error)}).") from None
    if shapes != [(*pair.ids.shape, runner.width)] * (architecture.n_layers + 1):
        raise InputError(f"{name} does not keep one state of one width for each token and layer.")
    return runner


@contextmanager
def first_blocks(runner: Runner, depth: int) -> Iterator[None]:
    assert runner.blocks is not None
    rest = list(runner.blocks)[depth:]
    del runner.blocks[depth:]
    try:
        yield
    finally:
        runner.blocks.extend(rest)


def _hooks_match(runner: Runner, pair: Batch) -> bool:
    """Whether the inputs of the blocks are what the model calls its hidden states."""
    seen: list[torch.Tensor] = []
    try:
        plain = hidden_states(runner, pair)
        visit_layers(runner, pair, len(plain) - 1, lambda _, states: seen.append(states.clone()))
    except Exception:  # the model's own code, which may insist on all of its blocks
        return False
    shape = (*pair.ids.shape, runner.width)
    return len(seen) == len(plain) and all(
        ours.shape == theirs.shape == shape
        and not _errors(ours, theirs).max() > _SAME_PASS_TOLERANCE
        for ours, theirs in zip(seen, plain, strict=True)
    )


def _choose_layout(
    name: str, runner: Runner, architecture: Architecture, targets: Sequence[Target], pair: Batch
) -> Runner:
    final = hidden_states(runner, pair)[-1]
    if not _errors(final[0, :-1], final[1, :-1]).max() <= _SAME_PASS_TOLERANCE:
        return runner  # later tokens reach earlier ones
    tree = replace(runner, layout="tree")
    if _attends_to_whole_prefix(architecture, targets) and _tree_matches(tree, targets):
        return tree
    notice(f"{name}: shared prefixes would change its vectors, so each sentence runs on its own.")
    return replace(runner, layout="prefix")


def _attends_to_whole_prefix(architecture: Architecture, targets: Sequence[Target]) -> bool:
    """Rules out what a probe of a few blocks and sentences could miss."""
    config = text_config(architecture.config)
    kinds = set(getattr(config, "layer_types", None) or [])
    depth = max(target.read.stop for target in targets)
    # A window counts tokens of the sentence in some models, and places of the pack in others.
    pack = max(PACK_TOKENS, 2 * depth)
    windows = [getattr(config, key, None) for key in ("sliding_window", "window_size")]
    return kinds <= {"full_attention", "sliding_attention"} and all(
        window >= pack for window in windows if isinstance(window, int) and window > 0
    )


def _tree_matches(tree: Runner, targets: Sequence[Target]) -> bool:
    assert tree.blocks is not None
    spread = list(targets[:: max(1, len(targets) // 50)])
    rows, _ = next(split_chunks(spread, "tree", max_tokens=PACK_TOKENS * 3 // 4, max_rows=50))
    sample = [max(targets, key=lambda target: target.read.stop), *spread[: rows.stop]]
    sample.sort(key=lambda target: target.ids)
    # The last of a pack lie furthest from their places in a plain sentence.
    checked = sorted({len(sample) // 2, max(0, len(sample) - 2), len(sample) - 1})
    try:
        ours = torch.from_numpy(read_vectors(tree, sample, range(len(tree.blocks) + 1)))
    except Exception:  # the model takes no such mask
        return False
    for row in checked:
        target = sample[row]
        states = hidden_states(tree, Batch(np.array([target.ids[: target.read.stop]])))
        plain = torch.stack([layer[0, target.read.start :].float().mean(0) for layer in states])
        errors = _errors(ours[:, row], plain.cpu())
        first = _FIRST_BLOCK_TOLERANCE if tree.dtype == torch.float32 else _TREE_TOLERANCE
        if not (errors.max() <= _TREE_TOLERANCE and errors[1] <= first):
            return False
    return True


def _errors(ours: torch.Tensor, plain: torch.Tensor) -> torch.Tensor:
    ours, plain = ours.float(), plain.float()
    return (ours - plain).norm(dim=-1) / plain.norm(dim=-1).clamp_min(1e-30)
