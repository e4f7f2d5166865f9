"""The report in headless Chromium, used as a reader would."""

import csv
from contextlib import contextmanager

import pytest

from numgeom.analyses import chart_data
from numgeom.analyses.registry import FIGURES
from numgeom.pipeline import analyze, intervene
from numgeom.pipeline.tabular.guard import guard
from tests.analyses.charts.studies import (
    FORMULA,
    MARKUP,
    ODD_MODEL,
    STUDY,
    UNFINISHED,
    analysed,
    marks_in,
)
from tests.support import asking_study

AT_THE_PAPER_LAYER = {"tsne", "axes", "density"}
DRAWN = {name for name, figure in FIGURES.items() if figure.section not in ("causal", "models")} - {
    "periodicity",
    "helix",
    "variable_effects",
}


@contextmanager
def opened(browser, folder, width=1280):
    """The page, which by the end must have logged no error and asked for nothing but itself."""
    address, faults = (folder / "report.html").as_uri(), []
    page = browser.new_page(viewport={"width": width, "height": 800})
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", faults.append)
    page.on("request", lambda request: request.url == address or faults.append(request.url))
    page.goto(address)
    settle(page)
    yield page
    assert page.evaluate("window.injected") is None
    page.close()
    assert faults == []


def settle(page):
    page.wait_for_selector("body[data-state=ready], body[data-state=failed]", timeout=120_000)
    assert page.get_attribute("body", "data-state") == "ready", page.inner_text("#failure")


def choose(page, **choices):
    for control, label in choices.items():
        page.select_option(f"#{control}", label=label)
    settle(page)


def charts(page):
    """Each drawn figure's SVG, without the ids that Vega numbers anew each time."""
    return page.evaluate(
        """() => Object.fromEntries([...document.querySelectorAll("figure .chart svg")].map(svg => [
            svg.closest("figure").id.slice("figure-".length),
            new XMLSerializer().serializeToString(svg).replace(/(clip|gradient_)\\d+/g, "")]))"""
    )


def saved(page, button):
    with page.expect_download() as download:
        page.click(button)
    return download.value.path()


def csv_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def shared_page(browser, outputs):
    with opened(browser, outputs("regular")[0]) as page:
        yield page


@pytest.fixture
def page(shared_page):
    shared_page.fill("#search", "")
    choose(shared_page, model="trained", layer="2 (paper)", format="digit", task="all tasks")
    return shared_page


def test_every_chart_draws_marks_or_says_why_not(page):
    drawn = charts(page)
    assert {name for name, svg in drawn.items() if marks_in(svg) >= 5} == DRAWN
    assert "30 or more consecutive integers" in page.inner_text("#figure-periodicity .empty")


@pytest.mark.parametrize(
    ("choice", "unchanged"),
    [
        ({"model": "twin"}, set()),
        ({"layer": "0"}, AT_THE_PAPER_LAYER),
        ({"format": "word"}, AT_THE_PAPER_LAYER),
        (
            {"task": "quantity"},
            {"density", "profiles", "claims", "variance", "alignment", "contrasts"},
        ),
    ],
    ids=["model", "layer", "format", "task"],
)
def test_a_control_changes_the_charts_that_depend_on_it(page, choice, unchanged):
    before = charts(page)
    choose(page, **choice)
    after = charts(page)
    same = {name for name in DRAWN if before[name] == after[name]}
    # These show all layers, and their few values may well be the same in both formats.
    coarse = {"verdicts", "code_winners"}
    assert same - coarse == unchanged - coarse
    assert ("not at layer 0" in page.inner_text("#figure-tsne .only")) == ("layer" in choice)


def test_findings_follow_the_format_and_match_the_claims(page, tmp_path_factory):
    choose(page, format="word")
    query = "SELECT replace(verdict, 'undetermined', 'cannot tell'), control "
    query += "FROM claims WHERE layer = 2 AND format = 'word'"
    claims = analysed("regular", tmp_path_factory).sql(query).fetchall()
    assert page.locator(".overview:visible .verdict").all_inner_texts() == [
        row[0] for row in claims
    ]
    assert f"is {claims[0][1]:.2f} [" in page.locator(".evidence:visible").first.inner_text()


