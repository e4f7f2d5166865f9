"""`run` gives what the single commands give, and loads each model once."""

import shutil

import polars as pl
import pytest
import torch
from safetensors.torch import load_file

from numgeom.pipeline import InputError, Warehouse, analyze, extract, run
from numgeom.pipeline.models import resources
from numgeom.pipeline.runs import driver, vector_job
from numgeom.pipeline.store.verification import verify
from tests.pipeline.runs.test_ask import assert_same
from tests.support import (
    asking_study,
    assert_same_rows,
    few_figures,  # noqa: F401
    plain_rows,
    small_study,
    snapshot,
)
from tests.tiny_models import save_tiny

SMALL = {"formats": "digit", "layers": [1], "interventions": {"layers": [2]}}
STUDY_FILE = """
numbers = "1..4"
formats = "digit"
layers = [1]
draws = 19
draws_elsewhere = 19
interventions.layers = [2]
tasks.owning.templates = ["I own [{{ n }}] cats", "We saw [{{ n }}]"]
questions.next.answer = "n + 1"
questions.next.templates = ["After [{{ n }}] comes ___.", "Step [{{ n }}] is followed by ___."]
questions.above.correct = "choice > n"
questions.above.choices = "1..5"
questions.above.templates = ["More than [{{ n }}] is ___."]
"""


@pytest.fixture
def loads(monkeypatch):
    """The name of the model and whether it was streamed, for each loading of weights."""
    seen = []

    def load(spec, architecture, budget, original=driver.load_weights):
        seen.append((spec.name, budget.streamed))
        return original(spec, architecture, budget)

    monkeypatch.setattr(driver, "load_weights", load)
    return seen


def models_in(warehouse, view):
    return set(Warehouse(warehouse).sql(f"SELECT DISTINCT model FROM {view}")["model"])


@pytest.mark.slow
@pytest.mark.parametrize("streamed", [False, True])
def test_each_model_is_loaded_once_for_the_rows_of_the_single_commands(
    streamed, qwen, tiny_bert, intervened, loads, tmp_path, monkeypatch
):
    study = asking_study(qwen, tiny_bert, formats="digit", layers=[1])
    monkeypatch.setattr(resources, "_WAYS", (streamed,))
    ours = run(study, warehouse=tmp_path / "w").path
    assert loads == [("qwen", streamed), ("bert", streamed)]
    before = snapshot(ours)
    run(study, warehouse=ours)
    assert len(loads) == 2 and snapshot(ours) == before
    monkeypatch.undo()
    extract(asking_study(qwen, tiny_bert, layers=[1]), warehouse=intervened)
    assert_same_rows(plain_rows(ours), plain_rows(intervened).filter(format="digit"))
    assert_same(ours, intervened, "format = 'digit'")
    assert models_in(ours, "effects") == models_in(ours, "causal_effects") == {"qwen", "bert"}
    assert (ours / "report.html").exists() and verify(ours) == []


@pytest.mark.parametrize(
    ("settings", "filled"),
    [
        ({"questions": False}, ["embeddings"]),
        ({"tasks": {}}, ["answers", "interventions"]),
        ({"interventions": {"edits": []}}, ["answers", "embeddings"]),
    ],
)
def test_only_what_the_study_describes_is_stored(settings, filled, qwen, tmp_path):
    run(asking_study(qwen, **SMALL | settings), warehouse=tmp_path)
    views = ("answers", "embeddings", "interventions")
    assert [view for view in views if models_in(tmp_path, view)] == filled
    assert (tmp_path / "report.html").exists()


@pytest.mark.slow
def test_a_model_that_cannot_answer_gives_its_vectors(tmp_path, loads, capsys):
    t5, headless = save_tiny(tmp_path / "t5", "t5"), save_tiny(tmp_path / "headless", "mistral")
    study = asking_study(t5, headless, **SMALL)
    run(study, warehouse=tmp_path / "w")
    assert models_in(tmp_path / "w", "effects") == {"t5", "headless"}
    assert set(plain_rows(tmp_path / "w")["layer"]) == {1}
    said = capsys.readouterr().err
    assert "t5 is asked nothing, as" in said and "unfinished" not in said
    run(study, warehouse=tmp_path / "w")
    assert capsys.readouterr().err.count("nothing to do") == len(loads) == 2
    with pytest.raises(InputError, match="No model of the study can answer"):
        run(asking_study(t5, tasks={}), warehouse=tmp_path / "none")


