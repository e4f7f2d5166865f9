"""Each setting that is accepted, against peft's model as the training left it."""

import dataclasses
import json

import peft
import pytest
import torch
import transformers
from peft.tuners.lora import config as lora_configs

from numgeom.pipeline import InputError, Study
from numgeom.pipeline.models import adapter_settings, adapters, kernels, resources
from numgeom.pipeline.models.inspection import check_weights, inspect_model
from numgeom.pipeline.models.loading import load_weights
from numgeom.pipeline.models.sources import resolve_weights
from tests.pipeline.models.families import save_family
from tests.pipeline.models.test_adapters import CASES as WHOLE_RUNS
from tests.pipeline.models.test_adapters import PRODUCTS, changed, lora_with, save_adapter
from tests.support import slow

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
SOME = {"target_modules": PRODUCTS, "layers_to_transform": [1, 2], "layers_pattern": "layers"}
STARTS = [start for start in adapter_settings.STARTS if start not in (True, None)]
CASES = {
    "parameters": (
        "qwen2",
        lora_with(target_modules=[], target_parameters=["q_proj.weight", "down_proj.weight"]),
    ),
    "transposed parameters": (
        "gpt2",
        lora_with(target_modules=[], target_parameters=["attn.c_proj.weight"]),
    ),
    "places": (
        "qwen2",
        lora_with(
            **SOME,
            exclude_modules=["layers.2.self_attn.q_proj"],
            rank_pattern={"down_proj": 4},
            **{"lora_alpha": 3, "lora_bias": True, "lora_dropout": 0.5, "use_qalora": True},
        ),
    ),
    "tokens": ("qwen2", lora_with(trainable_token_indices=[5, 7])),
    "tied tokens": ("qwen3", lora_with(trainable_token_indices=[5, 7], ensure_weight_tying=True)),
    "tied": ("qwen3", lora_with(modules_to_save=["embed_tokens"], ensure_weight_tying=True)),
    **{
        str(start): ("qwen2", lora_with(init_lora_weights=start))
        for start in (*STARTS, *adapter_settings.REWRITING_STARTS)
    },
    "kasa": ("qwen2", lora_with(kasa_config=lora_configs.KasaConfig())),
    "velora": ("qwen2", lora_with(velora_config=lora_configs.VeloraConfig(num_groups=4))),
    "monteclora": ("qwen2", lora_with(monteclora_config=lora_configs.MontecloraConfig())),
    "blocks": (
        "qwen2",
        lora_with(use_bdlora=lora_configs.BdLoraConfig(["down_proj"], ["q_proj"], 2)),
    ),
    "adalora": ("qwen2", peft.AdaLoraConfig(**SOME, init_r=3, target_r=2, total_step=9)),
    "loha": ("qwen2", peft.LoHaConfig(**SOME, alpha=3, rank_dropout=0.5, module_dropout=0.5)),
    "lokr": ("qwen2", peft.LoKrConfig(**SOME, r=1, decompose_both=True, decompose_factor=4)),
    "oft": (
        "qwen2",
        peft.OFTConfig(**SOME, oft_block_size=8, block_share=True, num_cayley_neumann_terms=3),
    ),
    "coft": (
        "qwen2",
        peft.OFTConfig(**SOME, oft_block_size=8, coft=True, eps=0.5, use_cayley_neumann=False),
    ),
    "vera": ("qwen2", peft.VeraConfig(**SOME, r=4, projection_prng_key=3, save_projection=False)),
}
REWRITING = ("pissa", "olora", "kasa")
IDS = torch.tensor([[5, 6, 7, 30, 5]])


