import io
from contextlib import redirect_stderr

import pytest
from playwright.sync_api import sync_playwright

from numgeom.pipeline import analyze
from tests.analyses.charts.studies import stored
from tests.support import program


@pytest.fixture(scope="session")
def outputs(tmp_path_factory):
    """For a design's name: the folder that `analyze` filled, and its notices."""
    written = {}

    def of(design):
        if design not in written:
            folder = tmp_path_factory.mktemp(f"{design}-outputs")
            with redirect_stderr(io.StringIO()) as said:
                analyze(warehouse=stored(design, tmp_path_factory), output=folder)
            written[design] = folder, said.getvalue().split("and the report.\n")[1].splitlines()
        return written[design]

    return of


@pytest.fixture(scope="module")
def browser():
    chromium = program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)
