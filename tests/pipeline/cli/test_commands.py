import json
import subprocess
import sys

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from numgeom.pipeline import InputError, Warehouse, analyze, extract
from numgeom.pipeline.runs.analysis import table_steps
from tests.support import small_study, snapshot


def test_from_a_new_study_file_to_a_report(qwen, numgeom, tmp_path):
    assert numgeom("init", "mine.toml").code == 0
    assert numgeom("init", "mine.toml").code == 2
    listed = json.loads(
        numgeom("stimuli", "mine.toml", "--model", qwen, "--output-format", "json").out
    )
    assert (listed[0]["text"], listed[0]["tokens"]) == ("She bought [1] lemon", ["1"])
    assert not (tmp_path / "warehouse").exists()
    extracted = numgeom("extract", "mine.toml", "--model", qwen, "--layers", "paper")
    assert (extracted.code, extracted.out) == (0, "")
    result = numgeom("analyze", "--output-format", "json")
    digits = json.loads(result.out)[0]
    query = "SELECT avg(distance_r) AS r FROM effects WHERE format = 'digit'"
    assert digits["distance_r"] == pytest.approx(
        json.loads(numgeom("sql", query, "--output-format", "json").out)[0]["r"]
    )
    assert str(tmp_path / "warehouse/mine/report.html") in result.err


def test_reading_commands_find_their_warehouse(qwen, numgeom, tmp_path):
    for command in (["status"], ["verify"], ["analyze"], ["sql", "select 1"], ["export", "out"]):
        for place in ([], ["--warehouse", tmp_path]):
            result = numgeom(*command, *place)
            assert result.code == 2 and "numgeom extract" in result.err
    (tmp_path / "rows.csv").write_text("task,number,text\nt,3,a [3]")
    numgeom("extract", "--stimuli", "rows.csv", "--model", qwen)
    assert "warehouse/rows" in numgeom("status").err
    extract(small_study(qwen))
    result = numgeom("status")
    assert result.code == 2 and "warehouse/rows" in result.err and "warehouse/small" in result.err


def test_sql_output(small, numgeom, tmp_path):
    query = "SELECT '=1+1' AS t, -1.5 AS n, 'nan'::DOUBLE AS x, [1, 2] AS l, '007' AS t"

    def run(*options):
        return numgeom("sql", query, "--warehouse", small, *options)

    assert run("--output-format", "csv").out.splitlines()[1] == '\'=1+1,-1.5,nan,"[1, 2]",007'
    assert list(json.loads(run("--output-format", "json").out)[0].values()) == [
        "=1+1",
        -1.5,
        None,
        [1, 2],
        "007",
    ]
    run("--output", "o.csv")
    assert (tmp_path / "o.csv").read_text() == run("--output-format", "csv").out
    run("--output", "o.parquet")
    assert pl.read_parquet(tmp_path / "o.parquet").row(0)[::4] == ("=1+1", "007")
    assert run("--output", small / "stimuli.parquet").code == run("--output", "o.doc").code == 2


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("from effects", "`numgeom analyze` adds"),
        ("selec 1", "syntax error"),
        ("", "empty"),
        ("select text::int from stimuli", "convert"),
    ],
)
def test_faulty_queries(query, message, small, numgeom):
    result = numgeom("sql", query, "--warehouse", small)
    assert (result.code, result.out) == (2, "")
    assert message in result.err


@pytest.mark.slow
def test_analyses_repeat_and_go_stale(qwen, small, numgeom):
    def state():
        return json.loads(numgeom("status", "--warehouse", small, "--output-format", "json").out)[
            0
        ]["metrics"]

    assert state() == "none"
    first, files = analyze(warehouse=small), snapshot(small)
    for name, table in analyze(warehouse=small).items():
        assert_frame_equal(table, first[name], check_exact=True)
    assert snapshot(small) == files
    assert state() == "current"

    extract(small_study(qwen, seed=1), warehouse=small)
    assert state() == "stale"
    assert "the settings have changed" in numgeom("sql", "from effects", "--warehouse", small).err
    assert "stale" not in numgeom("sql", "from stimuli", "--warehouse", small).err
    (small / "figures" / "mine.txt").write_text("kept")
    assert set(analyze(small_study(rank=2), warehouse=small)["overlap"]["k"]) == {2}
    assert state() == "current"
    assert (small / "figures" / "mine.txt").exists()

    extract(small_study(qwen, rank=2, numbers="1..12"), warehouse=small)
    assert "the vectors have changed" in numgeom("status", "--warehouse", small).err


