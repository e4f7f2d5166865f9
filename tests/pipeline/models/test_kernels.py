"""The faster kernels give what the library's own modules give."""

import copy

import pytest
import torch
from transformers import GPT2Config
from transformers.models.gpt2.modeling_gpt2 import GPT2MLP
from transformers.pytorch_utils import Conv1D

from numgeom.pipeline.models import kernels


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("onednn", [False, True])
def test_gpt2s_feed_forward_part_keeps_its_results_and_its_weights(onednn, streamed, monkeypatch):
    if onednn and not torch.backends.mkldnn.is_available():
        pytest.skip("this build of torch has no oneDNN")
    monkeypatch.setattr(kernels, "_onednn_serves", lambda: onednn)
    torch.manual_seed(0)
    plain = GPT2MLP(96, GPT2Config(n_embd=24)).eval().requires_grad_(False)
    fast = copy.deepcopy(plain)
    kernels.use_fast_kernels(fast, torch.device("cpu"), torch.float32, streamed=streamed)
    assert torch.equal(fast.c_fc.weight, plain.c_fc.weight)
    # A streamed weight is filled from the file, in the file's order.
    assert fast.c_fc.weight.is_contiguous() == (streamed or not onednn)
    states = 30 * torch.randn(3, 1000, 24)  # more than one piece, and far into both tails
    expected = plain.double()(states.double()).float()
    torch.testing.assert_close(fast(states), expected, atol=1e-5, rtol=1e-5)


class Doubling(torch.nn.Module):
    def forward(self, weight):
        return 2 * weight


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="torch has no oneDNN")
@pytest.mark.parametrize("change", ["parametrized", "assigned", "data", "in place"])
@pytest.mark.parametrize("kind", [torch.nn.Linear, Conv1D])
@pytest.mark.parametrize("name", ["weight", "bias"])
def test_a_product_follows_its_weights(name, kind, change, monkeypatch):
    monkeypatch.setattr(kernels, "_onednn_serves", lambda: True)
    torch.manual_seed(0)
    plain, states = kind(6, 6).requires_grad_(False), torch.randn(2, 3, 6)
    plain.bias.normal_()
    fast = copy.deepcopy(plain)
    kernels.use_fast_kernels(fast, torch.device("cpu"), torch.float32)
    tensor = getattr(fast, name)
    if change == "parametrized":  # as peft applies `target_parameters`
        torch.nn.utils.parametrize.register_parametrization(fast, name, Doubling())
    elif change == "assigned":
        setattr(fast, name, torch.nn.Parameter(2 * tensor, requires_grad=False))
    elif change == "data":
        tensor.data = 2 * tensor
    else:
        tensor.mul_(2)
    getattr(plain, name).mul_(2)
    torch.testing.assert_close(fast(states), plain(states))
