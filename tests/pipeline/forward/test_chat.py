"""Chat models, against transformers' own `apply_chat_template`."""

import shutil
from dataclasses import replace
from os.path import commonprefix

import pytest
import torch
import transformers
from tokenizers import AddedToken, processors

from numgeom.pipeline import InputError, Study, ask, extract, intervene
from numgeom.pipeline.forward.neutral import NEUTRAL_FRAMES, neutral_frames
from numgeom.pipeline.forward.prompts import encode_prompts
from numgeom.pipeline.forward.tokens import find_targets, load_splitter
from numgeom.pipeline.models import resources
from numgeom.pipeline.models.inspection import inspect_model
from numgeom.pipeline.models.sources import resolve_weights
from numgeom.pipeline.runs import driver
from numgeom.pipeline.stimuli.marks import unmark
from numgeom.pipeline.stimuli.schema import Stimulus, to_frame
from numgeom.pipeline.study.assembly import assemble_questions
from tests.pinned import SMOL, pinned
from tests.plain_answers import PlainModel
from tests.support import slow
from tests.tiny_tokenizers import save_with, tiny_tokenizer

QWEN = r"""
{%- if messages[0].role != 'system' %}{{ '<|im_start|>system\nWe help.<|im_end|>\n' }}{% endif %}
{%- set empty = '<think>\n\n</think>\n\n' %}
{%- for m in messages %}
{{- '<|im_start|>' + m.role + '\n' + (empty if m.role == 'assistant' else '') + m.content }}
{{- '<|im_end|>\n' }}
{%- endfor %}
{%- if add_generation_prompt %}
{{- '<|im_start|>assistant\n' + (empty if enable_thinking is false else '') }}
{%- endif %}"""
LLAMA = r"""
{%- macro turn(role) %}{{ '<|start_header_id|>' + role + '<|end_header_id|>\n\n' }}{% endmacro %}
{%- set date = date_string if date_string is defined else strftime_now('%d %b %Y') %}
{{- bos_token + turn('system') + 'Today: ' + date + '\n\n' }}
{%- for m in messages %}
{{- ('<|eot_id|>' + turn(m.role) if m.role != 'system' else '') + m.content | trim }}
{%- endfor %}
{{- '<|eot_id|>' + (turn('assistant') if add_generation_prompt else '') }}"""
GEMMA = r"""
{{- bos_token }}
{%- for m in messages %}
{%- if m.role == 'system' %}{{ raise_exception('System role not supported') }}{% endif %}
{{- '<start_of_turn>' + m.role.replace('assistant', 'model') + '\n' + m.content | trim }}
{{- '<end_of_turn>\n' }}
{%- endfor %}
{%- if add_generation_prompt %}{{ '<start_of_turn>model\n' }}{% endif %}"""
# Text touches the special tokens, one of which takes the space after it.
TIGHT = r"""
{{- bos_token }}
{%- for m in messages if m.role != 'system' %}
{{- '<q>' + m.content + '<a>' if m.role == 'user' else ' ' + m.content + '</s>' }}
{%- endfor %}"""
_TIGHT = ["<q>", AddedToken("<a>", rstrip=True, normalized=False), "</s>"]
STYLES = {
    "qwen": ("bytes", "gpt2", QWEN, ["<|im_start|>", "<|im_end|>"]),
    "llama": ("bytes", "opt", LLAMA, ["<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>"]),
    "gemma": ("sentencepiece", "gemma2", GEMMA, ["<start_of_turn>", "<end_of_turn>"]),
    "legacy": ("legacy", "gpt2", TIGHT, _TIGHT),
    "unigram": ("unigram", "gpt2", TIGHT, _TIGHT),
}
FIXED = {"date_string": "26 Jul 2024", "enable_thinking": False}
QUESTIONS = {
    "asked": {
        "templates": [" What is after [{{ n }}]?", "[{{ n }}] and then?\n"],
        "reply": "The year is ___, then.",
    },
    "echoed": {"templates": ["Go on.", "And?"], "reply": "After [{{ n }}] is\n___ then"},
}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    root = tmp_path_factory.mktemp("chat")

    def save(style):
        if not (root / style).exists():
            kind, architecture, template, special = STYLES[style]
            tokenizer = tiny_tokenizer(kind, ["<s>", *special], bos_token="<s>")
            tokenizer.add_tokens(["<think>", "</think>"])
            tokenizer.chat_template = template
            if style != "qwen":  # which would give a second start token
                tokenizer.backend_tokenizer.post_processor = processors.TemplateProcessing(
                    "<s> $A", special_tokens=[("<s>", tokenizer.bos_token_id)]
                )
            save_with(root / style, tokenizer, architecture)
        return root / style

    return save


