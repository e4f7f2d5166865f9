"""Tiny random models of many architectures, and what plain hooks read from them."""

import re
from typing import NamedTuple

import torch
import transformers

from tests.plain_answers import PlainModel
from tests.tiny_models import digit_splitting_tokenizer

VOCABULARY = 640
CAUSAL, MASKED, PAIRED, VISUAL = "CausalLM", "MaskedLM", "Seq2SeqLM", "ImageTextToText"


class Family(NamedTuple):
    saved_as: str
    blocks: str  # where the modules are whose inputs are its layers
    trunk: str  # where the module is whose output is its last layer
    settings: dict


TOKENS = {"vocab_size": VOCABULARY, "bos_token_id": 0, "eos_token_id": 0, "pad_token_id": 0}
PLAIN = {"hidden_size": 32, "num_hidden_layers": 4, "initializer_range": 0.2, **TOKENS}
HEADS = {**PLAIN, "intermediate_size": 48, "num_attention_heads": 4}
ROTARY = {**HEADS, "num_key_value_heads": 2, "head_dim": 8}
WINDOW = {**ROTARY, "sliding_window": 3}
ALTERNATING = {**WINDOW, "layer_types": ["sliding_attention", "full_attention"] * 2}
ROUTED = {**ROTARY, "num_experts_per_tok": 2, "moe_intermediate_size": 16}
GPT = {"n_embd": 32, "n_layer": 4, "n_head": 4, "initializer_range": 0.2, **TOKENS}
T5 = {"d_model": 32, "d_ff": 48, "d_kv": 8, "num_layers": 4, "num_heads": 4, **TOKENS}
BART = {"d_model": 32, "encoder_layers": 4, "decoder_layers": 1, "init_std": 0.2, **TOKENS}
BART |= {f"{side}_attention_heads": 4 for side in ("encoder", "decoder")}
BART |= {f"{side}_ffn_dim": 48 for side in ("encoder", "decoder")}
# As many blocks as the text has, and larger ones.
VISION = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 4}
VISION |= {"num_attention_heads": 4, "image_size": 16, "patch_size": 8}
IMAGE = {"image_token_index": VOCABULARY - 1}


def encoder(name, blocks="encoder.layer", settings=HEADS, **more):
    return Family(MASKED, f"{name}.{blocks}", name, {**settings, **more})


def decoder(settings=ROTARY, trunk="model", blocks="layers", **more):
    return Family(CAUSAL, f"{trunk}.{blocks}", trunk, {**settings, **more})


def paired(trunk, blocks, settings):
    return Family(PAIRED, f"{trunk}.{blocks}", trunk, settings)


def visual(text, vision=VISION, **more):
    settings = {"text_config": text, "vision_config": vision, **more}
    return Family(VISUAL, "model.language_model.layers", "model.language_model", settings)


