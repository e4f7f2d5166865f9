"""Warehouses in which release 0.1.0 stored vectors, some of them wrong."""

import json
import shutil
from dataclasses import replace

import pytest

from numgeom.pipeline import InputError, Study, Warehouse, ask, extract
from numgeom.pipeline.models import inspection
from numgeom.pipeline.models.layers import Layers
from numgeom.pipeline.stimuli import numerals
from numgeom.pipeline.store.catalog import read_catalog
from numgeom.pipeline.store.records import read_models, write_model
from numgeom.pipeline.store.verification import verify
from tests.pipeline.models.families import FAMILIES, Hooked, save_family
from tests.pipeline.models.oracle import check_vectors, tiny_study
from tests.support import snapshot

WARNING = (
    "numgeom 0.1.0 got some models and sentences wrong, and it stored these: the vectors of tiny"
)


def as_0_1_0_did(study, folder):
    """The library's `hidden_states`, under a record that has none of the later fields."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(inspection, "find_layers", lambda *_: Layers(hooked=False))
        extract(study, warehouse=folder)
    for record in read_models(folder).records:
        identity = replace(record.identity, correction=None)
        runs = [run | {"numgeom": "0.1.0"} for run in record.libraries]
        write_model(folder, replace(record, identity=identity, model_type=None, libraries=runs))
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("family", ["mamba", "rwkv"])
def test_shifted_layers_are_flagged_kept_and_mended(family, numgeom, tmp_path, capsys):
    source = save_family(tmp_path / "tiny", family)
    root = as_0_1_0_did(tiny_study(source), tmp_path / "w")
    before = snapshot(root)
    for command in ("status", "verify"):
        assert numgeom(command, "--warehouse", root).err.count(WARNING) == 1
    assert Warehouse(root).sql("FROM embeddings").height == 30
    assert WARNING in capsys.readouterr().err
    more = tiny_study(source, numbers=[1, 2, 11, 5])
    for study in (tiny_study(source), more):
        with pytest.raises(InputError, match="(?s)0.1.0 misread it.*--replace"):
            extract(study, warehouse=root)
    assert snapshot(root) == before
    rows = extract(more, warehouse=root, replace=True).sql("FROM embeddings")
    assert check_vectors(rows, Hooked(source, FAMILIES[family])) == [0, 1, 2, 3, 4]
    assert verify(root) == [] and not has_notice(root)


def has_notice(root):
    return any(WARNING in text for text in read_catalog(root).warnings())


def test_an_ignored_adapter_is_found(qwen, tmp_path):
    source = shutil.copytree(qwen, tmp_path / "tiny")
    root = as_0_1_0_did(tiny_study(source, layers=[2]), tmp_path / "w")
    (source / "adapter_config.json").write_text("{}")  # 0.1.0's fingerprint leaves it out
    with pytest.raises(InputError, match="0.1.0 misread it, as its adapter was ignored"):
        extract(tiny_study({"source": source, "adapter": False}, layers=[2]), warehouse=root)
    assert has_notice(root)


def test_random_tokens_are_found_and_mended(qwen, tmp_path):
    file = shutil.copytree(qwen, tmp_path / "tiny") / "tokenizer.json"
    content = json.loads(file.read_text())
    content["model"]["dropout"] = 0.1
    file.write_text(json.dumps(content))
    root = as_0_1_0_did(study := tiny_study(file.parent, layers=[2]), tmp_path / "w")
    with pytest.raises(InputError, match="0.1.0 misread it, as its tokenizer's dropout"):
        extract(study, warehouse=root)
    assert has_notice(root)
    assert not has_notice(extract(study, warehouse=root, replace=True).path)


def test_right_rows_stay_and_their_notice_ends(qwen, tmp_path, capsys):
    study = tiny_study(shutil.copytree(qwen, tmp_path / "tiny"))
    root = as_0_1_0_did(study, tmp_path / "w")
    before = snapshot(root / "embeddings")
    assert has_notice(root)
    capsys.readouterr()
    extract(study, warehouse=root)
    assert "0.1.0" not in capsys.readouterr().err and snapshot(root / "embeddings") == before
    extract(study, warehouse=root)
    assert "nothing to do" in capsys.readouterr().err and not has_notice(root)


def test_wrong_words_keep_the_notice_until_they_are_mended(qwen, tmp_path, monkeypatch):
    """Neither answers nor another model's vectors clear the rows of this one."""
    settings = {
        "numbers": "1..3",
        "formats": "word",
        "layers": [2],
        "tasks": {"wrong": {"templates": "It is [{{ n }}]", "where": "n == 2"}}
        | {"right": {"templates": "It is [{{ n }}]", "where": "n != 2"}},
        "questions": {"next": {"templates": "After [{{ n }}] is ___", "answer": "n + 1"}},
    }
    study = Study(models=[shutil.copytree(qwen, tmp_path / "tiny")], **settings)
    with monkeypatch.context() as patch:
        words = numerals._words
        patch.setattr(numerals, "_words", lambda *given: words(*given).replace("two", "too"))
        root = as_0_1_0_did(study, tmp_path / "w")
    right = snapshot(next(root.glob("embeddings/**/task=right")))
    for _ in range(2):
        assert has_notice(ask(study, warehouse=root).path)
    with pytest.raises(InputError, match=r"(?s)\[too\].*\[two\].*--replace"):
        extract(study, warehouse=root)
    assert has_notice(extract(Study(models=[qwen], **settings), warehouse=root, replace=True).path)
    rows = extract(study, warehouse=root, replace=True).sql("FROM embeddings WHERE number = 2")
    assert rows["text"].to_list() == ["It is two"] * 2 and not has_notice(root)
    assert snapshot(next(root.glob("embeddings/model=tiny/**/task=right"))) == right
