"""The columns of metric tables. Their names are a promise to users.

Names follow one pattern: `X_low` and `X_high` bound the 95% interval of X over sentence frames,
`null_X` is what X comes to without the structure, `p` is a permutation p-value from `draws`
draws, and `q` is its Benjamini-Hochberg adjustment within the table, model and layer.
A value that is undefined is NULL, and `note` says why.
"""

import polars as pl

Columns = dict[str, pl.DataType]


def text(*names: str) -> Columns:
    return dict.fromkeys(names, pl.String())


def real(*names: str) -> Columns:
    return dict.fromkeys(names, pl.Float64())


def count(*names: str) -> Columns:
    return dict.fromkeys(names, pl.Int32())


def with_interval(name: str) -> Columns:
    return real(name, f"{name}_low", f"{name}_high")


NUMBERS = count("n_numbers")  # distinct numbers behind the row
TEST = real("p", "q") | count("draws")
