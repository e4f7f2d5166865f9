"""The commands that look after a warehouse: status and remove."""

import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..messages import InputError, bullets, counted, notice, series, size_text
from ..store.datasets import EMBEDDINGS
from ..store.layout import default_folder
from ..tabular.writing import print_rows
from .options import OutputFormat, WarehouseOption, warehouse_to_read

if TYPE_CHECKING:
    import polars as pl

    from ..store.catalog import Catalog


def status(
    study: Annotated[
        str | None,
        typer.Argument(metavar="[STUDY]", help="Also say where this study differs from the data."),
    ] = None,
    warehouse: WarehouseOption = None,
    output_format: OutputFormat = "table",
) -> None:
    """Show what is stored, what is unfinished, and whether the metrics are current."""
    from ..store.analysis import REPORT, staleness, stored_files, table_files
    from ..store.catalog import read_catalog
    from ..store.stimulus_set import read_stimuli

    chosen = None
    if study:
        from ..study.study import Study

        chosen = Study(study)
    catalog = read_catalog(warehouse_to_read(warehouse or (chosen and default_folder(chosen.name))))
    stale, stimuli = staleness(catalog), read_stimuli(catalog.root)
    if chosen and stimuli is not None:
        from ..runs.study_record import as_of

        catalog = as_of(chosen, catalog, stimuli)
    _print_design(catalog, stimuli)
    whole = "current" if REPORT in stored_files(catalog.root) else "partial"  # after --only
    metrics = "stale" if stale else whole if table_files(catalog.root) else "none"
    _print_models(catalog, metrics, output_format)
    if stale:
        notice(f"The metrics, figures and report are stale: {stale}. Run `numgeom analyze`.")
    if chosen and stimuli is not None:
        from ..runs.drift import drift, pending

        changes = [*pending(chosen, catalog), *drift(chosen, catalog, stimuli)]
        if changes:
            notice(f"The study has moved on:\n{bullets(changes)}")
        elif not catalog.outdated:
            notice(
                "The study's sentences, models, layers and analysis settings are the stored ones."
            )


def _print_design(catalog: "Catalog", stimuli: "pl.DataFrame | None") -> None:
    count = sum(rows for rows, _ in catalog.stimuli.tasks.values())
    notice(
        f"Study {catalog.study.name}: {counted(count, 'sentence')} "
        f"in {counted(len(catalog.stimuli.tasks), 'task')}."
    )
    if stimuli is None:
        notice("The sentences are damaged. `numgeom verify` gives the remedy.")
        return
    asked = [part for part in catalog.parts(None, whole_layers=False) if part.question]
    lists = {
        "Tasks": list(catalog.stimuli.tasks),
        "Questions": dict.fromkeys(part.question for part in asked),
        "Formats": dict.fromkeys([*stimuli["format"], *(part.format for part in asked)]),
        "Numbers": _ranges(stimuli["number"].unique().sort().to_list(), " to "),
    }
    for heading, values in lists.items():
        if values:
            notice(f"{heading}: {series(values, 30)}")


def _print_models(catalog: "Catalog", metrics: str, output_format: str) -> None:
    from ..store.catalog import PULL, units_text
    from ..store.writer import datasets_in_use

    for_people = output_format == "table"
    further = datasets_in_use(model.record for model in catalog.models)[1:]
    rows: list[list[Any]] = []
    for model in catalog.models:
        layers, size = model.finished_layers, sum(part.size for part in model.record.parts)
        counts = [sum(p.rows for p in model.record.parts_of(d)) for d in (EMBEDDINGS, *further)]
        state = "outdated" if model.record.name in catalog.outdated else "complete"
        rows.append(
            [
                model.record.name,
                "unfinished" if model.lacking else state,
                ",".join(_ranges(layers, "-")) if for_people else layers,
                counts[0],
                size_text(size) if for_people else size,
                metrics if model.parts(None, whole_layers=True) else "none",
                units_text(model.lacking) or None,
                *counts[1:],
            ]
        )
    rows += [
        [name, "unfinished", None, 0, None, "none", "everything", *[0] * len(further)]
        for name in catalog.not_started
    ]
    rows += [[path.stem, "damaged", *[None] * (5 + len(further))] for path in catalog.unreadable]
    columns = ["model", "state", "layers", "rows", "size" if for_people else "bytes", "metrics"]
    print_rows([*columns, "lacking", *further], rows, output_format)
    for warning in (*catalog.misreadings(), *catalog.outdated_rows()):
        notice(f"Warning: {warning}")
    if any(map(catalog.awaits_pull, catalog.models)):
        notice(f"Some files are Git LFS pointers: {PULL}.")
    elif any(row[1] in ("unfinished", "damaged") for row in rows):
        notice(
            "To finish a model, repeat its `numgeom extract`, `ask`, `intervene` or `trace`; add "
            "--replace if its sentences have changed or `numgeom verify` finds damage."
        )


def _ranges(values: list[Any], between: str) -> list[str]:
    """Sorted numbers, with three or more consecutive integers given by their ends."""
    runs: list[list[Any]] = []
    for value in values:
        if runs and value % 1 == 0 and value == runs[-1][-1] + 1:
            runs[-1].append(value)
        else:
            runs.append([value])
    texts = [[series([value]) for value in run] for run in runs]
    return [t for run in texts for t in ([run[0] + between + run[-1]] if len(run) > 2 else run)]


def remove(
    models: Annotated[
        list[str] | None,
        typer.Argument(metavar="[MODEL]...", help="Names as `status` lists them."),
    ] = None,
    question: Annotated[
        list[str] | None,
        typer.Option(
            "--question",
            metavar="NAME",
            help="Delete just this question's rows, of the named models or of all. Repeatable.",
        ),
    ] = None,
    task: Annotated[
        list[str] | None,
        typer.Option(
            "--task",
            metavar="NAME",
            help="Delete just this task's sentences, vectors and edits. Repeatable.",
        ),
    ] = None,
    warehouse: WarehouseOption = None,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
) -> None:
    """Delete all that is stored of these models, questions or tasks, after saying what goes."""
    from ..store.analysis import table_files
    from ..store.removal import removals

    root = warehouse_to_read(warehouse)
    chosen = removals(root, *(list(dict.fromkeys(own or ())) for own in (models, question, task)))
    lines = [f"{removal.name}: {removal.holdings}" for removal in chosen]
    notice(f"This deletes, for good:\n{bullets(lines, len(lines))}")
    if not yes:
        if not (sys.stdin and sys.stdin.isatty()):
            raise InputError("There is no terminal to ask on, so nothing was removed. Pass --yes.")
        typer.confirm("Go ahead?", abort=True, err=True)
    for removal in chosen:
        removal.carry_out()
        notice(f"Removed {removal.name}.")
    if table_files(root):
        notice("The metrics, figures and report are as they were, until `numgeom analyze`.")
    if (root / "SHA256SUMS").exists():
        notice("This export's card, checksums and hub/ are unchanged. Export it anew to share it.")
