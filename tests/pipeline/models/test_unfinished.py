"""Folders without a whole model: checkpoints that are being saved, and wrapping folders."""

import shutil

import pytest
import torch

from numgeom.pipeline import InputError, Study, extract
from tests.pipeline.models.oracle import tiny_study
from tests.pipeline.models.test_files import take_tensors


@pytest.fixture
def run(qwen, tmp_path):
    for step in (100, 200):
        shutil.copytree(qwen, tmp_path / "run" / f"checkpoint-{step}")
    return tmp_path / "run"


def remove(pattern):
    return lambda folder: [file.unlink() for file in list(folder.glob(pattern))]


def cut(pattern, share):
    def spoil(folder):
        content = (file := max(folder.glob(pattern))).read_bytes()
        file.write_bytes(content[: int(share * len(content))])

    return spoil


def pickle(folder, **options):
    torch.save(take_tensors(folder), folder / "pytorch_model.bin", **options)


def as_adapter(folder):
    max(folder.glob("*.safetensors")).rename(folder / "adapter_model.safetensors")
    remove("model*")(folder)


def names(*models):
    return [spec.name for spec in Study(models=list(models))._models]


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (remove("*"), "no weights"),
        (remove("model*"), "no weights"),
        (remove("config.json"), "no config.json"),
        (remove("model-00002*"), "lacks a shard"),
        (remove("*.index.json"), "or their index"),
        (remove("tokenizer.json"), "no tokenizer"),
        (as_adapter, "no adapter_config.json"),
        *((cut("*.safetensors", share), "safetensors is cut short") for share in (0, 0.001, 0.99)),
        (cut("*.index.json", 0.5), "index of its weights is cut short"),
        (cut("config.json", 0), "config.json is cut short"),
        (cut("tokenizer.json", 0.5), "tokenizer.json is cut short"),
        (lambda folder: (pickle(folder), cut("*.bin", 0.9)(folder)), "bin is cut short"),
    ],
)
def test_an_unfinished_checkpoint_is_left_out(spoil, reason, run):
    spoil(run / "checkpoint-200")
    for entry in (run, f"{run}@checkpoint-*"):
        (spec,) = Study(models=[entry])._models
        ((name, why),) = spec.unfinished
        assert (spec.name, name) == ("run@checkpoint-100", "checkpoint-200") and reason in why
    assert len(names({"source": run, "revision": ["checkpoint-100", "checkpoint-200"]})) == 2


@pytest.mark.parametrize("zipped", [True, False])
def test_a_whole_pickle_is_finished(zipped, run):
    pickle(run / "checkpoint-200", _use_new_zipfile_serialization=zipped)
    assert names(run) == ["run@checkpoint-100", "run@checkpoint-200"]


def test_steps_and_the_twin_keep_to_the_finished_checkpoints(run):
    remove("model*")(run / "checkpoint-100")
    specs = Study(models=[{"source": run, "step": [1, 2], "twin_seed": 0}])._models
    assert [(s.revision, s.step) for s in specs] == [
        ("checkpoint-200", 2),
        ("checkpoint-200", None),
    ]


def test_the_others_are_stored_and_it_follows_once_it_is_saved(run, qwen, tmp_path, capsys):
    remove("model*")(last := run / "checkpoint-200")
    warehouse = extract(tiny_study(run, layers=[1]), warehouse=tmp_path / "w")
    assert capsys.readouterr().err.count("checkpoint-200 is left out as unfinished") == 1
    assert warehouse.sql("SELECT step FROM models").rows() == [(100,)]
    with pytest.raises(InputError, match="checkpoint-200 is unfinished, as it has no weights"):
        extract(tiny_study(last), warehouse=tmp_path / "other")
    shutil.copytree(qwen, last, dirs_exist_ok=True)
    warehouse = extract(tiny_study(run, layers=[1]), warehouse=tmp_path / "w")
    assert warehouse.sql("SELECT step FROM models ORDER BY 1").rows() == [(100,), (200,)]


@pytest.mark.parametrize("inner", ["0_Transformer", "snapshots/abc", "[best] one"])
def test_a_model_further_down_is_named(inner, qwen, tmp_path):
    shutil.copytree(qwen, tmp_path / "outer" / inner)
    (tmp_path / "outer/1_Pooling").mkdir()
    (tmp_path / "outer/config.json").write_text('{"__version__": "1.0.2"}')
    with pytest.raises(InputError) as refusal:
        extract(tiny_study(tmp_path / "outer"), warehouse=tmp_path / "w")
    assert f"as in '{tmp_path / 'outer' / inner}'." in str(refusal.value)
