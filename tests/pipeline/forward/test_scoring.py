"""Scores, and edited passes, against the plain path and against other tools."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from numgeom.pipeline import Study, ask
from numgeom.pipeline.forward import hooks, scoring
from numgeom.pipeline.forward.scoring import EditedMarks, score
from numgeom.pipeline.forward.states import States
from numgeom.pipeline.models.sources import resolve_weights
from numgeom.pipeline.runs.driver import load
from numgeom.pipeline.runs.extract import study_contents
from numgeom.pipeline.runs.needs import Questions
from numgeom.pipeline.runs.preparation import prepare_jobs
from numgeom.pipeline.runs.question_units import Editing, Questionnaire
from numgeom.pipeline.runs.request import Request
from numgeom.pipeline.study.assembly import assemble_questions
from tests.pinned import SMOL, pinned
from tests.plain_answers import PlainModel
from tests.tiny_models import save_tiny

TEMPLATES = ["We know that [{{ n }}] is followed by ___.", "After [{{ n }}] we find ___ more"]


def one_question(source, templates=TEMPLATES, choices=(1, 2, 3, 12, 13, 14, 123), **settings):
    question = {"templates": list(templates), "correct": "true", "choices": list(choices)}
    settings = {"numbers": [1, 2, 12], "formats": "digit", **settings}
    return Study(models=[source], questions={"q": question}, **settings)


def loaded(study, layers):
    """The scorer as `intervene` loads it, and the tokens of each prompt."""
    spec, root = study._models[0], Path("no-warehouse").resolve()
    contents = study_contents(study, root, False, sentences=False)
    request = Request(root, contents, spec, resolve_weights(spec, []), False, None)
    asked = Questionnaire(assemble_questions(study._settings), Editing(layers, {}, 0, {}))
    (job,) = prepare_jobs(request, [Questions(asked)])
    scorer = load(request, {job: job.plan(request, None)}, None)[job].scorer
    return scorer, {p: t for group in job.prepared.encoded.values() for p, t in group.items()}


def edited(scorer, tokens, layer, change):
    states = States(scorer.runner, tokens, [layer])
    marks = [change(index, states.of_mark(own, layer)) for index, own in enumerate(tokens)]
    return np.array(score(scorer, tokens, EditedMarks(layer, marks, states)))


def texts(prompt):
    return [choice.text for choice in prompt.choices]


@pytest.mark.parametrize(
    ("kind", "head", "layout"),
    [
        ("qwen2", "CausalLM", "tree"),
        ("gpt2", "CausalLM", "tree"),
        ("opt", "CausalLM", "tree"),
        ("gemma2", "CausalLM", "tree"),
        ("bloom", "CausalLM", "whole"),
        ("mistral", "CausalLM", "whole"),
        ("bert", "MaskedLM", "whole"),
    ],
)
def test_the_fast_path_gives_the_scores_of_plain_hooks(kind, head, layout, tmp_path):
    source = save_tiny(tmp_path / kind, kind, head=head)
    scorer, encoded = loaded(one_question(source, numbers=[2, 12], choices=[1, 12, 345]), [2])
    assert (scorer.resumes, scorer.head_at_blank, scorer.runner.layout) == (True, True, layout)
    assert scorer.narrows and scorer.ends_at_blank and scorer.shares_first_products
    plain, tokens = PlainModel(source, head == "MaskedLM"), list(encoded.values())
    unedited = np.array([list(plain.scores(p.marked, texts(p)).values()) for p in encoded])
    assert score(scorer, tokens) == pytest.approx(unedited, abs=1e-4)
    expected = np.array(
        [
            list(
                plain.scores(p.marked, texts(p), 2, lambda state, _: state[:, ::-1].copy()).values()
            )
            for p in encoded
        ]
    )
    assert np.abs(expected - unedited).max() > 0.01
    ours = edited(scorer, tokens, 2, lambda _, state: state + state.flip(-1))
    assert ours == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("model", ["qwen", "tiny_bert"])
def test_the_narrow_head_keeps_the_differences_between_choices(model, request):
    study = one_question(request.getfixturevalue(model), choices=["we", "is", "and"])
    scorer, encoded = loaded(study, [1])
    tokens = list(encoded.values())
    shifts = np.array(score(scorer, tokens, relative=True)) - score(scorer, tokens)
    assert np.ptp(shifts, axis=1).max() < 1e-4 < 1 < shifts.min()


def test_a_masked_model_may_have_its_mark_after_the_blank(tiny_bert):
    scorer, encoded = loaded(one_question(tiny_bert, ["We find ___ before [{{ n }}] here"]), [1])
    plain = PlainModel(tiny_bert, masked=True)
    expected = [
        list(plain.scores(p.marked, texts(p), 1, lambda s, _: -s).values()) for p in encoded
    ]
    ours = edited(scorer, list(encoded.values()), 1, lambda _, state: 0 * state)
    assert ours == pytest.approx(np.array(expected), abs=1e-4)


@pytest.mark.parametrize("model", ["qwen", "tiny_bert"])
@pytest.mark.parametrize("layer", [0, 2, 4])
def test_editing_a_prompt_with_itself_changes_nothing(model, layer, request):
    scorer, encoded = loaded(one_question(request.getfixturevalue(model)), [layer])
    tokens = list(encoded.values())
    same = edited(scorer, tokens, layer, lambda _, state: state)
    assert same == pytest.approx(np.array(score(scorer, tokens)), abs=1e-4)


def test_the_last_layer_is_what_the_head_reads(qwen):
    study = one_question(qwen, ["Take [{{ n }}] ___"], ["we", "is"], numbers=[1, 2])
    scorer, encoded = loaded(study, [4])
    tokens = list(encoded.values())
    assert {len(own.slots) for own in tokens} == {1}
    flat = edited(scorer, tokens, 4, lambda _, state: 0 * state)
    assert flat == pytest.approx(-np.log(scorer.model.config.vocab_size))


@pytest.mark.parametrize("resumes", [True, False])
@pytest.mark.parametrize("model", ["qwen", "tiny_bert"])
def test_an_edited_row_never_changes_one_that_shares_its_tokens(model, resumes, request):
    scorer, encoded = loaded(one_question(request.getfixturevalue(model)), [1])
    tokens = list(encoded.values()) * 12  # enough for several packs, which repeat their prefixes
    before = np.array(score(scorer, tokens))
    chosen = np.random.default_rng(0).random(len(tokens)) < 0.4
    scorer = replace(scorer, resumes=resumes)
    after = edited(scorer, tokens, 1, lambda index, state: -state if chosen[index] else state)
    moved = np.abs(after - before).max(axis=1)
    assert moved[~chosen].max() < 1e-4 < 1e-2 < moved[chosen].min()


def test_a_shortcut_that_changes_the_scores_is_dropped(qwen, monkeypatch, capsys):
    def one_too_many(blocks, count, extras):
        return hooks.skipping_blocks(blocks, count and count + 1, extras)

    monkeypatch.setattr(scoring, "skipping_blocks", one_too_many)
    scorer, encoded = loaded(one_question(qwen), [1])
    assert (scorer.resumes, scorer.head_at_blank, scorer.runner.layout) == (False, True, "tree")
    assert "starting from stored states would change" in capsys.readouterr().err
    tokens = list(encoded.values())
    same = edited(scorer, tokens, 1, lambda _, state: state)
    assert same == pytest.approx(np.array(score(scorer, tokens)), abs=1e-4)


@pytest.mark.slow
def test_a_choice_that_would_merge_with_the_text_before_it_is_tokenized_alone():
    question = {"templates": ["It ran from week [{{ n }}] to the year 17___"], "correct": "true"}
    question["choices"] = ["00", "05"]
    study = Study(models="openai-community/gpt2", questions={"q": question}, numbers=[3, 4])
    _, encoded = loaded(study, [1])
    tokenizer = PlainModel("openai-community/gpt2").tokenizer
    for tokens in encoded.values():
        assert tokenizer.decode(tokens.sequences[0][-1:]) == " 17"
        assert list(map(tokenizer.decode, tokens.slots[0].tokens)) == ["00", "05"]


REAL = ["openai-community/gpt2", SMOL, "google-bert/bert-base-uncased"]


@pytest.mark.slow
@pytest.mark.parametrize("source", REAL)
def test_scores_equal_those_of_minicons(source, tmp_path):
    from minicons import scorer

    masked, source = "bert" in source, pinned(source)
    choices = ["four", "7", "98765", "umpteenth"]
    study = one_question(source, ["After chapter [{{ n }}] came ___ more."], choices)
    rows = ask(study, warehouse=tmp_path).sql("FROM answers")
    prefixes = [f"After chapter {number:g} came" for number in rows["number"]]
    options = {"reduction": lambda scores: scores.sum().item()}
    if masked:
        theirs = scorer.MaskedLMScorer(source, "cpu", PLL_metric="within_word_l2r")
        theirs.tokenizer.batch_encode_plus = theirs.tokenizer  # its name before transformers 5
        options["suffix"] = ["more."] * rows.height
    else:
        theirs = scorer.IncrementalLMScorer(source, "cpu", dtype=torch.float32)
    lengths = [len(theirs.tokenizer.tokenize(f" {choice}")) for choice in choices]
    assert min(lengths) == 1 and max(lengths) > 2
    expected = theirs.conditional_score(prefixes, rows["choice"].to_list(), **options)
    assert rows["log_probability"].to_list() == pytest.approx(expected, abs=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("source", REAL)
@pytest.mark.filterwarnings("ignore:Module .* has a submodule named")
def test_edits_equal_those_of_nnsight(source):
    from nnsight import NNsight

    masked, source = "bert" in source, pinned(source)
    study = one_question(source, TEMPLATES[:1], ["two", "three"], numbers=[1, 2])
    scorer, encoded = loaded(study, [7])
    assert scorer.resumes and scorer.head_at_blank
    plain = PlainModel(source, masked)
    path = next(name for name, module in plain.model.named_modules() if module is plain.blocks[7])
    theirs = NNsight(plain.model)
    block, expected = theirs.get(path), []
    for prompt in encoded:
        for choice in texts(prompt):
            [(ids, mark, place, token)] = plain.passes(prompt.marked, choice)
            with torch.no_grad(), theirs.trace(torch.tensor([ids])):
                block.input[0, mark] = block.input[0, mark].flip(-1)
                logits = theirs.output.logits.save()
            expected.append(logits[0, place].log_softmax(-1)[token].item())
    tokens = list(encoded.values())
    ours = edited(scorer, tokens, 7, lambda _, state: state.flip(-1))
    assert np.abs(ours - score(scorer, tokens)).max() > 0.1
    assert ours.ravel() == pytest.approx(expected, abs=1e-3)
