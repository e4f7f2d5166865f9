"""The bar neither moves the page nor hides what the reader goes to."""

import pytest

from tests.analyses.report.reading import (
    below_bar,
    centre,
    choose,
    chosen,
    frames,
    scroll_to,
    settle,
)

pytestmark = pytest.mark.slow


def test_a_click_or_a_tab_in_the_bar_leaves_the_page_where_it_is(page):
    scroll_to(page, "#figure-compression")
    before = page.evaluate("scrollY")
    # Not `page.click`, which scrolls by itself.
    page.mouse.click(*centre(page.locator("label[for=model]")))
    visited = []
    for key in ["Shift+Tab"] * 2 + ["Tab"] * 6:
        page.keyboard.press(key)
        frames(page)
        assert page.evaluate("scrollY") == before > 1000
        visited.append(page.evaluate("document.activeElement.closest('[id]').id"))
    assert visited[3:] == ["model", "layer", "format", "task", "figure-compression"]


@pytest.mark.parametrize("place", ["#figure-probes", "#methods"])
def test_a_change_keeps_the_readers_place(page, place):
    scroll_to(page, place)
    before, depths = below_bar(page, place), {page.evaluate("scrollY")}
    for choice in ({"model": "twin"}, {"layer": "0"}, {"format": "word"}, {"task": "parity"}):
        choose(page, **choice)
        assert below_bar(page, place) == pytest.approx(before, abs=2)
        depths.add(page.evaluate("scrollY"))
    assert len(depths) > 2  # so what lies above did change its height


def test_the_parts_of_the_page_are_in_order_and_come_up_below_the_bar(page):
    assert page.locator("h2:visible").all_inner_texts() == [
        "In short for the format digit",
        "Findings for one model",
        "Does it represent numbers?",
        "In what code?",
        "Does it use them?",
        "How do models compare?",
        "Sentences",
        "Methods",
        "Glossary",
    ]
    for link in page.locator("nav a").all()[1:]:
        page.mouse.click(*centre(link))
        settle(page)
        assert 0 <= below_bar(page, f"#{link.get_attribute('data-at')}") < 20
        assert link.get_attribute("aria-current") == "true"


def test_what_the_keyboard_reaches_is_never_under_the_bar(page):
    scroll_to(page, "#figure-probes .save-svg", gap=-40)
    page.evaluate("document.querySelector('#figure-probes summary').focus({preventScroll: true})")
    for _ in range(12):
        page.keyboard.press("Shift+Tab")
        frames(page)
        assert below_bar(page, ":focus") >= 0


def test_the_address_follows_the_tab_key_and_escape_goes_to_the_bar(page):
    scroll_to(page, "#figure-probes")
    page.focus("#figure-probes summary")
    page.keyboard.press("Tab")
    figure = page.evaluate("document.activeElement.closest('figure').id")
    page.wait_for_url(f"**at={figure}", timeout=20_000)
    assert figure != "figure-probes" and page.is_visible("#way-back")
    before = page.evaluate("scrollY")
    page.keyboard.press("Escape")
    assert page.evaluate("[document.activeElement.id, scrollY]") == ["model", before]


def test_the_keyboard_changes_the_view(page):
    page.focus("#model")
    page.keyboard.press("Tab")
    page.keyboard.press("ArrowUp")
    settle(page)
    assert chosen(page)[:2] == ["trained", "0"]
    assert page.inner_text("#figure-effects .caption") == "trained · layer 0 · format digit"