FAMILIES = {
    "bert": encoder("bert"),
    "roberta": encoder("roberta"),
    "distilbert": encoder(
        "distilbert", "transformer.layer", TOKENS, dim=32, n_layers=4, n_heads=4, hidden_dim=48
    ),
    "electra": encoder("electra", embedding_size=16),
    "deberta-v2": encoder("deberta", relative_attention=True, pos_att_type=["c2p", "p2c"]),
    "modernbert": encoder("model", "layers", local_attention=4, cls_token_id=0, sep_token_id=0),
    "albert": encoder("albert", "encoder.albert_layer_groups", embedding_size=16),
    "xlm": encoder("transformer", "attentions", TOKENS, emb_dim=32, n_layers=4, n_heads=4),
    "longformer": encoder("longformer", attention_window=4, sep_token_id=0),
    "xmod": encoder("roberta"),
    "xlnet": decoder(TOKENS, "transformer", "layer", d_model=32, n_layer=4, n_head=4, d_inner=48),
    "gpt2": decoder(GPT, "transformer", "h"),
    "gptj": decoder(GPT, "transformer", "h", rotary_dim=4),
    "gpt_neox": decoder(HEADS, "gpt_neox"),
    "opt": decoder(HEADS, "model.decoder", ffn_dim=48, word_embed_proj_dim=32, init_std=0.2),
    "opt-350m": decoder(
        HEADS, "model.decoder", ffn_dim=48, word_embed_proj_dim=16, do_layer_norm_before=False
    ),
    "bloom": decoder({**PLAIN, "n_head": 4}, "transformer", "h"),
    "falcon": decoder({**PLAIN, "num_attention_heads": 4}, "transformer", "h"),
    "llama": decoder(),
    "qwen2": decoder(),
    "qwen3": decoder(tie_word_embeddings=True),
    "phi3": decoder(),
    "olmo2": decoder(),
    "cohere": decoder(),
    "mistral": decoder(WINDOW),
    "gpt_neo": decoder(
        PLAIN,
        "transformer",
        "h",
        num_layers=4,
        num_heads=4,
        window_size=3,
        attention_types=[[["global", "local"], 2]],
    ),
    "gemma2": decoder(ALTERNATING, final_logit_softcapping=2.0),
    "gemma3_text": decoder(ALTERNATING),
    "gemma3n_text": decoder(
        ALTERNATING,
        vocab_size_per_layer_input=VOCABULARY,
        hidden_size_per_layer_input=8,
        num_kv_shared_layers=0,
        laurel_rank=4,
        activation_sparsity_pattern=[0.0] * 4,
    ),
    "mixtral": decoder(ROUTED, num_local_experts=4),
    "qwen3_moe": decoder(ROUTED, num_experts=12),
    "olmoe": decoder(ROUTED, num_experts=4, num_key_value_heads=4),
    "deepseek_v3": decoder(
        ROUTED,
        **{"num_key_value_heads": 4, "n_routed_experts": 4, "n_group": 2, "topk_group": 1},
        **{"first_k_dense_replace": 2, "kv_lora_rank": 8, "q_lora_rank": 8, "v_head_dim": 8},
        **{"qk_rope_head_dim": 8, "qk_nope_head_dim": 8},
    ),
    "gpt_oss": decoder(ALTERNATING, num_local_experts=4, num_experts_per_tok=2),
    "llama4_text": decoder(ROTARY, num_local_experts=4, intermediate_size_mlp=48),
    "mamba": decoder(PLAIN, "backbone", state_size=4),
    "falcon_mamba": decoder(PLAIN, "backbone", state_size=4),
    "mamba2": decoder(
        PLAIN, "backbone", num_heads=4, head_dim=16, n_groups=1, state_size=4, chunk_size=4
    ),
    "rwkv": decoder(PLAIN, "rwkv", "blocks", rescale_every=2),
    "recurrent_gemma": decoder(ROTARY, lru_width=32, attention_window_size=3),
    "jamba": decoder(
        ROUTED, num_experts=4, attn_layer_period=3, attn_layer_offset=0, mamba_d_state=4
    ),
    "lfm2": decoder(layer_types=["full_attention"] * 2 + ["conv"] * 2),
    "jamba-8": decoder(ROUTED, num_hidden_layers=8, num_experts=4, mamba_d_state=4),
    "qwen3_5_text": decoder(
        **{f"linear_{part}_head_dim": 8 for part in ("key", "value")},
        **{"linear_num_key_heads": 2, "linear_num_value_heads": 4},
    ),
    "qwen2_moe": decoder(
        ROUTED, num_experts=4, decoder_sparse_step=2, shared_expert_intermediate_size=40
    ),
    "gemma3": visual(ALTERNATING, mm_tokens_per_image=4, **IMAGE),
    "mistral3": visual({**ROTARY, "model_type": "mistral"}, {**VISION, "head_dim": 16}, **IMAGE),
    "llava": visual({**ROTARY, "model_type": "llama"}, **IMAGE),
    "t5": paired("encoder", "block", T5),
    "bart": paired("model.encoder", "layers", BART),
    "m2m_100": paired("model.encoder", "layers", BART),
    "whisper": Family("SpeechSeq2Seq", "", "", {**BART, "decoder_start_token_id": 0}),
}

# Their blocks are of several kinds.
HYBRIDS = ("jamba", "jamba-8", "qwen3_5_text", "lfm2", "recurrent_gemma")
HYBRIDS += ("qwen2_moe", "deepseek_v3", "llama4_text")  # dense blocks beside experts
HYBRIDS += ("gemma2", "gemma3_text", "gemma3", "gpt_neo", "gpt_oss", "modernbert")  # windows


def config_of(name):
    kind = re.sub(r"-\d+m?$", "", name)
    return transformers.AutoConfig.for_model(kind, **FAMILIES[name].settings)


def save_family(folder, name):
    family, tokenizer = FAMILIES[name], digit_splitting_tokenizer()
    if family.saved_as == MASKED:
        tokenizer.add_special_tokens({"mask_token": "<mask>"})
    torch.manual_seed(0)
    model = getattr(transformers, f"AutoModelFor{family.saved_as}").from_config(config_of(name))
    with torch.no_grad():  # some weights start as zero or one, which hides faults
        for key, tensor in model.state_dict().items():
            if tensor.is_floating_point() and "inv_freq" not in key:
                tensor += 0.1 * torch.randn_like(tensor)
    model.save_pretrained(folder, max_shard_size="200KB")
    tokenizer.save_pretrained(folder)
    return folder


class Hooked(PlainModel):
    """It never looks at `hidden_states`, and runs the class that the model was saved as."""

    def __init__(self, source, family, adapter=None):
        auto = getattr(transformers, f"AutoModelFor{family.saved_as}")
        self.model, self.masked = auto.from_pretrained(source).eval(), family.saved_as == MASKED
        self.tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(source)
        self.blocks, self.trunk = map(self.model.get_submodule, (family.blocks, family.trunk))
        self.family, self._layers = family, {}
        if adapter:
            self.model = adapter(self.model).eval()

    @torch.no_grad()
    def layers(self, ids):
        if tuple(ids) not in self._layers:
            self._layers[tuple(ids)] = self._read_layers(ids)
        return self._layers[tuple(ids)]

    def _read_layers(self, ids):
        seen = []
        hooks = [
            block.register_forward_pre_hook(lambda _, given: seen.append(given[0].clone()))
            for block in self.blocks
        ]
        hooks.append(self.trunk.register_forward_hook(lambda *call: seen.append(call[2][0])))
        (self.trunk if self.family.saved_as == PAIRED else self.model)(torch.tensor([ids]))
        for hook in hooks:
            hook.remove()
        return [states.flatten(0, 1) for states in seen]  # XLNet has its tokens first

    def state(self, ids, mark, layer):
        return self.layers(ids)[layer][mark].double().numpy()
