"""Warehouses in which release 0.1.0 stored wrong vectors."""

import json
import shutil
from dataclasses import replace

import pytest

from numgeom.pipeline import InputError, Warehouse, extract
from numgeom.pipeline.models import inspection
from numgeom.pipeline.models.layers import Layers
from numgeom.pipeline.store.records import read_models, write_model
from numgeom.pipeline.store.verification import verify
from tests.pipeline.models.families import FAMILIES, Hooked, save_family
from tests.pipeline.models.oracle import check_vectors, tiny_study
from tests.support import snapshot

WARNING = "numgeom 0.1.0 stored wrong vectors for tiny"


def as_0_1_0_did(study, folder):
    """The library's `hidden_states`, under a record that has none of the later fields."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(inspection, "find_layers", lambda *_: Layers(hooked=False))
        extract(study, warehouse=folder)
    for record in read_models(folder).records:
        identity = replace(record.identity, correction=None)
        write_model(folder, replace(record, identity=identity, model_type=None))
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("family", ["mamba", "rwkv"])
def test_shifted_layers_are_flagged_kept_and_mended(family, numgeom, tmp_path, capsys):
    source = save_family(tmp_path / "tiny", family)
    root = as_0_1_0_did(tiny_study(source), tmp_path / "w")
    before = snapshot(root)
    for place in (tmp_path / "far/far/away", source):  # without the model's files, then with them
        place.parent.mkdir(parents=True, exist_ok=True)
        next(tmp_path.rglob("config.json")).parent.rename(place)
        status = numgeom("status", "--warehouse", root)
        assert "misread" in status.out and WARNING in status.err and "--replace" in status.err
    assert Warehouse(root).sql("FROM embeddings").height == 30
    assert WARNING in capsys.readouterr().err
    assert [finding.file for finding in verify(root)] == ["models/tiny.json"]
    more = tiny_study(source, numbers=[1, 2, 11, 5])
    for study in (tiny_study(source), more):
        with pytest.raises(InputError, match="(?s)0.1.0 misread it.*--replace"):
            extract(study, warehouse=root)
    assert snapshot(root) == before
    rows = extract(more, warehouse=root, replace=True).sql("FROM embeddings")
    assert check_vectors(rows, Hooked(source, FAMILIES[family])) == [0, 1, 2, 3, 4]
    assert WARNING not in capsys.readouterr().err and verify(root) == []


def test_an_ignored_adapter_is_flagged(qwen, tmp_path, capsys):
    source = shutil.copytree(qwen, tmp_path / "tiny")
    root = as_0_1_0_did(tiny_study(source, layers=[2]), tmp_path / "w")
    (source / "adapter_config.json").write_text("{}")  # 0.1.0's fingerprint leaves it out
    Warehouse(root)
    assert f"{WARNING}: its adapter was ignored" in capsys.readouterr().err
    with pytest.raises(InputError, match="0.1.0 misread it"):
        extract(tiny_study({"source": source, "adapter": False}, layers=[2]), warehouse=root)


def test_random_tokens_are_flagged(qwen, tmp_path, capsys):
    file = shutil.copytree(qwen, tmp_path / "tiny") / "tokenizer.json"
    content = json.loads(file.read_text())
    content["model"]["dropout"] = 0.1
    file.write_text(json.dumps(content))
    Warehouse(as_0_1_0_did(tiny_study(file.parent, layers=[2]), tmp_path / "w"))
    assert f"{WARNING}: its tokenizer's dropout" in capsys.readouterr().err


def test_a_model_that_was_read_rightly_stays_as_it_is(qwen, tmp_path, capsys):
    source = shutil.copytree(qwen, tmp_path / "far/far/away/not-mamba")
    root = as_0_1_0_did(tiny_study(source), tmp_path / "w")
    before = snapshot(root)
    capsys.readouterr()
    extract(tiny_study(source), warehouse=root)
    said = capsys.readouterr().err
    assert "nothing to do" in said and "0.1.0" not in said and snapshot(root) == before
