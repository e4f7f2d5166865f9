"""A figure of the whole study, worked out once for both the saved files and the report."""

from typing import Any

from ..comparison.drawing import drawings_of
from ..comparison.lineup import JointFigure, Lineup
from .outputs import encode_name, with_phone_layout
from .packing import figure_record


def study_output(figure: JointFigure, lineup: Lineup) -> dict[str, Any]:
    """As `figure_output`, and the `spec`, which depends on the models."""
    drawings = drawings_of(figure, lineup, lineup.outline.formats)
    drawn = [drawing for drawing in drawings if drawing.obstacle is None]
    return {
        "spec": with_phone_layout(figure.draw(lineup, drawings[0].every_row)),
        "record": figure_record(drawings),
        "saved": {f"figures/{figure.name}-{encode_name(d.format)}": d.filling for d in drawn},
        "obstacles": {drawing.caption: drawing.obstacle for drawing in drawings},
    }
