"""The figures of the whole study, as `analyze` saves them."""

import json

import pytest

from numgeom.analyses import chart, chart_data
from numgeom.analyses.registry import FIGURES
from numgeom.pipeline import Warehouse, analyze, ask
from numgeom.pipeline.runs.analysis import figures as gallery
from tests.analyses.comparison.studies import (
    HOSTILE,
    LIKE_A_FILE,
    planted_warehouse,
    svg_of,
    texts_of,
)
from tests.support import asking_study

pytestmark = pytest.mark.slow
STUDY = ["atlas", "depths", "training"]


@pytest.fixture(autouse=True)
def few_figures(monkeypatch):
    few = {name: FIGURES[name] for name in ["variance", "answers", *STUDY]}
    monkeypatch.setattr("numgeom.pipeline.runs.analysis.update.figures_with", lambda _: few)
    monkeypatch.setattr("numgeom.pipeline.runs.analysis.steps._LEAST_WEIGHT_FOR_PROCESSES", 1e9)


def saved(root):
    return sorted(path.name for path in (root / "figures").glob("*.svg") if path.is_file())


def test_they_are_saved_and_follow_the_models(tmp_path, monkeypatch, numgeom):
    root, made, output = planted_warehouse(tmp_path).path, [], gallery.study_output
    monkeypatch.setattr(
        gallery,
        "study_output",
        lambda figure, *more: made.append(figure.name) or output(figure, *more),
    )
    analyze(warehouse=root)
    assert saved(root) == [f"{name}-digit.svg" for name in STUDY]
    assert (root / "figures" / "atlas-digit%2Esvg" / "variance-digit.svg").is_file()
    with Warehouse(root).connect() as con:
        for name in STUDY:
            spec = json.loads((root / "figures" / f"{name}-digit.vl.json").read_text())
            assert spec["datasets"]["rows"] == chart_data(con, name).to_dicts()
            assert (root / "figures" / f"{name}-digit.svg").read_text() == svg_of(chart(con, name))
        # The planted line grows over the steps, and the twin has none.
        ordered = chart_data(con, "training").filter(claim="ordered")
        curve = ordered.filter(series="this model")
        assert curve["step"].to_list() == [0, 10, 1000] and curve["verdict"][-1] == "supported"
        assert max(curve["value"][0], ordered.filter(series="random twin")["value"].item()) < 0.5
        cell = chart_data(con, "atlas").filter(claim="ordered", model="run@step1000")
        assert cell["training"].item() == "above its twins"

    made.clear()
    assert numgeom("remove", LIKE_A_FILE, "--warehouse", root, "--yes").code == 0
    analyze(warehouse=root)
    assert sorted(made) == ["atlas", "depths"]  # the series is as it was
    assert numgeom("export", tmp_path / "copy", "--warehouse", root).code == 0
    assert (
        numgeom("remove", HOSTILE, "run@step10", "run@step1000", "--warehouse", root, "--yes").code
        == 0
    )
    done = numgeom("analyze", "--warehouse", root)
    assert done.code == 0 and saved(root) == []  # one model and its twin are left
    assert "not drawn" not in done.err


def test_checkpoints_that_have_only_answers(qwen, other_qwen, tmp_path):
    run = [{"source": s, "series": "run", "step": n} for s, n in ((qwen, 0), (other_qwen, 50))]
    warehouse = ask(asking_study(*run, formats=["digit"]), warehouse=tmp_path / "w")
    behaviour = analyze(warehouse=warehouse.path)["behaviour"]
    assert saved(warehouse.path) == ["atlas-digit.svg", "training-digit.svg"]
    with warehouse.connect() as con:
        curves = chart_data(con, "training").filter(series="this model")
        columns = ["model", "question"]
        assert set(curves[[*columns, "value"]].rows()) == set(
            behaviour[[*columns, "accuracy"]].rows()
        )
        assert set(chart_data(con, "atlas")["model"]) == {"other"}
        headings = [
            text for text in texts_of(chart(con, "answers", ["qwen", "other"])) if "right" in text
        ]
        assert [text.partition(":")[0] for text in headings] == [
            "qwen next", "other next", "qwen parity", "other parity"
        ]  # fmt: skip
