"""A training run's checkpoints: their names, steps and series, and who their neighbours are."""

import shutil

import pytest

from numgeom.analyses.inference.outline import read_models
from numgeom.analyses.inference.pairing import model_pairs
from numgeom.pipeline import InputError, Study, Warehouse, extract
from numgeom.pipeline.store.files import read_json, write_json
from numgeom.pipeline.study.checkpoints import Training, read_again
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
        ("step-1.5k", 1500, "m"),
        ("step-2.01K-4.2b", 2010, "m"),
        ("step-1.2M", 1_200_000, "m"),
        ("step1e5", 100_000, "m"),
        ("checkpoint-10_000", 10_000, "m"),
        ("iter_1,250,000", 1_250_000, "m"),
        ("step100_105b", 100, "m"),
        ("step1000_2026", 1000, "m"),
        ("epoch=1-step=500", 500, "m"),
        ("epoch=12-val_loss=0.32-step=500.ckpt", 500, "m"),
        ("sft_epoch_2_global_step_30", 30, "m@sft"),
        ("seed=1-ep3-step=500", 500, "m@seed=1"),
        ("deep2-acc4-step7", 7, "m@deep2-acc4"),
        ("step-1.5", None, None),
        ("step-1.5B", None, None),
        ("ckpt-160m", None, None),
        ("v2", None, None),
        ("multistep3", None, None),
    ],
)
def test_a_revision_gives_its_step(revision, step, series):
    assert places(f"lab/m@{revision}") == [(f"m@{revision}", step, series)]


def test_epochs_are_stages_only_if_their_steps_start_again():
    for second, series in ((200, ["m", "m"]), (100, ["m@epoch=0", "m@epoch=1"])):
        entry = {"source": "lab/m", "revision": ["epoch=0-step=100", f"epoch=1-step={second}"]}
        assert [place[2] for place in places(entry)] == series


@pytest.mark.parametrize(
    ("source", "revision", "stored", "right"),
    [
        ("lab/m", "step-1.5k", (1, "m"), (1500, "m")),
        ("lab/m", "step-1.5k", (None, "m"), (None, "m")),  # its twin
        ("lab/m", "step-1.5k", (7, "mine"), (7, "mine")),
        ("run", "epoch=1-step=500", (500, "own@epoch=1"), (500, "own")),
        ("run", "sft-epoch=1-step=5_000", (5, "run@sft-epoch=1"), (5000, "run@sft")),
        ("checkpoint-10_000", None, (10, "run"), (10_000, "run")),
        ("sft-epoch=1-step=500", None, (500, "sft-epoch=1"), (500, "sft")),
        ("lab/m", "stage2-step1000", (1000, "m@stage2"), (1000, "m@stage2")),
        ("lab/m-step-1.5k", None, (None, None), (None, None)),
    ],
)
def test_what_an_earlier_release_read_is_corrected(source, revision, stored, right):
    assert read_again(Training(*stored), source, revision) == right


def test_an_earlier_record_comes_right_with_nothing_computed(qwen, tmp_path, capsys):
    shutil.copytree(qwen, tmp_path / "run/epoch=1-step=1.5k")
    entry = {"source": tmp_path / "run", "revision": "epoch*"}
    earlier = tiny_study({**entry, "step": 1, "series": "run@epoch=1"}, layers=[1])
    warehouse, query = extract(earlier, warehouse=tmp_path / "w"), "SELECT step, series FROM models"
    assert warehouse.sql(query).rows() == [(1, "run@epoch=1")]  # a study's own word stands
    (file,) = (tmp_path / "w/models").glob("*.json")
    write_json(file, {key: value for key, value in read_json(file).items() if key != "steps_read"})
    assert Warehouse(tmp_path / "w").sql(query).rows() == [(1500, "run")]
    extract(tiny_study(entry, layers=[1]), warehouse=tmp_path / "w")
    assert "nothing to do" in capsys.readouterr().err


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
    assert models.columns[17:19] == ["step", "series"]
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
