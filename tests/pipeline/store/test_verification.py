import json
import shutil

import pytest

from numgeom.pipeline import InputError, Warehouse, analyze, extract
from numgeom.pipeline.store.verification import verify
from tests.support import assert_same_rows, plain_rows, small_study, snapshot

PART = "embeddings/model=qwen/layer=2/task=adding/part-00000.parquet"


def flip(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


DAMAGE = {
    "truncated": lambda path: path.write_bytes(path.read_bytes()[:100]),
    "altered": flip,
    "missing": lambda path: path.unlink(),
}


@pytest.mark.parametrize("problem", DAMAGE)
def test_a_damaged_file_is_named_and_alone_computed_again(
    problem, qwen, small, small_original, numgeom
):
    DAMAGE[problem](small / PART)
    result = numgeom("verify", "--warehouse", small, "--output-format", "json")
    (finding,) = json.loads(result.out)
    assert (result.code, finding["file"], finding["problem"]) == (1, PART, problem)
    assert "--replace" in finding["remedy"]
    others = {p: data for p, data in snapshot(small).items() if p.startswith("embed") and p != PART}
    extract(small_study(qwen), warehouse=small, replace=True)
    assert others.items() < snapshot(small).items()
    assert_same_rows(plain_rows(small), plain_rows(small_original))
    assert numgeom("verify", "--warehouse", small).code == 0


def test_damage_never_reaches_a_result(small, capsys):
    flip(small / PART)
    with pytest.raises(InputError, match="layer=2/task=adding"):
        analyze(warehouse=small)
    (small / PART).unlink()
    assert Warehouse(small).sql("FROM embeddings").height == 360 - 36
    assert "unfinished" in capsys.readouterr().err


def test_foreign_files_are_named_ignored_and_set_aside(qwen, small):
    foreign = [PART.replace("00000", "00000 copy"), "embeddings/notes.txt"]
    for path in foreign:
        shutil.copy(small / PART, small / path)
    assert {(f.file, f.problem) for f in verify(small)} == {(path, "foreign") for path in foreign}
    assert Warehouse(small).sql("FROM embeddings").height == 360
    with pytest.raises(InputError, match="no record of"):
        extract(small_study(qwen), warehouse=small)
    extract(small_study(qwen), warehouse=small, replace=True)
    assert verify(small) == []
    assert len(snapshot(small / "set-aside")) == 2


@pytest.mark.parametrize("problem", DAMAGE)
@pytest.mark.parametrize("file", ["study.json", "stimuli.parquet", "models/qwen.json"])
def test_damaged_records_are_named_and_mended(file, problem, qwen, small, small_original):
    DAMAGE[problem](small / file)
    assert file in [finding.file for finding in verify(small)]
    extract(small_study(qwen), warehouse=small, replace=file.startswith("models"))
    assert verify(small) == []
    assert_same_rows(plain_rows(small), plain_rows(small_original))