@pytest.fixture(scope="module")
def bases(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bases")
    return lambda name: (
        folder / name if (folder / name).is_dir() else save_family(folder / name, name)
    )


@pytest.fixture(scope="module")
def lora(bases):
    return save_adapter(bases("qwen2").parent / "lora", bases("qwen2"))


def inspected(folder):
    (spec,) = Study(models=[folder])._models
    weights = resolve_weights(spec, [])
    return spec, check_weights(spec, weights, inspect_model(spec, weights, answering=True))


@pytest.mark.parametrize("case", [c if c in ("parameters", "kasa") else slow(c) for c in CASES])
@torch.no_grad()
def test_a_saved_adapter_gives_what_the_trained_one_gave(case, bases, tmp_path, monkeypatch):
    family, config = CASES[case]
    model = transformers.AutoModelForCausalLM.from_pretrained(bases(family))
    untrained = model(IDS).logits
    torch.manual_seed(0)
    model = peft.get_peft_model(model, config)
    for parameter in model.parameters():
        if parameter.requires_grad:
            parameter += 0.2 * torch.randn_like(parameter)
    model.eval().save_pretrained(tmp_path / "tuned")
    expected = model(IDS).logits
    assert (expected - untrained).abs().max() > 0.01

    # On any processor, take the kernel that only some would choose.
    monkeypatch.setattr(kernels, "_onednn_serves", torch.backends.mkldnn.is_available)
    spec, architecture = inspected(tmp_path / "tuned")
    sizes = {"dtype": "float32", "rows": 1, "layers": 1, "max_memory": None}
    for streamed in (False, True):
        monkeypatch.setattr(resources, "_WAYS", (streamed,))
        if streamed and case in REWRITING:
            with pytest.raises(InputError, match="rewrites the base's weights"):
                resources.plan_budget(spec, architecture, **sizes)
            continue
        budget = resources.plan_budget(spec, architecture, **sizes)
        ours = load_weights(spec, architecture, budget)(IDS.to(budget.device)).logits
        torch.testing.assert_close(ours.cpu(), expected, atol=1e-4, rtol=1e-4)


def test_each_accepted_setting_is_changed_in_some_case():
    varied = set()
    for _, config, *_ in (*CASES.values(), *WHOLE_RUNS.values()):
        for field in dataclasses.fields(config):
            value = getattr(config, field.name)
            varied |= {field.name} if value != field.default and value != {} else set()
    assert adapter_settings.TESTED - varied == set()


@pytest.mark.parametrize("kind", adapter_settings.KINDS)
def test_the_defaults_of_each_kind_are_accepted(kind, tmp_path):
    needed = {"total_step": 9} if kind == "ADALORA" else {}
    peft.PEFT_TYPE_TO_CONFIG_MAPPING[kind](**needed).save_pretrained(tmp_path)
    saved = json.loads((tmp_path / "adapter_config.json").read_text())
    adapter_settings.check_settings("a", saved)
    known = adapter_settings.TESTED | adapter_settings.INERT | set(adapter_settings._EFFECTS)
    assert set(saved) <= known


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        *(
            ({"init_lora_weights": start}, f"init_lora_weights = '{start}'")
            for start in ("pissa_niter_4", "lora_ga", "corda", "astra", "loftq", "later")
        ),
        ({"use_later": True, "later_config": {"k": 0}}, "(?s)use_later: .*later_config: "),
        ({"later_scale": 0.5}, "later_scale: numgeom does not know"),
        ({"megatron_config": {"k": 1}}, "megatron_config"),
        ({"enable_lora": [True, False, True]}, "enable_lora"),
        ({"peft_type": "OFT"}, "changed OFT's formula"),
        (
            {
                "peft_type": "OFT",
                "oft_block_size": 8,
                "use_cayley_neumann": True,
                "peft_version": None,
            },
            "changed OFT's formula",
        ),
    ],
)
def test_another_setting_is_refused_by_name_before_any_weights(settings, named, lora, tmp_path):
    with pytest.raises(InputError, match=named):
        inspected(changed(lora, tmp_path / "a", **settings))


def test_settings_that_are_off_or_left_over_are_accepted(lora, tmp_path):
    later = {
        "use_later": False,
        "later_config": None,
        "later_pattern": {},
        "peft_version": "0.30.0",
    }
    earlier = {"enable_lora": None, "merge_weights": True}
    converted = {"lora_ga_config": {"scale": "stable"}, "corda_config": {"corda_method": "ipm"}}
    _, architecture = inspected(changed(lora, tmp_path / "a", **later, **earlier, **converted))
    assert architecture.unstreamable is None


def test_a_peft_whose_settings_were_not_tested_is_refused(lora, monkeypatch):
    monkeypatch.setattr(adapters, "version", lambda _: "0.17.1")
    with pytest.raises(InputError, match=r"pip install 'peft==0\.22\.\*'"):
        inspected(lora)
