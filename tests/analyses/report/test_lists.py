"""The search of the sentences, and the tables of values."""

import polars as pl
import pytest

from numgeom.analyses import chart_data
from tests.analyses.charts.studies import MARKUP, STUDY, UNFINISHED, analysed
from tests.analyses.report.reading import choose, chosen, csv_rows, opened, saved, settle
from tests.support import vectors_warehouse

pytestmark = pytest.mark.slow


def search(page, words):
    page.fill("#search", words)
    return page.locator("#sentences .sentence").all_inner_texts()


def test_stimuli_are_searched_and_shown_as_text_with_their_tokens(page):
    choose(page, model="twin", format="word", task="parity")
    assert search(page, "</SCRIPT> five") == [f"{MARKUP} of parity has five in it"]
    assert page.inner_text("#stimuli .found").startswith("1–1 of 1 ")
    assert page.inner_text("#sentences mark") == "five"
    assert page.inner_text("#sentences .tokens") == "twin:5"
    assert csv_rows(saved(page, "#save-stimuli"))[0]["text"].startswith(MARKUP)
    assert f"{UNFINISHED} is unfinished" in page.inner_text("header")
    assert STUDY in page.inner_text("header")


def test_the_search_leads_to_matches_in_other_formats_and_tasks(page):
    assert search(page, "three") == []
    page.click("#elsewhere >> text=16 in format word")
    settle(page)
    assert chosen(page)[2] == "word" and "of 16 in format word" in page.inner_text(
        "#stimuli .found"
    )
    assert page.inner_text("#elsewhere") == ""
    choose(page, task="parity")
    assert search(page, "three successor") == []
    assert page.locator("#elsewhere button").all_inner_texts() == ["4 in format word, all tasks"]
    assert search(page, "trained") == []  # which is in every token, but in no sentence


def test_the_search_finds_whole_words(browser, report_of, tmp_path):
    texts = ["Ten of [3].", "often written [13]", "[3.5] größer", "桌上有[3]本书", "a (b+ [1,300]"]
    frame = pl.DataFrame(
        {"text": texts, "number": [3, 13, 3.5, 3, 1300], "item": range(5)}, strict=False
    )
    frame = frame.with_columns(model=pl.lit("m"), task=pl.lit("a"), format=pl.lit("digit"), layer=1)
    frame = frame.with_columns(vector=pl.concat_list("number", "item", 1.0))
    expected = {"ten": [0], "3": [0, 3], "GRÖßER": [2], "grö": [], "本书": [3], "(b+": [4], "1": []}
    with opened(browser, report_of(vectors_warehouse(tmp_path, frame), few_figures=True)) as page:
        for words, places in expected.items():
            plain = {texts[place].replace("[", "").replace("]", "") for place in places}
            assert set(search(page, words)) == plain, words


def test_the_keyboard_reaches_every_row_of_a_table_which_follows_the_task(page, tmp_path_factory):
    expected = chart_data(analysed("regular", tmp_path_factory), "effects", "trained")["task"]
    assert len(expected) > 100

    def tasks():
        column = page.locator("#figure-effects .rows th").all_text_contents().index("task") + 1
        return page.locator(f"#figure-effects .rows td:nth-child({column})").all_text_contents()

    page.focus("#figure-effects .save-csv")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    page.wait_for_selector("#figure-effects .rows td")
    for _ in range(3):
        page.keyboard.press("Tab")
    seen = tasks()
    while page.get_attribute(":focus", "aria-disabled") == "false":
        page.keyboard.press("Enter")
        seen += tasks()
    assert seen == expected.to_list()
    page.keyboard.press("Tab")
    page.keyboard.press("Tab")
    assert page.get_attribute(":focus", "class") == "rows"  # so that the arrow keys scroll it
    choose(page, task="pseudo_sentence")
    assert tasks() == expected.filter(expected == "pseudo_sentence").to_list()
