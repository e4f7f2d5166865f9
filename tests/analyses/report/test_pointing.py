"""A mark gives its values to the mouse and to a finger, and a phone can read the page."""

import pytest

from tests.analyses.report.reading import (
    PHONE,
    centre,
    charts,
    choose,
    chosen,
    frames,
    opened,
    scroll_to,
    settle,
    tip,
)

pytestmark = pytest.mark.slow

POINTS = """name => [...document.querySelectorAll(`#figure-${name} .role-mark.mark-symbol path`)]
    .filter(mark => mark.__data__.tooltip)
    .map(mark => {
        const {e: x, f: y} = mark.getScreenCTM();
        return {x, y, task: mark.__data__.datum.task, values: mark.__data__.tooltip};
    })
    .filter(({y}) => y > 110 && y < innerHeight)"""


def gives(shown, point):
    return (
        len(shown) >= 3 and shown.items() <= {k: str(v) for k, v in point["values"].items()}.items()
    )


def near(a, b):
    return abs(a["x"] - b["x"]) < 1.5 and abs(a["y"] - b["y"]) < 1.5


@pytest.fixture(scope="module")
def phone(browser, outputs):
    with opened(browser, outputs("regular")[0], **PHONE) as page:
        yield page


def test_each_point_of_the_chosen_task_in_figure_2_gives_its_own_values(page):
    choose(page, task="successor")
    scroll_to(page, "#figure-effects .chart")
    points = [p for p in page.evaluate(POINTS, "effects") if p["task"] == "successor"]
    assert len(points) > 25
    for point in points:
        page.mouse.move(point["x"], point["y"])
        shown = tip(page)
        assert any(gives(shown, other) for other in points if near(point, other))
    page.mouse.move(5, 400)
    assert tip(page) == {}


def test_a_click_on_a_mark_or_in_the_legend_picks_a_task_and_never_clears_it(page):
    scroll_to(page, "#figure-tsne .chart")
    point = page.evaluate(POINTS, "tsne")[0]
    page.mouse.move(point["x"], point["y"])
    assert f"Frame 0 of {point['task']} has [" in tip(page)["example"]
    page.mouse.click(point["x"], point["y"])
    settle(page)
    assert chosen(page)[3] == point["task"]
    assert page.locator("#figure-tsne .role-mark.mark-symbol path[opacity='0.14']").count() == 42
    for entry in ("parity", "parity", "word"):
        label = page.locator("#figure-tsne .role-legend-label text", has_text=entry)
        page.mouse.click(*centre(label))
        settle(page)
        assert chosen(page)[3] == "parity"
    page.click("#figure-tsne >> text=Show all tasks")
    assert chosen(page)[3] == "all tasks"


def test_a_tap_beside_a_small_mark_gives_its_values_and_changes_nothing(phone):
    scroll_to(phone, "#figure-compression .chart")
    point = max(phone.evaluate(POINTS, "compression"), key=lambda point: point["x"])
    phone.touchscreen.tap(point["x"] + 12, point["y"])
    frames(phone)
    assert gives(tip(phone), point) and chosen(phone)[3] == "all tasks"
    box = phone.locator("#tip").bounding_box()
    assert box["x"] >= 0 and box["x"] + box["width"] <= 360
    phone.touchscreen.tap(*centre(phone.locator("label[for=model]")))
    assert tip(phone) == {}


def test_a_tap_gives_values_in_every_chart(phone):
    spot = """name => {
        const mark = [...document.querySelectorAll(`#figure-${name} .role-mark > *`)]
            .findLast(mark => mark.__data__.tooltip && mark.__data__.mark.marktype !== "line");
        mark.scrollIntoView({block: "center", inline: "center"});
        const {x, y, width, height} = mark.getBoundingClientRect();
        return [x + width / 2, y + height / 2];
    }"""
    for name in charts(phone):
        place = phone.evaluate(spot, name)
        frames(phone)
        phone.touchscreen.tap(*place)
        frames(phone)
        assert len(tip(phone)) >= 2, name
        values = {text for key, text in tip(phone).items() if key != "series"}  # one is the null
        assert not {"null", "undefined", "NaN"} & values, name


def test_a_cell_gives_its_own_values_beside_one_of_the_chosen_task(page):
    choose(page, task="successor")
    scroll_to(page, "#figure-subspaces .chart")
    cells = page.evaluate(
        """[...document.querySelectorAll("#figure-subspaces .role-mark.mark-rect path")]
        .filter(cell => cell.__data__.tooltip).slice(0, 9)
        .map(cell => ({...cell.getBoundingClientRect().toJSON(), values: cell.__data__.tooltip}))"""
    )
    assert len({cell["values"]["task"] for cell in cells}) > 1
    for cell in cells:
        for x, y in ((cell["left"] + 3, cell["top"] + 3), (cell["right"] - 3, cell["bottom"] - 3)):
            page.mouse.move(x, y)
            assert gives(tip(page), cell)


def test_a_phone_on_its_side_has_the_links_and_a_tables_head_stays(phone):
    phone.set_viewport_size({"width": 740, "height": 360})
    frames(phone)
    links, bar = phone.locator("nav a:visible").count(), phone.locator("#bar").bounding_box()
    phone.set_viewport_size(PHONE["viewport"])
    assert links == 9 and bar["height"] < 60
    phone.click("#figure-effects summary")
    phone.wait_for_selector("#figure-effects .rows td")
    gap = phone.eval_on_selector(
        "#figure-effects .rows",
        """box => {
            box.scrollTop = 300;
            const [head, edge] = [box.querySelector("th"), box].map(n => n.getBoundingClientRect());
            return [box.scrollTop, head.top - edge.top];
        }""",
    )
    assert gap == pytest.approx([300, 0], abs=1)


def test_a_phone_has_the_overview_legible_charts_and_no_sideways_scrolling(phone):
    phone.evaluate("document.querySelectorAll('details').forEach(box => box.open = true)")
    phone.wait_for_selector("#figure-effects .rows td")
    assert phone.evaluate("[document.documentElement.scrollWidth, innerWidth]") == [360, 360]
    assert phone.locator("#overview .verdict:visible").count() == 7
    assert phone.locator("#bar").bounding_box()["height"] < 110
    sizes = phone.eval_on_selector_all(
        ".chart svg",
        """all => all.map(svg => [svg.closest("figure").id, svg.getScreenCTM().a * Math.min(
            ...[...svg.querySelectorAll("text")].filter(text => text.textContent)
                .map(text => parseFloat(text.getAttribute("font-size"))))])""",
    )
    assert len(sizes) >= 20
    assert {name: size for name, size in sizes if size < 9} == {}  # pixels, as shown
