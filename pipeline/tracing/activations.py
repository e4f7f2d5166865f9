"""The unedited activations of some prompts: what swaps put in, and where their passes begin."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from ..forward.batches import make_batches
from ..forward.passes import Runner, retrying_smaller, run_pass
from ..forward.past import Past, Recording
from ..forward.prompts import Encoded
from ..forward.sites import Site, Visit, in_order
from ..forward.states import Tokens

Place = tuple[str, int]  # a component and a block


class Activations:
    """A table for each place, on the model's device, with a row for each token."""

    def __init__(
        self, runner: Runner, prompts: Iterable[Encoded], places: Collection[Place], *, past: bool
    ) -> None:
        """With `past` it also keeps the keys and values, from the first of the places on."""
        self.tokens = Tokens(prompts)
        self.own: dict[Place, torch.Tensor] = {}
        self.given = self.own  # what a donor gives; a trial puts louder values here
        self.past: Past = {}
        sites = sorted((Site(*place) for place in places), key=in_order)
        retrying_smaller(runner, partial(self._record, runner, sites, past))

    def _record(self, runner: Runner, sites: list[Site], past: bool) -> None:
        targets = self.tokens.targets
        assert runner.blocks is not None
        layout = "tree" if runner.layout == "tree" else "whole"
        for batch in make_batches(targets, layout, runner.batch_tokens):
            rows, places = np.array(batch.rows), np.array(batch.places)
            keep, position = partial(self._keep, torch.from_numpy(rows)), torch.from_numpy(places)
            visits: list[tuple[Site, Visit]] = [
                (site._replace(position=position), partial(keep, site)) for site in sites
            ]
            if past:
                cache = Recording(self.past, len(targets), rows, places, sites[0].block)
                batch = replace(batch, cache=cache)
                visits.append((Site("exit", len(runner.blocks) - 1), lambda _: None))
            run_pass(runner, batch, visits)

    def _keep(self, rows: torch.Tensor, site: Site, values: torch.Tensor) -> None:
        if (place := (site.component, site.block)) not in self.own:
            self.own[place] = values.new_zeros(len(self.tokens.targets), values.shape[1])
        self.own[place][rows.to(values.device)] = values
