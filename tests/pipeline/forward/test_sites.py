"""The plain pass reads and edits sites as the library's own model would show them."""

import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM

from numgeom.pipeline.forward.batches import Batch
from numgeom.pipeline.forward.passes import Runner, run_pass
from numgeom.pipeline.forward.sites import Site

IDS = np.array([[5, 6, 7], [5, 9, 7]])
SECOND = torch.tensor([1, 4])  # each sequence's second token, where alone they differ


@pytest.fixture(scope="module")
def model(qwen):
    return AutoModelForCausalLM.from_pretrained(qwen).eval().requires_grad_(False)


def runner_of(model, blocks=None):
    body = model.model
    return Runner(body, body, blocks or body.layers, 32, model.device, model.dtype, 2048)


def test_one_pass_reads_before_and_after_its_edit(model):
    seen = []
    visits = [
        (Site("state", 0, position=SECOND), seen.append),
        (Site("state", 0, position=SECOND), lambda states: states.flip(0)),
        (Site("state", 2), seen.append),
        (Site("state", 4, position=SECOND), seen.append),
    ]
    logits = run_pass(runner_of(model), Batch(IDS), visits, model)
    swapped = model(torch.from_numpy(IDS).flip(0), output_hidden_states=True)
    layers = swapped.hidden_states
    torch.testing.assert_close(logits, swapped.logits)
    torch.testing.assert_close(seen, [layers[0][:, 1].flip(0), layers[2], layers[4][:, 1]])


def test_a_pass_without_a_head_ends_at_its_last_site(model):
    with model.model.layers[2].register_forward_pre_hook(lambda *_: pytest.fail("it went on")):
        run_pass(runner_of(model), Batch(IDS), [(Site("state", 2), lambda _: None)])


def test_a_site_that_is_never_reached_is_an_error(model):
    unused = torch.nn.ModuleList([torch.nn.Identity()])
    with pytest.raises(RuntimeError, match="never reached layer 0"):
        run_pass(runner_of(model, unused), Batch(IDS), [(Site("state", 0), lambda _: None)])
