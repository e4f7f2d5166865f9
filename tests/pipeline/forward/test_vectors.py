"""Stored vectors against transformers' own hidden states, one sentence at a time."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import torch

from numgeom.pipeline import Study, extract
from numgeom.pipeline.forward import passes as forward
from numgeom.pipeline.runs import vector_job as job
from tests.pinned import SMOL, pinned
from tests.support import assert_same_rows, plain_rows, slow, small_study
from tests.tiny_models import plain_errors, save_tiny


@pytest.fixture
def runners(monkeypatch):
    """The runner that the probe chose for each model."""
    chosen, choose = [], job.choose_shortcuts
    monkeypatch.setattr(job, "choose_shortcuts", lambda *a: chosen.append(choose(*a)) or chosen[-1])
    return chosen


@pytest.fixture
def streamed(monkeypatch):
    """Stream a model that would fit."""
    plan = job.plan_budget
    monkeypatch.setattr(job, "plan_budget", lambda *a, **k: replace(plan(*a, **k), streamed=True))


def stored(study, folder):
    return extract(study, warehouse=folder).sql("FROM embeddings")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "layers", "layout", "tolerance"),
    [
        ("google-bert/bert-base-uncased", 13, "whole", 1e-4),
        ("openai-community/gpt2", 13, "tree", 1e-4),
        ("FacebookAI/roberta-base", 13, "whole", 1e-4),
        ("google-t5/t5-small", 7, "whole", 1e-4),
        ("EleutherAI/pythia-70m", 7, "tree", 2e-3),
        (SMOL, 31, "tree", 1e-4),
    ],
)
def test_real_models(source, layers, layout, tolerance, runners, tmp_path):
    source = pinned(source)
    rows = stored(small_study(source, numbers=[0, 3, 12]), tmp_path)
    assert rows.height == 36 * layers
    assert runners[0].layout == layout
    assert runners[0].blocks is not None
    assert plain_errors(source, rows).max() < tolerance


@pytest.mark.parametrize(
    ("kind", "layout"),
    [
        ("qwen2", "tree"),
        ("mistral", "prefix"),
        slow("bloom", "prefix"),
        slow("mpt", "prefix"),
        ("bert", "whole"),
        slow("albert", "whole"),
        ("t5", "whole"),
        slow("bart", "whole"),
    ],
)
def test_each_kind_of_model_takes_only_the_shortcuts_that_are_right(
    kind, layout, runners, tmp_path
):
    source = save_tiny(tmp_path / kind, kind)
    rows = stored(small_study(source), tmp_path / "warehouse")
    assert rows.height == 72 * 5
    assert runners[0].layout == layout
    assert plain_errors(source, rows).max() < 1e-4


@pytest.mark.parametrize("kind", ["bert", "mpt"])
def test_a_model_that_hardly_uses_context_is_not_taken_for_a_plain_causal_one(kind, tmp_path):
    source = save_tiny(tmp_path / kind, kind, initializer_range=0.01)
    assert plain_errors(source, stored(small_study(source), tmp_path / "w")).max() < 1e-4


@pytest.mark.slow
def test_prefixes_are_shared_across_many_packs(qwen, tmp_path):
    rows = stored(Study("default", models=[qwen], corpus=False, formats=["word"]), tmp_path)
    assert plain_errors(qwen, rows).max() < 1e-4


def test_stopping_early_skips_later_blocks_and_the_final_norm(qwen, tmp_path):
    ran = set()
    with torch.nn.modules.module.register_module_forward_hook(
        lambda module, *_: ran.add(getattr(module, "layer_idx", None))
    ):
        rows = stored(small_study(qwen, layers=[0, 2]), tmp_path)
    assert ran == {None, 0, 1}
    assert plain_errors(qwen, rows).max() < 1e-4


def test_last_pooling_reads_the_last_digit(qwen, small_original, tmp_path):
    last = extract(small_study({"source": qwen, "pooling": "last"}), warehouse=tmp_path)
    query = "FROM embeddings WHERE layer = 0 AND format = 'digit' AND number = ? LIMIT 1"
    twelve, two, one = (last.sql(query, [n]).row(0, named=True) for n in (12, 2, 1))
    assert twelve["tokens"] == ["2"]
    assert twelve["vector"] == two["vector"]
    mean = plain_rows(small_original).filter(layer=0, format="digit", number=12).row(0, named=True)
    assert mean["tokens"] == ["1", "2"]
    np.testing.assert_allclose(mean["vector"], np.add(one["vector"], two["vector"]) / 2, atol=1e-7)


def test_start_token(qwen, tmp_path, capsys):
    tasks = {"first": {"templates": ["[{{ n }}] is odd"]}}
    assert set(stored(small_study(qwen, tasks=tasks), tmp_path / "a")["position"]) == {0}
    assert "start_token = true" in capsys.readouterr().err
    rows = stored(small_study({"source": qwen, "start_token": True}, tasks=tasks), tmp_path / "b")
    assert set(rows["position"]) == {1}
    assert plain_errors(qwen, rows, start_token=True).max() < 1e-4


@pytest.mark.slow
def test_a_half_precision_checkpoint_is_computed_in_float32(tmp_path):
    source = save_tiny(tmp_path / "half", dtype=torch.bfloat16)
    warehouse = extract(small_study(source), warehouse=tmp_path / "w")
    assert warehouse.sql("SELECT dtype FROM models").item() == "float32"
    assert plain_errors(source, warehouse.sql("FROM embeddings")).max() < 1e-4
    chosen = extract(small_study({"source": source, "dtype": "bfloat16"}), warehouse=tmp_path / "b")
    assert chosen.sql("SELECT dtype FROM models").item() == "bfloat16"
    assert 1e-4 < plain_errors(source, chosen.sql("FROM embeddings")).max() < 0.3


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "layout"), [("qwen2", "tree"), ("mpt", "prefix")])
def test_bfloat16_shares_prefixes_where_float32_does(kind, layout, runners, tmp_path):
    source = save_tiny(tmp_path / kind, kind)
    stored(small_study({"source": source, "dtype": "bfloat16"}), tmp_path / "w")
    assert runners[0].layout == layout


@pytest.mark.slow
def test_the_rounding_of_a_real_model_in_bfloat16_is_no_fault(runners, tmp_path):
    stored(small_study({"source": pinned(SMOL), "dtype": "bfloat16"}, numbers=[3, 12]), tmp_path)
    assert runners[0].layout == "tree"


def test_twins_depend_on_their_seed_alone(qwen, tmp_path):
    first = extract(small_study({"source": qwen, "twin_seed": [5, 6]}), warehouse=tmp_path / "a")
    assert first.sql("SELECT model, twin_of FROM models ORDER BY 1").rows() == [
        ("qwen", None),
        ("qwen-random-5", "qwen"),
        ("qwen-random-6", "qwen"),
    ]
    torch.manual_seed(99)
    second = extract(small_study({"source": qwen, "twin_seed": 6}), warehouse=tmp_path / "b")
    a, b = plain_rows(first.path), plain_rows(second.path)
    assert_same_rows(a.filter(model="qwen-random-6"), b.filter(model="qwen-random-6"), 0)
    assert (
        a.group_by("layer", "text", "format", "item").agg(pl.n_unique("vector"))["vector"].min()
        == 3
    )


@pytest.mark.parametrize("kind", ["qwen2", "bert", slow("t5"), slow("bart")])
def test_streamed_weights_give_the_plain_vectors(kind, streamed, runners, tmp_path):
    source = save_tiny(tmp_path / kind, kind, dtype=torch.bfloat16)
    rows = stored(small_study(source), tmp_path / "warehouse")
    assert plain_errors(source, rows).max() < 1e-4
    first, second = (max(b.parameters(), key=torch.numel) for b in list(runners[0].blocks)[1:3])
    assert first.data_ptr() == second.data_ptr()


@pytest.mark.slow
def test_max_memory_streams_a_real_model_to_the_same_vectors(tmp_path, capsys):
    study = small_study(pinned(SMOL), numbers=[3, 12])
    held = extract(study, warehouse=tmp_path / "held")
    assert "one block at a time" not in capsys.readouterr().err
    streamed = extract(study, warehouse=tmp_path / "streamed", max_memory="1GB")
    assert "one block at a time" in capsys.readouterr().err
    assert_same_rows(plain_rows(streamed.path), plain_rows(held.path), 1e-4)


@pytest.mark.parametrize(
    "error",
    [torch.OutOfMemoryError(), RuntimeError("MPS backend out of memory (MPS allocated: 9 GB)")],
)
def test_the_batch_is_halved_until_it_fits(error, qwen, small_original, monkeypatch, tmp_path):
    visit, sizes = forward.run_pass, []

    def small_card(runner, batch, *rest):
        visit(runner, batch, *rest)  # fails late, when some rows have been added up already
        sizes.append(batch.ids.size)
        if batch.ids.size > 130:
            raise error

    monkeypatch.setattr(forward, "run_pass", small_card)
    extract(small_study(qwen), warehouse=tmp_path)
    assert max(sizes) > 130 >= sizes[-1]
    assert_same_rows(plain_rows(tmp_path), plain_rows(small_original))
