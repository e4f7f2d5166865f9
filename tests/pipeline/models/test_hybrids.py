"""Models whose blocks are of several kinds: a shortcut is tried on each kind that it touches."""

import numpy as np
import pytest
import torch
import transformers
from torch import nn
from transformers.models.qwen2.modeling_qwen2 import Qwen2DecoderLayer

from numgeom.pipeline import extract, intervene
from numgeom.pipeline.forward import hooks
from numgeom.pipeline.forward.scoring import score
from numgeom.pipeline.models import resources
from numgeom.pipeline.models.layers import block_kinds
from tests.pipeline.forward.test_scoring import edited, loaded, one_question
from tests.pipeline.models.families import FAMILIES, Hooked, config_of, save_family
from tests.pipeline.models.oracle import check_answers, check_edits, tiny_study
from tests.support import slow
from tests.tiny_models import plain_errors, save_tiny


@pytest.mark.parametrize(
    ("name", "kinds"),
    [
        ("llama", [0, 0, 0, 0]),
        ("gpt2", [0, 0, 0, 0]),
        ("jamba-8", [0, 1, 0, 1, 4, 1, 0, 1]),
        ("qwen3_5_text", [0, 0, 0, 3]),
        ("deepseek_v3", [0, 0, 2, 2]),
        ("gemma2", [0, 1, 0, 1]),  # these differ in no weight
        ("gpt_neo", [0, 1, 0, 1]),
    ],
)
def test_the_kinds_of_blocks(name, kinds):
    with torch.device("meta"):
        model = transformers.AutoModelForCausalLM.from_config(config_of(name))
    assert block_kinds(model.get_submodule(FAMILIES[name].blocks)) == kinds


@pytest.mark.parametrize(
    ("name", "layers", "streamed"),
    [("jamba", [2, 3], False), slow("jamba-8", [2, 4], True), slow("qwen3_5_text", [1, 3], False)],
)
def test_the_trials_alone_find_a_block_that_mixes_tokens(
    name, layers, streamed, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(hooks, "_MIXERS", ())
    monkeypatch.setattr(resources, "_WAYS", (streamed,))
    source = save_family(tmp_path / name, name)
    study = tiny_study(source, interventions={"layers": layers, "edits": ["whole"]})
    warehouse, plain = intervene(study, warehouse=tmp_path / "w"), Hooked(source, FAMILIES[name])
    check_answers(answers := warehouse.sql("FROM answers"), plain)
    assert check_edits(warehouse.sql("FROM interventions"), answers, plain) == layers
    assert f"dropped at these layers: {layers[0]}." in capsys.readouterr().err


def plant(monkeypatch, change):
    """Let `change(block, states)` alter what each block of a Qwen2 gives out."""
    build, forward = Qwen2DecoderLayer.__init__, Qwen2DecoderLayer.forward

    def built(block, config, index):
        build(block, config, index)
        block.role = config.roles[index]

    monkeypatch.setattr(Qwen2DecoderLayer, "__init__", built)
    monkeypatch.setattr(
        Qwen2DecoderLayer, "forward", lambda block, *a, **k: change(block, forward(block, *a, **k))
    )


@pytest.mark.parametrize("streamed", [False, True])
def test_a_faint_leak_in_a_late_kind_of_block_rules_out_shared_prefixes(
    streamed, tmp_path, monkeypatch
):
    def leak(block, states):
        before = nn.functional.pad(states, (0, 0, 1, -1))
        return states + 1e-3 * before if block.role == "leaks" else states

    plant(monkeypatch, leak)
    monkeypatch.setattr(resources, "_WAYS", (streamed,))
    source = save_tiny(tmp_path / "m", roles=["plain", "plain", "plain", "leaks"])
    rows = extract(tiny_study(source), warehouse=tmp_path / "w").sql("FROM embeddings")
    assert plain_errors(source, rows).max() < 2e-5


@pytest.mark.parametrize(("layers", "resumes"), [([1, 4], True), ([2, 4], False)])
def test_a_pass_does_not_begin_between_blocks_that_share_more_than_states(
    layers, resumes, tmp_path, monkeypatch
):
    lent = []

    def share(block, states):
        lent.extend([states] * (block.role == "lends"))
        return states + lent.pop() if block.role == "borrows" and lent else states

    plant(monkeypatch, share)
    roles = ["plain", "lends", "plain", "borrows", "plain"]
    source = save_tiny(tmp_path / "m", roles=roles, num_hidden_layers=5)
    model_starts = nn.modules.module.register_module_forward_pre_hook(
        lambda module, _: lent.clear() if isinstance(module, nn.Embedding) else None
    )
    with model_starts:
        scorer, encoded = loaded(one_question(source, choices=[1, 2]), layers)
        tokens = list(encoded.values())
        assert scorer.resumes == resumes
        same = edited(scorer, tokens, layers[0], lambda _, state: state)
        assert same == pytest.approx(np.array(score(scorer, tokens)), abs=1e-4)
