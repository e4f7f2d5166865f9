"""Helpers that several test folders share."""

import base64
import gzip
import json
import multiprocessing
import os
import re
import shutil
import signal
import sys
from pathlib import Path

import duckdb
import numpy as np
import pytest
from filelock import FileLock
from polars.testing import assert_frame_equal

from numgeom.pipeline import Study, Warehouse
from numgeom.pipeline.runs.analysis.steps import CACHE
from numgeom.pipeline.sharing.merging import import_vectors
from numgeom.sql import escape_glob


def slow(*values):
    """A case that `make test` leaves to `make test-slow`."""
    return pytest.param(*values, marks=pytest.mark.slow)


def made_once(name, fill, tmp_path_factory):
    """This process's copy of a folder that takes long to fill, and is filled once for all."""
    own = tmp_path_factory.getbasetemp()
    shared = (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / f"made-{name}"
    with FileLock(f"{shared}.lock"):
        if not shared.exists():
            fill(folder := tmp_path_factory.mktemp("filling"))
            folder.rename(shared)
    return shutil.copytree(shared, tmp_path_factory.mktemp(name), dirs_exist_ok=True)


def forking():
    """Starts processes with their imports done. All tests share its server, and so this list."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(
        [
            "altair",
            "scipy.stats",
            "sklearn.manifold",
            "transformers.models.qwen2.modeling_qwen2",
            "numgeom.analyses.report.outputs",
            "numgeom.pipeline.runs.driver",
            "numgeom.pipeline.runs.vector_job",
            __name__,
        ]
    )
    return context


def vectors_warehouse(folder, frame):
    """A warehouse in `folder` that holds the frame's vectors, filled as `numgeom import` does."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    frame.write_parquet(folder / "vectors.parquet")
    return Warehouse(import_vectors(folder / "vectors.parquet", folder / "warehouse"))


def small_study(*models, **settings):
    """72 stimuli, with targets of one and of two digit tokens."""
    defaults = {
        "numbers": [1, 2, 3, 4, 5, 12],
        "formats": ["digit", "word"],
        "draws": 19,
        "draws_elsewhere": 19,
        "tasks": {
            "owning": {
                "templates": ["I own [{{ n }}] cats", "We saw [{{ n }}]", "Take [{{ n }}] more"]
            },
            "adding": {
                "templates": [
                    "We know that {{ 0 }} plus {{ n }} makes [{{ n }}]",
                    "We know that {{ 0 }} plus [{{ n }}] makes {{ n }}",
                    "Right after {{ n - 1 }} comes [{{ n }}]",
                ]
            },
        },
    }
    return Study(**{"name": "small", "models": list(models), **defaults, **settings})


def asking_study(*models, **settings):
    """The small study with two questions of three frames, edited at layers 0 and 2.

    The tiny tokenizer splits 12, so that pairs are left out and the choice 1 begins another.
    """
    questions = {
        "next": {
            "answer": "n + 1",
            "templates": [
                "After [{{ n }}] comes ___.",
                "We saw [{{ n }}] and then ___ more",
                "Step [{{ n }}] is followed by ___.",
            ],
        },
        "parity": {
            "answer": "'even' if n is even else 'odd'",
            "templates": [
                "The number [{{ n }}] is ___.",
                "We know that [{{ n }}] counts as ___.",
                "Take [{{ n }}] for an ___ number",
            ],
        },
    }
    defaults = {"questions": questions, "interventions": {"layers": [0, 2]}}
    return small_study(*models, **{**defaults, **settings})


def plain_rows(folder):
    """What DuckDB alone reads from a warehouse, in a fixed order."""
    query = (
        "FROM read_parquet(?, hive_partitioning = true, hive_types = {'task': VARCHAR}) "
        "SELECT model, layer, task, format, number, item, text, label, tokens, vector ORDER BY ALL"
    )
    pattern = escape_glob(str(folder)) + "/embeddings/**/*.parquet"
    return duckdb.connect().sql(query, params=[pattern]).pl()


def assert_same_rows(ours, theirs, tolerance=1e-5):
    assert_frame_equal(ours.drop("vector"), theirs.drop("vector"))
    a, b = (np.array(rows["vector"].to_list()) for rows in (ours, theirs))
    assert (np.linalg.norm(a - b, axis=1) <= tolerance * np.linalg.norm(b, axis=1)).all()


def snapshot(folder):
    """The bytes of every file but the locks."""
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(p.relative_to(folder)): p.read_bytes() for p in files if p.suffix != ".lock"}


def outputs_of(folder):
    """The snapshot without the cache, where Arrow may lay out equal rows in different bytes."""
    return {name: content for name, content in snapshot(folder).items() if CACHE not in name}


def die_once_at(path_part, marker):
    """Kill this process as it moves such a file into place, unless the marker shows it is done."""

    def watch(event, arguments):
        if event == "os.rename" and path_part in str(arguments[1]):
            try:
                marker.touch(exist_ok=False)
            except FileExistsError:
                return
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(watch)


def draw_few_figures(patch):
    """Drawing all of them takes a quarter of a minute, and tests/analyses does that."""
    from numgeom.analyses.registry import FIGURES

    def few(own):
        return {f.name: f for f in (FIGURES["variance"], FIGURES["alignment"], *own)}

    patch.setattr("numgeom.pipeline.runs.analysis.update.figures_with", few)
    # Starting processes would take longer than these small analyses do.
    patch.setattr("numgeom.pipeline.runs.analysis.steps._LEAST_WEIGHT_FOR_PROCESSES", 60)


@pytest.fixture(scope="module", autouse=True)
def few_figures():
    with pytest.MonkeyPatch.context() as patch:
        draw_few_figures(patch)
        yield


def program(*names):
    """The first of these on PATH. Without any, the test is skipped, except in CI."""
    found = next(filter(None, map(shutil.which, names)), None)
    if found is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{names[0]} is not on PATH")
    return found


def words_of(folder):
    """The text of a folder's report, with the findings of every model and format."""
    page = (folder / "report.html").read_text(encoding="utf-8")
    parts = [page[page.index("<body>") : page.index("</main>")]]
    for packed in re.findall(r'id="findings-\d+">([^<]*)', page):
        sheets = json.loads(gzip.decompress(base64.b64decode(packed)))
        parts += [html for sheet in sheets for html in sheet.values()]
    return " ".join(re.sub(r"<[^>]*>", " ", " ".join(parts)).split())