@pytest.mark.slow
def test_a_head_that_only_the_weights_show_to_be_lacking(tmp_path, monkeypatch, capsys):
    """As with a lone pickle on the Hub, whose names come with its download."""
    monkeypatch.setattr("numgeom.pipeline.models.inspection.list_weights", lambda *_: ([], None))
    run(asking_study(save_tiny(tmp_path / "late", "mistral"), **SMALL), warehouse=tmp_path / "w")
    assert models_in(tmp_path / "w", "effects") == {"late"}
    assert "late is asked nothing, as its checkpoint has no trained head" in capsys.readouterr().err


def broken_copy(model, folder):
    """A model whose fault shows only once it computes."""
    shutil.copytree(model, folder)
    tensors = {}
    for file in list(folder.glob("model*")):
        if file.suffix == ".safetensors":
            tensors |= {name: tensor * torch.nan for name, tensor in load_file(file).items()}
        file.unlink()
    torch.save(tensors, folder / "pytorch_model.bin")
    return folder


@pytest.mark.slow
def test_the_others_are_analysed_when_a_model_fails(qwen, numgeom, tmp_path):
    (tmp_path / "s.toml").write_text(STUDY_FILE)
    result = numgeom(
        "run", "s.toml", "--model", broken_copy(qwen, tmp_path / "nan"), "--model", qwen
    )
    assert result.code == 1 and "1 of 2 models failed" in result.err
    assert "qwen next digit 8" in " ".join(result.out.split())
    assert models_in("warehouse/s", "behaviour") == models_in("warehouse/s", "effects") == {"qwen"}


@pytest.mark.slow
def test_a_cluster_gives_the_same(cluster, qwen, tmp_path):
    study = asking_study(qwen, save_tiny(tmp_path / "t5", "t5"), **SMALL)
    there = run(study, warehouse=tmp_path / "there", scheduler=cluster.scheduler.address).path
    here = run(study, warehouse=tmp_path / "here").path
    assert_same_rows(plain_rows(there), plain_rows(here))
    assert_same(there, here)
    assert models_in(there, "effects") == {"qwen", "t5"}


@pytest.mark.slow
def test_a_changed_sentence_is_computed_alone(qwen, small, monkeypatch):
    counts, read = [], vector_job.read_vectors
    monkeypatch.setattr(
        vector_job, "read_vectors", lambda r, t, *a: counts.append(len(t)) or read(r, t, *a)
    )
    tasks = small_study()._settings.model_dump(exclude_unset=True)["tasks"]
    tasks["owning"]["templates"][0] = "I own [{{ n }}] dogs"
    with pytest.raises(InputError, match="--replace"):
        run(small_study(qwen, tasks=tasks), warehouse=small)
    run(small_study(qwen, tasks=tasks), warehouse=small, replace=True)
    assert counts == [12]  # six numbers in two formats


@pytest.mark.slow
@pytest.mark.parametrize("command", ["ask", "intervene"])
def test_the_printed_accuracy_is_that_of_the_analysis(command, qwen, numgeom, tmp_path):
    (tmp_path / "s.toml").write_text(STUDY_FILE)
    first, again = (numgeom(command, "s.toml", "--model", qwen) for _ in range(2))
    assert "nothing to do" in again.err and again.out == first.out
    columns, _, *printed = (line.split() for line in first.out.splitlines())
    assert columns[:6] == ["model", "question", "format", "prompts", "accuracy", "chance"]
    behaviour = analyze("s.toml")["behaviour"].sort("question")
    expected = behaviour.select(*columns[:3], "n_prompts", pl.col(columns[4:6]).round(3))
    assert [(*row[:3], *map(float, row[3:6])) for row in printed] == expected.rows()
    said = {False: "no", None: "cannot tell"}
    assert [" ".join(row[6:]) for row in printed] == [
        f"{baseline:.3f} ({guess}) {said[can_do]}"
        for baseline, guess, can_do in behaviour["baseline_accuracy", "guess", "can_do"].rows()
    ]
    assert "(choices) is guessing among the choices." in again.err
    assert expected["accuracy"].n_unique() == expected["chance"].n_unique() == 2
