"""Cards, on a simulated device: that its rules hold, and what numgeom plans and does on it."""

import shutil
from contextlib import contextmanager

import numpy as np
import pytest
import torch
import transformers
from polars.testing import assert_frame_equal

from numgeom.pipeline import Study, ask, extract, intervene
from numgeom.pipeline.forward import hooks, passes, scoring
from numgeom.pipeline.models import loading, resources
from numgeom.pipeline.models.inspection import read_architecture
from numgeom.pipeline.models.sources import Files
from numgeom.pipeline.runs import sweep
from numgeom.pipeline.runs.processes import outcome_of
from tests.pipeline.models.families import FAMILIES, Hooked, save_family
from tests.pipeline.models.oracle import (
    check_answers,
    check_edits,
    check_vectors,
    tiny_study,
    watch_loads,
)
from tests.simulated_device import on_device, simulated_device
from tests.support import slow

QWEN_7B = {"hidden_size": 3584, "intermediate_size": 18944, "num_hidden_layers": 28}
QWEN_7B |= {"num_attention_heads": 28, "num_key_value_heads": 4, "vocab_size": 152064}
AMPERE, T4, V100 = (8, 0), (7, 5), (7, 0)
SMALL_CARD = 2e5  # holds the tiny Qwen's body in 16 bits, and not in 32


@pytest.mark.parametrize(
    ("kind", "breach", "message"),
    [
        ("cuda", lambda there: there + torch.ones(3), "two devices"),
        ("mps", lambda there: torch.cat([there[1:], torch.ones(3)]), "two devices"),
        ("cuda", lambda there: torch.ones(3)[there.long()], "two devices"),
        ("cuda", lambda there: there.__setitem__([0, 1], torch.ones(2)), "two devices"),
        ("cuda", lambda there: np.asarray(there), "NumPy"),
        ("mps", lambda there: there.double(), "float64"),
        ("mps", lambda _: torch.from_numpy(np.ones(3)).to("mps"), "float64"),
        ("cuda", lambda there: there[torch.tensor([3])], "device-side assert"),
    ],
)
def test_the_simulation_reports_a_breach_even_if_it_is_caught(kind, breach, message):
    with pytest.raises(AssertionError, match=message), simulated_device(kind):
        there = torch.ones(3, device=kind)
        assert (2 * there[torch.tensor([1])] * torch.tensor(3)).cpu().double().numpy() == [6]
        with pytest.raises((RuntimeError, TypeError), match=message):
            breach(there)


def test_the_simulation_finds_a_tensor_that_numgeom_leaves_on_the_host(qwen, tmp_path, monkeypatch):
    def forgetful(*arguments, inputs=passes._model_inputs):
        return {k: v.cpu() if k == "position_ids" else v for k, v in inputs(*arguments).items()}

    monkeypatch.setattr(passes, "_model_inputs", forgetful)
    # The trial of shared prefixes takes the error for the model's own, and the run goes on.
    with pytest.raises(AssertionError, match="two devices"), simulated_device("cuda"):
        extract(tiny_study(qwen), warehouse=tmp_path)


def test_a_wrong_guess_at_a_blocks_parts_leaves_the_card_alive(qwen, tmp_path, monkeypatch):
    def twice(block, _):  # the second is given the few rows that the first has picked
        mlp = block.mlp
        parts = [hooks.Stretch([mlp.gate_proj, mlp.up_proj, mlp.down_proj], mlp.down_proj)]
        return hooks.BlockParts(parts, [hooks.Stretch([], mlp.down_proj), *parts])

    monkeypatch.setattr(scoring, "find_parts", twice)
    with simulated_device("cuda"):
        warehouse = intervene(tiny_study(qwen), warehouse=tmp_path)
    answers, plain = warehouse.sql("FROM answers"), Hooked(qwen, FAMILIES["qwen2"])
    check_answers(answers, plain)
    check_edits(warehouse.sql("FROM interventions"), answers, plain)


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    folder = tmp_path_factory.mktemp("7b")
    spec, config = Study(models=[folder])._models[0], transformers.Qwen2Config(**QWEN_7B)
    return spec, read_architecture(spec, Files(folder, folder), config)


@pytest.mark.parametrize(
    ("kind", "card", "capability", "host", "dtype", "way"),
    [
        ("cpu", None, None, 64e9, "float32", "held"),
        ("cpu", None, None, 4e9, "float32", "streamed"),
        ("cuda", 80e9, AMPERE, 64e9, "float32", "held"),
        ("cuda", 80e9, AMPERE, 32e9, "float32", "direct"),
        ("cuda", 24e9, AMPERE, 64e9, "bfloat16", "held"),
        ("cuda", 24e9, AMPERE, 8e9, "bfloat16", "direct"),
        ("cuda", 8e9, AMPERE, 64e9, "bfloat16", "streamed"),
        ("cuda", 32e9, V100, 64e9, "float16", "held"),
        ("cuda", 15e9, T4, 12e9, "float16", "streamed"),
        ("mps", 96e9, None, 110e9, "float32", "held"),
        ("mps", 48e9, None, 32e9, "float32", "streamed"),  # its memory is the host's
    ],
)
def test_how_a_7b_model_is_run(kind, card, capability, host, dtype, way, large, monkeypatch):
    with simulated_device("mps" if kind == "mps" else "cuda") as device, monkeypatch.context() as m:
        m.setattr(resources, "pick_device", lambda _: kind)
        m.setattr(resources.gc, "collect", lambda: None)
        device.free, device.capability = card, capability
        budget = resources.plan_budget(*large, dtype=None, rows=990, layers=29, max_memory=host)
    assert budget.dtype == dtype and budget.memory <= host
    assert (budget.streamed, budget.direct) == (way == "streamed", way == "direct")


