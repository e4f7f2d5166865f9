"""How extraction's time and memory grow with ten times the stimuli."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from numgeom.pipeline import Study

from .timing import Result, ratio, time_and_memory

_MODEL = "openai-community/gpt2"
_OPENERS = ["So", "But", "And", "Yet", "Now", "Then", "Also", "Thus", "Well", "Here"]


def more_stimuli() -> Iterator[Result]:
    """Each copy of the default sentences has its own first word, so copies share no work."""
    stimuli = Study("default").stimuli().drop("stimulus_id")
    copies = [
        stimuli.with_columns(
            pl.col("span_start", "span_stop") + len(word) + 1,
            text=f"{word} " + pl.col("text"),
            item=pl.col("item") * 10 + index,
        )
        for index, word in enumerate(_OPENERS)
    ]
    runs = []
    with TemporaryDirectory() as scratch:
        for count in (1, 10):
            table, folder = Path(scratch, f"{count}.parquet"), Path(scratch, str(count))
            pl.concat(copies[:count]).write_parquet(table)
            runs.append(
                time_and_memory(
                    "extract", "--stimuli", table, "--model", _MODEL, "--warehouse", folder
                )
            )
    (short, small), (long, large) = runs
    work, against = "`extract` of 36,900 sentences, gpt2", "3,690 sentences"
    yield ratio(f"{work}: time", against, long, short, 11)
    yield ratio(f"{work}: memory", against, large / 1e9, small / 1e9, 1.3, "GB")
