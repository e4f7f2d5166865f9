"""Adapters, against peft's own model run with plain hooks."""

import json
import shutil
import sys
from pathlib import Path

import peft
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from numgeom.pipeline import InputError, extract, intervene
from numgeom.pipeline.models import resources
from tests.pipeline.models.families import FAMILIES, VOCABULARY, Hooked, save_family
from tests.pipeline.models.oracle import check_answers, check_edits, check_vectors, tiny_study
from tests.support import draw_few_figures, words_of

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
PRODUCTS = ["q_proj", "down_proj"]


def save_adapter(folder, base, config=None, auto="AutoModelForCausalLM", seed=0, tokens=None):
    model = getattr(transformers, auto).from_pretrained(base)
    torch.manual_seed(seed)
    if tokens:
        model.resize_token_embeddings(tokens)
    model = peft.get_peft_model(model, config or peft.LoraConfig(r=2, target_modules=PRODUCTS))
    with torch.no_grad():
        for parameter in model.parameters():
            if parameter.requires_grad:
                parameter += 0.1 * torch.randn_like(parameter)
    model.save_pretrained(folder)
    return folder


def oracle(base, adapter, family="qwen2", tokens=None, on_body=False):
    def attach(model):
        if tokens:
            model.resize_token_embeddings(tokens)
        wrapped = peft.PeftModel.from_pretrained(model.base_model if on_body else model, adapter)
        return model if on_body else wrapped

    return Hooked(base, FAMILIES[family], attach)


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return save_family(tmp_path_factory.mktemp("models") / "base", "qwen2")


@pytest.fixture(scope="module")
def lora(base):
    return save_adapter(base.parent / "lora", base)


def lora_with(**settings):
    return peft.LoraConfig(**{"r": 2, "target_modules": PRODUCTS, **settings})


CASES = {
    "lora": ("qwen2", lora_with(target_modules="all-linear", task_type="CAUSAL_LM"), {}),
    "dora": ("qwen2", lora_with(use_dora=True, use_rslora=True, bias="all"), {}),
    "patterns": (
        "qwen2",
        lora_with(
            target_modules=r"model\.layers\.[13]\.self_attn\.v_proj",
            alpha_pattern={"model.layers.1.self_attn.v_proj": 40},
        ),
        {},
    ),
    "tied embedding": ("qwen3", lora_with(target_modules=["embed_tokens", "v_proj"]), {}),
    "more tokens": (
        "qwen2",
        lora_with(modules_to_save=["embed_tokens", "lm_head", "input_layernorm"]),
        {"tokens": VOCABULARY + 8},
    ),
    "no head": ("qwen2", lora_with(), {"auto": "AutoModel"}),
    "transposed": ("gpt2", lora_with(target_modules=["c_attn"], fan_in_fan_out=True), {}),
    "masked": ("bert", lora_with(target_modules=["dense"]), {"auto": "AutoModelForMaskedLM"}),
    "multimodal": ("gemma3", lora_with(), {}),
    "experts": ("qwen3_moe", lora_with(target_parameters=["mlp.experts.down_proj"]), {}),
    "pissa": ("qwen2", lora_with(init_lora_weights="pissa"), {}),
    "adalora": ("qwen2", peft.AdaLoraConfig(target_modules=PRODUCTS, total_step=9), {}),
    "ia3": (
        "qwen2",
        peft.IA3Config(target_modules=PRODUCTS, feedforward_modules=["down_proj"]),
        {},
    ),
    "loha": ("qwen2", peft.LoHaConfig(target_modules=PRODUCTS), {}),
    "lokr": ("qwen2", peft.LoKrConfig(target_modules=PRODUCTS), {}),
    "oft": ("qwen2", peft.OFTConfig(target_modules=PRODUCTS, oft_block_size=8), {}),
    "vera": ("qwen2", peft.VeraConfig(target_modules=PRODUCTS, r=4), {}),
    "norms": ("qwen2", peft.LNTuningConfig(target_modules=["input_layernorm"]), {}),
}


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_an_adapter_runs_on_its_base(case, tmp_path, monkeypatch, capsys):
    family, config, options = CASES[case]
    base = save_family(tmp_path / "base", family)
    adapter = save_adapter(tmp_path / "tuned", base, config, **options)
    plain = oracle(base, adapter, family, options.get("tokens"), case == "no head")
    ids = [5, 6, 7]
    assert not torch.allclose(plain.layers(ids)[4], Hooked(base, FAMILIES[family]).layers(ids)[4])
    for streamed in (False, True):
        monkeypatch.setattr(resources, "_WAYS", (streamed,))
        study, folder = tiny_study(adapter), tmp_path / str(streamed)
        if streamed and case == "pissa":
            with pytest.raises(InputError, match="rewrites the base's weights"):
                extract(study, warehouse=folder)
            continue
        warehouse = extract(study, warehouse=folder)
        assert check_vectors(warehouse.sql("FROM embeddings"), plain) == [0, 1, 2, 3, 4]
        if config.peft_type == "LORA" or not streamed:
            answers = intervene(study, warehouse=folder).sql("FROM answers")
            check_answers(answers, plain)
            check_edits(warehouse.sql("FROM interventions"), answers, plain)
    assert case != "lora" or "would change" not in capsys.readouterr().err


