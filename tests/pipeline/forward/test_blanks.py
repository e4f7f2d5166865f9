"""Each choice is scored on the tokens of its finished text, or a notice says that it is not."""

import random
from os.path import commonprefix

import pytest
import torch
import transformers

from numgeom.pipeline import InputError
from numgeom.pipeline.forward.prompts import encode_prompts
from numgeom.pipeline.forward.scoring import score
from numgeom.pipeline.forward.tokens import Splitter
from numgeom.pipeline.stimuli.choices import Choice
from numgeom.pipeline.stimuli.marks import unmark
from numgeom.pipeline.stimuli.questions import make_prompt
from numgeom.pipeline.stimuli.schema import Stimulus
from tests.pipeline.forward.test_scoring import loaded, one_question
from tests.pipeline.forward.test_tokens import BERT, GPT2, model
from tests.support import slow
from tests.tiny_tokenizers import JOINTS, NUMBERS, WORDS, save_with, tiny_tokenizer

APART = "not those of the finished text"


def prompt_of(marked, choices):
    text, span = unmark(marked)
    sentence = Stimulus("q", None, "digit", 3.0, 0, None, text, *span)
    return make_prompt(sentence, tuple(Choice(choice, None) for choice in choices), [0])


def drawn_prompt(rng, masked):
    def words(most):
        count = rng.randint(0, most)
        return "".join(rng.choice(WORDS + NUMBERS) + rng.choice(JOINTS) for _ in range(count))

    mark, joint = f"[{rng.choice(['3', '17', '18', 'four'])}]", rng.choice(JOINTS)
    after = rng.choice([*JOINTS, "th", "0"]) + words(3)
    text = f"{words(3)}{mark}{joint}{words(4)}{rng.choice(['', '', '17', '-'])}___{after}"
    if masked and rng.random() < 0.3:
        text = f"{words(2)}___{rng.choice(['', after])}{mark}{joint}"
    return prompt_of(text, rng.sample([*NUMBERS, "00", "four", "-0.5", "we saw"], 3))


def own_scores(tokenizer, network, prompt, masked):
    """From the whole finished texts, between the last and the first edge that all of them have."""
    head, tail = prompt.text[: prompt.blank[0]], prompt.text[prompt.blank[1] :]
    texts = [head + choice.text + tail for choice in prompt.choices]
    found = tokenizer(texts, return_offsets_mapping=True)
    ids, offsets = found["input_ids"], found["offset_mapping"]
    start = len(commonprefix(ids))
    while start and (
        offsets[0][start - 1][1] > len(head) or offsets[0][start - 1][0] >= len(head.rstrip(" "))
    ):
        start -= 1
    for left in range(len(tail), -1, -1):
        edges = [len(text) - left for text in texts]
        if not any(a < edge < b for own, edge in zip(offsets, edges, strict=True) for a, b in own):
            break
    stops = [sum(a < edge for a, _ in own) for own, edge in zip(offsets, edges, strict=True)]
    scored = [own[start:stop] for own, stop in zip(ids, stops, strict=True)]
    more = not masked and any(a != b and b[: len(a)] == a for a in scored for b in scored)
    scores = []
    for own, stop in zip(ids, stops, strict=True):
        places = range(start, stop + more)
        masks = [own[:i] + [tokenizer.mask_token_id] * (stop - i) + own[stop:] for i in places]
        with torch.no_grad():
            logs = network(torch.tensor(masks if masked else [own])).logits.log_softmax(-1)
        terms = (logs[i - start, i] if masked else logs[0, i - 1] for i in places)
        scores.append(sum(term[own[i]].item() for term, i in zip(terms, places, strict=True)))
    return scores


def written(tokens, place, tokenizer):
    """The text that a choice is scored in, up to its end, in the tokenizer's own spelling."""
    last = [slot for slot in tokens.slots if place in slot.choices]
    last = max(last, key=lambda slot: slot.position)
    ids = tokens.sequences[last.sequence][: last.position + (tokens.fills is None)]
    return spelled(tokenizer, [*ids, last.tokens[last.choices == place].item()])


def spelled(tokenizer, ids):
    pieces = tokenizer.convert_ids_to_tokens(ids)
    if "##45" in tokenizer.vocab:
        return " ".join(pieces).replace(" ##", "")
    return "".join(pieces)


