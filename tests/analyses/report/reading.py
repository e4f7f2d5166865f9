"""Opening a report in headless Chromium, and using it as a reader would."""

import csv
from contextlib import contextmanager
from urllib.parse import urlencode

PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}
# Names that mean something in an address, in HTML or in a spreadsheet.
DEEP, SHALLOW, FORMAT, TASK = "50% #1 & größer+", "模型 <b>=?%41", "wörd:a&b", "t=1#2 %20"


@contextmanager
def opened(browser, folder, fragment="", folded=False, **device):
    """The page, which by the end must have logged no error and asked for nothing but itself."""
    address, faults = (folder / "report.html").as_uri(), []
    page = browser.new_page(**{"viewport": {"width": 1280, "height": 800}} | device)
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", faults.append)
    page.on("request", lambda r: r.url.partition("#")[0] == address or faults.append(r.url))
    page.goto(address + fragment)
    settle(page)
    if not folded:
        page.evaluate("document.querySelectorAll('.fold').forEach(fold => fold.open = true)")
        frames(page)
        settle(page)
    yield page
    assert page.evaluate("window.injected") is None
    page.close()
    assert faults == [], faults


def settle(page):
    page.wait_for_selector("body[data-state=ready], body[data-state=failed]", timeout=120_000)
    assert page.get_attribute("body", "data-state") == "ready", page.inner_text("#failure")
    frames(page)


def frames(page):
    """Scrolling and resizing are reported with the next frame."""
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")


def choose(page, **choices):
    for control, label in choices.items():
        page.select_option(f"#{control}", label=label)
    settle(page)


def chosen(page):
    """Model, layer, format and task, as the bar shows them."""
    return page.locator("#controls option:checked").all_text_contents()


def navigate(page, action):
    """Run a script that moves through the history, and wait for what it shows."""
    page.evaluate(
        f"new Promise(done => {{ addEventListener('popstate', () => done()); {action} }})"
    )
    settle(page)


def visit(page, **view):
    navigate(page, f"location.href = '#{urlencode(view)}'")


def below_bar(page, selector):
    """In pixels."""
    bar = page.locator("#bar").bounding_box()
    return page.locator(selector).bounding_box()["y"] - bar["y"] - bar["height"]


def scroll_to(page, selector, gap=40):
    page.evaluate("by => scrollBy(0, by)", below_bar(page, selector) - gap)
    frames(page)


def centre(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def tip(page):
    """The values that are shown for a mark."""
    names, values = (page.locator(f"#tip:visible {c}").all_text_contents() for c in ("th", "td"))
    return dict(zip(names, values, strict=True))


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
