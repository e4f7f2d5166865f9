"""Every chart in a column, across a page and on a phone, and what a chosen task does to it."""

import json
import shutil
from functools import reduce
from operator import getitem
from xml.etree import ElementTree

import pytest
import vl_convert

from numgeom.analyses import chart
from numgeom.analyses.charts.figure import Subject
from numgeom.analyses.charts.layout import for_phone
from numgeom.analyses.charts.printing import TooNarrow, printed, svg_of
from numgeom.analyses.charts.vega import alt, wrapped
from numgeom.analyses.inference.outline import read_models, read_outline
from numgeom.analyses.registry import FIGURES, RECORDS
from numgeom.pipeline import Warehouse, analyze, trace
from tests.analyses.behaviour.responders import reported
from tests.analyses.charts.printed import MM, is_clipped, pdf_sizes, texts_in
from tests.analyses.charts.studies import analysed, marks_in
from tests.analyses.comparison.studies import checkpoints, made_up
from tests.planted_networks import save_with_heads
from tests.support import draw_few_figures

ELSEWHERE = {
    "periodicity": "hundred",
    "helix": "hundred",
    "code_parts": "hundred",
    "variable_effects": "named",
}
OF_ONE_MODEL = [name for name, figure in FIGURES.items() if figure.section != "models"]


@pytest.fixture(scope="module")
def edited(intervened_original, tmp_path_factory):
    folder = shutil.copytree(intervened_original, tmp_path_factory.mktemp("edited") / "warehouse")
    with pytest.MonkeyPatch.context() as patch:
        draw_few_figures(patch)
        analyze(warehouse=folder)
    con = Warehouse(folder).connect()
    # Random weights can do no question, and figures of several models leave such questions out.
    con.register("behaviour", con.sql("SELECT * REPLACE (true AS can_do) FROM behaviour").pl())
    return con


@pytest.fixture(scope="module")
def traced(tmp_path_factory):
    folder = tmp_path_factory.mktemp("traced")
    warehouse = trace(save_with_heads(folder / "net"), warehouse=folder / "warehouse")
    with pytest.MonkeyPatch.context() as patch:
        draw_few_figures(patch)
        analyze(warehouse=warehouse)
    return warehouse.connect()


@pytest.fixture
def spec(name, request, tmp_path_factory):
    if name.startswith("behaviour_"):
        drawn = chart(reported(request.getfixturevalue("qwen")).connect(), name)
    elif name in ("sites", "heads", "circuits", "lens"):
        drawn = chart(request.getfixturevalue("traced"), name)
    elif FIGURES[name].of_answers:
        drawn = chart(request.getfixturevalue("edited"), name, "qwen")
    else:
        con = analysed(ELSEWHERE.get(name, "regular"), tmp_path_factory)
        drawn = chart(con, name, None if name in ELSEWHERE else "trained")
    return drawn.to_dict(validate=False)


def assert_fit_for_print(spec, mm, folder, with_title=False):
    page = printed(spec, mm * MM, with_title)
    (folder / "figure.pdf").write_bytes(page.file("pdf"))
    width, smallest = pdf_sizes(folder / "figure.pdf")
    assert width == pytest.approx(mm, abs=0.01)
    assert 7 <= smallest < 9
    svg = page.file("svg").decode()
    scale = mm * MM / float(ElementTree.fromstring(svg).get("viewBox").split()[2])
    assert min(size for _, size in texts_in(svg)) * scale >= 6.999
    assert not is_clipped(svg) and "NaN" not in svg
    return svg


