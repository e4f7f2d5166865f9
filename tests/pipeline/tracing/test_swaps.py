"""Every stored swap equals that of plain hooks, on the fast path and off it."""

from dataclasses import replace

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from numgeom.pipeline import InputError, Study, trace
from numgeom.pipeline.models import resources
from numgeom.pipeline.runs import trace_job
from numgeom.pipeline.tracing import swapping, trial
from tests.plain_answers import PlainModel
from tests.plain_swaps import check_traces

KINDS = {"state", "attention", "head", "mlp", "lens", "best_heads", "random_heads"}
FRAMES = ["We know that [{{ n }}] comes before ___ here", "After [{{ n }}] we find ___ more"]


def study_of(model, question=None, **settings):
    question = question or {"answer": "n + 1", "templates": FRAMES, "choices": [2, 3, 4, 12]}
    defaults = {"numbers": [1, 2, 3, 11], "formats": "digit", "questions": {"q": question}}
    return Study(models=[model], **{**defaults, **settings})


def some_of_each(rows, count=3):
    drawn = pl.int_range(pl.len()).shuffle(0).over("component", "position", "layer")
    return rows.filter(drawn < count)


def check(warehouse, plain, count=1):
    rows = warehouse.sql("FROM traces ORDER BY ALL")
    return check_traces(some_of_each(rows, count), warehouse.sql("FROM answers"), plain)


@pytest.fixture(scope="module")
def traced(qwen, tmp_path_factory):
    return trace(study_of(qwen), warehouse=tmp_path_factory.mktemp("traced"))


def test_a_causal_model_with_answers_of_several_tokens(traced, qwen):
    assert check(traced, PlainModel(qwen)) == KINDS


@pytest.mark.slow
def test_a_masked_model(tiny_bert, tmp_path):
    warehouse = trace(study_of(tiny_bert, trace={"layers": [0, 3]}), warehouse=tmp_path)
    assert check(warehouse, PlainModel(tiny_bert, masked=True)) == KINDS


def test_marks_of_unlike_lengths_take_part_at_the_blank_alone(traced):
    rows = traced.sql("FROM traces WHERE donor IS NOT NULL")
    unlike = (pl.col("number") == 11) | (pl.col("donor") == 11)
    assert set(rows.filter(unlike)["position"]) == {"blank"}
    assert set(rows.filter(~unlike)["position"]) == {"mark", "blank", "rest"}


def test_a_comparison_is_scored_on_the_donors_choices_too(qwen, tmp_path):
    question = {
        "variables": {"b": [2, 5]},
        "where": "n != b",
        "templates": ["Of [{{ n }}] and {{ b }} we know ___ here"],
        "choices": ["{{ n }}", "{{ b }}"],
        "answer": "max(n, b)",
    }
    sites = {"layers": [1], "positions": ["mark", "blank"]}
    warehouse = trace(study_of(qwen, question, numbers=[1, 3, 7], trace=sites), warehouse=tmp_path)
    assert check(warehouse, PlainModel(qwen), 2) == KINDS
    assert warehouse.sql("FROM traces WHERE component = 'head' AND position = 'mark'").height


@pytest.mark.slow
@pytest.mark.parametrize("way", ["plain", "whole sequences", "tiny packs, chunks and rounds"])
def test_every_way_gives_the_same_rows(way, traced, qwen, tmp_path, monkeypatch):
    def choose(name, scorer, pairs):
        fast = trial.choose_tracer(name, scorer, pairs)
        assert fast.pack_tokens and fast.skips
        plain = replace(scorer, resumes=False, narrows=False, ends_at_blank=False)
        ways = {"plain": swapping.Tracer(plain), "whole sequences": replace(fast, pack_tokens=0)}
        return ways.get(way, replace(fast, pack_tokens=1))

    monkeypatch.setattr(trace_job, "choose_tracer", choose)
    if way.startswith("tiny"):
        monkeypatch.setattr(resources, "_CHUNK_BYTES", 3e4)
        monkeypatch.setitem(resources._CHUNK_FLOPS, "cpu", 1e7)
    query = "FROM traces ORDER BY component, layer, unit, position, size, item, number"
    ours, theirs = trace(study_of(qwen), warehouse=tmp_path).sql(query), traced.sql(query)
    assert_frame_equal(ours, theirs, rel_tol=0, abs_tol=1e-4)


def test_a_swap_at_the_blank_runs_one_token_from_its_block_on(qwen, tmp_path, monkeypatch):
    """And swaps that can change nothing are not run."""
    seen, run = [], swapping._Swapping._run

    def watch(self, start, packs, layout):
        runs = [own for pack in packs for own in pack]
        seen.extend(
            (self.swaps[own.swap], start, own.size)
            for own in runs
            if self.stored.given is self.stored.own
        )
        return run(self, start, packs, layout)

    monkeypatch.setattr(swapping._Swapping, "_run", watch)
    question = {"answer": "n + 1", "templates": FRAMES, "choices": [2, 3, 4]}
    warehouse = trace(study_of(qwen, question, numbers=[1, 2, 3]), warehouse=tmp_path)
    single = [
        (swap, *more) for swap, *more in seen if len(swap.places) == 1 and swap.component != "lens"
    ]
    assert all(start == swap.places[0][0] for swap, start, _ in single)
    assert {size for swap, _, size in single if swap.position == "blank"} == {1}
    ran = {(swap.component, swap.places[0][0], swap.position) for swap, _, _ in single}
    stored = warehouse.sql("FROM traces WHERE donor IS NOT NULL AND size IS NULL")
    idle = set(stored["component", "layer", "position"].rows()) - ran
    last = {(part, 3, at) for part in ("attention", "mlp") for at in ("mark", "rest")}
    assert idle == {("state", 0, "blank"), ("state", 0, "rest"), *last}


def test_a_shortcut_that_is_wrong_is_dropped(traced, qwen, tmp_path, monkeypatch, capsys):
    recalling = swapping.Recalling
    monkeypatch.setattr(swapping, "Recalling", lambda past, rows: recalling(past, rows // 2))
    warehouse = trace(study_of(qwen, trace={"layers": [2]}), warehouse=tmp_path)
    assert "recalling keys and values would change its swaps" in capsys.readouterr().err
    assert check(warehouse, PlainModel(qwen)) == KINDS


def test_heads_that_do_not_add_up_are_refused(qwen, tmp_path, monkeypatch):
    monkeypatch.setattr(
        trial, "_all_heads", lambda block, _: trial.Swap("head", "blank", ((block, 0),))
    )
    with pytest.raises(InputError, match="heads of block 0 do not add up"):
        trace(study_of(qwen), warehouse=tmp_path)
