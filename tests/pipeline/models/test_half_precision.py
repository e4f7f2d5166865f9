"""In 16 bits the head computes in float32, and shortcuts are judged as strictly as in float32."""

import numpy as np
import pytest
import torch
import transformers
from torch.overrides import TorchFunctionMode

from numgeom.pipeline.forward import hooks, scoring
from numgeom.pipeline.forward.scoring import score
from numgeom.pipeline.models import precision, resources, streaming
from tests.pipeline.forward.test_scoring import loaded, one_question
from tests.pipeline.models.families import FAMILIES, save_family


def half_scorer(source, dtype="bfloat16"):
    entry = {"source": source, "dtype": dtype}
    study = one_question(entry, ["After [{{ n }}] we find ___ more"], ["we", "is", "and"])
    scorer, encoded = loaded(study, [1])
    return scorer, list(encoded.values())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "dtype", "streamed"),
    [
        ("qwen3", "bfloat16", False),  # tied to the embedding
        ("bert", "bfloat16", True),  # a transform and a bias
        ("gemma2", "bfloat16", True),  # capped
        ("distilbert", "float16", False),
        ("mamba", "bfloat16", False),  # casts its states to the head's dtype
        ("mixtral", "bfloat16", False),
        ("gpt2", "float16", False),
    ],
)
def test_the_head_is_exact_on_the_states_that_it_is_given(
    name, dtype, streamed, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(resources, "_WAYS", (streamed,))
    monkeypatch.setattr(precision, "PIECE_VALUES", 32 * 250)
    monkeypatch.setattr(streaming, "_HEAD_PIECE_VALUES", 32 * 250)
    source, family = save_family(tmp_path / name, name), FAMILIES[name]
    scorer, prompts = half_scorer(source, dtype)
    assert scorer.narrows and scorer.resumes and scorer.ends_at_blank
    assert "dropped" not in capsys.readouterr().err
    auto = getattr(transformers, f"AutoModelFor{family.saved_as}")
    exact = auto.from_pretrained(source).to(getattr(torch, dtype)).float()

    def give(_, __, output):
        output.last_hidden_state = states[-1][:, -1:].to(getattr(torch, dtype)).float()

    states = []
    scorer.runner.trunk.register_forward_hook(lambda *call: states.append(call[2][0]))
    exact.get_submodule(family.trunk).register_forward_hook(give)
    for prompt in prompts:
        (whole,), (narrow,) = score(scorer, [prompt]), score(scorer, [prompt], relative=True)
        with torch.no_grad():
            logits = exact(torch.tensor([[1]])).logits[0, 0]
        (slot,) = prompt.slots
        assert whole == pytest.approx(logits.log_softmax(-1)[slot.tokens].numpy(), abs=2e-5)
        assert narrow == pytest.approx(logits[slot.tokens].numpy(), abs=2e-5)


def test_no_float32_copy_of_a_head_is_made(qwen, monkeypatch):
    monkeypatch.setattr(precision, "PIECE_VALUES", 32 * 50)
    scorer, prompts = half_scorer(qwen)
    sizes = []

    class Watch(TorchFunctionMode):
        def __torch_function__(self, func, types, args=(), kwargs=None):
            result = func(*args, **(kwargs or {}))
            if getattr(result, "dtype", None) == torch.float32:
                sizes.append(result.numel())
            return result

    with Watch():
        score(scorer, prompts[:1])
    assert 32 * 50 == max(sizes) < scorer.model.lm_head.weight.numel() / 10
    assert {weight.dtype for weight in scorer.model.parameters()} == {torch.bfloat16}


def test_a_fault_smaller_than_the_rounding_of_bfloat16_is_found(qwen, monkeypatch):
    def slightly_off(places, tokens):
        return lambda states: 1.01 * hooks.picking(places, tokens)(states)

    right, prompts = half_scorer(qwen)
    before = np.array(score(right, prompts))
    monkeypatch.setattr(scoring, "picking", slightly_off)
    assert 0 < np.abs(score(right, prompts) - before).max() < 0.05
    assert right.head_at_blank and not half_scorer(qwen)[0].head_at_blank
