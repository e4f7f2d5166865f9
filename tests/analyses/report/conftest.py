import io
from contextlib import redirect_stderr
from functools import cache, partial
from itertools import product

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import sync_playwright

from numgeom.pipeline import analyze
from tests.analyses.charts.studies import stored
from tests.analyses.report.reading import DEEP, FORMAT, SHALLOW, TASK, opened, visit
from tests.support import draw_few_figures, made_once, program, vectors_warehouse


@pytest.fixture(scope="session")
def outputs(tmp_path_factory):
    """For a design's name: the folder that `analyze` filled, and its notices."""

    def fill(design, folder):
        with redirect_stderr(io.StringIO()) as said:
            analyze(warehouse=stored(design, tmp_path_factory), output=folder / "outputs")
        (folder / "said").write_text(said.getvalue().split("and the report.\n")[1], "utf-8")

    @cache
    def of(design):
        folder = made_once(f"{design}-outputs", partial(fill, design), tmp_path_factory)
        return folder / "outputs", (folder / "said").read_text("utf-8").splitlines()

    return of


@pytest.fixture(scope="session")
def report_of(tmp_path_factory):
    """Analyses a warehouse without drawing the saved images, which the page does not use."""

    def analysed(warehouse, few_figures=False):
        folder = tmp_path_factory.mktemp("report")
        with pytest.MonkeyPatch.context() as patch, redirect_stderr(io.StringIO()):
            if few_figures:
                draw_few_figures(patch)
            patch.setattr("numgeom.pipeline.runs.analysis.steps._LEAST_WEIGHT_FOR_PROCESSES", 1e9)
            patch.setattr("numgeom.analyses.report.outputs.images", lambda _, ks: [b""] * len(ks))
            analyze(warehouse=warehouse, output=folder)
        return folder

    return analysed


@pytest.fixture(scope="session")
def awkward(tmp_path_factory, report_of):
    """A small report with awkward names, of two models that store different layers."""
    rng = np.random.default_rng(0)
    keys = product(
        [(DEEP, 0), (DEEP, 3), (DEEP, 8), (SHALLOW, 0), (SHALLOW, 2)],
        ["digit", FORMAT],
        [("a", 1.0), ("a", 2.0), ("a", 3.0), (TASK, 1.0), (TASK, 2.0), (TASK, 3.0)],
    )
    rows = [(*place, format, *case, 0, rng.normal(size=8).tolist()) for place, format, case in keys]
    names = ["model", "layer", "format", "task", "number", "item", "vector"]
    frame = pl.DataFrame(rows, names, orient="row")
    return report_of(vectors_warehouse(tmp_path_factory.mktemp("awkward"), frame), few_figures=True)


@pytest.fixture(scope="module")
def browser():
    chromium = program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="module")
def shared_page(browser, outputs):
    with opened(browser, outputs("regular")[0]) as page:
        yield page


@pytest.fixture
def page(shared_page):
    """The report of the design `regular`, as it opens."""
    shared_page.fill("#search", "")
    visit(shared_page, model="trained")
    return shared_page
