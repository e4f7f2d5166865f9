"""What a release has promised: its public surface remains, and its warehouses open whole.

Never record these files again: they stand for the programs and the data that users hold.
"""

import json
import shutil

import numpy as np
import polars as pl
import pytest

from numgeom.analyses import chart_titles
from numgeom.pipeline import Study, Warehouse, analyze, extract, intervene, trace
from tests import surface
from tests.support import few_figures, slow, snapshot  # noqa: F401
from tests.surface import DATA

RELEASES = [json.loads(path.read_text()) for path in sorted(DATA.glob("surface-*.json"))]
for_each_release = pytest.mark.parametrize("promised", RELEASES)


def assert_accepts(now, before, place):
    assert now["default"] == before["default"], place
    assert now["required"] <= before["required"], place
    assert now["repeats"] >= before["repeats"], place
    assert not now["choices"] or set(now["choices"]) >= set(before["choices"] or [None]), place


@for_each_release
def test_commands_and_flags_remain(promised):
    commands = surface.commands()
    for name, before in promised["commands"].items():
        arguments, options = commands[name]["arguments"], commands[name]["options"]
        for place, argument in enumerate(before["arguments"]):
            assert_accepts(arguments[place], argument, name)
        for flag, option in before["options"].items():
            assert_accepts(options[flag], option, f"{name} {flag}")
        added = arguments[len(before["arguments"]) :]
        added += [options[flag] for flag in options.keys() - before["options"].keys()]
        assert not any(parameter["required"] for parameter in added), name


@for_each_release
def test_study_settings_remain_with_their_defaults(promised):
    now, before = surface.settings(), promised["settings"]
    assert before.keys() <= now.keys()
    for name, default in before.items():
        # A section may gain settings. Its old ones are also checked under their own names.
        is_section = isinstance(default, dict) and default
        current = {key: now[name][key] for key in default} if is_section else now[name]
        assert default in ("required", current), name
    sections = {name.rpartition(".")[0] for name in before}
    added = [name for name in now.keys() - before.keys() if name.rpartition(".")[0] in sections]
    assert [name for name in added if now[name] == "required"] == []


@for_each_release
def test_python_names_remain_with_their_parameters(promised):
    names = surface.python_names()
    for name, before in promised["python"].items():
        positional = [parameter for parameter in before if "POSITIONAL" in parameter[1]]
        assert names[name][: len(positional)] == positional, name
        assert all(parameter in names[name] for parameter in before), name
        assert all(new[2] != "required" for new in names[name] if new not in before), name
    assert promised["charts"].keys() <= chart_titles().keys()


@pytest.fixture(scope="module")
def views(tmp_path_factory):
    return surface.views(tmp_path_factory.mktemp("views") / "warehouse")


@for_each_release
def test_views_keep_their_columns_in_place(promised, views):
    for name, columns in promised["views"].items():
        assert views[name][: len(columns)] == columns, name


FORMS = ["warehouse", "unzipped export", "imported export", "export made now"]


def copy_of(fixture, form, numgeom, folder):
    """A fixture, or an export of it, in a folder that may be changed."""
    archive = DATA / f"{fixture}-export.zip"
    if form == "warehouse":
        shutil.copytree(DATA / fixture, folder)
    elif form == "unzipped export":
        shutil.unpack_archive(archive, folder)
    elif form == "imported export":
        assert numgeom("import", archive, "--warehouse", folder).code == 0
    else:
        assert numgeom("export", folder, "--warehouse", DATA / fixture).code == 0
    return folder


@pytest.fixture(params=FORMS)
def old(request, numgeom, tmp_path):
    return copy_of("format-1", request.param, numgeom, tmp_path / "old")


def test_format_1_opens_whole_and_reading_changes_nothing(old, numgeom):
    before = snapshot(old)
    assert numgeom("verify", "--warehouse", old).code == 0
    assert numgeom("status", "--warehouse", old).code == 0
    warehouse = Warehouse(old)
    assert warehouse.sql("SELECT model, n_layers, width, layers FROM models").rows() == [
        ("tiny", 4, 8, [0, 4])
    ]
    assert warehouse.sql("FROM embeddings").height == 2 * warehouse.sql("FROM stimuli").height == 64
    assert snapshot(old) == before


@pytest.mark.slow
def test_format_1_extends_and_analyses(old, qwen, numgeom):
    vectors = snapshot(old / "embeddings")
    extract(Study(DATA / "format-1.toml", models=[qwen]), warehouse=old)
    assert vectors.items() < snapshot(old / "embeddings").items()
    effects = analyze(warehouse=old)["effects"].sort("layer", "task")
    assert set(effects["model"]) == {"tiny", "qwen"}
    then = Warehouse(DATA / "format-1").sql("FROM effects ORDER BY layer, task")["distance_r"]
    np.testing.assert_allclose(effects.filter(model="tiny")["distance_r"], then, rtol=1e-9)
    assert numgeom("verify", "--warehouse", old).code == 0


