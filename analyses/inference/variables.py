"""The variables of a task's sentences, and whether its number is made of several."""

import numpy as np
import polars as pl

MIXED = "the number is made of variables whose own codes can pass for its code"


def variables_of(rows: pl.DataFrame) -> dict[str, np.ndarray]:
    """Each variable's text in each row. Having none is a value like any other."""
    if "variables" not in rows or rows["variables"].null_count() == len(rows):
        return {}
    column = rows["variables"]
    names = column.map.keys().explode().drop_nulls().unique().sort()
    return {name: column.map.get(name).fill_null("").to_numpy().astype(str) for name in names}


def is_mixed(rows: pl.DataFrame) -> bool:
    """Whether one task's rows are filed under something like n + b, and not one variable.

    Near sums then share their operands, so their centroids lie in order whatever the model does.
    """
    variables, numbers = variables_of(rows), rows["number"]
    if "n" not in variables:
        return False
    table = pl.DataFrame({"number": numbers})
    return not any(
        numbers.n_unique() == len(set(values)) == table.with_columns(value=values).n_unique()
        for values in variables.values()
    )
