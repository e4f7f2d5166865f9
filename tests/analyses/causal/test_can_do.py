"""Whether a model can do a question: planted networks through the commands, and the columns."""

import numpy as np
import polars as pl
import pytest
import torch
import transformers
from scipy import special, stats
from tokenizers import Tokenizer, models, pre_tokenizers

from numgeom.analyses.causal.offers import offers_of
from numgeom.pipeline import Warehouse
from tests.analyses.metrics.running import only
from tests.calibration import gate
from tests.support import few_figures, words_of  # noqa: F401

FRAMES = ["a {} b", "b b {} a", "a b a {} a a", "b {} b b", "a a {} b a"]


def save_network(folder, numbers, written, scored, wandering=0.0):
    """It copies a number's row of `written` to the blank, where `scored` turns that into logits.

    With `wandering`, its attention falls on the operands at random, by token and position.
    """
    words, k = ["<unk>", "a", "b", *map(str, numbers)], written.shape[1]
    config = transformers.LlamaConfig(
        vocab_size=len(words), hidden_size=2 * k + 2, intermediate_size=4, num_hidden_layers=1,
        num_attention_heads=1, tie_word_embeddings=False, bos_token_id=None, eos_token_id=None,
    )  # fmt: skip
    config.rope_parameters["rope_theta"] = 2.0  # so that every dimension turns with the position
    model, rng = transformers.LlamaForCausalLM(config), np.random.default_rng(0)
    with torch.no_grad():
        for name, parameter in model.named_parameters():
            parameter.fill_("norm" in name)
        embedding, attention = model.model.embed_tokens.weight, model.model.layers[0].self_attn
        embedding[:, -1] = 100  # so long that the norms only scale
        embedding[3:, :k] = torch.tensor(written)
        attention.v_proj.weight[:k, :k] = attention.o_proj.weight[k:-2, :k] = 4 * torch.eye(k)
        attention.q_proj.weight[:, -1] = torch.tensor(rng.normal(size=2 * k + 2))
        attention.k_proj.weight[:, :k] = torch.tensor(wandering * rng.normal(size=(2 * k + 2, k)))
        model.lm_head.weight[3:, k:-2] = torch.tensor(scored)
    model.save_pretrained(folder)
    tokenizer = Tokenizer(models.WordLevel({word: i for i, word in enumerate(words)}, "<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, unk_token="<unk>"
    ).save_pretrained(folder)


def question(name, operands, **settings):
    settings["templates"] = [frame.format(operands) + " ___" for frame in FRAMES]
    return f"[questions.{name}]\n" + "".join(
        f"{key.replace('_', '.')} = {value!r}\n" for key, value in settings.items()
    )


def asked(numgeom, folder, numbers, *questions, first="ask"):
    """What that command and `analyze` print, and the warehouse."""
    head = f"models = ['./net']\nnumbers = '{numbers}'\nformats = ['digit']\n"
    (folder / "s.toml").write_text(head + "".join(questions))
    printed = [numgeom(command, "s.toml") for command in (first, "analyze")]
    assert [said.code for said in printed] == [0, 0], printed
    return *(" ".join(said.out.split()) for said in printed), Warehouse(folder / "warehouse/s")


def test_copying_an_operand_is_repeating_but_no_comparing(numgeom, tmp_path):
    save_network(tmp_path / "net", range(1, 10), np.eye(9), 1000 * np.eye(9), wandering=2)
    pair = {"variables_b": "1..9", "where": "n != b", "choices": "1..9"}
    table, headline, warehouse = asked(
        *(numgeom, tmp_path, "1..9"),
        question("larger", "[{{ n }}] a {{ b }}", answer="n if n > b else b", **pair),
        question("repeat", "[{{ n }}]", answer="n", choices="1..9"),
    )
    rows = warehouse.sql("FROM behaviour")
    larger, repeat = (only(rows, question=name) for name in ("larger", "repeat"))
    assert larger["accuracy_low"] > larger["null_accuracy"] and larger["p"] <= 0.05
    assert (larger["chance"], larger["can_do"], larger["graded"]) == (0.5, False, False)
    assert repeat["chance"] == pytest.approx(1 / 9)
    assert (repeat["accuracy"], repeat["can_do"], repeat["graded"]) == (1, True, False)
    assert "0.500 (offered) no" in table and table.endswith("yes")
    said = "against 50% for guessing among the answers that the prompt offers"
    assert "0.500 (offered) no" in headline and said in words_of(warehouse.path)


def birth_years(folder):
    """Saves a network that is some years off for each age, and gives its question."""
    ages, years = np.arange(20, 81), np.arange(1920, 2021)
    believed = (50 - ages + np.random.default_rng(1).normal(0, 3, len(ages))) / 20
    written = np.vstack([np.column_stack([believed, np.ones(len(ages))]), np.zeros((101, 2))])
    places = (years - 1970) / 20
    scored = np.vstack(
        [np.zeros((len(ages), 2)), 500 * np.column_stack([places, -(places**2) / 2])]
    )
    save_network(folder / "net", [*ages, *years], written, scored)
    return question("born", "[{{ n }}]", answer="2020 - n", choices="1920..2020")


@pytest.mark.slow
def test_birth_years_that_are_seldom_exact_are_graded(numgeom, tmp_path):
    table, headline, warehouse = asked(numgeom, tmp_path, "20..80", birth_years(tmp_path))
    row = only(warehouse.sql("FROM behaviour"))
    assert 0.05 < row["accuracy"] < 0.2 and row["can_do"] and row["graded"]

    prompts = warehouse.sql("FROM answers").partition_by("item", "number")
    truth = np.array([2020 - p["number"][0] for p in prompts])
    expected = [
        special.softmax(p["log_probability"].to_numpy()) @ p["choice_number"].to_numpy()
        for p in prompts
    ]
    assert row["correlation"] == pytest.approx(stats.pearsonr(truth, expected).statistic)
    assert row["error"] == pytest.approx(np.abs(expected - truth).mean())
    assert row["error_low"] < row["error"] < row["error_high"] < row["baseline_error"] / 2
    assert row["baseline_error"] == pytest.approx(np.abs(truth - 1970).mean())
    assert f"off by 15.2 (constant) roughly: off by {row['error']:.3g}" in table
    said = f"off by {row['error']:.2g} on average, against 15 for the best answer that ignores"
    assert f"roughly: off by {row['error']:.3g}" in headline
    words = words_of(warehouse.path)
    assert "It can do this roughly" in words and said in words


@pytest.mark.slow
def test_the_claims_on_birth_years_go_by_the_expected_answer(numgeom, tmp_path):
    settings = birth_years(tmp_path), "[interventions]\nlayers = [0]\n"
    _, headline, warehouse = asked(numgeom, tmp_path, "20..80", *settings, first="intervene")
    effects, claims = (warehouse.sql(f"FROM causal_{name}") for name in ("effects", "claims"))
    assert only(effects, edit="whole")["flipped"] < 0.2
    assert only(effects, edit="steer", dose=2)["shift"] < -20
    assert claims["note"].str.contains("judged by the expected answer").all()
    assert only(claims, claim="number_is_read")["effect_size"] == pytest.approx(1, abs=0.01)
    assert "net born digit 0 0 " in headline  # tried at layer 0, and supported there
    assert "own token at layer 0." in words_of(warehouse.path)


def test_a_perfect_correlation_is_no_ability():
    (row,) = gate.behaviours("next, to 60", lambda rng, p: p.near(p.n), [0])
    assert row["correlation"] == pytest.approx(1) and row["correlation_p"] <= 0.05
    assert (row["error_guess"], row["can_do"]) == ("copying", False)
    # The best guess gives n, and leaves a little probability to the greatest choice.
    leaks = np.linspace(0, 0.1, 10_001)[:, None]
    best = np.abs(leaks * (61 - np.arange(1, 61)) - 1).mean(axis=1).min()
    assert row["baseline_error"] == pytest.approx(best, abs=1e-3) and best < row["error"]


def test_doing_well_in_two_frames_is_no_failure():
    def respond(rng, p):
        is_second = np.array([prompt.text.startswith("so") for prompt in p.stated])
        return p.near(np.where(is_second & (p.n <= 3), 10, p.truth))

    (row,) = gate.behaviours("next, in two frames", respond, [0])
    assert row["accuracy_low"] < row["baseline_accuracy"] and row["can_do"] is None
    assert row["accuracy"] == pytest.approx(15 / 18)


@pytest.mark.parametrize(
    ("text", "choices", "found"),
    [
        ("Is [1] or 21 or 1.5 or 0.1 larger than 2, then? ___", ["1", "2", "5"], [1, 2]),
        ("[-3] or 5-3=___", ["-3", "3", "5"], [-3, 5, 3]),
        ("One is done, and [twenty-one] is ___.", ["one", "twenty", "twenty-one"], [1, 21]),
        ("[三]と五の大きい方は___", ["三", "五"], [3, 5]),
    ],
)
def test_the_choices_that_a_text_offers(text, choices, found):
    named = {"one": 1, "twenty": 20, "twenty-one": 21, "三": 3, "五": 5}
    prompt = {"item": 0, "number": 0.0, "text": text, "variables": None, "choices": choices}
    prompt |= {"choice_numbers": [float(named.get(choice, choice)) for choice in choices]}
    offers = offers_of(pl.DataFrame([prompt | {"correct": choices[:1], "top_choice": choices[0]}]))
    assert offers.numbers[offers.is_written].tolist() == found