def chat_study(*models, **settings):
    rule = {"answer": "n + 1", "choices": [2, 4, 6]}
    defaults = {
        "numbers": [1, 3, 5],
        "formats": "digit",
        "layers": [2],
        "tasks": {"seeing": {"templates": ["[{{ n }}] we saw", "  Then we saw [{{ n }}] "]}},
        "questions": {name: question | rule for name, question in QUESTIONS.items()},
        "interventions": {"layers": [2], "edits": ["whole", "context_free"]},
    }
    return Study(models=list(models), **defaults | settings)


def chat(source, **settings):
    return {"source": str(source), "chat": True, **settings}


def splitter_of(model):
    spec = Study(models=[model])._models[0]
    return spec, load_splitter(spec, inspect_model(spec, resolve_weights(spec, [])))


def read(spec, splitter, sentence):
    text, span = unmark(sentence)
    rows = to_frame([Stimulus("t", None, "digit", 3.0, 0, None, text, *span)])
    [target], notices = find_targets(spec, splitter, rows, causal=True)
    return target, notices


class PlainChat(PlainModel):
    def __init__(self, source, system=None):
        super().__init__(source)
        self.system = [] if system is None else [{"role": "system", "content": system}]

    def ids(self, *turns):
        said = [
            {"role": role, "content": turn}
            for role, turn in zip(("user", "assistant"), turns, strict=False)
        ]
        how = "add_generation_prompt" if len(turns) == 1 else "continue_final_message"
        found = self.tokenizer.apply_chat_template(self.system + said, **{how: True}, **FIXED)
        return found["input_ids"]

    def spelled(self, ids):
        return "".join(self.tokenizer.convert_ids_to_tokens(list(ids)))

    def marked(self, *turns):
        """The ids, and the place of the marked digit: the first that another digit changes."""
        ids = self.ids(*(turn.replace("[", "").replace("]", "") for turn in turns))
        other = self.ids(*("7".join(unmark_round(turn)) for turn in turns))
        place = next(i for i, (a, b) in enumerate(zip(ids, other, strict=False)) if a != b)
        return ids, [place]

    def score(self, row, choice, layer=None, donor=None):
        cut = row["text"].rindex(" " + row["reply"].split()[0])
        user, reply = row["text"][:cut], row["text"][cut + 1 :].partition("___")[0]
        ids, mark = self.marked(user, reply + choice)
        start, added = len(commonprefix([ids, self.marked(user, reply + "9")[0]])), None
        start -= self.tokenizer.convert_ids_to_tokens(ids[start - 1]) in ("Ġ", "▁")
        if donor:
            turns = (f"[{donor:g}]".join(unmark_round(turn)) for turn in (user, reply + choice))
            added = self.state(*self.marked(*turns), layer) - self.state(ids, mark, layer)
        return sum(
            self.log_probability(ids[:i], mark, i - 1, ids[i], layer, added)
            for i in range(start, len(ids))
        )


def unmark_round(turn):
    """The text before and after the mark, or the whole turn if it has none."""
    return [turn.partition("[")[0], turn.partition("]")[2]] if "[" in turn else [turn]


def compare(warehouse, plain, every=1):
    """A large model is slow the plain way, so `every` skips rows."""
    vectors = warehouse.sql("FROM embeddings JOIN stimuli USING (stimulus_id)")
    assert vectors.height == 6
    for row in vectors.to_dicts()[::every]:
        text, start, stop = row["text"], row["span_start"], row["span_stop"]
        ids, mark = plain.marked(f"{text[:start]}[{text[start:stop]}]{text[stop:]}")
        assert [row["position"]] == mark
        assert row["vector"] == pytest.approx(plain.state(ids, mark, 2)[0], abs=1e-3, rel=1e-4)
    answers = warehouse.sql("FROM answers").to_dicts()
    assert len(answers) == 36
    answers = answers[::every]
    expected = [plain.score(row, row["choice"]) for row in answers]
    assert [row["log_probability"] for row in answers] == pytest.approx(expected, abs=1e-3)
    swaps = warehouse.sql(
        "SELECT DISTINCT i.number, i.donor, margin, text, reply FROM interventions i "
        "JOIN answers USING (question, item, number) WHERE edit = 'whole' ORDER BY ALL"
    ).to_dicts()
    assert len(swaps) >= 4
    for row in swaps[:: 2 * every - 1]:
        to, own = (f"{row[key] + 1:g}" for key in ("donor", "number"))
        scores = [plain.score(row, choice, 2, row["donor"]) for choice in (to, own)]
        assert row["margin"] == pytest.approx(scores[0] - scores[1], abs=1e-3)


