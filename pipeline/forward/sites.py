"""The places in a model that a pass can read or edit, and how each is reached."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import nn
from torch.utils.hooks import RemovableHandle

from ..models.components import Components
from .hooks import changing_input, changing_output

# Is shown a site's activations. What it returns takes their place, unless that is None.
Visit = Callable[[torch.Tensor], torch.Tensor | None]

_COMPONENTS = (
    "state",  # what enters block k: layer k. One past the last block is the last layer
    "attention",  # what enters its output projection: all heads, side by side
    "mlp",  # what leaves its last projection, which is all that can come of what enters that
    "exit",  # what leaves the block, before any final norm
)


class Site(NamedTuple):
    component: str
    block: int
    # Tokens of the flattened batch, whose activations are [tokens, width]. With None it is all of
    # them, as [sequences, length, width].
    position: torch.Tensor | None = None


def in_order(site: Site) -> tuple[int, int]:
    """Sorts sites as a pass reaches them."""
    return site.block, _COMPONENTS.index(site.component)


def visited(site: Site, visit: Visit, whole: torch.Tensor) -> torch.Tensor:
    """The activations of all tokens, as the visit leaves them."""
    if site.position is None:
        new = visit(whole)
        return whole if new is None else new.to(whole)
    flat, places = whole.flatten(0, -2), site.position.to(whole.device)
    new = visit(flat[places])
    return whole if new is None else flat.index_put((places,), new.to(flat)).view_as(whole)


def visiting(
    blocks: nn.ModuleList,
    trunk: nn.Module,
    components: Sequence[Components],
    site: Site,
    visit: Visit,
) -> RemovableHandle:
    """Hook the module that holds the site. This is the one place that knows where each lies."""
    change = partial(visited, site, visit)
    if site.block == len(blocks):
        return changing_output(trunk, change)
    module = blocks[site.block]
    if site.component in ("attention", "mlp"):
        module = module.get_submodule(getattr(components[site.block], site.component))
    if site.component in ("state", "attention"):
        return changing_input(module, change)

    def hook(_: nn.Module, __: Any, output: Any) -> Any:
        several = isinstance(output, tuple | list)
        return (change(output[0]), *output[1:]) if several else change(output)

    return module.register_forward_hook(hook, prepend=True)
