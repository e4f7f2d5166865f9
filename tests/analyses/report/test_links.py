"""The address holds the view: a reload, the back button and a sent link all give it."""

from urllib.parse import parse_qsl, urlencode

import pytest

from tests.analyses.report.reading import (
    DEEP,
    FORMAT,
    SHALLOW,
    TASK,
    below_bar,
    choose,
    chosen,
    navigate,
    opened,
    scroll_to,
    settle,
    visit,
)

pytestmark = pytest.mark.slow

FIRST = [DEEP, "8 (stand-in)", "digit", "all tasks"]


def test_a_reload_and_a_sent_link_give_the_view_whatever_the_names(browser, awkward):
    view = [SHALLOW, "0", FORMAT, TASK]
    with opened(browser, awkward) as page:
        assert chosen(page) == FIRST
        scroll_to(page, "#figure-alignment", gap=-30)
        choose(page, **dict(zip(["model", "layer", "format", "task"], view, strict=True)))
        link = page.url.partition("#")[2]
        assert [value for _, value in parse_qsl(link)] == [*view, "figure-alignment"]
        page.reload()
        settle(page)
        assert chosen(page) == view
        assert below_bar(page, "#figure-alignment") == pytest.approx(-30, abs=2)
    with opened(browser, awkward, f"#{link}") as page:
        assert chosen(page) == view and page.is_hidden("#fallback")
        assert (
            page.inner_text("#figure-variance .caption") == f"{SHALLOW} · layer 0 · format {FORMAT}"
        )
        assert f"{SHALLOW} format {FORMAT}" in page.inner_text("#overview .whose")
        assert 0 <= below_bar(page, "#figure-alignment") < 20


def test_the_details_are_folded_until_a_click_or_a_link_opens_them(browser, awkward):
    with opened(browser, awkward, folded=True) as page:
        assert page.locator(".fold[open], .chart svg").count() == 0
        account = page.locator(".account:visible")
        assert "both models" in account.inner_text() and "format digit" in account.inner_text()
        account.locator("dfn[data-term=frame]").click()
        assert page.inner_text("#tip") == page.text_content("#terms dt:text-is('frame') + dd")
        choose(page, format=FORMAT)
        assert f"format {FORMAT}" in account.inner_text()
        page.click("#represents h2")
        page.wait_for_selector("#figure-variance .caption:not(:empty)", state="attached")
        page.click("nav >> text=Methods")
        assert page.is_visible("#prose") and page.is_hidden("#sentences")


def test_back_and_forward_restore_the_view_and_the_place(browser, awkward):
    with opened(browser, awkward) as page:
        choose(page, format=FORMAT)
        scroll_to(page, "#figure-variance", gap=25)
        page.click("nav >> text=Methods")
        choose(page, model=SHALLOW)
        navigate(page, "history.back()")
        assert chosen(page)[::2] == [DEEP, FORMAT] and 0 <= below_bar(page, "#methods") < 20
        navigate(page, "history.back()")
        assert below_bar(page, "#figure-variance") == pytest.approx(25, abs=2)
        navigate(page, "history.back()")
        assert chosen(page) == FIRST and page.evaluate("scrollY") == 0
        navigate(page, "history.go(3)")
        assert chosen(page)[::2] == [SHALLOW, FORMAT]
        assert page.inner_text("#figure-variance .caption").startswith(SHALLOW)


def test_a_link_to_what_the_report_lacks_falls_back_and_says_so(browser, awkward):
    markup = "<img src=x onerror=window.injected=1>"
    link = urlencode({"model": markup, "layer": 4, "format": "roman", "task": "b", "at": "gone"})
    with opened(browser, awkward, f"#{link}") as page:
        assert chosen(page) == [DEEP, "3", "digit", "all tasks"]
        said = page.inner_text("#fallback")
        for lacking in (f"model “{markup}”", "layer “4”", "format “roman”", "task “b”", "“gone”"):
            assert lacking in said
        choose(page, layer="0")
        assert page.is_hidden("#fallback")
        for broken in ("#layer=ten", "#%E0%A4%A", "#model=%", "#layer="):
            navigate(page, f"location.href = '{broken}'")
            assert chosen(page) == FIRST and page.is_visible("#fallback")
        navigate(page, "location.href = '#figure-variance'")
        assert page.is_hidden("#fallback") and 0 <= below_bar(page, "#figure-variance") < 20


def test_another_model_keeps_the_same_or_the_nearest_layer(browser, awkward):
    with opened(browser, awkward) as page:
        visit(page, model=SHALLOW)
        choose(page, model=DEEP)
        assert chosen(page)[1] == "8 (stand-in)"  # no layer was chosen, so not 3
        for layer, nearest in (("0", "0"), ("3", "2 (stand-in)")):
            choose(page, layer=layer, model=SHALLOW)
            assert chosen(page)[1] == nearest
            choose(page, model=DEEP)
            assert chosen(page)[1] == layer


def test_each_verdict_links_to_its_evidence_and_keeps_the_view(page):
    visit(page, model="twin", layer=0, format="word", task="parity")
    assert "not the chosen 0" in page.inner_text("#verdict-limits")
    links = page.locator(".verdicts li a")
    targets = [dict(parse_qsl(link.get_attribute("href")[1:]))["at"] for link in links.all()]
    assert len(targets) == 7 and all(page.is_visible(f"#{at} .chart svg") for at in targets)
    page.click("[data-claim=compressed] a")
    settle(page)
    assert chosen(page) == ["twin", "0", "word", "parity"]
    assert page.inner_text("#figure-compression .caption") == "twin · layer 0 · format word"
    assert 0 <= below_bar(page, "#figure-compression") < 20