@pytest.mark.parametrize(
    ("style", "system"), [slow("qwen", None), ("llama", " We count. "), slow("gemma", None)]
)
def test_vectors_answers_and_edits_are_those_of_transformers(style, system, saved, tmp_path):
    source = saved(style)
    study = chat_study(chat(source, system=system))
    extract(study, warehouse=tmp_path)
    warehouse = intervene(study, warehouse=tmp_path)
    compare(warehouse, PlainChat(source, system))
    assert warehouse.sql("FROM interventions WHERE edit = 'context_free'").height
    recorded = warehouse.sql("SELECT chat, system, chat_template FROM models").rows()
    assert recorded == [(True, system, STYLES[style][2])]


@pytest.mark.slow
def test_smollm_gives_the_numbers_of_transformers(tmp_path):
    source = pinned(SMOL)
    study = chat_study(chat(source), interventions={"layers": [2], "edits": ["whole"]})
    extract(study, warehouse=tmp_path)
    compare(intervene(study, warehouse=tmp_path), PlainChat(source), every=5)


@pytest.mark.slow
def test_a_streamed_adapter_takes_the_template_of_its_base(saved, tmp_path, monkeypatch, capsys):
    import peft

    plain, adapter = PlainChat(saved("llama"), "Count."), tmp_path / "adapter"
    torch.manual_seed(0)
    config = peft.LoraConfig(r=2, target_modules=["q_proj", "fc1"], init_lora_weights=False)
    peft.get_peft_model(plain.model, config).eval().save_pretrained(adapter)
    monkeypatch.setattr(resources, "_WAYS", (True,))
    study = chat_study(chat(adapter, system="Count."))
    extract(study, warehouse=tmp_path / "w")
    compare(intervene(study, warehouse=tmp_path / "w"), plain)
    assert capsys.readouterr().err.count("one block at a time") == 2


@pytest.mark.slow
def test_one_source_serves_with_and_without_chat_and_each_has_its_twin(saved, tmp_path):
    source = saved("qwen")
    models = [chat(source, name="chat", twin_seed=0), {"source": str(source), "twin_seed": 0}]
    warehouse = ask(chat_study(*models), warehouse=tmp_path)
    assert sorted(warehouse.sql("SELECT model, chat, twin_of FROM models").rows()) == [
        ("chat", True, None),
        ("chat-random-0", True, "chat"),
        ("qwen", False, None),
        ("qwen-random-0", False, "qwen"),
    ]
    places = "SELECT position FROM answers WHERE model = '{}' ORDER BY question, item, number"
    chatting, twin, plain = (
        warehouse.sql(places.format(name))["position"] for name in ("chat", "chat-random-0", "qwen")
    )
    assert (chatting == twin).all() and (chatting > plain).all()
    rows = warehouse.sql("FROM answers WHERE model = 'qwen' AND question = 'asked'").to_dicts()
    oracle = PlainModel(source)
    expected = [oracle.scores(row["text"], [row["choice"]])[row["choice"]] for row in rows]
    assert [row["log_probability"] for row in rows] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("style", STYLES)
def test_the_tokens_are_those_of_the_template(style, saved):
    spec, splitter = splitter_of(chat(saved(style)))
    plain = PlainChat(saved(style))
    for sentence in ("[3] we saw", "  Then we saw [3] ", "\nyear [3]\n"):
        target, notices = read(spec, splitter, sentence)
        assert (list(target.ids), list(target.read)) == plain.marked(sentence)
        assert not notices
    for frame, text in zip(neutral_frames(splitter), NEUTRAL_FRAMES, strict=True):
        ids = tuple(plain.ids(text))
        assert ids[: len(frame.before)] == frame.before and ids[-len(frame.after) :] == frame.after
        kept = plain.spelled([*frame.before, *frame.after])
        assert text[:2] in kept and text.split()[-1] not in kept
    questions = {"q": {"templates": "[{{ n }}]?", "reply": "___", "answer": "n + 9"}}
    prompts = assemble_questions(chat_study(questions=questions, numbers=[1, 3])._settings)
    # A table's turns may have spaces round them, which some templates trim.
    spaced = prompts[0]._replace(text=" 1? " + "  ___", span=(1, 2), blank=(6, 9), reply=" ___")
    encoded, _ = encode_prompts("m", splitter, [*prompts, spaced], causal=True)
    assert len(encoded) == 3
    for prompt, tokens in encoded.items():
        user = prompt.text[: -len(prompt.reply) - 1]
        for place, choice in enumerate(prompt.choices):
            slots = [slot for slot in tokens.slots if place in slot.choices]
            scored = [slot.tokens[slot.choices == place].item() for slot in slots]
            ours = [*tokens.sequences[slots[-1].sequence][: slots[-1].position + 1], scored[-1]]
            theirs = plain.ids(user, prompt.reply.replace("___", choice.text))
            assert ours[: len(theirs)] == theirs and len(ours) <= len(theirs) + 1


