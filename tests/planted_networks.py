"""Two-block Llamas that repeat a number without error, by reading a known code from its token."""

import json

import numpy as np

FRAMES = ["a N b", "b b N a", "a b a N a a", "b N b b", "a a N b a", "b a N b b a"]
FRAMES += ["a b N a b b a", "b b a b N a b a a"]


def save(folder, code, unread=0.0):
    """Writes the model, and gives the path of a study of the numbers from 1 that edits layer 1.

    Block 1 copies `code` to the blank, where the number with the nearest row is answered. `unread`
    adds a direction of its own to each number, that many times as long, which nothing reads.
    """
    import torch
    import transformers

    code = code - code.mean(0)
    code = torch.tensor(code / np.sqrt((code**2).sum(1).mean()), dtype=torch.float32)
    count, k = code.shape
    words, width = ["<unk>", "a", "b", *map(str, range(1, count + 1))], 2 * (k + count + 2)
    read, out, own = slice(k + 1), slice(k + 1, 2 * k + 2), slice(2 * k + 2, 2 * k + 2 + count)
    config = transformers.LlamaConfig(
        vocab_size=len(words), hidden_size=width, intermediate_size=4, num_hidden_layers=2,
        num_attention_heads=1, tie_word_embeddings=False, bos_token_id=None, eos_token_id=None,
    )  # fmt: skip
    model = transformers.LlamaForCausalLM(config)
    with torch.no_grad():
        for key, weight in model.named_parameters():
            weight.fill_("norm" in key)
        embedding, attention = model.model.embed_tokens.weight, model.model.layers[1].self_attn
        embedding[:, -1] = 100  # so long that the norms only scale
        embedding[3:, :k], embedding[3:, k], embedding[3:, own] = code, 1, unread * torch.eye(count)
        copying = 4 * torch.eye(k + 1)
        attention.v_proj.weight[read, read] = attention.o_proj.weight[out, read] = copying
        nearness = torch.cat([code, -(code**2).sum(1, keepdim=True) / 2], 1)
        model.lm_head.weight[3:, out] = 1000 * nearness
    return _saved(folder, model, words)


def _saved(folder, model, words):
    import transformers
    from tokenizers import Tokenizer, models, pre_tokenizers

    count = len(words) - 3
    model.save_pretrained(folder)
    tokenizer = Tokenizer(models.WordLevel({word: i for i, word in enumerate(words)}, "<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    fast = transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, unk_token="<unk>")
    fast.save_pretrained(folder)
    templates = json.dumps([frame.replace("N", "[{{ n }}]") + " ___" for frame in FRAMES])
    (study := folder.with_suffix(".toml")).write_text(
        f'models = ["./{folder.name}"]\nnumbers = "1..{count}"\nformats = ["digit"]\n\n'
        f'[questions.repeat]\nanswer = "n"\nchoices = "1..{count}"\ntemplates = {templates}\n\n'
        "[interventions]\nlayers = [1]\n"
    )
    return study


def save_with_heads(folder, answers=range(9)):
    """Three blocks of four heads. Head 1.2 copies the number to where the answer is read.

    Head 1.0, the decoy, copies it twice as loudly to where nothing reads. Beside the study of the
    question lies heads.toml, which stores what those two heads write.
    """
    import torch
    import transformers

    words = ["<unk>", "a", "b", *map(str, range(1, 10))]
    config = transformers.LlamaConfig(
        vocab_size=12, hidden_size=40, intermediate_size=4, num_hidden_layers=3,
        num_attention_heads=4, tie_word_embeddings=False, bos_token_id=None, eos_token_id=None,
    )  # fmt: skip
    model, eye = transformers.LlamaForCausalLM(config), torch.eye(9)
    with torch.no_grad():
        for key, weight in model.named_parameters():
            weight.fill_("norm" in key)
        embedding, attention = model.model.embed_tokens.weight, model.model.layers[1].self_attn
        embedding[:, -1], embedding[3:, :9] = 100, eye * torch.linspace(1, 2, 9)
        for head, target, loudness in ((2, 10, 4), (0, 20, 8)):
            attention.v_proj.weight[10 * head : 10 * head + 9, :9] = eye
            attention.o_proj.weight[target : target + 9, 10 * head : 10 * head + 9] = loudness * eye
        model.lm_head.weight[3:, 10:19] = 1000 * eye[list(answers)]
    sites = ", ".join(f'{{ source = "./{folder.name}", site = "head {h}" }}' for h in (0, 2))
    (folder.parent / "heads.toml").write_text(
        f'models = [{sites}]\nformats = ["digit"]\nlayers = [1]\n\n'
        '[tasks.after]\ntemplates = ["a {{ n }} [b]"]\n'
    )
    return _saved(folder, model, words)


def curve(x, width):
    """Smooth and one-dimensional, but not straight."""
    values, vectors = np.linalg.eigh(np.exp(-((x[:, None] - x) ** 2) / (2 * width**2)))
    return vectors * np.sqrt(values.clip(0))


def helix(x):
    waves = (wave(2 * np.pi * x / period) for period in (2, 5, 10) for wave in (np.cos, np.sin))
    return np.column_stack([x / x.std(), *waves])


NINE = np.arange(1.0, 10)
NETWORKS = {
    "one-hot": (np.eye(9), 0),
    "scrambled": (np.array([[5.0, 1, 8, 3, 9, 2, 7, 4, 6]]).T, 0),
    "table": (np.random.default_rng(0).normal(size=(9, 6)), 0),
    "log-line": (np.log(NINE)[:, None], 6**0.5),
    "curve": (curve(NINE, 1.5), 1),
    "helix": (helix(np.arange(1.0, 41)), 1),
    "short-helix": (helix(NINE), 1),
}