@pytest.mark.slow
@pytest.mark.parametrize(
    ("family", "auto", "task", "module"),
    [
        ("t5", "Seq2SeqLM", "SEQ_2_SEQ_LM", "v"),
        ("bert", "SequenceClassification", "SEQ_CLS", "dense"),
    ],
)
def test_an_adapter_trained_under_another_head_gives_its_vectors(
    family, auto, task, module, tmp_path
):
    base, config = save_family(tmp_path / "base", family), lora_with(target_modules=[module])
    config.task_type = task
    adapter = save_adapter(tmp_path / "tuned", base, config, f"AutoModelFor{auto}")
    trained = FAMILIES[family]._replace(saved_as=auto)
    plain = Hooked(base, trained, lambda model: peft.PeftModel.from_pretrained(model, adapter))
    rows = extract(tiny_study(adapter), warehouse=tmp_path / "w").sql("FROM embeddings")
    assert check_vectors(rows, plain) == [0, 1, 2, 3, 4]


@pytest.mark.slow
def test_the_base_and_the_adapter_are_both_in_the_identity(base, tmp_path, capsys):
    own = shutil.copytree(base, tmp_path / "own")
    study = tiny_study(save_adapter(tmp_path / "tuned", own), own, layers=[1])
    models = extract(study, warehouse=tmp_path / "w").sql("FROM models ORDER BY model")
    assert models["base"].to_list() == [None, "own"]
    assert models["revision"].n_unique() == 1
    assert models["adapter"][0] is None and models["adapter"][1].startswith("sha256:")
    capsys.readouterr()
    extract(study, warehouse=tmp_path / "w")
    assert capsys.readouterr().err.count("nothing to do") == 2
    save_adapter(tmp_path / "tuned", own, seed=1)
    with pytest.raises(InputError, match="tuned: adapter was sha256"):
        extract(study, warehouse=tmp_path / "w")
    (own / "config.json").write_text((own / "config.json").read_text() + " ")
    with pytest.raises(InputError, match="tuned: weights was sha256"):
        extract(study, warehouse=tmp_path / "w")


@pytest.mark.slow
def test_the_report_and_the_card_name_an_adapter_and_its_base(base, lora, numgeom, monkeypatch):
    draw_few_figures(monkeypatch)
    warehouse = extract(tiny_study(lora, layers=[1]), warehouse="w")
    ((adapter, revision),) = warehouse.sql("SELECT adapter, revision FROM models").rows()
    assert numgeom("analyze", "--warehouse", "w").code == 0
    assert numgeom("export", "copy", "--warehouse", "w").code == 0
    own, its_base = (h.replace("sha256:", "SHA-256 fingerprint ") for h in (adapter, revision))
    said = f"adapter: folder with the {own} on {base.name} weights: folder with the {its_base}"
    assert said in words_of(warehouse.path)
    card = Path("copy/README.md").read_text(encoding="utf-8")
    assert f"an adapter on {base.name} | {revision} (base), {adapter} (adapter)" in card


def test_weights_beside_an_adapter_are_run_only_as_the_study_says(base, lora, tmp_path):
    both = shutil.copytree(lora, shutil.copytree(base, tmp_path / "both"), dirs_exist_ok=True)
    with pytest.raises(InputError, match="both a model's weights and an adapter"):
        extract(tiny_study(both), warehouse=tmp_path / "w")
    entries = [
        {"source": both, "name": "ignored", "adapter": False},
        {"source": both, "name": "applied", "base": both},
    ]
    rows = extract(tiny_study(*entries), warehouse=tmp_path / "w").sql("FROM embeddings")
    check_vectors(rows.filter(model="ignored"), Hooked(base, FAMILIES["qwen2"]))
    check_vectors(rows.filter(model="applied"), oracle(base, lora))


def changed(lora, folder, **settings):
    file = shutil.copytree(lora, folder) / "adapter_config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | settings))
    return folder


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"base_model_name_or_path": "/scratch/gone"}, "/scratch/gone, which is not here.*`base`"),
        ({"base_model_name_or_path": None}, "names no base"),
        ({"peft_type": "PROMPT_TUNING"}, "of the kind PROMPT_TUNING"),
        ({"alora_invocation_tokens": [3]}, "only after certain tokens"),
        ({"target_modules": ["q_proj"]}, "does not fit its base.*down_proj"),
        ({"target_modules": [*PRODUCTS, "v_proj"]}, "does not fit its base.*v_proj"),
    ],
)
def test_an_adapter_that_cannot_be_run_whole_is_refused(settings, message, lora, tmp_path):
    with pytest.raises(InputError, match=message):
        extract(tiny_study(changed(lora, tmp_path / "a", **settings)), warehouse=tmp_path / "w")
    assert not (tmp_path / "w").exists()


def test_a_base_is_found_from_where_the_training_ran(base, lora, tmp_path):
    shutil.copytree(base, tmp_path / "start")
    adapter = changed(lora, tmp_path / "out/tuned", base_model_name_or_path="./start")
    warehouse = extract(tiny_study(adapter, layers=[4]), warehouse=tmp_path / "w")
    check_vectors(warehouse.sql("FROM embeddings"), oracle(base, lora))


def test_without_peft_the_message_says_what_to_install(lora, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "peft", None)
    with pytest.raises(InputError, match="`peft` extra"):
        extract(tiny_study(lora), warehouse=tmp_path)


@pytest.mark.parametrize("tensor", ["lora_A", "gate"])
def test_unused_tensors_in_a_block_are_refused_or_named(tensor, base, tmp_path, capsys):
    model = shutil.copytree(base, tmp_path / "model")
    file, name = next(model.glob("*.safetensors")), f"model.layers.1.mlp.up_proj.{tensor}"
    save_file({k: v.clone() for k, v in load_file(file).items()} | {name: torch.ones(2)}, file)
    if tensor == "lora_A":
        with pytest.raises(InputError, match=f"would be ignored: {name}"):
            extract(tiny_study(model), warehouse=tmp_path / "w")
    else:
        extract(tiny_study(model), warehouse=tmp_path / "w")
        assert capsys.readouterr().err.count(f"no result reflects: {name}") == 1