@pytest.mark.parametrize(
    ("kind", "masked"),
    [
        ("bytes", False),
        ("wordpiece", True),
        ("unigram", False),
        slow("unigram", True),
        slow("bytes", True),
        slow("sentencepiece", False),
        slow("legacy", False),
    ],
)
def test_each_score_is_that_of_the_finished_text_or_has_its_notice(kind, masked, tmp_path):
    tokenizer = tiny_tokenizer(kind, ["<mask>"], mask_token="<mask>")
    source = save_with(tmp_path / "m", tokenizer, *(("bert", "MaskedLM") if masked else ()))
    scorer, _ = loaded(one_question(source, choices=["we", "is"]), [1])
    auto = transformers.AutoModelForMaskedLM if masked else transformers.AutoModelForCausalLM
    network, splitter = auto.from_pretrained(source).eval(), model(str(source))[1]
    rng, exact, noticed = random.Random(0), {}, 0
    for prompt in (drawn_prompt(rng, masked) for _ in range(70)):
        try:
            encoded, notices = encode_prompts("m", splitter, [prompt], causal=not masked)
        except InputError as error:
            assert "change with the choice" in str(error)
            continue
        if not encoded:
            assert "ends at its blank" in notices[0]
        elif any(APART in text for text in notices):
            noticed += 1
            for place, choice in enumerate(prompt.choices):  # other tokens, but the same text
                ids = tokenizer(prompt.text.replace("___", choice.text))["input_ids"]
                assert spelled(tokenizer, ids).startswith(
                    written(encoded[prompt], place, tokenizer)
                )
        else:
            exact |= encoded
    for prompt, ours in zip(exact, score(scorer, list(exact.values())), strict=True):
        expected = own_scores(tokenizer, network, prompt, masked)
        assert ours == pytest.approx(expected, abs=1e-3), prompt
    assert len(exact) >= 45 and noticed
    assert {tokens.corrected for tokens in exact.values()} == {True, False}


def scored(source, marked, choices):
    """The token before the scored ones, those of each choice, and what is said and noted."""
    _, splitter, causal, _ = model(source)
    prompt, name = prompt_of(marked, choices), splitter.text.id_to_token
    encoded, notices = encode_prompts("m", splitter, [prompt], causal=causal)
    tokens = encoded[prompt]
    slots = sorted(tokens.slots, key=lambda slot: slot.position)
    own = [
        " ".join(name(s.tokens[s.choices == place].item()) for s in slots if place in s.choices)
        for place in range(len(choices))
    ]
    last = tokens.sequences[0][slots[0].position - (not causal)]
    return name(last), own, [APART in text for text in notices], tokens.corrected


@pytest.mark.parametrize(
    ("source", "marked", "last", "tokens", "apart", "corrected"),
    [
        (GPT2, "After [3] comes ___.", "Ġcomes", {"4": "Ġ4", "-4": "Ġ- 4"}, False, False),
        (GPT2, "1\n\n2\n\n[3]\n\n___", "Ċ", {"4": "4", "5": "5"}, False, True),
        (GPT2, "1-6=-5, [2]-5=___,", "5", {"-3": "=- 3", "3": "= 3"}, False, True),
        (GPT2, "From [1732] to the year 17___", "Ġ17", {"00": "00", "45": "45"}, True, False),
        (GPT2, "Then [1]___ came", "Ġ1", {"0": "0", "2": "2"}, True, False),
        (BERT, "From [1812] to 18___ at last.", "to", {"01": "1801", "45": "1845"}, False, True),
        (BERT, "Behind [4] came the ___th one.", "the", {"5": "5th", "6": "6th"}, False, True),
        (BERT, "It opened in [18]___ at last.", "18", {"01": "##01", "45": "##45"}, True, True),
    ],
)
def test_real_tokenizers(source, marked, last, tokens, apart, corrected):
    expected = (last, list(tokens.values()), [True] * apart, corrected)
    assert scored(source, marked, list(tokens)) == expected


def test_a_long_prompt_is_not_split_again_for_each_choice(monkeypatch):
    splitter, split, characters = model(GPT2)[1], Splitter.split, []

    def counting(self, texts):
        characters.extend(map(len, texts))
        return split(self, texts)

    monkeypatch.setattr(Splitter, "split", counting)
    text = "We saw more. " * 100 + "After [3] comes ___." + " We saw more." * 100
    prompt = prompt_of(text, [str(number) for number in range(200)])
    assert encode_prompts("m", splitter, [prompt], causal=True)[0]
    assert sum(characters) < len(text) + 200 * 50
