"""All the tables of one layer of one model: the unit of parallel work."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, permutations, product

import polars as pl
from duckdb import DuckDBPyConnection

from ..claims.judging import claim_rows
from ..inference.columns import SCHEMAS
from ..inference.layer import LayerRows, load_layer
from ..inference.resampling import LIGHT, Resampling
from ..inference.rows import Row, to_frame
from ..inference.tasks import Task, split_tasks
from ..metrics import axes as sentence_tables
from ..metrics import effects as line_tables
from ..metrics import procrustes as shape_tables
from ..metrics import svcca as subspace_tables
from ..metrics import transfer as heldout_tables
from ..metrics.alignment import Outline, alignment_row, outline
from ..metrics.rdm_fits import rdm_rows
from ..settings import Settings

Outlines = dict[tuple[str, str], Outline]  # by format and task

_MOST_NUMBERS_CARRIED = 20


@dataclass(frozen=True)
class LayerResult:
    """One layer's tables, still without q-values and without alignment to other models."""

    model: str
    layer: int
    tables: dict[str, pl.DataFrame]
    outlines: Outlines | None  # None where they are large: `combine` then reads them again


def analyze_layer(
    con: DuckDBPyConnection, model: str, layer: int, settings: Settings
) -> LayerResult:
    """The result depends only on this layer's rows, the settings and the model's paper layer."""
    sentences = load_layer(con, model, layer)
    found = con.execute("SELECT paper_layer FROM models WHERE model = ?", [model]).fetchall()
    return analyze_rows(sentences, model, layer, Resampling(settings, found == [(layer,)]))


def analyze_rows(
    sentences: LayerRows, model: str, layer: int, resampling: Resampling
) -> LayerResult:
    formats = split_tasks(sentences)
    everything = [task for tasks in formats.values() for task in tasks]
    most_numbers = max(len(task.numbers) for task in everything)
    tables: dict[str, list[Row]] = defaultdict(list)
    for table, rows in _tables(sentences, formats, tables, resampling):
        tables[table] += rows
        if most_numbers > LIGHT[0]:  # what tasks remember grows with the square of this
            for task in everything:
                task.forget()
    for row in tables["alignment"]:
        row.put(other_model=model, other_layer=layer)
    frames = {name: to_frame(name, tables[name], model=model, layer=layer) for name in SCHEMAS}
    small = most_numbers <= _MOST_NUMBERS_CARRIED
    return LayerResult(model, layer, frames, outlines_of(formats) if small else None)


def outlines_of(formats: dict[str, list[Task]]) -> Outlines:
    return {(t.format, t.name): outline(t) for tasks in formats.values() for t in tasks}


def _tables(
    sentences: LayerRows,
    formats: dict[str, list[Task]],
    done: dict[str, list[Row]],
    resampling: Resampling,
) -> Iterator[tuple[str, list[Row]]]:
    """Rows a table and format at a time. The caller gathers them in `done`, for the claims."""
    yield "axes", sentence_tables.axes_rows(sentences, resampling)
    yield "sparseness", sentence_tables.sparseness_rows(sentences)
    by_name: dict[str, list[Task]] = defaultdict(list)
    for tasks in formats.values():
        yield from _format_tables(tasks, resampling)
        for task in tasks:
            by_name[task.name].append(task)
    for versions in by_name.values():
        yield "alignment", _between_formats(versions, resampling)
        yield from _probes(list(permutations(versions, 2)), resampling)
    for name, tasks in formats.items():
        others = [task for other in formats if other != name for task in formats[other]]
        yield "claims", claim_rows(tasks, others, done, resampling)


def _format_tables(tasks: list[Task], resampling: Resampling) -> Iterator[tuple[str, list[Row]]]:
    for task in tasks:
        yield "effects", [line_tables.effects_row(task, resampling)]
        yield "compression", [line_tables.compression_row(task, resampling)]
        yield "periodicity", line_tables.periodicity_rows(task, resampling)
        yield "rdm_fits", rdm_rows(task, resampling)
    procrustes = shape_tables.procrustes_rows(tasks, resampling)
    yield "procrustes", procrustes
    yield "procrustes_summary", [shape_tables.summary_row(tasks, procrustes, resampling)]
    yield "variance", [sentence_tables.variance_row(tasks)]
    dimensionality = [subspace_tables.dimensionality_row(task) for task in tasks]
    yield "dimensionality", dimensionality
    framed = [task for task in tasks if not task.is_corpus]
    k = subspace_tables.choose_k(framed, dimensionality, resampling.settings.rank)
    yield "overlap", subspace_tables.overlap_rows(framed, k, resampling)
    yield "svcca", subspace_tables.svcca_rows(framed, k, resampling)
    yield "transfer", heldout_tables.transfer_rows(framed, resampling)
    yield from _probes(list(product(tasks, tasks)), resampling)


def _probes(
    pairs: list[tuple[Task, Task]], resampling: Resampling
) -> Iterator[tuple[str, list[Row]]]:
    framed = [pair for pair in pairs if not any(task.is_corpus for task in pair)]
    for target in heldout_tables.PROBE_TARGETS:
        yield "probes", heldout_tables.probe_rows(framed, target, resampling)


def _between_formats(versions: list[Task], resampling: Resampling) -> list[Row]:
    rows = []
    for first, second in combinations(versions, 2):
        row = alignment_row(outline(first), outline(second), resampling)
        rows += [
            row.but(task=first.name, format=task.format, other_format=other.format)
            for task, other in ((first, second), (second, first))
        ]
    return rows
