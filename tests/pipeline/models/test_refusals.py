"""Models that cannot be used get a clear error, and leave nothing behind."""

import json
import shutil
from types import SimpleNamespace

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from numgeom.pipeline import InputError, extract
from numgeom.pipeline.runs import driver
from tests.support import small_study, snapshot
from tests.tiny_models import save_tiny


@pytest.fixture
def model(qwen, tmp_path):
    return shutil.copytree(qwen, tmp_path / "qwen")


def edit_config(folder, **changes):
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps({**config, **changes}))


def poison(folder):
    for shard in folder.glob("*.safetensors"):
        tensors = load_file(shard)
        tensors = {
            k: v * torch.inf if "layers.2.mlp" in k else v.clone() for k, v in tensors.items()
        }
        save_file(tensors, shard, {"format": "pt"})


def refused(model, message, **options):
    with pytest.raises(InputError, match=message):
        extract(small_study(model), warehouse=model.parent / "warehouse", **options)
    assert not (model.parent / "warehouse").exists()


def test_more_blocks_than_weights(model):
    edit_config(model, num_hidden_layers=5, layer_types=["full_attention"] * 5)
    refused(model, r"lacks weights.*layers\.4")


def test_only_the_pooler_may_be_missing(tmp_path):
    source = save_tiny(tmp_path / "bert", "bert")
    transformers.BertModel.from_pretrained(source, add_pooling_layer=False).save_pretrained(source)
    assert extract(small_study(source), warehouse=tmp_path / "w").sql("FROM models").height == 1


def test_no_tokenizer_files(model):
    for file in model.glob("tokenizer*"):
        file.unlink()
    refused(model, "no (usable )?tokenizer")


def test_a_tokenizer_without_offsets(tmp_path):
    source = save_tiny(tmp_path / "byt5", "t5")
    (source / "tokenizer.json").unlink()
    transformers.ByT5Tokenizer().save_pretrained(source)
    refused(source, "no character offsets")


def test_remote_code_runs_only_when_the_study_allows_it(model, tmp_path, monkeypatch):
    monkeypatch.setattr(
        transformers.dynamic_module_utils, "HF_MODULES_CACHE", str(tmp_path / "code")
    )
    (model / "own.py").write_text(
        "import transformers\n"
        f"open({str(tmp_path / 'ran')!r}, 'w').close()\n"
        "class OwnConfig(transformers.Qwen2Config):\n    model_type = 'own'\n"
        "class OwnModel(transformers.Qwen2Model):\n    config_class = OwnConfig\n"
    )
    edit_config(
        model,
        model_type="own",
        auto_map={"AutoConfig": "own.OwnConfig", "AutoModel": "own.OwnModel"},
    )
    refused(model, "trust_remote_code = true")
    assert not (tmp_path / "ran").exists()
    trusted = small_study({"source": model, "trust_remote_code": True})
    assert extract(trusted, warehouse=tmp_path / "w").sql("FROM embeddings").height == 360


def test_a_truncated_shard(model):
    shard = next(model.glob("*.safetensors"))
    shard.write_bytes(shard.read_bytes()[:-100])
    refused(model, "cannot be loaded")


def test_a_missing_shard(model):
    next(model.glob("*.safetensors")).unlink()
    refused(model, "shards")


def test_values_that_are_not_finite_replace_nothing(model, small):
    poison(model)
    before = snapshot(small)
    with pytest.raises(InputError, match="not finite.*layer 3"):
        extract(small_study(model), warehouse=small, replace=True)
    assert snapshot(small) == before


def test_a_layer_past_the_last(qwen, tmp_path):
    with pytest.raises(InputError, match="no layer 5.*0 to 4"):
        extract(small_study(qwen, layers=[2, 5]), warehouse=tmp_path / "w")


def test_all_tokenizers_are_checked_before_any_weights_load(qwen, tmp_path, monkeypatch):
    monkeypatch.setattr(driver, "load_weights", lambda *_: pytest.fail("weights were loaded"))
    short = save_tiny(tmp_path / "short", "bert", max_position_embeddings=8)
    with pytest.raises(InputError, match="short cannot read"):
        extract(small_study(qwen, short), warehouse=tmp_path / "w")
    assert not (tmp_path / "w").exists()


def test_too_little_memory_or_disk_is_refused_early(model, monkeypatch):
    refused(model, "even one block at a time", max_memory="100MB")
    refused(model, "not a size", max_memory="lots")
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    refused(model, "free, and needs")