# For each fixture: a query of its models, and its rows.
MODELS = {
    "format-2": (
        "SELECT model, step, twins FROM models ORDER BY step",
        [
            ("run@checkpoint-10", 10, ["run-random-0"]),
            ("run@checkpoint-200", 200, ["run-random-0"]),
            ("run-random-0", None, []),
        ],
    ),
    "format-3": (
        "SELECT model, chat, system, site FROM models ORDER BY model",
        [
            ("chat", True, "Be brief.", None),
            ("chat-random-0", True, "Be brief.", None),
            ("writer", False, None, "head 1"),
        ],
    ),
}


@pytest.mark.parametrize("fixture", MODELS)
@pytest.mark.parametrize("form", [FORMS[0], *map(slow, FORMS[1:])])
def test_later_formats_open_whole_and_reading_changes_nothing(fixture, form, numgeom, tmp_path):
    folder = copy_of(fixture, form, numgeom, tmp_path / "old")
    before = snapshot(folder)
    assert numgeom("verify", "--warehouse", folder).code == 0
    assert numgeom("status", "--warehouse", folder).code == 0
    warehouse, (query, models) = Warehouse(folder), MODELS[fixture]
    assert warehouse.sql(query).rows() == models
    files = {name: DATA / fixture / name for name in datasets_of(fixture)}
    if form != "imported export":  # an import leaves the analysis behind
        files |= {path.stem: path for path in (DATA / fixture / "metrics").glob("*.parquet")}
    for view, path in files.items():
        stored = pl.read_parquet(path, hive_partitioning=path.is_dir())
        seen = warehouse.sql(f"FROM {view}").select(stored.columns)
        assert sorted(map(repr, seen.rows())) == sorted(map(repr, stored.rows())), view
    assert snapshot(folder) == before


def datasets_of(fixture):
    return ["embeddings", "answers", "interventions"] + ["traces"] * (fixture != "format-2")


@pytest.mark.slow
def test_old_verdicts_do_not_pass_for_current_ones(numgeom, tmp_path):
    old = ("--warehouse", copy_of("format-2", "warehouse", numgeom, tmp_path / "old"))
    assert "computes causal_claims differently" in numgeom("sql", "FROM causal_claims", *old).err
    drawn = numgeom("figure", "atlas", *old)
    assert drawn.code and "are stale. Run `numgeom analyze`" in drawn.err
    # This one has no verdict, and its table has only gained a column.
    drawn = numgeom("figure", "subspaces", "--model", "run@checkpoint-200", *old)
    assert drawn.code == 0 and "differently. Run `numgeom analyze`" in drawn.err
    exported = numgeom("export", tmp_path / "copy", *old)
    texts = [(tmp_path / "copy" / name).read_text("utf-8") for name in ("README.md", "views.sql")]
    assert all("These tables are stale" in text for text in (exported.err, *texts))
    assert not (tmp_path / "copy/report.html").exists()


@pytest.mark.slow
@pytest.mark.parametrize("fixture", MODELS)
def test_later_formats_extend_and_analyse(fixture, qwen, numgeom, tmp_path):
    folder = copy_of(fixture, "warehouse", numgeom, tmp_path / "old")
    before = {name: snapshot(folder / name) for name in datasets_of(fixture)}
    study = Study(DATA / f"{fixture}.toml", models=[qwen])
    intervene(study, warehouse=folder)
    if "traces" in before:
        trace(study, warehouse=folder)
    for name, files in before.items():
        assert files.items() < snapshot(folder / name).items(), name
    tables = analyze(warehouse=folder)
    for name, column in (("effects", "distance_r"), ("causal_effects", "recovery")):
        then = pl.read_parquet(DATA / f"{fixture}/metrics/{name}.parquet")
        assert set(tables[name]["model"]) == {*then["model"], "qwen"}
        now = tables[name].filter(pl.col("model") != "qwen")
        np.testing.assert_allclose(now[column], then[column], rtol=1e-9, atol=1e-12)
    assert numgeom("verify", "--warehouse", folder).code == 0


@pytest.mark.parametrize(("release", "fixture"), list(enumerate(["format-1", *MODELS])))
def test_stimuli_keep_their_ids(fixture, release):
    """A study's stimuli must not look changed to a later release."""
    columns = [name for name, _ in RELEASES[release]["views"]["stimuli"]]
    stored = Warehouse(DATA / fixture).sql(f"SELECT {', '.join(columns)} FROM stimuli")
    assert Study(DATA / f"{fixture}.toml").stimuli().select(columns).equals(stored)
