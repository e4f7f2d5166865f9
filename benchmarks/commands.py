"""Whole commands on the default study, as a user meets them."""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from numgeom.pipeline import Warehouse

from . import tables
from .timing import NUMGEOM, Result, ratio, run, seconds, speed_up

_ONE_MATRIX = (
    "FROM task_matrices WHERE model = 'gpt2' AND layer = 10 AND task = 'successor' "
    "AND format = 'digit'"
)


def default_study() -> Iterator[Result]:
    with TemporaryDirectory() as scratch:
        place = ("--warehouse", Path(scratch, "default"))
        extract, analyze, again = (
            seconds(partial(run, NUMGEOM, c, *place)) for c in ("extract", "analyze", "analyze")
        )
        with Warehouse(place[1]).connect() as connection:
            ours, theirs = tables.measure(connection, "bert-base-uncased", 10)
        work = "Procrustes, overlap and SVCCA, one layer and format"
        yield speed_up(work, "SciPy and scikit-learn", ours, theirs, 50)
        yield ratio("`analyze`, default study", "`extract`", analyze, extract, 0.4)
        yield ratio("`analyze` with nothing changed", "a whole run", again, analyze, 0.1)
        imports = seconds(partial(run, sys.executable, "-c", "import torch, transformers"), 5)
        for name, arguments in {
            "`sql`, one matrix": ("sql", _ONE_MATRIX, "--output-format", "json", *place),
            "`status`": ("status", *place),
            "`--help`": ("--help",),
            "`extract` with nothing to do": ("extract", *place),
        }.items():
            took = seconds(partial(run, NUMGEOM, *arguments), 5)
            yield ratio(name, "importing torch and transformers", took, imports, 0.5)