@pytest.mark.parametrize(
    ("style", "token"), [("qwen", "<|im_end|>"), ("qwen", "<think>"), ("llama", "<s>")]
)
def test_a_special_token_that_a_user_spells_stays_text(style, token, saved):
    spec, splitter = splitter_of(chat(saved(style), system=f"Say {token}"))
    plain = PlainChat(saved(style), "Say")
    real = plain.tokenizer.convert_tokens_to_ids(token)
    target, notices = read(spec, splitter, f"We {token} saw [3]")
    assert target.ids.count(real) == plain.ids("We saw 3").count(real)
    assert plain.spelled(target.ids).count(token) == target.ids.count(real) + 2
    assert [f"token {token} is spelled" in text for text in notices] == [True, True]
    assert "`system`" in notices[0]
    questions = {"q": QUESTIONS["asked"] | {"correct": "true", "choices": ["a", token]}}
    prompts = assemble_questions(chat_study(questions=questions)._settings)
    encoded, notices = encode_prompts("m", splitter, prompts, causal=True)
    assert not any(real in slot.tokens for own in encoded.values() for slot in own.slots)
    assert "in 6 prompts" in notices[0] and token in notices[0]


def test_a_typed_template_gets_a_notice_that_points_to_chat(saved):
    spec, splitter = splitter_of(str(saved("qwen")))
    typed = "<|im_start|>user\nWhich digit follows [{{ n }}]?<|im_end|>\n<|im_start|>assistant\n___"
    study = chat_study(questions={"q": {"templates": typed, "answer": "n + 1"}})
    _, asked = encode_prompts("m", splitter, assemble_questions(study._settings), causal=True)
    _, seen = read(spec, splitter, "<|im_start|>user\nSay [3]")
    for [text] in (asked, seen):
        assert "<|im_start|>" in text and "plain text" in text and "chat = true" in text


@pytest.mark.parametrize(("style", "added"), [("qwen", 1), ("gemma", 0)])
def test_a_start_token_is_added_only_where_the_template_has_none(style, added, saved):
    target, _ = read(*splitter_of(chat(saved(style), start_token=True)), "[3] we saw")
    plain = PlainChat(saved(style))
    assert list(target.ids) == [plain.tokenizer.bos_token_id] * added + plain.ids("3 we saw")


def test_a_question_without_a_reply_is_left_out(saved):
    old = {"templates": "After [{{ n }}] comes ___.", "answer": "n + 1"}
    study = chat_study(questions={"old": old, "new": QUESTIONS["asked"] | {"answer": "n + 1"}})
    _, splitter = splitter_of(chat(saved("qwen")))
    encoded, [text] = encode_prompts(
        "m", splitter, assemble_questions(study._settings), causal=True
    )
    assert {prompt.question for prompt in encoded} == {"new"}
    assert "question old is left out" in text and "`reply`" in text


def test_a_masked_model_gets_the_whole_conversation(saved):
    splitter = replace(splitter_of(chat(saved("gemma")))[1], mask=0)
    question = {"templates": "[{{ n }}]?", "reply": "It is ___ then", "correct": "true"}
    study = chat_study(questions={"q": question | {"choices": ["we", "saw"]}}, numbers=[3])
    prompts = assemble_questions(study._settings)
    [tokens] = encode_prompts("m", splitter, prompts, causal=False)[0].values()
    tokenizer = transformers.AutoTokenizer.from_pretrained(saved("gemma"))
    turns = [{"role": "user", "content": "3?"}, {"role": "assistant", "content": "It is we then"}]
    ids = tokenizer.apply_chat_template(turns)["input_ids"]
    assert tokens.sequences[0] == tuple(0 if i == tokenizer.vocab["▁we"] else i for i in ids)


