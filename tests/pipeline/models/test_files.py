"""Models as people save them, and the dry run that looks at them."""

import io
import json
import shutil

import pytest
import sentencepiece
import torch
import transformers
from safetensors.torch import load_file, save_file

from numgeom.pipeline import InputError, Study, ask, extract
from numgeom.pipeline.models import resources
from numgeom.pipeline.runs import driver
from tests.pipeline.models.families import save_family
from tests.pipeline.models.oracle import tiny_study
from tests.support import assert_same_rows, plain_rows, small_study
from tests.tiny_models import plain_errors, save_tiny


@pytest.fixture
def model(qwen, tmp_path):
    return shutil.copytree(qwen, tmp_path / "qwen")


@pytest.fixture
def no_weights(monkeypatch):
    monkeypatch.setattr(driver, "fetch_weights", lambda *_: pytest.fail("weights were fetched"))


def take_tensors(folder):
    tensors = {}
    for file in folder.glob("model*"):
        if file.suffix == ".safetensors":
            tensors |= {name: tensor.clone() for name, tensor in load_file(file).items()}
        file.unlink()
    return tensors


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new", "way"),
    [
        ("", "_orig_mod.", "held"),
        ("", "module._orig_mod.", "streamed"),
        (".mlp.", "._orig_mod.mlp.", "held"),
        ("", "student.", "pickled"),
    ],
)
def test_a_wrappers_prefix_is_taken_off(old, new, way, model, small, tmp_path, monkeypatch):
    tensors = {name.replace(old, new, 1): tensor for name, tensor in take_tensors(model).items()}
    if way == "pickled":
        torch.save(tensors, model / "pytorch_model.bin")
    else:
        save_file(tensors, model / "model.safetensors")
    monkeypatch.setattr(resources, "_WAYS", (way == "streamed",))
    extract(small_study(model), warehouse=tmp_path / "w")
    assert_same_rows(plain_rows(tmp_path / "w"), plain_rows(small))


def test_a_pickle_that_must_be_streamed_is_refused_early(model, no_weights, monkeypatch, tmp_path):
    torch.save(take_tensors(model), model / "pytorch_model.bin")
    monkeypatch.setattr(resources, "_WAYS", (True,))
    with pytest.raises(InputError, match="cannot be streamed, as its weights are not.*safetensors"):
        extract(small_study(model), warehouse=tmp_path / "w")


def test_a_tokenizers_dropout_is_switched_off(model, small, tmp_path):
    content = json.loads((model / "tokenizer.json").read_text())
    content["model"]["dropout"] = 0.5
    (model / "tokenizer.json").write_text(json.dumps(content))
    extract(small_study(model), warehouse=tmp_path / "w")
    assert_same_rows(plain_rows(tmp_path / "w"), plain_rows(small))


@pytest.mark.parametrize(("command", "word"), [(extract, "know"), (ask, "before"), (ask, "3")])
def test_a_token_with_no_embedding_is_named(command, word, model, no_weights, tmp_path):
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    word = " 3" if word == "3" else word
    tokenizer.add_tokens(["filler", transformers.AddedToken(word)])
    tokenizer.save_pretrained(model)
    with pytest.raises(InputError, match=f"token '{word}', for which the model has no embedding"):
        command(tiny_study(model), warehouse=tmp_path / "w")


def test_a_sentencepiece_model_alone_is_a_tokenizer(tmp_path):
    source, pieces = save_family(tmp_path / "deberta", "deberta-v2"), io.BytesIO()
    for file in source.glob("tokenizer*"):
        file.unlink()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(Study("default", corpus=False).stimuli()["text"]),
        **{"model_writer": pieces, "vocab_size": 150, "minloglevel": 2, "num_threads": 1},
        **{"pad_id": 0, "bos_id": 1, "eos_id": 2, "unk_id": 3, "character_coverage": 1.0},
        **{"pad_piece": "[PAD]", "bos_piece": "[CLS]", "eos_piece": "[SEP]", "unk_piece": "[UNK]"},
    )
    (source / "spm.model").write_bytes(pieces.getvalue())
    rows = extract(tiny_study(source), warehouse=tmp_path / "w").sql("FROM embeddings")
    assert plain_errors(source, rows).max() < 1e-4


def test_layers_of_another_width_are_left_out_or_refused(tmp_path, capsys):
    source = save_tiny(tmp_path / "opt", "opt", word_embed_proj_dim=16)
    with pytest.raises(InputError, match="at layer 4, opt does not keep.*from: 0, 1, 2, 3"):
        extract(tiny_study(source, layers=[1, 4]), warehouse=tmp_path / "w")
    for expected in ("at these layers, which are left out: 4.", "nothing to do"):
        extract(tiny_study(source), warehouse=tmp_path / "w")
        assert expected in capsys.readouterr().err


def test_the_dry_run_says_what_each_command_would_do(qwen, no_weights, numgeom, tmp_path):
    (tmp_path / "s.toml").write_text('extends = "default"\ncorpus = false\nquestions = ["next"]')
    done = numgeom("stimuli", "s.toml", "--model", qwen, "--output-format", "json")
    assert done.code == 0, done.err
    assert len(json.loads(done.out)) == 990
    for words in (
        "qwen can be streamed",
        "for example: 'Week [nine] is over, so bring on week ___.', with the answer ten.",
        "qwen can be asked as a causal model, and edited",
        "numgeom extract: qwen: 990 sentences at 5 layers, in float32",
        "numgeom ask: qwen: ",
        "prompts, edited at 4 layers",
        "numgeom run: qwen: 990 sentences at 5 layers and 144 prompts, edited at 4 layers",
    ):
        assert words in done.err
    assert [path.name for path in tmp_path.iterdir()] == ["s.toml"]


def test_the_dry_run_says_what_would_not_work(no_weights, numgeom, tmp_path):
    (tmp_path / "s.csv").write_text("task,number,text\nt,1,I own [1]\nt,2,I own [2]\n")
    source = save_tiny(tmp_path / "albert", "albert")
    options = ("stimuli", "--stimuli", "s.csv", "--model", source)
    done = numgeom(*options, "--max-memory", "100MB")
    assert done.code == 0 and "I own [2]" in done.out
    assert "cannot be streamed, as its blocks are not separate" in done.err
    assert "cannot be asked, as its checkpoint has no trained head" in done.err
    assert "numgeom extract would stop here: albert does not fit in memory" in done.err
    save_file(
        {"other": torch.ones(1)} | dict([take_tensors(source).popitem()]),
        source / "model.safetensors",
    )
    done = numgeom(*options)
    assert done.code == 2 and "lacks weights" in done.err and "unused: other" in done.err
