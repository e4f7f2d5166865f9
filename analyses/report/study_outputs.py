"""A figure of the whole study, worked out once for both the saved files and the report."""

from typing import Any

from ..charts.figure import Lineup
from ..charts.panels import chart_of
from ..comparison.drawing import joint_drawings
from ..comparison.lineup import JointFigure
from .outputs import encode_name, with_phone_layout
from .packing import figure_record


def study_output(figure: JointFigure, lineup: Lineup) -> dict[str, Any]:
    """As `figure_output`, and the `spec`, which depends on the models."""
    rows = figure.rows(lineup).fill_nan(None)
    drawings = joint_drawings(figure, lineup, rows, lineup.outline.formats)
    drawn = [drawing for drawing in drawings if drawing.obstacle is None]
    return {
        "spec": with_phone_layout(chart_of(figure.draw, lineup, rows)),
        "record": figure_record(rows, drawings),
        "saved": {f"figures/{figure.name}-{encode_name(d.format)}": d.filling for d in drawn},
        "obstacles": {drawing.caption: drawing.obstacle for drawing in drawings},
    }