def test_a_template_whose_tokens_the_tokenizer_misses_is_refused(tmp_path):
    tokenizer = tiny_tokenizer("legacy")
    tokenizer.add_tokens(["<q>"])  # normalised to "▁<q>", so it needs a space before it
    tokenizer.chat_template = "Ask<q>{{ messages[0].content }}"
    with pytest.raises(InputError, match="reads it as plain text"):
        splitter_of(chat(save_with(tmp_path / "m", tokenizer)))


def with_template(source, folder, template):
    shutil.copytree(source, folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    (folder / "chat_template.jinja").unlink()
    tokenizer.chat_template = template
    tokenizer.save_pretrained(folder)
    return folder


@pytest.mark.parametrize(
    ("template", "system", "words"),
    [
        (None, None, "odd has no chat template"),
        ({"rag": QWEN, "tool_use": QWEN}, None, r"odd has chat templates \(rag, tool_use\)"),
        ("{% for %}", None, "template of odd fails"),
        ("{{ messages[7].content.x }}", None, "template of odd fails"),
        ("Hello", None, "does not write each turn once"),
        (GEMMA, "Count.", r"refuses a system prompt \(System role not supported"),
        (TIGHT, "Count.", "drops the system prompt"),
        (QWEN, "we " * 2000, "take .* tokens, and the model's limit is 1,024"),
        ("{{ messages[0].content | replace('saw', 'see') }}", None, "rewritten by the chat"),
    ],
    ids=range(9),
)
def test_refusals_come_before_the_weights(template, system, words, saved, tmp_path, monkeypatch):
    folder = with_template(saved("qwen"), tmp_path / "odd", template)
    monkeypatch.delattr(driver, "load_weights")
    with pytest.raises(InputError, match=words):
        extract(chat_study(chat(folder, system=system)), warehouse=tmp_path / "w")


def test_a_system_prompt_needs_chat():
    with pytest.raises(InputError, match="system.*add chat = true"):
        Study(models=[{"source": "a/b", "system": "Count."}])


@pytest.mark.slow
@pytest.mark.parametrize("named", [False, True])
def test_a_changed_template_makes_only_the_chat_rows_stale(named, saved, tmp_path):
    template = {"default": QWEN, "tool_use": GEMMA} if named else QWEN
    folder = with_template(saved("qwen"), tmp_path / "m", template)
    options = {"warehouse": tmp_path / "w"}
    extract(chat_study(chat(folder, name="chat"), str(folder)), **options)
    (folder / "chat_template.jinja").write_text(changed := QWEN.replace("help", "count"))
    extract(chat_study(str(folder)), **options)
    with pytest.raises(InputError, match="conflicts"):
        extract(chat_study(chat(folder, name="chat")), **options)
    warehouse = extract(chat_study(chat(folder, name="chat")), replace=True, **options)
    templates = warehouse.sql("SELECT chat_template FROM models ORDER BY model")
    assert templates["chat_template"].to_list() == [changed, None]
    with pytest.raises(InputError, match="system was None, and is now Count"):
        extract(chat_study(chat(folder, name="chat", system="Count.")), **options)


def test_the_dry_run_shows_the_wrapped_text_and_its_tokens(saved, numgeom, tmp_path):
    (tmp_path / "s.toml").write_text(
        f"""models = [{{ source = "{saved("llama")}", chat = true }}]
        numbers = [1, 3]
        tasks.first.templates = ["[{{{{ n }}}}] we saw"]
        [questions.q]
        templates = ["After [{{{{ n }}}}]?"]
        reply = "It is ___."
        answer = "n + 1"
        """
    )
    result = numgeom("stimuli", "s.toml", "--model", saved("llama"))
    assert result.code == 0 and "first token" not in result.err
    assert r"Today: 26 Jul 2024\n\n<|eot_id|><|start_header_id|>user" in result.err
    assert r"<|end_header_id|>\n\n1 we saw<|eot_id|>" in result.err
    assert r"assistant<|end_header_id|>\n\nIt is four.<|eot_id|>" in result.err
    assert result.err.count("Tokens: ['<s>', '<|start_header_id|>', 's',") == 2


@pytest.mark.parametrize("is_chat", [False, True])
def test_a_reply_outside_the_models_template_gets_a_notice(is_chat, saved, tmp_path, capsys):
    ask(chat_study(chat(saved("qwen"), chat=is_chat)), warehouse=tmp_path)
    assert ("has a chat template, which is not used" in capsys.readouterr().err) != is_chat


def test_chat_at_the_top_of_a_study_is_sent_to_its_place():
    with pytest.raises(InputError, match=r"chat: this is a setting of a model, as in models = "):
        Study(chat=True)
