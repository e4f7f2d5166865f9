"""How a warehouse may change: additions compute only what is missing, and nothing is lost."""

import shutil
import subprocess
import sys

import polars as pl
import pytest

from numgeom.pipeline import InputError, Study, Warehouse, extract
from numgeom.pipeline.runs import vector_job as job
from numgeom.pipeline.store.verification import verify
from tests.support import assert_same_rows, plain_rows, small_study, snapshot

EDITED = {"templates": ["I own [{{ n }}] dogs", "We saw [{{ n }}]", "Take [{{ n }}] more"]}


def tasks_with(**changes):
    tasks = small_study()._settings.model_dump(exclude_unset=True)["tasks"] | changes
    return {name: task for name, task in tasks.items() if task}


def vector_files(folder):
    return {path: data for path, data in snapshot(folder).items() if path.startswith("embeddings")}


@pytest.fixture
def computed(monkeypatch):
    """How many sentences each pass of extraction read."""
    counts, read = [], job.read_vectors
    monkeypatch.setattr(
        job, "read_vectors", lambda r, t, *a: counts.append(len(t)) or read(r, t, *a)
    )
    return counts


@pytest.mark.slow
def test_a_second_run_needs_no_model_and_no_network(reference_warehouse):
    before = snapshot(reference_warehouse.path)
    script = (
        "import sys; from numgeom.pipeline import Study, extract\n"
        "sys.addaudithook(lambda event, _: event == 'socket.connect' and sys.exit(3))\n"
        "extract(Study('default', corpus=False, layers=[6, 10, 12]), warehouse=sys.argv[1])\n"
        "assert not {'torch', 'transformers', 'huggingface_hub'} & set(sys.modules)"
    )
    run = subprocess.run(
        [sys.executable, "-c", script, reference_warehouse.path], capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr
    assert run.stderr.count("nothing to do") == 2
    assert snapshot(reference_warehouse.path) == before


@pytest.mark.parametrize(
    ("settings", "sentences"),
    [
        ({"numbers": [1, 2, 3, 4, 5, 12, 40]}, 12),
        ({"formats": ["digit", "word", "capitalized"]}, 36),
        ({"tasks": tasks_with(extra={"templates": ["Here are [{{ n }}]"]})}, 12),
    ],
)
def test_additions_compute_only_what_is_missing(
    settings, sentences, qwen, small, computed, tmp_path
):
    before = vector_files(small)
    extract(small_study(qwen, **settings), warehouse=small)
    assert computed == [sentences]
    assert before.items() < vector_files(small).items()
    fresh = extract(small_study(qwen, **settings), warehouse=tmp_path / "fresh")
    assert_same_rows(plain_rows(small), plain_rows(fresh.path))
    assert verify(small) == []


def test_layers_and_models_are_added_beside_the_others(qwen, other_qwen, small_original, tmp_path):
    extract(small_study(qwen, layers="paper"), warehouse=tmp_path)
    assert set(plain_rows(tmp_path)["layer"]) == {4}
    extract(small_study(other_qwen), warehouse=tmp_path)
    extract(small_study(qwen), warehouse=tmp_path)
    rows = plain_rows(tmp_path)
    assert rows.height == 2 * 360
    assert_same_rows(rows.filter(model="qwen"), plain_rows(small_original))


@pytest.mark.parametrize(
    ("settings", "message", "removed", "sentences"),
    [
        ({"tasks": tasks_with(owning=EDITED)}, r"changed: task owning.*cats' -> '.*dogs", 60, [12]),
        ({"numbers": "1..5"}, "removed: task owning, format digit, number 12", 60, []),
        ({"tasks": tasks_with(adding=None)}, "removed: task adding", 180, []),
        (
            {"tasks": tasks_with(owning={**tasks_with()["owning"], "label": "x"})},
            "label None -> 'x'",
            180,
            [36],
        ),
    ],
)
def test_changed_stimuli_need_replace(
    settings, message, removed, sentences, qwen, small, computed, capsys, tmp_path
):
    study, before = small_study(qwen, **settings), snapshot(small)
    with pytest.raises(InputError, match=message):
        extract(study, warehouse=small)
    assert snapshot(small) == before
    extract(study, warehouse=small, replace=True)
    assert f"removed {removed} rows" in capsys.readouterr().err
    assert computed == sentences
    assert_same_rows(
        plain_rows(small), plain_rows(extract(study, warehouse=tmp_path / "fresh").path)
    )
    assert verify(small) == []


@pytest.mark.slow
@pytest.mark.parametrize(
    "change", [{"pooling": "last"}, {"start_token": True}, {"dtype": "bfloat16"}, None]
)
def test_one_name_has_one_identity(change, qwen, other_qwen, small, tmp_path):
    study = small_study(
        {"source": qwen, **change} if change else {"source": other_qwen, "name": "qwen"}
    )
    before = snapshot(small)
    with pytest.raises(InputError, match=f"qwen: {next(iter(change or ['weights']))} was"):
        extract(study, warehouse=small)
    assert snapshot(small) == before
    extract(study, warehouse=small, replace=True)
    assert_same_rows(
        plain_rows(small), plain_rows(extract(study, warehouse=tmp_path / "fresh").path)
    )


def test_a_copy_of_the_weights_is_the_same_model(qwen, small, computed, tmp_path):
    copy = shutil.copytree(qwen, tmp_path / "elsewhere" / "qwen")
    extract(small_study(copy), warehouse=small)
    assert computed == []
    assert not any(str(tmp_path).encode() in content for content in snapshot(small).values())


def test_a_model_that_the_study_does_not_name_becomes_unfinished(qwen, other_qwen, small, capsys):
    before, tasks = vector_files(small), tasks_with(owning=EDITED)
    warehouse = extract(small_study(other_qwen, tasks=tasks), warehouse=small, replace=True)
    assert before.items() < vector_files(small).items()
    shown = warehouse.sql("SELECT DISTINCT task FROM embeddings WHERE model = 'qwen'")
    assert shown["task"].to_list() == ["adding"]
    assert "qwen is unfinished" in capsys.readouterr().err
    with pytest.raises(InputError, match="60 stored rows of changed or removed sentences"):
        extract(small_study(qwen, tasks=tasks), warehouse=small)
    extract(small_study(qwen, tasks=tasks), warehouse=small, replace=True)
    assert verify(small) == []


def test_stored_corpus_frames_outlive_their_file(qwen, tmp_path, capsys):
    corpus = tmp_path / "prose.txt"
    lines = [
        f"The crew loaded {n} {c}rates onto the old barge before dawn."
        for n in (1, 2)
        for c in "abcdef"
    ]
    corpus.write_text("\n".join(lines))

    def run(**settings):
        frames = {"source": corpus, "pseudo": 1, "real": 3}
        study = Study(models=[qwen], corpus=frames, layers=[1], **settings)
        return extract(study, warehouse=tmp_path / "w").sql("FROM stimuli")

    first = run(numbers=[1])
    corpus.write_text("\n".join(reversed(lines)))
    assert run(numbers=[1, 2]).filter(pl.col("number") == 1).equals(first)
    assert "stored frames are kept" in capsys.readouterr().err
    corpus.unlink()
    assert run(numbers=[1, 2], formats=["digit", "word", "roman"]).height == 2 * 3 * 4


def test_a_warehouses_own_stimuli_serve_for_another_model(qwen, other_qwen, tmp_path, capsys):
    extract(small_study(qwen, corpus={"pseudo": 2, "real": 0}, rank=3), warehouse=tmp_path)
    before = (tmp_path / "stimuli.parquet").read_bytes()
    extract(Study(stimuli=tmp_path / "stimuli.parquet", models=[other_qwen]), warehouse=tmp_path)
    assert "which stimuli does not give: rank" in capsys.readouterr().err
    assert (tmp_path / "stimuli.parquet").read_bytes() == before
    assert verify(tmp_path) == []


def test_a_folder_of_other_things_is_not_taken_for_a_warehouse(qwen, tmp_path):
    (tmp_path / "models").mkdir()
    with pytest.raises(InputError, match="not a warehouse"):
        extract(small_study(qwen), warehouse=tmp_path)
    with pytest.raises(InputError, match="numgeom extract"):
        Warehouse(tmp_path)
