"""The manual's examples run, and its lists match the product."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from numgeom import analyses, pipeline
from numgeom.pipeline import Warehouse, analyze, extract
from numgeom.pipeline.stimuli.settings import CorpusSettings, QuestionSettings, TaskSettings
from numgeom.pipeline.study import settings
from numgeom.sql import VIEWS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def test_the_column_lists_are_those_of_the_views(small_original):
    rows = re.findall(r"(?m)^\| `(\w+)` \| [^|]+ \| (.+) \|$", page("warehouse.md"))
    listed = {view: re.findall(r"`(\w+)`", columns) for view, columns in rows}
    warehouse = Warehouse(small_original)
    assert listed == {view: warehouse.sql(f"FROM {view} LIMIT 0").columns for view in VIEWS}


@pytest.mark.parametrize(
    ("heading", "section"),
    [
        ("The study", settings.StudySettings),
        ("Tasks", TaskSettings),
        ("Questions", QuestionSettings),
        ("Spellings", settings.SpellingSettings),
        ("Interventions", settings.InterventionSettings),
        ("Trace", settings.TraceSettings),
        ("Models", settings.ModelSettings),
        ("Corpora", CorpusSettings),
    ],
)
def test_every_setting_is_documented(heading, section):
    pages = "\n".join(map(page, ["studies.md", "models.md", "inputs.md"]))
    table = re.search(rf"(?s)# {heading}\n.*?\| Setting .*?\n(.*?)\n\n", pages)[1]
    first_cells = "".join(line.split("|")[1] for line in table.splitlines())
    assert set(re.findall(r"`(\w+)`", first_cells)) - {"extends"} == set(section.model_fields)


def test_every_public_name_is_documented():
    named = set(re.findall(r"`(\w+)", page("python.md")))
    assert {*pipeline.__all__, *analyses.__all__} <= named


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(path):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", path.read_text("utf-8")):
        target = path.parent / file if file else path
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A user's folder after `make extract analyze`, with the tutorial's study file."""
    folder = tmp_path_factory.mktemp("home")
    analyze(warehouse=extract(warehouse=folder / "warehouse" / "default").path)
    _, name, study = blocks(ROOT / "docs/tutorial.md")[0]
    (folder / name).write_text(study, encoding="utf-8")
    return folder


def blocks(path):
    pattern = r'(?ms)^```(\w+)(?: title="(.*?)")?\n(.*?)^```'
    found = re.findall(pattern, path.read_text("utf-8"))
    return [block for block in found if block[0] not in ("text", "r")]


@pytest.mark.slow
@pytest.mark.parametrize("path", list(filter(blocks, PAGES)), ids=lambda path: path.name)
def test_the_examples_run(path, home, monkeypatch):
    monkeypatch.chdir(home)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    namespace = {}
    for language, title, code in blocks(path):
        if title:
            Path(title).write_text(code, encoding="utf-8")
        elif language == "python":
            exec(code, namespace)
        elif language == "sql":
            for query in filter(str.strip, code.split(";\n")):
                assert Warehouse("warehouse/default").sql(query).height, query
        else:
            assert language == "sh"
            done = subprocess.run(["bash", "-ec", code], capture_output=True, text=True)
            assert done.returncode == 0, code + done.stderr


@pytest.mark.slow
def test_the_r_example_gives_the_views_cosines(reference_warehouse, numgeom):
    probe = "Rscript -e 'library(arrow); library(dplyr)'"
    if subprocess.run(probe, shell=True, capture_output=True).returncode:
        pytest.skip("R with arrow and dplyr is not installed")
    assert numgeom("export", "shared-default", "--warehouse", reference_warehouse.path).code == 0
    Path("example.R").write_text(re.search(r"(?s)```r\n(.*?)```", page("sharing.md"))[1])
    subprocess.run(["Rscript", "example.R"], check=True)
    cosines = pl.read_csv("cosines.csv").to_numpy()[:, 1:].astype(float)
    expected = reference_warehouse.sql(
        """SELECT cosine FROM similarities
        WHERE model = 'gpt2' AND layer = 10 AND task = 'successor' AND format = 'digit'
        ORDER BY a, b"""
    )
    np.testing.assert_allclose(cosines[np.triu_indices(9, 1)], expected["cosine"], rtol=1e-12)


