"""A trainer writes while numgeom reads: rows go only under the fingerprint of what made them."""

import shutil

import pytest

from numgeom.pipeline import InputError, Warehouse, ask, extract
from numgeom.pipeline.models import resources
from numgeom.pipeline.models.sources import resolve_weights
from numgeom.pipeline.runs import driver, question_job, vector_job
from tests.pipeline.models.oracle import tiny_study
from tests.support import slow
from tests.tiny_models import plain_errors


@pytest.fixture
def model(qwen, tmp_path):
    return shutil.copytree(qwen, tmp_path / "model")


def fingerprint(folder):
    return resolve_weights(tiny_study(folder)._models[0], []).base.version


def change(model, source, how):
    for file in source.glob("*.safetensors"):
        if how == "written over":
            with (model / file.name).open("r+b") as stream:
                stream.write(file.read_bytes())
        elif how == "swapped":
            shutil.copy(file, model / "new")
            (model / "new").replace(model / file.name)
    if how == "removed":
        shutil.rmtree(model)


def before(monkeypatch, module, name, action):
    """Act once, just before the function is first called."""
    function = getattr(module, name)

    def first(*arguments, **options):
        monkeypatch.setattr(module, name, function)
        action()
        return function(*arguments, **options)

    monkeypatch.setattr(module, name, first)


def stored_rows(folder):
    return list(folder.rglob("part-*.parquet"))


def test_weights_replaced_after_the_forecast_get_their_own_fingerprint(
    model, other_qwen, tmp_path, monkeypatch, capsys
):
    before(monkeypatch, driver, "fill_model", lambda: change(model, other_qwen, "swapped"))
    warehouse = extract(tiny_study(model, layers=[2]), warehouse=tmp_path / "w")
    assert "model has changed since it was checked" in capsys.readouterr().err
    assert warehouse.sql("SELECT revision FROM models").item() == fingerprint(other_qwen)
    assert plain_errors(other_qwen, warehouse.sql("FROM embeddings")).max() < 1e-4


@pytest.mark.parametrize(
    ("moment", "how", "streamed"),
    [
        ("load_weights", "swapped", False),
        ("read_vectors", "swapped", True),
        slow("read_vectors", "removed", True),
        slow("read_vectors", "written over", False),
        slow("load_weights", "removed", False),
        slow("choose_scorer", "swapped", True),
    ],
)
def test_weights_replaced_while_they_are_read_give_no_rows(
    moment, how, streamed, model, other_qwen, tmp_path, monkeypatch
):
    monkeypatch.setattr(resources, "_WAYS", (streamed,))
    module = {"load_weights": driver, "read_vectors": vector_job, "choose_scorer": question_job}
    command = ask if moment == "choose_scorer" else extract
    before(monkeypatch, module[moment], moment, lambda: change(model, other_qwen, how))
    with pytest.raises(InputError, match="files of model were changed or removed"):
        command(tiny_study(model, layers=[2]), warehouse=tmp_path / "w")
    assert not stored_rows(tmp_path / "w")


@pytest.mark.slow
@pytest.mark.parametrize("how", ["swapped", "removed"])
def test_weights_in_memory_outlive_their_files(how, model, qwen, other_qwen, tmp_path, monkeypatch):
    before(monkeypatch, vector_job, "read_vectors", lambda: change(model, other_qwen, how))
    warehouse = extract(tiny_study(model, layers=[2]), warehouse=tmp_path / "w")
    assert warehouse.sql("SELECT revision FROM models").item() == fingerprint(qwen)
    assert plain_errors(qwen, warehouse.sql("FROM embeddings")).max() < 1e-4


@pytest.mark.slow
def test_stored_rows_are_not_joined_by_those_of_new_weights(
    model, other_qwen, tmp_path, monkeypatch
):
    folder = extract(tiny_study(model, layers=[2]), warehouse=tmp_path / "w").path
    files, study = stored_rows(folder), tiny_study(model, layers=[2, 3])
    before(monkeypatch, driver, "fill_model", lambda: change(model, other_qwen, "swapped"))
    with pytest.raises(InputError, match="changed or removed.*--replace"):
        extract(study, warehouse=folder)
    assert stored_rows(folder) == files
    extract(study, warehouse=folder, replace=True)
    assert plain_errors(other_qwen, Warehouse(folder).sql("FROM embeddings")).max() < 1e-4
