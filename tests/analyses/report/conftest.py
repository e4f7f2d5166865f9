import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

from numgeom.analyses.report import write_outputs
from tests.analyses.charts.studies import ABOUT, SETTINGS, analysed


@pytest.fixture(scope="session")
def outputs(tmp_path_factory):
    """For a design's name: the folder that `write_outputs` filled, and its notices."""
    written = {}

    def of(design):
        if design not in written:
            folder = tmp_path_factory.mktemp(f"{design}-outputs")
            con = analysed(design, tmp_path_factory)
            written[design] = folder, write_outputs(con, folder, SETTINGS, ABOUT)
        return written[design]

    return of


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    chromium = chromium or shutil.which("google-chrome")
    if chromium is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)