@pytest.mark.slow
@pytest.mark.parametrize("name", OF_ONE_MODEL)
def test_every_figure_fits_a_column_a_page_and_a_phone(spec, tmp_path):
    for mm in (85, 170):
        assert_fit_for_print(spec, mm, tmp_path, with_title=mm == 85)
    empty = {key: value for key, value in spec.items() if key not in ("datasets", "title")}
    for path, value in for_phone(empty):
        reduce(getitem, path[:-1], empty)[path[-1]] = value
    svg = vl_convert.vegalite_to_svg(json.dumps(empty | {"datasets": spec["datasets"]}))
    assert float(ElementTree.fromstring(svg).get("width")) <= 350
    assert min(size for _, size in texts_in(svg)) >= 10


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in OF_ONE_MODEL if not FIGURES[name].task_rows])
def test_a_figure_follows_the_task_if_and_only_if_it_says_so(name, spec):
    task = next(filter(None, (row.get("task") for row in spec["datasets"]["rows"])), "quantity")
    if name in ("variable_effects", "density", "behaviour_states"):  # a second task, to fade
        spec["datasets"]["rows"][0]["task"] = "other"
    before = vl_convert.vegalite_to_scenegraph(spec)
    spec["params"][0] |= {"value": task}
    assert (vl_convert.vegalite_to_scenegraph(spec) != before) == FIGURES[name].follows_task


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in OF_ONE_MODEL if FIGURES[name].task_rows])
def test_a_figure_of_means_adds_a_task_only_when_it_is_chosen(name, edited):
    figure, spec = FIGURES[name], chart(edited, name, "qwen").to_dict(validate=False)
    tables = {table: edited.table(table).pl() for table in figure.reads if table not in RECORDS}
    model = read_models(edited)[-1]
    rows = figure.task_rows(Subject(read_outline(edited), model, [model.layer], tables))
    alone = svg_of(json.dumps(spec))
    spec["datasets"]["rows"] += rows.filter(format="digit").to_dicts()
    assert figure.follows_task and svg_of(json.dumps(spec)) == alone
    spec["params"][0] |= {"value": "adding"}
    chosen = svg_of(json.dumps(spec))
    assert marks_in(chosen) > marks_in(alone)
    assert "chosen task" in [text for text, _ in texts_in(chosen)]
    assert "chosen task" not in [text for text, _ in texts_in(alone)]


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["tsne", "effects", "edits", "recovery", "atlas", "depths", "training"]
)
def test_figures_of_several_models_fit_too(name, edited, tmp_path):
    if name == "training":
        drawn = chart(made_up(checkpoints("run", [0, 1, 10, 1000])), name)
    else:
        drawn = chart(edited, name, ["bert", "qwen"])
    for mm in (85, 170):
        assert_fit_for_print(drawn.to_dict(validate=False), mm, tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["subspaces", "compression", "tsne"])
def test_the_width_that_a_chart_asks_for_is_enough(name, tmp_path, tmp_path_factory):
    spec = chart(analysed("ragged", tmp_path_factory), name).to_dict(validate=False)
    with pytest.raises(TooNarrow) as refusal:
        printed(spec, 40 * MM, False)
    assert_fit_for_print(spec, refusal.value.needed_mm, tmp_path)
    with pytest.raises(TooNarrow):
        printed(spec, (refusal.value.needed_mm - 1) * MM, False)


@pytest.mark.slow
def test_numerals_give_way_in_a_small_map_but_no_centroid_does(tmp_path_factory):
    spec = chart(analysed("hundred", tmp_path_factory), "tsne").to_dict(validate=False)
    small, large = (printed(spec, mm * MM, False).svg() for mm in (85, 170))
    few, many = ([text for text, _ in texts_in(svg) if text.isdigit()] for svg in (small, large))
    assert 4 < len(few) < len(many) and set(few) <= set(many)
    assert small.count("<path") >= 200 + 2


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("Short", ["Short"]),
        ("Weight of size (0 is linear)", ["Weight of", "size (0 is", "linear)"]),
        ("comparison_greater", ["comparison_", "greater"]),
        ("$1 (.*) " + "x" * 14, ["$1 (.*)", "x" * 10, "xxxx"]),
    ],
)
def test_a_heading_wraps_without_losing_a_letter(text, lines):
    drawn = alt.Chart(alt.Data(values=[{"text": text}])).mark_text().encode(text="lines:N")
    drawn = drawn.transform_calculate(lines=wrapped("datum.text", "10"))
    node = ElementTree.fromstring(vl_convert.vegalite_to_svg(drawn.to_dict(validate=False)))
    assert list(node.find(".//{*}text").itertext()) == lines
