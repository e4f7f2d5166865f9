"""Which tokens are read, with the real tokenizers."""

from functools import cache

import pytest
from tokenizers import Tokenizer

from numgeom.pipeline import InputError, Study
from numgeom.pipeline.forward.tokens import find_targets, load_splitter
from numgeom.pipeline.models.inspection import inspect_model
from numgeom.pipeline.models.sources import resolve_weights
from numgeom.pipeline.stimuli.marks import unmark
from numgeom.pipeline.stimuli.schema import Stimulus, to_frame
from tests.pinned import COMMITS, SMOL

BERT, GPT2 = "google-bert/bert-base-uncased", "openai-community/gpt2"
T5 = "google-t5/t5-small"
ROBERTA, PYTHIA = "FacebookAI/roberta-base", "EleutherAI/pythia-70m"


@cache
def model(source):
    at = {"revision": COMMITS[source]} if source in COMMITS else {}
    spec = Study(models=[{"source": source, **at}])._models[0]
    architecture = inspect_model(spec, resolve_weights(spec, []))
    folder = architecture.files.tokenizer
    return spec, load_splitter(spec, architecture), architecture.looks_causal, folder


def read(source, *sentences):
    spec, splitter, causal, _ = model(source)
    marked = [unmark(sentence) for sentence in sentences]
    rows = [Stimulus("t", None, "digit", 3.0, i, None, t, *s) for i, (t, s) in enumerate(marked)]
    targets, notices = find_targets(spec, splitter, to_frame(rows), causal=causal)
    return targets[0], notices


@pytest.mark.parametrize(
    ("source", "sentence", "tokens", "position"),
    [
        (BERT, "We know that 0 plus 3 makes [3]", ["3"], 8),
        (GPT2, "We know that 0 plus 3 makes [3]", ["Ġ3"], 7),
        (SMOL, "I own [3] cats", ["3"], 3),
        (SMOL, "I own [12] cats", ["1", "2"], 3),
        (T5, "I own [0] cats", ["0"], 3),
        (ROBERTA, "I own [3] cats", ["Ġ3"], 3),
        (BERT, "😀 more than [twenty-one]", ["twenty", "-", "one"], 4),
    ],
)
def test_the_target_is_found_by_its_span(source, sentence, tokens, position):
    target, notices = read(source, sentence)
    assert (target.tokens, target.read.start, notices) == (tokens, position, [])


def test_tokens_that_reach_past_the_target_are_counted_in_one_notice():
    target, notices = read(T5, "I own [3].", "We own [3].", "I own [3] cats")
    assert target.tokens == ["▁3."]
    assert len(notices) == 1
    assert "2 sentences" in notices[0]


def test_an_unknown_target_is_refused_by_row_and_model():
    with pytest.raises(InputError, match=r"(?s)bert-base-uncased.*sentence 2 .*unknown token"):
        read(BERT, "I own [3] cats", "I own [\U0001d7db] cats")


@pytest.mark.parametrize(
    ("source", "special"),
    [
        (GPT2, "<|endoftext|>"),
        (BERT, r"\[SEP\]"),
        (T5, "</s>"),
        (T5, "<extra_id_0>"),
        (ROBERTA, "<mask>"),
    ],
)
def test_special_tokens_in_a_sentence_stay_text(source, special):
    target, _ = read(source, f"It ends {special} with [3]")
    splitter = model(source)[1]
    inner = target.ids[len(splitter.before) : len(target.ids) - len(splitter.after)]
    assert not set(inner) & (splitter.special - ({splitter.unknown} if source == T5 else set()))


@pytest.mark.parametrize(
    ("source", "words", "limit"),
    [(BERT, 509, "512"), (ROBERTA, 509, "512"), (PYTHIA, 2047, "2,048")],
)
def test_the_length_limit_is_the_models_own(source, words, limit):
    assert len(read(source, "the " * words + "[3]")[0].ids) == int(limit.replace(",", ""))
    with pytest.raises(InputError, match=f"limit of {limit};"):
        read(source, "the " * (words + 1) + "[3]")


def test_a_causal_model_takes_any_length_after_the_target():
    assert read(GPT2, "I own [3]" + " cats" * 2000)[0].read == range(2, 3)


def test_the_ids_are_those_of_tokenizer_json():
    saved = Tokenizer.from_file(str(model(SMOL)[3] / "tokenizer.json"))
    assert list(read(SMOL, "I own  [3] cats")[0].ids) == saved.encode("I own  3 cats").ids
