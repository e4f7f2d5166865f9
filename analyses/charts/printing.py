"""A chart as a file of a given physical width, with words that are legible at that size."""

import json
import math
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from xml.etree import ElementTree

from .layout import Layout, Spec, laid_out, panel_widths, titled
from .vega import SMALL_FONT

POINTS_PER_MM = 72 / 25.4
_PIXEL = 7 / SMALL_FONT  # in points, so that the smallest words have 7
_NARROW = 500  # pixels; below this, nothing stands beside a panel
_LEGEND_COLUMNS = (6, 4, 3, 2, 1)
_DOTS_PER_INCH = 600


class TooNarrow(ValueError):
    def __init__(self, pixels: float) -> None:
        self.needed_mm = math.ceil(pixels * _PIXEL / POINTS_PER_MM)
        super().__init__(f"It needs {self.needed_mm} mm.")


@dataclass(frozen=True)
class Print:
    """Sizes are in points."""

    content: str  # of the SVG element
    box: tuple[float, float, float, float]
    width: float

    @property
    def height(self) -> float:
        return self.width * self.box[3] / self.box[2]

    def svg(self, unit: str = "mm", per_point: float = 1 / POINTS_PER_MM) -> str:
        width, height = (f"{side * per_point:.3f}{unit}" for side in (self.width, self.height))
        left, top, across, down = (f"{value:.4f}" for value in self.box)
        return (
            '<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" '
            f'width="{width}" height="{height}" viewBox="{left} {top} {across} {down}">'
            f'<rect x="{left}" width="{across}" height="{down}" fill="white"/>{self.content}'
        )

    def file(self, kind: str) -> bytes:
        import vl_convert

        if kind == "svg":
            return self.svg().encode()
        in_points = self.svg("", 1)  # both converters take a pixel to be a point
        if kind == "pdf":
            return vl_convert.svg_to_pdf(in_points)
        return vl_convert.svg_to_png(in_points, ppi=_DOTS_PER_INCH)


def printed(spec: Spec, width: float, with_title: bool) -> Print:
    """The chart laid out for `width` points. Raises TooNarrow rather than shrink its words."""
    room = width / _PIXEL
    spec = titled(spec, room) if with_title else {k: v for k, v in spec.items() if k != "title"}
    svg = _fitted(spec, room)
    across, down = _size(svg)
    # A chart that is small for its room is enlarged: a little on a page, and more on a poster.
    shown = max(across, room / max(1.2, width / (170 * POINTS_PER_MM)))
    return Print(svg[svg.index(">") + 1 :], ((across - shown) / 2, 0, shown, down), width)


def _fitted(spec: Spec, room: float) -> str:
    """The size of words and legends is known only once they are drawn, so layouts are tried."""
    drawn = cache(lambda layout: svg_of(json.dumps(laid_out(spec, layout), allow_nan=False)))

    def width_of(layout: Layout) -> float:
        return _size(drawn(layout))[0]

    least, least_of_several, most = panel_widths(spec)
    designed = Layout(spec.get("columns", 1), None)
    if room >= _NARROW:
        if width_of(designed) <= room:
            return drawn(designed)
        legends_beside = replace(designed, width=max(least_of_several, 0.45 * most))
        if designed.columns == 1 and width_of(legends_beside) <= room:
            return drawn(_widened(legends_beside, most, room, width_of))
    tightest = Layout(1, least, 1, narrow=True)
    for narrow in (room < _NARROW, True):
        singles = (Layout(1, least, columns, narrow) for columns in _LEGEND_COLUMNS)
        if single := next((layout for layout in singles if width_of(layout) <= room), None):
            break
    else:
        raise TooNarrow(width_of(tightest))
    most_columns = min(designed.columns, int(room / least_of_several))
    panels, models = _count_panels(spec, drawn(single)), spec["usermeta"].get("abreast", 1)
    for columns in _columns(most_columns, panels, models):
        if width_of(several := replace(single, columns=columns, width=least_of_several)) <= room:
            return drawn(_widened(several, most, room, width_of))
    return drawn(_widened(single, most, room, width_of))


def _columns(most: int, panels: int, models: int) -> list[int]:
    """The counts worth trying, the greatest first: for each count of rows, the least that will do.

    Four panels are better as two and two than as three and one, and a model's stay in line.
    """
    counts = [n for n in range(1, most + 1) if panels == models or not (n % models and models % n)]
    by_rows = {math.ceil(panels / count): count for count in reversed(counts)}
    return [count for count in by_rows.values() if count > 1]


def _widened(
    fitting: Layout, most: float, room: float, width_of: Callable[[Layout], float]
) -> Layout:
    """The same layout with panels that fill the room, by the method of false position."""
    assert fitting.width is not None
    wide = replace(fitting, width=max(fitting.width, min(most, room / fitting.columns)))
    if width_of(wide) <= room:
        return wide
    for _ in range(5):
        assert fitting.width is not None and wide.width is not None
        if (spare := room - width_of(fitting)) < 2 and width_of(wide) - room < 20:
            break
        # A legend or a title may be what fills the room, so the wide end is the better guide.
        by_wide = wide.width - (width_of(wide) - room + 0.5) / fitting.columns
        share = spare / (width_of(wide) - width_of(fitting))
        width = max(by_wide, fitting.width + share * (wide.width - fitting.width))
        tried = replace(fitting, width=round(width, 1))
        if width_of(tried) > room:
            wide = tried
        elif room - width_of(fitting := tried) < 3:
            break
    return fitting


def _count_panels(spec: Spec, svg: str) -> int:
    if "concat" in spec:
        return len(spec["concat"])
    cells = ElementTree.fromstring(svg).find(".//{*}g[@class='mark-group role-scope cell']")
    return 1 if cells is None else len(cells)


def _size(svg: str) -> tuple[float, float]:
    found = re.search(r'viewBox="0 0 ([\d.]+) ([\d.]+)"', svg)
    assert found is not None
    return float(found[1]), float(found[2])


def svg_of(spec: str) -> str:
    """Vega counts its ids across a process, so the bytes would depend on what it drew before."""
    import vl_convert

    seen: dict[str, int] = {}
    return re.sub(
        r'( id="|="url\(#)(gradient_|clip)(\d+)',
        lambda found: f"{found[1]}{found[2]}{seen.setdefault(found[2] + found[3], len(seen))}",
        vl_convert.vegalite_to_svg(spec, allowed_base_urls=[]),
    )
