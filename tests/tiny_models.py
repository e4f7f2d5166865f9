"""Small real models with random weights, saved as `save_pretrained` saves any other."""

import functools

import numpy as np
import torch
import transformers
from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers, trainers

from numgeom.pipeline import Study

_SIZES = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 4}
# Weights large enough for context to matter, so that a wrong mask or position shows.
_COMMON = {"initializer_range": 0.2, "bos_token_id": 0, "eos_token_id": 0, "pad_token_id": None}
_ATTENTION = {**_SIZES, "num_attention_heads": 4}
_ROTARY = {**_ATTENTION, "num_key_value_heads": 2}
SETTINGS = {
    "qwen2": _ROTARY,
    "mistral": {**_ROTARY, "sliding_window": 4},
    "gpt2": {"n_embd": 32, "n_layer": 4, "n_head": 4},
    "gemma2": {**_ROTARY, "head_dim": 8, "final_logit_softcapping": 2.0},
    "opt": {**_ATTENTION, "ffn_dim": 64, "word_embed_proj_dim": 32, "init_std": 0.2},
    "bloom": {"hidden_size": 32, "n_layer": 4, "n_head": 4},
    "mpt": {"d_model": 32, "n_layers": 4, "n_heads": 4},
    "mamba": {"hidden_size": 32, "num_hidden_layers": 4},
    "bert": _ATTENTION,
    "albert": {**_ATTENTION, "embedding_size": 16},
    "t5": {"d_model": 32, "d_ff": 64, "d_kv": 8, "num_layers": 4, "num_heads": 4},
    "bart": {
        **{"d_model": 32, "encoder_layers": 4, "encoder_attention_heads": 4, "encoder_ffn_dim": 64},
        **{"decoder_layers": 2, "decoder_attention_heads": 4, "decoder_ffn_dim": 64},
    },
}


def digit_splitting_tokenizer():
    """Byte-level BPE that, like Qwen's, gives each digit and the space before it a token."""
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=Tokenizer.from_str(_trained_tokenizer()),
        bos_token="<|endoftext|>",
        eos_token="<|endoftext|>",
    )


@functools.cache
def _trained_tokenizer():
    tokenizer = Tokenizer(models.BPE())
    pieces = Regex(r"[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+")
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Split(pieces, "isolated"),
            pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=600,
        special_tokens=["<|endoftext|>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator(Study("default", corpus=False).stimuli()["text"], trainer)
    return tokenizer.to_str()


def save_tiny(folder, kind="qwen2", seed=0, dtype=torch.float32, head=None, **settings):
    """`head` is "CausalLM" or "MaskedLM". Qwen2 always has one."""
    tokenizer = digit_splitting_tokenizer()
    if head == "MaskedLM":
        tokenizer.add_special_tokens({"mask_token": "<mask>"})
    config = transformers.AutoConfig.for_model(
        kind, vocab_size=len(tokenizer), **{**_COMMON, **SETTINGS[kind], **settings}
    )
    torch.manual_seed(seed)
    head = "CausalLM" if kind == "qwen2" else head
    auto = getattr(transformers, f"AutoModelFor{head}" if head else "AutoModel")
    model = auto.from_config(config)
    with torch.no_grad():  # norms start as the identity and biases as zero, which hides faults
        for parameter in model.parameters():
            if parameter.dim() == 1:
                parameter += 0.1 * torch.randn_like(parameter)
    model.to(dtype).save_pretrained(folder, max_shard_size="100KB")
    tokenizer.save_pretrained(folder)
    return folder


def plain_errors(source, rows, *, start_token=False):
    """Each stored row's relative error against transformers, run on one sentence at a time."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(source)
    model = transformers.AutoModel.from_pretrained(source, dtype=torch.float32).eval()
    model = model.get_encoder() if model.config.is_encoder_decoder else model
    errors = []
    for (text, start, stop), group in rows.group_by("text", "span_start", "span_stop"):
        encoded = tokenizer(text, return_offsets_mapping=True)
        pieces = tokenizer.convert_ids_to_tokens(encoded["input_ids"])
        target = [
            index + start_token
            for index, (a, b) in enumerate(encoded["offset_mapping"])
            if a < stop and b > start and pieces[index] not in ("Ġ", "▁")
        ]
        ids = [tokenizer.bos_token_id] * start_token + encoded["input_ids"]
        with torch.no_grad():
            states = model(torch.tensor([ids]), output_hidden_states=True).hidden_states
        for layer, vector in group.select("layer", "vector").rows():
            expected = states[layer][0, target].mean(0).numpy()
            errors.append(np.linalg.norm(vector - expected) / np.linalg.norm(expected))
    assert errors
    return np.array(errors)
