"""Small tokenizers of each kind, whose tokens join digits, signs and line breaks."""

import functools
import random

import transformers
from tokenizers import AddedToken, Tokenizer, models, normalizers, pre_tokenizers, trainers

from tests.tiny_models import save_tiny

WORDS = ["we", "saw", "year", "then", "is", "four", "fourth", "larger", "The", "user", "model"]
NUMBERS = ["1", "3", "5", "10", "12", "17", "45", "1700", "1845", "5th", "-3", "-4", "3.", "0.5"]
JOINTS = [" ", " ", " ", " ", "", "=", "=-", "\n", "\n\n", ".", ". ", ", ", ".\n", "  "]


@functools.cache
def _trained(kind):
    rng = random.Random(0)
    texts = [
        "".join(rng.choice(WORDS + NUMBERS) + rng.choice(JOINTS) for _ in range(8))
        for _ in range(150)
    ]
    alphabet = [*map(chr, range(33, 127)), "\n"]
    options = {"vocab_size": 190, "special_tokens": ["<unk>"], "show_progress": False}
    if kind == "bytes":
        tokenizer = Tokenizer(models.BPE())
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        options["vocab_size"], alphabet = 330, pre_tokenizers.ByteLevel.alphabet()
    elif kind == "wordpiece":  # its trainer breaks ties at random
        pieces = [*alphabet, *(f"##{piece}" for piece in [*alphabet, "45", "00", "th"])]
        pieces = dict.fromkeys(["<unk>", *pieces, *WORDS, *filter(str.isalnum, NUMBERS), "18"])
        vocabulary = {piece: index for index, piece in enumerate(pieces)}
        tokenizer = Tokenizer(models.WordPiece(vocabulary, unk_token="<unk>"))
        tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
        return tokenizer.to_str()
    elif kind == "unigram":
        pieces = [*alphabet, "▁", "=-", "th", *(s + w for s in ("", "▁") for w in WORDS + NUMBERS)]
        scored = [(piece, -5 - rng.random()) for piece in dict.fromkeys(["<unk>", *pieces])]
        tokenizer = Tokenizer(models.Unigram(scored, 0))
        tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
        return tokenizer.to_str()
    else:  # SentencePiece's BPE, with a space before the text alone or after each special token too
        tokenizer = Tokenizer(models.BPE(unk_token="<unk>"))
        tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first")
    tokenizer.train_from_iterator(texts, trainers.BpeTrainer(initial_alphabet=alphabet, **options))
    if kind == "legacy":
        spaces = [normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]
        tokenizer.normalizer, tokenizer.pre_tokenizer = normalizers.Sequence(spaces), None
    return tokenizer.to_str()


def tiny_tokenizer(kind, special=(), **settings):
    """`kind` is bytes, wordpiece, unigram, sentencepiece or legacy."""
    tokenizer = Tokenizer.from_str(_trained(kind))
    tokenizer.add_special_tokens(
        [AddedToken(t, normalized=False) if isinstance(t, str) else t for t in special]
    )
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, unk_token="<unk>", **settings
    )


def save_with(folder, tokenizer, kind="gpt2", head="CausalLM"):
    save_tiny(folder, kind, head=head)
    tokenizer.save_pretrained(folder)
    return folder
