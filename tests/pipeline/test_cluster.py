"""A real scheduler with two worker processes."""

import shutil
import sys

import pytest
from polars.testing import assert_frame_equal

from numgeom.pipeline import InputError, analyze, extract
from numgeom.pipeline.store.verification import verify
from tests.support import assert_same_rows, die_once_at, plain_rows, small_study


@pytest.mark.slow
def test_a_sweep_survives_a_killed_worker(cluster, qwen, other_qwen, tmp_path):
    cluster.run(die_once_at, "layer=2", tmp_path / "killed")
    study, address = small_study(qwen, other_qwen), cluster.scheduler.address
    there = extract(study, warehouse=tmp_path / "there", scheduler=address).path
    here = extract(study, warehouse=tmp_path / "here").path
    assert (tmp_path / "killed").exists()
    assert_same_rows(plain_rows(there), plain_rows(here))
    assert verify(there) == []
    local = analyze(warehouse=there, output=tmp_path / "local")
    for name, table in analyze(warehouse=there, scheduler=address).items():
        assert_frame_equal(table, local[name], rel_tol=1e-9, abs_tol=1e-12)


@pytest.mark.slow
def test_one_failing_model_does_not_stop_the_others(cluster, qwen, numgeom, tmp_path):
    shard = next(shutil.copytree(qwen, tmp_path / "cut").glob("*.safetensors"))
    shard.write_bytes(shard.read_bytes()[:-9])
    (tmp_path / "empty").mkdir()
    models = [argument for model in ("cut", "empty", qwen) for argument in ("--model", model)]
    result = numgeom(
        "extract", "wide", *models, "--layers", "1", "--scheduler", cluster.scheduler.address
    )
    assert result.code == 1
    assert "2 of 3 models failed" in result.err
    assert plain_rows(tmp_path / "warehouse/wide")["model"].to_list() == ["qwen"] * 5500


def test_without_dask_the_option_says_what_to_install(small, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match="`cluster` extra"):
        analyze(warehouse=small, scheduler="tcp://127.0.0.1:1")