def assert_in_the_atlas(rows, label=""):
    """BERT's and GPT-2's columns of the manual's table. The other models take too long."""
    atlas = page("results.md").split("\n## ")[1]
    table = [line.split("|")[1:-1] for line in atlas.splitlines() if "|" in line]
    cells = {
        (first.strip(), model.strip()): cell.split()
        for first, *rest in table
        for model, cell in zip(table[0][1:], rest, strict=False)
    }
    words = {"supported": "yes", "not supported": "no", "undetermined": "?"}
    assert set(rows["model"]) == {"bert-base-uncased", "gpt2"}
    for row in rows.to_dicts():
        word, size = cells[
            f"`{row['claim']}`{label}", "GPT-2" if row["model"] == "gpt2" else "BERT"
        ]
        assert word == words[row["verdict"]]
        # Two decimals, of a value that may lie right between two.
        assert float(size.replace("−", "-")) == pytest.approx(row["effect_size"], abs=0.0051)


@pytest.mark.slow
def test_the_atlass_geometry_is_the_default_studys(home):
    query = "FROM claims WHERE layer = 10 AND format = 'digit'"
    assert_in_the_atlas(Warehouse(home / "warehouse/default").sql(query))


@pytest.mark.slow
def test_the_atlass_causal_verdicts_are_the_models(causal_reference_warehouse):
    rows = analyze(warehouse=causal_reference_warehouse.path)["causal_claims"]
    rows = rows.filter(question="next", format="digit")
    # That claim is a mean over tasks, of which this warehouse has only two.
    assert_in_the_atlas(rows.filter(pl.col("claim") != "tasks_share_it", layer=7))
    assert_in_the_atlas(rows.filter(claim="number_is_read", layer=10), ", at the paper layer")


@pytest.mark.slow
def test_the_readmes_figure_is_drawn_from_the_atlass_layers(
    causal_reference_warehouse, tmp_path, monkeypatch
):
    effects = analyze(warehouse=causal_reference_warehouse.path)["causal_effects"]
    arguments = causal_reference_warehouse.path, tmp_path / "headline.svg"
    monkeypatch.setattr(sys, "argv", ["headline.py", *map(str, arguments)])
    drawn = runpy.run_path(str(ROOT / "docs/headline.py"))["use"].data.values
    effects = effects.filter(model="gpt2", question="next", format="digit", layer=7)
    flipped = dict(effects["edit", "flipped"].rows())
    assert {row["kind"]: row["value"] for row in drawn if row["model"] == "GPT-2"} == {
        "its true state": flipped["centroid"],
        "its place on the line": max(flipped["as_linear"], flipped["as_log"]),
    }
    assert "GPT-2" in arguments[1].read_text("utf-8")


@pytest.mark.slow
def test_the_default_studys_verdicts_are_those_of_the_first_release(home):
    then = pl.read_csv(ROOT / "tests/data/claims-0.1.0.csv")
    now = Warehouse(home / "warehouse/default").sql("FROM claims").select(then.columns)
    # These have been corrected since: `compressed` whole, and the rules that withhold support.
    then, now = (rows.filter(pl.col("claim") != "compressed") for rows in (then, now))
    changed = now["verdict"] != then["verdict"]
    assert set(
        zip(then["verdict"].filter(changed), now["verdict"].filter(changed), strict=True)
    ) <= {("supported", "undetermined")}
    then, now = then.drop("verdict"), now.drop("verdict")
    # Another processor's rounding can swap two ranks, which moves a mean of correlations by 1e-4.
    assert_frame_equal(now, then, check_dtypes=False, abs_tol=1e-3)
