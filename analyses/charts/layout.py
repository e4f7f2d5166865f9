"""A figure's specification, laid out for less room: a phone, or a column of a manuscript.

Panels wrap and narrow and legends move, while the words keep a legible size. `narrowable` in
parts.py is how a figure says what it allows.
"""

import copy
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from .vega import ROWS, SMALL_FONT

Spec = dict[str, Any]

_PHONE_PANEL = 270
_LEAST_SHARE = 0.6  # of a panel's width, unless the figure says otherwise
_LEAST_CELL, _LEAST_ROW = 6, 12
_LETTER = 5.2  # the width of a mean letter in the small font, with some to spare
_CHILDREN = ("concat", "layer", "spec")


@dataclass(frozen=True)
class Layout:
    columns: int
    width: float | None  # of the widest panel; None leaves the panels as they are
    legend_columns: int | None = None  # None leaves the legends where they are
    narrow: bool = False  # whatever stands beside a panel must go into it


def for_phone(spec: Spec) -> list[tuple[list[str | int], Any]]:
    """What to set where in a specification, so that it is about 340 pixels wide with any rows."""
    meta = spec["usermeta"]
    width = meta.get("phoneWidth", min(meta["panelWidth"], _PHONE_PANEL))
    return list(_changes(spec, laid_out(spec, Layout(1, width, 2, narrow=True)), []))


def _changes(old: Any, new: Any, path: list[str | int]) -> Iterator[tuple[list[str | int], Any]]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key, value in new.items():
            yield from _changes(old.get(key), value, [*path, key])
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for place, value in enumerate(new):
            yield from _changes(old[place], value, [*path, place])
    elif old != new:
        yield path, new


def panel_widths(spec: Spec) -> tuple[float, float, float]:
    """The least that a panel can have, the least that is worth another column, and the most."""
    views = list(_sized(spec))
    width = max(_natural(spec, view) for view in views)
    if steps := [view["width"]["step"] for view in views if isinstance(view["width"], dict)]:
        cell = min(spec["usermeta"].get("leastWidth", _LEAST_CELL), max(steps))
        return width * cell / max(steps), width * max(_LEAST_SHARE, cell / max(steps)), width
    least = min(width, spec["usermeta"].get("leastWidth", _LEAST_SHARE * width))
    return least, least, 1.6 * width


def laid_out(original: Spec, layout: Layout) -> Spec:
    spec = copy.deepcopy({key: value for key, value in original.items() if key != "datasets"})
    _use_small_fonts(spec)
    spec |= {key: original[key] for key in original.keys() & {"datasets"}}
    if "columns" in spec:
        spec["columns"] = layout.columns
    signals = {"panel_width": layout.width, "narrow": layout.narrow}
    for param in spec["params"]:
        if param["name"] in signals:
            param["value"] = signals[param["name"]]
    config = spec["config"]
    config["padding"], config["facet"]["spacing"], config["concat"]["spacing"] = 2, 12, 12
    config["axis"]["titlePadding"], config["header"]["labelPadding"] = 4, 3
    config["legend"] |= {"offset": 8, "titlePadding": 3, "rowPadding": 2}
    if layout.width:
        _resize(spec, layout.width)
    if layout.legend_columns:
        stacked = {"direction": "vertical", "margin": 6}
        config["legend"] |= {"orient": "bottom", "columns": layout.legend_columns}
        config["legend"]["layout"] = {"bottom": stacked, "top": stacked}
    return spec


def _views(view: Spec) -> Iterator[Spec]:
    yield view
    for key in view.keys() & _CHILDREN:
        for child in view[key] if isinstance(view[key], list) else [view[key]]:
            yield from _views(child)


def _sized(spec: Spec) -> Iterator[Spec]:
    return (view for view in _views(spec) if "width" in view)


def _natural(spec: Spec, view: Spec) -> float:
    """A panel of cells is as wide as its rows make it."""
    if not isinstance(view["width"], dict):
        return view["width"]
    if "datasets" not in spec:
        return spec["usermeta"]["panelWidth"]
    across = (part.get("encoding", {}).get("x", {}).get("field") for part in _views(view))
    field = next(filter(None, across))
    return view["width"]["step"] * len({row.get(field) for row in spec["datasets"][ROWS]})


def _resize(spec: Spec, width: float) -> None:
    views = [(view, _natural(spec, view)) for view in _sized(spec)]
    share = width / max(natural for _, natural in views)
    flattest = spec["usermeta"].get("flattest", 1)
    taller = min(1, max(share**2, flattest)) if flattest else share
    for view, natural in views:
        view["width"], height = round(share * natural, 1), view.get("height")
        if isinstance(height, dict):
            height["step"] = round(max(_LEAST_ROW, min(1, taller) * height["step"]), 1)
        elif height:
            view["height"] = round(taller * height, 1)
        _wrap_axis_titles(view)
    if width < 160:
        spec["config"]["axisQuantitative"]["tickCount"] = 3


def _wrap_axis_titles(view: Spec) -> None:
    for part in _views(view):
        for channel, side in (("x", view["width"]), ("y", view.get("height"))):
            encoding = part.get("encoding", {}).get(channel, {})
            for holder in (encoding, encoding.get("axis") or {}):
                if isinstance(holder.get("title"), str) and isinstance(side, int | float):
                    letters = max(12, int((side + 20) / _LETTER))
                    holder["title"] = textwrap.wrap(holder["title"], letters)


def _use_small_fonts(part: Any) -> None:
    """Headings stay a little larger than the rest."""
    for key, value in part.items() if isinstance(part, dict) else enumerate(part):
        if isinstance(value, dict | list):
            _use_small_fonts(value)
        elif str(key).lower().endswith("fontsize") and isinstance(value, int | float):
            part[key] = SMALL_FONT + (value >= 13) + (value >= 16)


def titled(spec: Spec, room: float) -> Spec:
    """With the title and all that the description says under it, in lines that fit."""

    def lines(text: str, letter: float) -> list[str]:
        return textwrap.wrap(text, max(12, int(room / letter)))

    notes = [line for note in spec["description"].splitlines() for line in lines(note, _LETTER)]
    title = {"text": lines(spec["title"]["text"], 1.35 * _LETTER), "subtitle": notes, "offset": 8}
    return spec | {"title": title}
