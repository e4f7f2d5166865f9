"""Users' tables of number pairs, such as human ratings, that `rdm_fits` compares with."""

from pathlib import Path

from ...analyses.settings import BUILT_IN_PREDICTORS
from ..messages import InputError, number_text, refuse_if_any
from ..tabular.reading import read_table


def read_predictor(name: str, path: Path, encoding: str | None) -> list[list[float]]:
    """Rows of a, b and value, with a < b."""
    if name in BUILT_IN_PREDICTORS:
        raise InputError(f"predictors.{name}: a built-in predictor has this name; choose another.")
    table = read_table(path, required=("a", "b", "value"), encoding=encoding)
    pairs: dict[tuple[float, float], float] = {}
    faults = []
    for place, row in table.rows:
        try:
            a, b, value = (float(table.number(row, column)) for column in ("a", "b", "value"))
            if a != b and pairs.setdefault((min(a, b), max(a, b)), value) != value:
                raise ValueError(
                    f"gives the pair {number_text(a)}, {number_text(b)} a second value; "
                    "average the two"
                )
        except ValueError as error:
            faults.append(f"{place}: {error}")
    refuse_if_any(f"{path} cannot be used:", faults)
    return [[a, b, value] for (a, b), value in sorted(pairs.items())]
