"""Figure 2 has fitted lines and a legend of its own, which answer the pointer as others do."""

import pytest

from tests.analyses.report.reading import centre, chosen, scroll_to, settle, tip

pytestmark = pytest.mark.slow

ALONG_A_LINE = """() => {
    const line = document.querySelector("#figure-effects .role-mark.mark-line path");
    return [0.23, 0.37, 0.52, 0.68, 0.81].map(share => {
        const {x, y} = line.getPointAtLength(share * line.getTotalLength())
            .matrixTransform(line.getScreenCTM());
        return [x, y];
    });
}"""


def test_a_line_gives_values_all_along_and_the_legend_picks_a_task(page):
    scroll_to(page, "#figure-effects .chart")
    tips = []
    for place in page.evaluate(ALONG_A_LINE):
        page.mouse.move(*place)
        tips.append(tip(page))
    assert all(tips) and any("r" in values for values in tips)
    entry = page.locator("#figure-effects .role-mark.mark-text text", has_text="successor")
    entry.scroll_into_view_if_needed()
    settle(page)
    page.mouse.click(*centre(entry))
    settle(page)
    assert chosen(page)[3] == "successor"
