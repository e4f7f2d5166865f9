"""The charts on the page: they are drawn, follow the bar or say that they do not, and download."""

import polars as pl
import pytest

from numgeom.analyses import chart_data
from numgeom.analyses.glossary import names_of
from numgeom.analyses.registry import FIGURES
from numgeom.pipeline import intervene
from numgeom.pipeline.tabular.guard import guard
from tests.analyses.charts.studies import FORMULA, ODD_MODEL, analysed, marks_in, stored
from tests.analyses.report.reading import charts, choose, csv_rows, opened, saved
from tests.support import asking_study

pytestmark = pytest.mark.slow

AT_THE_PAPER_LAYER = {"tsne", "axes", "density"}
OF_ONE_MODEL = {name for name, f in FIGURES.items() if f.section not in ("causal", "models")}
DRAWN = OF_ONE_MODEL - {"periodicity", "helix", "variable_effects", "code_parts"}


def test_every_chart_draws_marks_or_says_why_not(page):
    drawn = charts(page)
    assert {name for name, svg in drawn.items() if marks_in(svg) >= 5} == DRAWN
    assert "30 or more consecutive integers" in page.inner_text("#figure-periodicity .empty")


def test_each_chart_has_its_key_and_explains_the_names_in_it(page):
    for name in DRAWN:
        keys = page.locator(f"#figure-{name} .key:visible").all_inner_texts()
        assert keys == [FIGURES[name].key] * bool(FIGURES[name].key)
    assert f"log{names_of('code')['log']}" in page.text_content("#figure-codes .names")


def unchanged_by(page, **choice):
    before = charts(page)
    choose(page, **choice)
    return {name for name, svg in charts(page).items() if svg == before[name]}


def saying(page, *phrases):
    limits = {name: page.inner_text(f"#figure-{name} .limits") for name in DRAWN}
    return {name for name, text in limits.items() if any(p in text for p in phrases)}


def test_every_chart_of_one_model_follows_the_model(page):
    assert unchanged_by(page, model="twin") == set()


def test_a_chart_follows_the_layer_or_says_that_it_does_not(page):
    same = unchanged_by(page, layer="0") - {"code_winners"}  # of all layers
    assert same == saying(page, "not at layer 0") == AT_THE_PAPER_LAYER | {"readouts"}


def test_a_chart_follows_the_format_or_says_that_it_shows_all(page):
    # These have so few values that they may well be the same in both formats.
    same = unchanged_by(page, format="word") - {"verdicts", "code_winners"}
    assert same == saying(page, "Shows all formats, not word alone") == AT_THE_PAPER_LAYER


@pytest.mark.parametrize("task", ["quantity", "pseudo_sentence"])
def test_a_chart_follows_the_task_or_says_why_not(page, task):
    same = unchanged_by(page, task=task) - {"density"}  # which has the line of one task only
    assert same <= saying(page, f"{task} is not picked out", f"no values for {task}")
    assert same.isdisjoint(saying(page, f"Picks out {task}")) and "tsne" not in same
    assert "variance" in saying(page, "Pools the tasks")


def test_a_chart_downloads_as_svg_and_csv(page, tmp_path_factory):
    choose(page, layer="0", format="word")
    svg = saved(page, "#figure-subspaces .save-svg").read_text(encoding="utf-8")
    assert marks_in(svg) == marks_in(charts(page)["subspaces"])
    assert "trained · layer 0 · format word" in svg
    rows = csv_rows(saved(page, "#figure-subspaces .save-csv"))
    con = analysed("regular", tmp_path_factory)
    expected = chart_data(con, "subspaces", "trained", layer=0, format="word")
    assert list(rows[0]) == expected.columns
    assert [row["other"] for row in rows] == expected["other"].to_list()
    assert [float(row["value"]) for row in rows] == pytest.approx(
        expected["value"].to_list(), rel=5e-6
    )


def test_awkward_names_stay_text_and_csv_guards_formulas(browser, outputs):
    with opened(browser, outputs("ragged")[0]) as page:
        assert ODD_MODEL in page.inner_text("h1")
        choose(page, format="word:de", task=FORMULA)
        assert (
            page.inner_text("#figure-effects .caption") == f"{ODD_MODEL} · layer 3 · format word:de"
        )
        rows = csv_rows(saved(page, "#figure-effects .save-csv"))
        assert rows[0]["task"] == guard(FORMULA) == "'=1+1"
        assert any(cell in ("-3", "-0.5") for row in rows for cell in row.values())  # unguarded
        assert page.locator("#sentences .sentence").first.inner_text() == "imported without text"


@pytest.mark.parametrize(
    ("design", "name", "least"),
    [
        ("hundred", "periodicity", 4),
        ("hundred", "code_parts", 4),
        ("one_vector", "verdicts", 7),
        ("twenty_models", "alignment", 3 * 19),
    ],
)
def test_large_and_tiny_studies_open(browser, report_of, tmp_path_factory, design, name, least):
    folder = report_of(stored(design, tmp_path_factory))
    assert (folder / "report.html").stat().st_size < 5e6
    with opened(browser, folder) as page:
        choose(page, model=page.locator("#model option").last.inner_text())
        assert marks_in(charts(page)[name]) >= least
        assert page.locator(".evidence").count() == 1  # of the chosen model alone
        several = design == "twenty_models"
        assert ("This study has one model" in page.inner_text("#models")) != several
        assert page.is_visible("#models #figure-atlas .chart svg") == several
        assert page.is_visible("#models #rivals [data-claim=ordered]") == several
        assert "numgeom intervene" in page.inner_text("#use")


@pytest.mark.parametrize("alone", [False, True], ids=["with tasks", "questions alone"])
def test_answers_and_edits_are_drawn_and_told(browser, report_of, qwen, tmp_path, alone):
    study = asking_study(qwen, formats="digit", **({"tasks": {}} if alone else {}))
    root = report_of(intervene(study, warehouse=tmp_path / "w"))
    accuracy = pl.read_parquet(root / "metrics/behaviour.parquet")["accuracy"][0]
    with opened(browser, root) as page:
        drawn = {name for name, svg in charts(page).items() if marks_in(svg) >= 5}
        assert drawn >= {"answers", "recovery", "steering"}
        # Without vectors the bar offers only the paper layer, so an edited one stands in.
        assert "edits" in drawn
        assert ("stored only at layers 0, 2" in page.inner_text("#figure-edits")) == alone
        assert ("task_edits" in drawn) == ("effects" in drawn) == (not alone)
        assert f"{accuracy:.0%} right" in page.inner_text("#answers")
        assert ("numgeom extract" in page.inner_text("#represents")) == alone