@pytest.mark.slow
def test_a_model_that_fails_in_analysis_is_left_out_and_reported(
    other_qwen, small, numgeom, monkeypatch
):
    extract(small_study(other_qwen), warehouse=small)
    real = table_steps.load_layer
    monkeypatch.setattr(
        table_steps,
        "load_layer",
        lambda con, *key: real(con, *key) if key != ("qwen", 2) else 1 / 0,
    )
    result = numgeom("analyze", "--warehouse", small)
    assert result.code == 1 and "qwen: layer 2: ZeroDivisionError" in result.err
    assert Warehouse(small).sql("SELECT DISTINCT model FROM effects").item() == "other"


def test_too_many_numbers_for_an_analysis(qwen, numgeom):
    extract(
        small_study(
            qwen,
            numbers="0..2000",
            formats="digit",
            layers=[0],
            tasks={"t": {"templates": "a [{{ n }}]"}},
        )
    )
    result = numgeom("analyze")
    assert result.code == 2 and "limit of 2,000" in result.err


def test_layers_of_the_package_keep_apart():
    script = (
        "import sys, numgeom.analyses.registry\n"  # `status` reads it
        "assert not {'altair', 'scipy.stats', 'sklearn'} & set(sys.modules)\n"
        "import numgeom.analyses.report.page; from numgeom.analyses import *\n"
        "assert not {'torch', 'numgeom.pipeline'} & set(sys.modules)\n"
        "from numgeom.pipeline import *; import numgeom.pipeline.cli\n"
        "assert not {'torch', 'transformers', 'distributed'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_ctrl_c_says_how_to_carry_on(qwen, numgeom, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("numgeom.pipeline.runs.vector_job.read_vectors", interrupt)
    result = numgeom("extract", "wide", "--model", qwen)
    assert result.code == 130
    assert "the same command carries on" in result.err


@pytest.mark.slow
def test_analyze_warns_of_sentences_edited_since_extract(qwen, numgeom, tmp_path):
    study = tmp_path / "mine.toml"
    study.write_text('numbers = "1..2"\nlayers = [1]\n[tasks.t]\ntemplates = ["She has [{{ n }}]"]')
    assert numgeom("extract", study, "--model", qwen).code == 0
    study.write_text(study.read_text().replace("She", "He"))
    result = numgeom("analyze", study, "--image-format", "png")
    assert "has other sentences than the warehouse" in result.err

    # The images that were asked for once are kept up.
    study.write_text(study.read_text().replace("He", "She"))
    assert "other sentences" not in numgeom("analyze", study).err
    assert list(tmp_path.glob("warehouse/mine/figures/qwen/*.png"))


def test_slips_in_naming_a_warehouse_get_their_remedy(small, numgeom, tmp_path):
    (tmp_path / "warehouse").mkdir()
    small.rename(tmp_path / "warehouse" / "small")
    assert "--warehouse warehouse/small?" in numgeom("status", "--warehouse", "small").err
    assert "with --warehouse" in numgeom("analyze", "warehouse/small").err
    assert "--layers: '0-3'" in numgeom("extract", "--layers", "0-3").err
    with pytest.raises(InputError, match="warehouse="):
        analyze(Warehouse("warehouse/small"))


def test_analyze_only_names_its_tables_and_draws_nothing(small, numgeom):
    result = numgeom("analyze", "--warehouse", small, "--only", "probes", "--only", "effects")
    assert result.code == 0 and result.out == ""
    named = result.err.splitlines()[-1].removeprefix(f"Tables in {small / 'metrics'}: ")
    written = {path.stem for path in (small / "metrics").glob("*.parquet")}
    assert {"probes", "effects"} <= set(named.removesuffix(".").split(", ")) == written
    assert "overlap" not in written and not (small / "report.html").exists()
    mistyped = numgeom("analyze", "--warehouse", small, "--only", "probs")
    assert mistyped.code == 2 and "'probes'" in mistyped.err
