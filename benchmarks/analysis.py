"""How `analyze` grows with models, numbers, width and the rank of SVCCA."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from numgeom.analyses import svcca
from numgeom.analyses.declaration import Layer
from numgeom.analyses.inference.layer import load_layer
from numgeom.analyses.inference.outline import read_outline
from numgeom.analyses.inference.resampling import Resampling
from numgeom.analyses.measures import permutation
from numgeom.analyses.registry import METRICS
from numgeom.analyses.settings import Settings
from numgeom.pipeline import Study, Warehouse, extract
from numgeom.pipeline.sharing.merging import import_vectors

from .timing import NUMGEOM, Result, ratio, run, seconds, time_and_memory

_MODEL = "openai-community/gpt2"
_FOUR_TASKS = ["quantity", "successor", "predecessor", "parity"]


def _extracted(folder: Path, **settings: object) -> Warehouse:
    return extract(Study("default", models=[_MODEL], **settings), warehouse=folder)


def _add_checkpoints(source: Warehouse, folder: Path, steps: range) -> None:
    """The same vectors under further names, each with noise of its own."""
    rows = source.sql("SELECT *, 12 AS n_layers FROM embeddings")
    vectors, table = np.array(rows["vector"].to_list(), np.float32), folder.with_suffix(".parquet")
    for step in steps:
        noise = np.random.default_rng(step).normal(1, 0.05, vectors.shape).astype(np.float32)
        copy = rows.with_columns(model=pl.lit(f"model@step{step}"), vector=vectors * noise)
        copy.write_parquet(table)
        import_vectors(table, folder)


def _analyze(folder: Path, *options: str | Path) -> float:
    return seconds(partial(run, NUMGEOM, "analyze", "--warehouse", folder, *options))


def fifth_model() -> Iterator[Result]:
    with TemporaryDirectory() as scratch:
        source = _extracted(Path(scratch, "one"), corpus=False, layers=[0, 10])
        _add_checkpoints(source, folder := Path(scratch, "five"), range(4))
        _analyze(folder)
        _add_checkpoints(source, folder, range(4, 5))
        added, afresh = _analyze(folder), _analyze(folder, "--output", Path(scratch, "afresh"))
    yield ratio("`analyze` after adding a fifth model", "all five afresh", added, afresh, 0.4)


def more_numbers() -> Iterator[Result]:
    with TemporaryDirectory() as scratch:
        few, many = (
            _analyze(
                _extracted(Path(scratch, n), corpus=False, layers="paper", numbers=f"1..{n}").path
            )
            for n in ("9", "90")
        )
    yield ratio("`analyze` of 90 numbers", "9 numbers", many, few, 5)


def wider_layer() -> Iterator[Result]:
    """GPT-2's vectors of the default study, and the same spread over Qwen2.5-7B's width."""
    with TemporaryDirectory() as scratch:
        narrow = _extracted(Path(scratch, "narrow"), layers=[5])
        rows, rng = narrow.sql("SELECT *, 12 AS n_layers FROM embeddings"), np.random.default_rng(0)
        vectors = np.array(rows["vector"].to_list()) @ rng.normal(size=(768, 3584))
        vectors *= rng.normal(1, 0.01, vectors.shape)  # so that they use all of that width
        table = Path(scratch, "wide.parquet")
        rows.with_columns(vector=vectors.astype(np.float32)).write_parquet(table)
        import_vectors(table, wide := Path(scratch, "wide"))
        for at_paper_layer, draws in ((True, "the paper layer's"), (False, "another layer's")):
            ours, base = (
                seconds(partial(_tables_of_layer, Warehouse(folder), 5, at_paper_layer), 5)
                for folder in (wide, narrow.path)
            )
            work = f"The tables of a layer 3,584 wide, with {draws} draws"
            yield ratio(work, "768 wide", ours, base, 1.5)


def _tables_of_layer(warehouse: Warehouse, index: int, at_paper_layer: bool) -> None:
    """What a worker does: on one thread, and from reading the files on."""
    with warehouse.connect() as con, threadpool_limits(1):
        con.execute("SET threads = 1")
        layer = Layer(load_layer(con, "gpt2", index), read_outline(con))
        for metric in (metric for metric in METRICS.values() if not metric.of_answers):
            metric.frame(layer, Resampling(Settings(), at_paper_layer, metric.settings))


def one_table() -> Iterator[Result]:
    with TemporaryDirectory() as scratch:
        options = {"corpus": False, "layers": "paper", "formats": "digit", "numbers": "1..999"}
        folder = _extracted(Path(scratch, "many"), tasks=_FOUR_TASKS, **options).path
        tables = [f"--only={name}" for name, metric in METRICS.items() if not metric.of_answers]
        one = _analyze(folder, "--only=probes", "--output", Path(scratch, "one"))
        every = _analyze(folder, *tables, "--output", Path(scratch, "every"))
    yield ratio("`analyze --only probes` on 999 numbers", "all tables", one, every, 0.2)


def wide_svcca() -> Iterator[Result]:
    """On the 450 real sentences, in digits and in words."""
    with TemporaryDirectory() as scratch:
        stored = _extracted(Path(scratch), tasks=[], corpus={"pseudo": 0}, layers="paper")
        x, y = (stored.matrix("gpt2", 10, "real_sentence", f).matrix for f in ("digit", "word"))
    test = partial(svcca, x, y, 224, draws=999, rng=0)
    bounded, ours = test(), seconds(test)
    with patch.object(permutation, "LEAST_BOUNDED", 1000):
        whole, theirs = test(), seconds(test)
    assert bounded.p == whole.p and abs(bounded.null_mean - whole.null_mean) < 1e-3
    yield ratio("SVCCA's null for one pair at k = 224", "decomposing every draw", ours, theirs, 0.2)


def more_checkpoints() -> Iterator[Result]:
    runs, tasks = [], ["quantity", "successor", "parity"]
    with TemporaryDirectory() as scratch:
        options = {"corpus": False, "layers": [0, 10], "tasks": tasks, "formats": "digit"}
        source = _extracted(Path(scratch, "one"), **options)
        for count in (10, 100):
            _add_checkpoints(source, folder := Path(scratch, str(count)), range(count))
            runs.append(
                time_and_memory("analyze", "--warehouse", folder, "--model-pairs", "neighbours")
            )
    (short, small), (long, large) = runs
    work = "`analyze` of 100 checkpoints"
    yield ratio(f"{work}: time", "10 checkpoints", long, short, 11)
    yield ratio(f"{work}: memory", "10 checkpoints", large / 1e9, small / 1e9, 1.3, "GB")
