"""A figure's panels, and how they are laid out for one model or for several.

In the rows of several models, the column `shown_with` names the model whose panel a row is in.
Each panel is then drawn once for each model, and the models stand side by side.
"""

from __future__ import annotations

import json
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

from .vega import LOOK, ROWS, alt, choices, wrapped

if TYPE_CHECKING:
    Chart = alt.ConcatChart | alt.FacetChart
else:
    Chart = Any

OWNER = "shown_with"
_MOST_PIXELS = 1400  # of the panels in one row


def chart_of(draw: Callable[..., Panels], *arguments: Any) -> Chart:
    """Altair checks each part against its schema as it is made, which takes most of its time.

    The tests check every whole chart instead.
    """
    from altair.utils.schemapi import debug_mode

    with debug_mode(False):
        return draw(*arguments).chart()


@dataclass(frozen=True)
class Panels(ABC):
    width: int  # of one panel, in pixels
    columns: int
    models: Mapping[str, str] = field(default_factory=dict)  # see `for_each`
    resolve: dict[str, dict[str, str]] = field(default_factory=dict)  # as in Vega-Lite
    look: dict[str, Any] = field(default_factory=LOOK.copy)
    room: dict[str, float] = field(default_factory=dict)  # from `narrowable`

    def for_each(self, models: Mapping[str, str]) -> Self:
        """With a column for each of these models, given with its heading."""
        return replace(self, models=models)

    def resolve_scale(self, **channels: str) -> Self:
        return replace(self, resolve=self.resolve | {"scale": channels})

    def resolve_axis(self, **channels: str) -> Self:
        return replace(self, resolve=self.resolve | {"axis": channels})

    def chart(self) -> Chart:
        """Its `usermeta` tells layout.py and the report how it may be laid out for less room."""
        count = len(self.models)
        chart = self._arranged(
            data=alt.NamedData(ROWS),
            columns=self._columns_for(count) if count else self.columns,
            resolve=self.resolve or alt.Undefined,
            config=self.look,
            usermeta={"panelWidth": self.width, **self.room}
            | ({"abreast": count} if count else {}),
        )
        chart.params = [alt.VariableParameter(**choice) for choice in choices(None)]
        return chart

    def _columns_for(self, models: int) -> int:
        """Models stay in line, unless they are too many for one row."""
        if models > (most := max(2, _MOST_PIXELS // self.width)):
            return math.ceil(models / math.ceil(models / most))
        return models * self._columns_of_each(models)

    @property
    def _heading_letters(self) -> str:
        """An expression for the length of a line in a model's heading."""
        return f"(panel_width ? panel_width / 6.2 : {self.width / 7.2:.0f})"

    def _columns_of_each(self, models: int) -> int:
        return 1

    @abstractmethod
    def _arranged(self, **properties: Any) -> Chart: ...


@dataclass(frozen=True, kw_only=True)
class DifferentPanels(Panels):
    panels: Sequence[alt.LayerChart]

    def _arranged(self, **properties: Any) -> Chart:
        each = [self._of_model(panel, model) for panel in self.panels for model in self.models]
        chart = alt.ConcatChart(**properties)
        chart["concat"] = each or list(self.panels)  # the constructor would copy them all twice
        return chart

    def _of_model(self, panel: alt.LayerChart, model: str) -> alt.LayerChart:
        own = panel.copy(deep=False)
        own.transform = [{"filter": {"field": OWNER, "equal": model}}, *_steps(panel)]
        own.title = alt.Title(
            alt.expr(wrapped(json.dumps(self.models[model]), self._heading_letters)),
            subtitle=alt.Undefined if panel.title is alt.Undefined else panel["title"]["text"],
            fontSize=13,
            offset=8,
            frame="group",
            subtitlePadding=3,
        )
        return own


@dataclass(frozen=True, kw_only=True)
class RepeatedPanel(Panels):
    column: str  # each of its values has a panel, and is its heading
    panel: alt.LayerChart
    # Its transforms apply to all rows, before they are split into panels.
    rows: alt.Chart = field(default_factory=lambda: alt.Chart())
    footer: str | None = None  # one line under all panels
    options: Mapping[str, Any] = field(default_factory=dict)  # of Vega-Lite's facet
    # Makes the panels of several models comparable, if their own settings do not.
    across_models: Callable[[RepeatedPanel], RepeatedPanel] = lambda panels: panels

    def transform_calculate(self, **columns: Any) -> Self:
        return replace(self, rows=self.rows.transform_calculate(**columns))

    def for_each(self, models: Mapping[str, str]) -> RepeatedPanel:
        return replace(self.across_models(self), models=models)

    def _columns_of_each(self, models: int) -> int:
        return max(1, self.columns // models)

    def _arranged(self, **properties: Any) -> Chart:
        letters = f"(panel_width ? panel_width / 5.6 : {self.width / 6.4:.0f})"
        column, rows, lines = self.column, self.rows, wrapped("datum.label", letters)
        if self.models:
            column, rows, lines = "heading", self._rows_by_model(), self._two_headings()
        footer = {"titleOrient": "bottom", "titleFontWeight": "normal", "titlePadding": 4}
        header = alt.Header(title=self.footer, labelExpr=lines, **footer if self.footer else {})  # type: ignore[arg-type]
        chart = alt.FacetChart(
            spec=alt.Chart(),
            facet=alt.Facet(f"{column}:N", header=header, sort={"field": "place", "op": "min"}),
            transform=[{"window": [{"op": "row_number", "as": "place"}]}, *_steps(rows)],
            **self.options,
            **properties,
        )
        chart.spec = self.panel  # the constructor would copy it
        return chart

    def _rows_by_model(self) -> alt.Chart:
        """Facets do not nest, so each pair of a panel and a model gets a `heading` and a `place`.

        Panels of one `kind` stand side by side. A heading may give a model's own result after a
        colon, as "parity: 85°" does, or name its own layer, as the column `whose` does.
        """
        own = f"(datum.{self.column} || '')"
        model = f"indexof({json.dumps(list(self.models))}, datum.{OWNER})"
        kinds = {"panel": f"split({own}, ': ')[0]", "whose": "datum.series"}
        return (
            self.rows.transform_calculate(kind=kinds.get(self.column, own))
            .transform_joinaggregate(first="min(place)", groupby=["kind"])
            .transform_calculate(
                place=f"(datum.first * {len(self.models)} + {model}) * 1e7 + datum.place",
                heading=f"{json.dumps(self._names())}[{model}] + '\\n' + {own}",
            )
        )

    def _names(self) -> list[str]:
        """A model's heading gives its layer, which `whose` does already."""
        return list(self.models if self.column == "whose" else self.models.values())

    def _two_headings(self) -> str:
        """An expression for the lines of the model's heading, and then those of the panel's."""
        parts = (wrapped(f"split(datum.label, '\\n')[{i}]", self._heading_letters) for i in (0, 1))
        lines = " + '\\n' + ".join(f"join({part}, '\\n')" for part in parts)
        return f"split(trim({lines}), '\\n')"


def _steps(chart: alt.Chart | alt.LayerChart) -> list[Any]:
    return [] if chart.transform is alt.Undefined else chart["transform"]
