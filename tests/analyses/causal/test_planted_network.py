"""A hand-built network that reads its number from one subspace, and ignores a decoy.

The token `3` holds the number in both. `r3` holds it in the read one alone, and `d3` in the decoy.
Its last block copies the read subspace to the output, wherever in the sentence it finds it.
"""

import numpy as np
import pytest
import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers

from numgeom.analyses import chart_data
from numgeom.analyses.causal.words import accounts
from numgeom.analyses.settings import Settings
from numgeom.pipeline import Study, intervene
from tests.analyses.metrics.running import only, with_tables

READ, DECOY, OUT, WIDTH = slice(0, 9), slice(9, 18), slice(18, 27), 32
FRAMES = ["a [{}] b ___", "b b [{}] a ___", "a b a [{}] a a ___", "b [{}] b b ___"]
YES, NO = "supported", "not supported"


def save_network(folder, code):
    """`code` has a row for each number. A choice scores by how near its row is to what was read."""
    words = ["<unk>", "a", "b", *(f"{kind}{n}" for kind in ("", "r", "d") for n in range(1, 10))]
    config = transformers.LlamaConfig(
        vocab_size=len(words), hidden_size=WIDTH, intermediate_size=4, num_hidden_layers=2,
        num_attention_heads=1, tie_word_embeddings=False, bos_token_id=None, eos_token_id=None,
    )  # fmt: skip
    model, code = transformers.LlamaForCausalLM(config), torch.tensor(code, dtype=torch.float32)
    with torch.no_grad():
        for name, parameter in model.named_parameters():
            parameter.fill_("norm" in name)
        embedding, attention = model.model.embed_tokens.weight, model.model.layers[1].self_attn
        embedding[:, -1] = 100  # so that no norm depends on the number
        embedding[3:12, READ] = embedding[12:21, READ] = code
        embedding[3:12, DECOY] = embedding[21:30, DECOY] = 3 * torch.eye(9)
        attention.v_proj.weight[READ, READ] = attention.o_proj.weight[OUT, READ] = 4 * torch.eye(9)
        model.lm_head.weight[3:12, OUT] = 100 * code
    model.save_pretrained(folder)
    tokenizer = Tokenizer(models.WordLevel({word: i for i, word in enumerate(words)}, "<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, unk_token="<unk>"
    ).save_pretrained(folder)
    return folder


def judged(folder, code, task, frames=FRAMES, answer="n", edits=None):
    study = Study(
        models=[save_network(folder / "net", code)],
        formats="digit",
        tasks={task: {"templates": [f"a [{task[0]}{{{{ n }}}}]", f"b [{task[0]}{{{{ n }}}}]"]}},
        questions={
            "repeat": {
                "answer": answer,
                "choices": "1..9",
                "templates": [f.format("{{ n }}") for f in frames],
            }
        },
        interventions={"layers": [1, 2], "edits": edits},
    )
    return with_tables(
        intervene(study, warehouse=folder / "w"), Settings(draws=199, draws_elsewhere=19)
    )


def verdicts(tables, layer):
    rows = tables["causal_claims"].filter(layer=layer)
    return [v if applies else None for v, applies in rows["verdict", "applicable"].rows()]


@pytest.mark.parametrize("task, serves", [("read", True), ("decoy", False)])
def test_the_verdicts_name_the_subspace_that_is_read(tmp_path, task, serves):
    con, tables = judged(tmp_path, np.eye(9), task)
    assert only(tables["behaviour"])["accuracy"] == 1
    # read, a subspace carries it, tasks share it, a line carries it, it generalises
    assert verdicts(tables, 1) == [YES, YES, NO, NO, NO]
    assert verdicts(tables, 2) == [NO, None, None, None, None]
    recovery = only(tables["causal_effects"], layer=1, edit="task")["recovery"]
    assert recovery == pytest.approx(float(serves), abs=0.01)
    assert abs(only(tables["causal_effects"], layer=1, edit="random")["recovery"]) < 0.2
    assert only(tables["causal_effects"], layer=1, edit="erase")["accuracy"] < 0.3
    text = accounts(con)[0].text
    assert "own token at layer 1. By layer 2, the number has moved on to other tokens" in text
    assert "does half as well as their centroids at layer 1" in text
    assert "An even or a log number line carries less than half of it at layer 1;" in text
    # This network has the same code in any sentence, so a task that serves has only the token's.
    assert ("At layer 1, the token has the code even" in text) == serves
    assert ("Other tasks' subspaces do less than half as well" in text) != serves


def test_a_code_with_a_geometry_generalises(tmp_path):
    turns = np.linspace(0, 2.4, 9)
    arc = np.column_stack([np.cos(turns), np.sin(turns), np.zeros((9, 7))])
    tables = judged(tmp_path, 10 * arc, "read")[1]
    assert verdicts(tables, 1) == [YES, YES, NO, YES, YES]
    shifts = tables["causal_effects"].filter(layer=1, edit="steer").sort("dose")["shift"]
    assert shifts.is_sorted() and shifts[0] < 0 < shifts[-1]


def test_a_fixed_answer_that_beats_chance_is_no_ability(tmp_path):
    row = only(
        judged(
            tmp_path,
            np.outer(np.arange(9.0), np.eye(9)[0]) + np.eye(9)[0],
            "decoy",
            answer="9 if n > 2 else n",
        )[1]["behaviour"]
    )
    assert row["accuracy_low"] > row["chance"] and row["can_do"] is False


def test_frames_that_differ_only_after_the_blank_give_no_interval(tmp_path):
    tables = judged(tmp_path, np.eye(9), "read", ["a [{}] b ___ a", "a [{}] b ___ b"])[1]
    row = only(tables["behaviour"])
    assert (row["accuracy"], row["accuracy_low"], row["can_do"]) == (1, None, None)
    assert set(verdicts(tables, 1)) == {"undetermined"}


@pytest.mark.parametrize(
    ("edits", "missing", "lines"),
    [
        (
            ["own"],
            [None, None, "task", "as_linear", "as_neighbours"],
            {"whole", "own", "wrong_donor", "random"},
        ),
        (["steer"], ["whole", "own", "task", "as_linear", "as_neighbours"], set()),
    ],
)
def test_a_claim_whose_edit_was_not_chosen_says_so(tmp_path, edits, missing, lines):
    con, tables = judged(tmp_path, np.eye(9), "read", edits=edits)
    assert verdicts(tables, 1) == ["undetermined" if edit else YES for edit in missing]
    for note, edit in zip(tables["causal_claims"].filter(layer=1)["note"], missing, strict=True):
        assert edit is None or note.startswith(f"the edit {edit} is not stored")
    assert set(chart_data(con, "recovery")["edit"].drop_nulls()) == lines
    assert set(chart_data(con, "edits", layer=1)["edit"]) == lines
    assert chart_data(con, "task_edits").is_empty()
    assert chart_data(con, "steering").is_empty() == ("steer" not in edits)
    assert len(chart_data(con, "atlas").drop_nulls("question")) == 7