def test_hovering_shows_the_sentence_and_clicking_picks_out_the_task(page):
    mark = page.locator("#figure-tsne .role-mark.mark-text text").first
    mark.hover()
    shown = page.inner_text("#vg-tooltip-element")
    mark.click()
    settle(page)
    task = page.input_value("#task")
    assert f"Frame 0 of {task} has [" in shown
    page.locator("#figure-variance .role-mark.mark-text text").first.hover()
    assert "interaction_f" in page.inner_text("#vg-tooltip-element")
    page.locator("#figure-alignment .role-mark.mark-symbol path").last.hover()
    assert page.locator("#vg-tooltip-element .key").all_inner_texts() == [
        "partner",
        "series",
        "model",
        "layer",
        "value",
        "averaged",
    ]
    faded = page.locator("#figure-tsne .role-mark.mark-symbol path[opacity='0.14']").count()
    assert faded == 3 * 2 * 7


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


def test_stimuli_are_searched_and_shown_as_text_with_their_tokens(page):
    choose(page, model="twin", format="word", task="parity")
    page.fill("#search", "</SCRIPT> five")
    assert page.inner_text("#found").startswith("1–1 of 1 ")
    assert page.inner_text("#sentences .sentence") == f"{MARKUP} of parity has five in it"
    assert page.inner_text("#sentences mark") == "five"
    assert page.inner_text("#sentences .tokens") == "twin:5"
    assert csv_rows(saved(page, "#save-stimuli"))[0]["text"].startswith(MARKUP)
    assert f"{UNFINISHED} is unfinished" in page.inner_text("header")
    assert STUDY in page.inner_text("header")


def test_the_keyboard_reaches_the_controls_and_the_values(page):
    page.focus("nav a:last-child")
    page.keyboard.press("Tab")
    page.keyboard.press("Tab")
    page.keyboard.press("ArrowUp")
    settle(page)
    assert page.inner_text("#figure-effects .caption") == "trained · layer 0 · format digit"
    page.focus("#figure-variance .save-csv")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    page.wait_for_selector("#figure-variance .rows td")
    assert "number × task" in page.inner_text("#figure-variance .rows")


def test_a_phone_needs_no_sideways_scrolling_and_can_read_the_charts(browser, outputs):
    with opened(browser, outputs("regular")[0], width=375) as page:
        assert page.evaluate("document.documentElement.scrollWidth") == 375
        sizes = page.eval_on_selector_all(
            ".chart svg",
            """all => all.map(svg => svg.clientWidth / svg.viewBox.baseVal.width * parseFloat(
                (svg.querySelector(".role-axis-label text, .role-legend-label text")
                    ?? svg.querySelector(".role-mark text")).getAttribute("font-size")))""",
        )
        assert len(sizes) == len(DRAWN)
        assert min(sizes) > 7  # pixels, of the labels as shown


def test_awkward_names_stay_text_and_csv_guards_formulas(browser, outputs):
    with opened(browser, outputs("ragged")[0]) as page:
        assert ODD_MODEL in page.inner_text("h1")
        choose(page, format="word:de", task=FORMULA)
        assert (
            page.inner_text("#figure-effects .caption") == f"{ODD_MODEL} · layer 3 · format word:de"
        )
        rows = csv_rows(saved(page, "#figure-effects .save-csv"))
        assert rows[0]["task"] == guard(FORMULA) == "'=1+1"
        assert min(float(row["x"]) for row in rows if row["x"]) == -3  # numbers get no apostrophe
        assert page.locator("#sentences .sentence").first.inner_text() == "imported without text"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("design", "name", "least"),
    [
        ("hundred", "periodicity", 4),
        ("one_vector", "verdicts", 7),
        ("twenty_models", "alignment", 3 * 19),
    ],
)
def test_large_and_tiny_studies_open(browser, outputs, design, name, least):
    folder = outputs(design)[0]
    assert (folder / "report.html").stat().st_size < 10e6
    with opened(browser, folder) as page:
        choose(page, model=page.locator("#model option").last.inner_text())
        assert marks_in(charts(page)[name]) >= least
        assert page.locator(".evidence").last.is_visible()


@pytest.mark.slow
@pytest.mark.parametrize("alone", [False, True], ids=["with tasks", "questions alone"])
def test_answers_and_edits_are_drawn_and_told(browser, qwen, tmp_path, alone):
    study = asking_study(qwen, formats="digit", **({"tasks": {}} if alone else {}))
    root = intervene(study, warehouse=tmp_path / "w").path
    accuracy = analyze(warehouse=root)["behaviour"]["accuracy"][0]
    with opened(browser, root) as page:
        drawn = {name for name, svg in charts(page).items() if marks_in(svg) >= 5}
        assert drawn >= {"answers", "recovery", "steering"}
        assert ("task_edits" in drawn) == ("effects" in drawn) == (not alone)
        assert f"{accuracy:.0%} right" in page.inner_text("#use .answers")