@pytest.mark.parametrize("name", ["qwen3", slow("bert"), slow("mixtral")])
def test_weights_go_straight_to_the_card_if_the_host_lacks_room(name, tmp_path, monkeypatch):
    def load(*arguments, stream=loading.stream_model, **options):
        models.append(stream(*arguments, **options))
        return models[-1]

    source, models = save_family(tmp_path / name, name), []
    plain, host = Hooked(source, FAMILIES[name]), "650MB"
    monkeypatch.setattr(loading, "stream_model", load)
    monkeypatch.setattr(loading, "_pretrained", lambda *_: pytest.fail("loaded on the host"))
    with simulated_device("cuda"):
        warehouse = intervene(tiny_study(source), warehouse=tmp_path / "w", max_memory=host)
    weights = list(models[0].parameters())
    assert all(map(on_device, weights))
    assert len({w.data_ptr() for w in weights}) == len(list(plain.model.parameters()))
    check_answers(answers := warehouse.sql("FROM answers"), plain)
    check_edits(warehouse.sql("FROM interventions"), answers, plain)


@pytest.mark.slow
def test_an_old_card_takes_float16_and_says_that_bfloat16_is_slow(qwen, tmp_path, capsys):
    with simulated_device("cuda") as card:
        card.free, card.capability = SMALL_CARD, T4
        warehouse = ask(tiny_study(qwen), warehouse=tmp_path / "a")
        assert "emulates" not in capsys.readouterr().err
        extract(tiny_study({"source": qwen, "dtype": "bfloat16"}), warehouse=tmp_path / "b")
    assert "emulates bfloat16" in capsys.readouterr().err
    assert warehouse.sql("SELECT dtype FROM models").item() == "float16"


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["mps", "cuda"])
def test_each_model_is_handed_back_before_the_next_loads(
    kind, qwen, other_qwen, tmp_path, monkeypatch
):
    events = watch_loads(monkeypatch)
    with simulated_device(kind), monkeypatch.context() as patch:
        patch.setattr(getattr(torch, kind), "empty_cache", lambda: events.append("emptied"))
        warehouse = extract(tiny_study(qwen, other_qwen), warehouse=tmp_path)
    assert events[events.index("load") :][:4] == ["load", "freed", "emptied", "load"]
    rows = warehouse.sql("FROM embeddings WHERE model = 'other'")
    check_vectors(rows, Hooked(other_qwen, FAMILIES["qwen2"]))


@pytest.mark.slow
def test_directions_may_be_a_tensor_on_the_device(qwen, tmp_path):
    def rows(directions, folder):
        warehouse = intervene(tiny_study(qwen), directions={"mine": directions}, warehouse=folder)
        return warehouse.sql("FROM interventions WHERE edit LIKE 'mine%' ORDER BY ALL")

    values = torch.randn(2, 32, generator=torch.Generator().manual_seed(0)).bfloat16()
    with simulated_device("mps"):
        ours = rows(values.to("mps").requires_grad_(), tmp_path / "a")
    assert ours.height
    assert_frame_equal(ours, rows(values.float().numpy(), tmp_path / "b"), abs_tol=1e-4)


def checkpoints(qwen, folder, *steps):
    for step in steps:
        shutil.copytree(qwen, folder / f"checkpoint-{step}")
    return tiny_study({"source": folder, "twin_seed": 1}, layers=[1])


def dtypes(warehouse):
    return warehouse.sql("FROM models")["dtype"].to_list()


@pytest.mark.slow
def test_a_series_has_one_dtype_on_workers_with_unlike_cards(qwen, tmp_path, monkeypatch):
    cards = [(SMALL_CARD, AMPERE), (80e9, AMPERE), (SMALL_CARD, V100), (80e9, V100)]

    def run(function, jobs):
        for index, job in enumerate(jobs):
            with simulated_device("cuda") as card:
                card.free, card.capability = cards.pop(0)
                outcome = outcome_of(function, job)
            yield index, outcome

    monkeypatch.setattr(sweep, "workers", contextmanager(lambda *_: (yield run)))
    study = checkpoints(qwen, tmp_path / "run", 1, 2)
    assert dtypes(extract(study, warehouse=tmp_path / "w", scheduler="fake")) == ["bfloat16"] * 3


@pytest.mark.slow
def test_a_later_checkpoint_takes_the_dtype_of_those_stored(qwen, other_qwen, tmp_path):
    with simulated_device("cuda") as card:
        card.free = SMALL_CARD
        extract(checkpoints(qwen, tmp_path / "run", 1), warehouse=tmp_path / "w")
    later = extract(checkpoints(qwen, tmp_path / "run", 2), warehouse=tmp_path / "w")
    assert dtypes(later) == ["bfloat16"] * 3
    unrelated = extract(tiny_study(other_qwen, layers=[1]), warehouse=tmp_path / "w")
    assert sorted(dtypes(unrelated)) == ["bfloat16"] * 3 + ["float32"]
