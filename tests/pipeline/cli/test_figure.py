"""`numgeom figure`: the files that it writes, and what it says."""

import io
import shutil
from xml.etree import ElementTree

import polars as pl
import pytest
from PIL import Image

from numgeom.analyses import chart_titles, metric, notebook
from numgeom.pipeline import analyze, extract
from tests.analyses.charts.printed import pdf_sizes, texts_in
from tests.analyses.charts.studies import DESIGNS, SETTINGS, stored
from tests.support import few_figures, small_study, snapshot, vectors_warehouse  # noqa: F401
from tests.surface import DATA


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    copy = shutil.copytree(DATA / "format-1", tmp_path_factory.mktemp("figure") / "warehouse")
    analyze(warehouse=copy)
    return copy


def test_each_kind_of_file_has_its_size_and_the_warehouse_stays_as_it_is(folder, numgeom, tmp_path):
    before = snapshot(folder)
    for file, width in (("a.svg", "8.5cm"), ("b/a.PNG", "3.3in"), ("a.pdf", "241pt")):
        done = numgeom(
            "figure", "variance", "--warehouse", folder, "--width", width, "--output", file
        )
        assert (done.code, done.out) == (0, ""), done.err
    assert "Wrote a.pdf, 85.02 by" in done.err and "tiny · layer 4 · format digit" in done.err
    assert ElementTree.parse(tmp_path / "a.svg").getroot().get("width") == "85.000mm"
    image = Image.open(io.BytesIO((tmp_path / "b/a.PNG").read_bytes()))
    assert image.info["dpi"] == pytest.approx((600, 600), abs=0.1)
    assert image.width == pytest.approx(3.3 * 600, abs=1)
    assert pdf_sizes(tmp_path / "a.pdf") == (pytest.approx(241 * 25.4 / 72), 7)
    assert snapshot(folder) == before


@pytest.mark.slow
def test_a_model_may_be_named_by_its_source(qwen, numgeom):
    study = small_study({"source": qwen, "name": "mine", "twin_seed": 0}, layers="paper")
    analyze(warehouse=extract(study).path)
    done = numgeom("figure", "variance", "--model", "qwen")
    assert done.code == 0 and "mine · layer" in done.err, done.err


def test_a_file_is_replaced_only_if_it_is_named(folder, numgeom, tmp_path):
    (path := tmp_path / "variance.pdf").write_text("mine")
    done = numgeom("figure", "variance", "--warehouse", folder)
    assert done.code == 2 and "--output variance.pdf" in done.err and path.read_text() == "mine"
    assert numgeom("figure", "variance", "--warehouse", folder, "--output", path).code == 0
    assert pdf_sizes(path)[0] == pytest.approx(170, abs=0.01)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["varience"], "Did you mean 'variance'?"),
        (["variance", "--width", "85"], "with its unit"),
        (["variance", "--width", "0mm"], "above 0"),
        (["variance", "--width", "85in"], "at most 600mm"),
        (["variance", "--width", "2cm"], "does not fit 2cm with legible text. It needs --width"),
        (["variance", "--output", "a.eps"], "one of .pdf, .svg, .png"),
        (["variance", "--model", "big"], "--model must be one of 'tiny'; got 'big'"),
        (["variance", "--layer", "3"], "--layer must be one of 0, 4; got 3"),
        (["variance", "--format", "roman"], "--format must be one of 'digit'"),
        (["recovery"], "numgeom intervene"),
    ],
)
def test_bad_input_is_explained_and_writes_nothing(arguments, message, folder, numgeom, tmp_path):
    done = numgeom("figure", *arguments, "--warehouse", folder)
    assert done.code == 2 and message in done.err
    assert list(tmp_path.iterdir()) == []


def test_the_figures_are_listed_without_a_warehouse(numgeom):
    done = numgeom("figure")
    assert [line.split()[0] for line in done.out.splitlines()[2:]] == list(chart_titles())


@metric(scope="task", alternative="greater")
def spread(centroids, numbers):
    return float(centroids.std() * numbers[0] + centroids[0, 0])


@pytest.mark.slow
def test_notes_the_seed_and_own_metrics_reach_the_figure(
    numgeom,
    tmp_path,
    tmp_path_factory,
    monkeypatch,
):
    folder = shutil.copytree(stored("regular", tmp_path_factory).path, tmp_path / "warehouse/a")
    analyze(warehouse=folder, metrics=[spread])
    assert "spread" in numgeom("figure").out
    assert numgeom("figure", "spread", "--model", "twin").code == 0
    assert "--model must be one of 'trained', 'twin'." in numgeom("figure", "tsne").err

    seeds, chart = [], notebook.chart
    monkeypatch.setattr(
        notebook, "chart", lambda *a, **k: seeds.append(k["seed"]) or chart(*a, **k)
    )
    command, note = ("figure", "tsne", "--model", "trained", "--output", "a.svg"), "nudged apart"
    for flags in ([], ["--title"]):
        done = numgeom(*command, *flags)
        texts = " ".join(text for text, _ in texts_in((tmp_path / "a.svg").read_text()))
        assert (note in texts, note in done.err) == (bool(flags), not flags)
    assert seeds == [SETTINGS.seed] * 2


@pytest.mark.slow
def test_a_missing_font_gets_a_notice(numgeom, tmp_path):
    linear_b = "\U00010000\U00010001"  # a script for which systems seldom have a font
    frame = DESIGNS["one_task"]().with_columns(task=pl.lit(linear_b))
    analyze(warehouse=(folder := vectors_warehouse(tmp_path, frame).path))
    for file, expected in (("a.pdf", True), ("a.svg", False)):
        done = numgeom("figure", "compression", "--warehouse", folder, "--output", file)
        assert done.code == 0 and ("No installed font has" in done.err) == expected
        assert ".numgeom-cache" not in done.err
