"""The places in a model that a pass can read or edit, and how each is reached."""

from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple

import torch
from torch import nn
from torch.utils.hooks import RemovableHandle

from .hooks import changing_input, changing_output

# Is shown a site's activations. What it returns takes their place, unless that is None.
Visit = Callable[[torch.Tensor], torch.Tensor | None]


class Site(NamedTuple):
    # The `state` of block k is what enters it: layer k. One past the last block is the last layer.
    component: Literal["state"]
    block: int
    head: None = None  # for a component that has heads; a state has none
    # Tokens of the flattened batch, whose activations are [tokens, width]. With None it is all of
    # them, as [sequences, length, width].
    position: torch.Tensor | None = None


def visited(site: Site, visit: Visit, whole: torch.Tensor) -> torch.Tensor:
    """The activations of all tokens, as the visit leaves them."""
    if site.position is None:
        new = visit(whole)
        return whole if new is None else new.to(whole)
    flat, places = whole.flatten(0, 1), site.position.to(whole.device)
    new = visit(flat[places])
    return whole if new is None else flat.index_put((places,), new.to(flat)).view_as(whole)


def visiting(blocks: nn.ModuleList, trunk: nn.Module, site: Site, visit: Visit) -> RemovableHandle:
    """Hook the module that holds the site. This is the one place that knows where each lies."""
    change = partial(visited, site, visit)
    if site.block == len(blocks):
        return changing_output(trunk, change)
    return changing_input(blocks[site.block], change)
