"""A training run's checkpoints: their names, steps and series, and who their neighbours are."""

import shutil

import pytest

from numgeom.analyses.inference.outline import read_models
from numgeom.analyses.inference.pairing import model_pairs
from numgeom.pipeline import InputError, Study, extract
from tests.pipeline.models.oracle import tiny_study
from tests.tiny_models import plain_errors


def places(*models):
    return [(spec.name, spec.step, spec.series) for spec in Study(models=list(models))._models]


@pytest.mark.parametrize(
    ("revision", "step", "series"),
    [
        ("step1000", 1000, "m"),
        ("step0", 0, "m"),
        ("step1000-tokens4B", 1000, "m"),
        ("stage2-ingredient1-step23-tokens5B", 23, "m@stage2-ingredient1"),
        ("step-50K-105b", 50_000, "m"),
        ("global_step20", 20, "m"),
        ("ckpt_007", 7, "m"),
        ("v2", None, None),
        ("multistep3", None, None),
    ],
)
def test_a_revision_gives_its_step(revision, step, series):
    assert places(f"lab/m@{revision}") == [(f"m@{revision}", step, series)]


def test_the_study_may_set_steps_and_series():
    entry = {"source": "lab/m", "revision": ["early", "late"], "step": [5, 90]}
    assert places(entry, {"source": "lab/n", "step": 7, "series": "m"}) == [
        ("m@early", 5, "m"),
        ("m@late", 90, "m"),
        ("n", 7, "m"),
    ]
    with pytest.raises(InputError, match="one for each of the 2 checkpoints"):
        places({**entry, "step": 5})


def test_which_folders_stand_for_their_checkpoints(tmp_path):
    run = tmp_path / "run"
    for name in ("checkpoint-1000", "checkpoint-200", "tmp-checkpoint-1200", "runs"):
        (run / name).mkdir(parents=True)
    both = [("run@checkpoint-200", 200, "run"), ("run@checkpoint-1000", 1000, "run")]
    assert places(run) == both
    assert places(run / "checkpoint-200") == [("checkpoint-200", 200, "run")]
    (run / "model.safetensors").touch()
    assert places(run) == [("run", None, None)]
    assert places(f"{run}@checkpoint-*") == both
    with pytest.raises(InputError, match="has no 'step5'"):
        places({"source": run, "revision": "step5"})


@pytest.mark.slow
def test_a_run_is_stored_checkpoint_by_checkpoint(qwen, other_qwen, tmp_path, capsys):
    run, sources = tmp_path / "run", {900: other_qwen, 1000: qwen}
    for step, source in sources.items():
        shutil.copytree(source, run / f"checkpoint-{step}", ignore=shutil.ignore_patterns("tok*"))
    for file in qwen.glob("tok*"):
        shutil.copy(file, run)
    entry = {"source": run, "twin_seed": 1}
    warehouse = extract(tiny_study(entry, qwen, layers=[2]), warehouse=tmp_path / "w")
    models = warehouse.sql("FROM models ORDER BY step, model")
    assert models.columns[-2:] == ["step", "series"]
    assert models.select("model", "step", "series", "twins").rows() == [
        ("run@checkpoint-900", 900, "run", ["run-random-1"]),
        ("run@checkpoint-1000", 1000, "run", ["run-random-1"]),
        ("qwen", None, None, []),
        ("run-random-1", None, None, []),
    ]
    for step, source in sources.items():
        rows = warehouse.sql("FROM embeddings WHERE model = ?", [f"run@checkpoint-{step}"])
        assert plain_errors(source, rows).max() < 1e-4

    def neighbours():
        with warehouse.connect() as connection:
            pairs = model_pairs(read_models(connection), "neighbours")
        return [(a.name, b.name) for a, b in pairs if b.twin_of is None]

    assert neighbours() == [("run@checkpoint-900", "run@checkpoint-1000")]
    files = sorted(warehouse.path.rglob("part-*"))
    between = {"source": qwen, "series": "run", "step": 950}
    extract(tiny_study(entry, between, layers=[2]), warehouse=warehouse)
    assert sorted(warehouse.path.rglob("part-*")) == files
    assert capsys.readouterr().err.count(": nothing to do.") == 3
    assert neighbours() == [("run@checkpoint-900", "qwen"), ("qwen", "run@checkpoint-1000")]
