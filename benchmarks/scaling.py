"""How time and memory grow with ten times the stimuli, and with ten times the models."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from numgeom.pipeline import Study, Warehouse
from numgeom.pipeline.sharing.merging import import_vectors

from .timing import Result, time_and_memory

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
    work, against = "`extract` of 36,900 stimuli, gpt2", "3,690 stimuli"
    took = f"{long / short:.1f}× ({long:.0f} s against {short:.0f} s)"
    yield Result(f"{work}: time", against, took, "at most 11×", long <= 11 * short)
    yield _memory(f"{work}: memory", against, large, small)


def more_models() -> Iterator[Result]:
    """The same vectors under 2 and under 20 names, at two layers."""
    peaks = []
    with TemporaryDirectory() as scratch:
        source, folder, table = (Path(scratch, name) for name in ("one", "many", "copy.parquet"))
        time_and_memory("extract", "--model", _MODEL, "--layers", "0,10", "--warehouse", source)
        rows = Warehouse(source).sql("SELECT *, 12 AS n_layers FROM embeddings")
        for index in range(20):
            rows.with_columns(model=pl.lit(f"model-{index:02d}")).write_parquet(table)
            import_vectors(table, folder)
            if index + 1 in (2, 20):
                peaks.append(time_and_memory("analyze", "--warehouse", folder)[1])
    yield _memory("`analyze` of 20 models: memory", "2 models", peaks[1], peaks[0])


def _memory(work: str, against: str, large: int, small: int) -> Result:
    measured = f"{large / small:.2f}× ({large / 1e9:.2f} GB against {small / 1e9:.2f} GB)"
    return Result(work, against, measured, "at most 1.3×", large <= 1.3 * small)
