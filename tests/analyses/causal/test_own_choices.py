"""Comparisons whose only choices are their operands: planted networks, and plain hooks."""

import json

import numpy as np
import pytest
import torch
import transformers
from scipy.special import softmax
from tokenizers import Tokenizer, models, pre_tokenizers

from numgeom.analyses import chart_data
from numgeom.analyses.settings import Settings
from numgeom.pipeline import Study, Warehouse, intervene
from numgeom.pipeline.forward import pairing
from tests.analyses.metrics.running import only, with_tables
from tests.pipeline.runs.test_ask import assert_same
from tests.plain_answers import PlainModel

OPERANDS = {"choices": ["{{ n }}", "{{ b }}"], "answer": "max(n, b)", "where": "n != b"}
NINE = np.arange(1.0, 10)
YES, NO = "supported", "not supported"


def save_comparer(folder, code, compares=True):
    """It answers the number whose row of `code` is nearest to what it reads, and if it `compares`,
    none below the token `b1` to `b9`. Block 1 copies both to the blank. Gives a study's path."""
    code, size = torch.tensor(code, dtype=torch.float32), code.shape[1] + 10
    words = ["<unk>", "a", *(f"{kind}{n}" for kind in ("", "b") for n in range(1, 10))]
    config = transformers.LlamaConfig(
        vocab_size=len(words), hidden_size=2 * size + 2, intermediate_size=4, num_hidden_layers=2,
        num_attention_heads=1, tie_word_embeddings=False, bos_token_id=None, eos_token_id=None,
    )  # fmt: skip
    model, read, out = transformers.LlamaForCausalLM(config), slice(size), slice(size, 2 * size)
    with torch.no_grad():
        for name, weight in model.named_parameters():
            weight.fill_("norm" in name)
        embedding, attention = model.model.embed_tokens.weight, model.model.layers[1].self_attn
        embedding[:, -1] = 1000  # so long that the norms only scale
        embedding[2:11, : size - 9] = torch.cat([code, torch.ones(9, 1)], 1)
        embedding[11:, size - 9 : size] = torch.eye(9)
        attention.v_proj.weight[read, read] = 200 * torch.eye(size)
        attention.o_proj.weight[out, read] = torch.eye(size)
        lowest_first = -(code**2).sum(1, keepdim=True) / 2 - 0.01 * torch.arange(9)[:, None]
        too_low = -40 * compares * torch.ones(9, 9).triu(1)
        model.lm_head.weight[2:11, out] = 2000 * torch.cat([code, lowest_first, too_low], 1)
    model.save_pretrained(folder)
    tokenizer = Tokenizer(models.WordLevel({word: i for i, word in enumerate(words)}, "<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    fast = transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, unk_token="<unk>")
    fast.save_pretrained(folder)
    templates = [f"{'a ' * count}[{{{{ n }}}}] b{{{{ b }}}} ___" for count in range(1, 5)]
    question = OPERANDS | {"templates": templates, "variables.b": "2..6"}
    (study := folder.with_suffix(".toml")).write_text(
        f'models = ["./{folder.name}"]\nformats = ["digit"]\n[questions.larger]\n'
        + "".join(f"{key} = {json.dumps(value)}\n" for key, value in question.items())
        + '[interventions]\nlayers = [1]\nedits = ["own", "as_neighbours", "erase", "steer"]\n'
    )
    return study


def judged(numgeom, folder, code, compares=True):
    study = save_comparer(folder / "net", code, compares)
    run = numgeom("intervene", study, "--warehouse", "w")
    assert run.code == 0, run.err
    con, tables = with_tables(Warehouse(folder / "w"), Settings(draws=199, draws_elsewhere=19))
    return con, tables, dict(tables["causal_claims"]["claim", "verdict"].rows())


@pytest.mark.slow
def test_a_comparer_that_reads_a_line(numgeom, tmp_path):
    con, tables, verdicts = judged(numgeom, tmp_path, NINE[:, None] - 5)
    row, effects = only(tables["behaviour"]), tables["causal_effects"]
    assert (row["accuracy"], row["chance"], row["can_do"], row["graded"]) == (1, 0.5, True, False)
    assert len(con.table("answers").pl()) == 2 * row["n_prompts"]
    assert [claim for claim in verdicts if verdicts[claim] != YES] == ["tasks_share_it"]
    whole = only(effects, edit="whole")
    assert (whole["recovery"], whole["flipped"]) == pytest.approx((1, 1), abs=1e-3)
    assert only(effects, edit="erase")["accuracy"] < 0.6
    shifts = chart_data(con, "steering").filter(edit="steer").sort("dose")["value"]
    assert shifts.is_sorted() and shifts[0] < -1 and shifts[-1] > 1
    assert chart_data(con, "edits", layer=1).filter(edit="own")["value"][0] > 0.99


@pytest.mark.slow
def test_a_comparer_that_reads_a_table_has_no_code(numgeom, tmp_path):
    verdicts = judged(numgeom, tmp_path, np.eye(9))[2]
    assert verdicts["number_is_read"] == verdicts["subspace_carries_it"] == YES
    assert YES not in (verdicts["line_carries_it"], verdicts["generalises"])


@pytest.mark.slow
def test_a_network_that_takes_the_first_operand_gets_no_verdicts(numgeom, tmp_path):
    tables = judged(numgeom, tmp_path, NINE[:, None] - 5, compares=False)[1]
    assert only(tables["behaviour"])["can_do"] is False
    assert not tables["causal_claims"]["applicable"].any()


def comparison(model, ending=".", **more):
    templates = [f"{start} [{{{{ n }}}}] or {{{{ b }}}} is ___{ending}" for start in ("Of", "So")]
    question = OPERANDS | {"templates": templates, "variables": {"b": [3, 14]}}
    edits = {"layers": [2], "edits": ["whole", "steer"]}
    settings = {"numbers": [1, 2, 4, 5, 12, 15], "formats": "digit", "interventions": edits} | more
    return Study(models=[model], questions={"larger": question}, **settings)


@pytest.mark.parametrize("kind", ["qwen", "tiny_bert"])
def test_edits_score_the_frames_choices_as_plain_hooks_do(kind, request, tmp_path):
    """The tokenizer splits 12, so that the choices differ in length, and 1 begins others."""
    model = request.getfixturevalue(kind)
    warehouse = intervene(comparison(model), warehouse=tmp_path / "w")
    plain, answers = PlainModel(model, masked=kind != "qwen"), warehouse.sql("FROM answers")
    swaps = warehouse.sql("FROM interventions WHERE edit = 'whole' ORDER BY item, number")
    assert len(swaps) == answers["donor"].count() / 2
    rows = swaps.unique(["number"], keep="first", maintain_order=True).head(3).to_dicts()
    assert any(row["donor"] > 3 for row in rows)
    for row in rows:
        frame = answers.filter(item=row["item"])
        choices = frame["choice"].unique().to_list()
        (text, own), (other, theirs) = (
            frame.filter("is_correct", number=row[side])["text", "choice"].row(0)
            for side in ("number", "donor")
        )
        before, aim = plain.scores(text, choices), plain.scores(other, choices)
        after = plain.scores(text, choices, 2, lambda base, donor: donor - base, other)
        for column, scores in {"base_margin": before, "donor_margin": aim, "margin": after}.items():
            assert row[column] == pytest.approx(scores[theirs] - scores[own], abs=1e-4)
        for column, scores in {"base_expected": before, "expected": after}.items():
            expected = softmax(list(scores.values())) @ list(map(float, scores))
            assert row[column] == pytest.approx(expected, abs=1e-3)
        assert row["top_choice"] == max(after, key=after.get)
        assert row["donor_top_choice"] == max(aim, key=aim.get)


@pytest.mark.slow
def test_a_further_number_renews_the_edits_of_its_frame(qwen, tmp_path):
    intervene(comparison(qwen, numbers=[1, 2, 4, 5]), warehouse=tmp_path / "w")
    grown = comparison(qwen, numbers=[1, 2, 4, 5, 6])
    ours = intervene(grown, warehouse=tmp_path / "w", replace=True)
    assert_same(ours.path, intervene(grown, warehouse=tmp_path / "fresh").path)


def test_a_frame_whose_choices_cannot_be_scored_together_is_only_asked(qwen, tmp_path, capsys):
    study = comparison(qwen, "", numbers=[2, 4, 25])  # no prompt has both 2 and 25
    warehouse = intervene(study, warehouse=tmp_path / "w")
    assert "put a full stop after the blank" in " ".join(capsys.readouterr().err.split())
    assert len(warehouse.sql("FROM answers")) == 24
    assert warehouse.sql("FROM interventions").is_empty()


def test_too_many_choices_in_a_frame_are_not_edited(qwen, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(pairing, "MAX_CHOICES", 6)
    assert (
        intervene(comparison(qwen), warehouse=tmp_path / "w").sql("FROM interventions").is_empty()
    )
    assert "up to 7 choices" in " ".join(capsys.readouterr().err.split())
