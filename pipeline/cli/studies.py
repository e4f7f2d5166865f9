"""The commands that work from a study: run, extract, ask, intervene, trace and the rest."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..messages import InputError, notice
from ..study.builtin_studies import BUILTIN_STUDIES, starting_text
from .options import OutputFormat, Scheduler, WarehouseOption, split_commas
from .study_options import (
    STUDY_HELP,
    Encoding,
    MaxMemory,
    Questions,
    Stimuli,
    StudyArgument,
    storing_command,
)

if TYPE_CHECKING:
    from ..study.study import Study


@storing_command("The layers to read and to edit, in place of the study's.")
def run(study: "Study", **options: Any) -> None:
    """Store all that a study describes, and analyse it. Only what is missing is computed.

    That is `extract` if it has sentences, `intervene` if it has questions, `trace` if it has
    a [trace], and then `analyze`, with each model loaded once.
    """
    from ..runs.run import run_sweep
    from ..runs.sweep import start_sweep
    from .headline import print_headline

    run_sweep(start_sweep(study, **options), partial(print_headline, output_format="table"))


@storing_command("In place of the study's layers.", asks=False)
def extract(study: "Study", **options: Any) -> None:
    """Store the vectors of a study's numbers. Only what is missing is computed."""
    from ..runs.extract import extract

    extract(study, **options)


@storing_command("No answer depends on it.")
def ask(study: "Study", **options: Any) -> None:
    """Store what the models answer to a study's questions, and print their accuracy.

    Only what is missing is computed.
    """
    from ..runs.ask import ask
    from .accuracy import print_accuracy

    print_accuracy(ask(study, **options), study)


@storing_command("The layers to edit.")
def intervene(study: "Study", **options: Any) -> None:
    """Store the answers, and how edits of the number's state change them.

    Only what is missing is computed, and that includes the task vectors that the edits need.
    """
    from ..runs.ask import intervene
    from .accuracy import print_accuracy

    print_accuracy(intervene(study, **options), study)


@storing_command("The blocks to trace.", traces=True)
def trace(study: "Study", **options: Any) -> None:
    """Store the answers, and how they move when a token's state, a head or an MLP is swapped.

    Only what is missing is computed. `analyze` then says where the number goes.
    """
    from ..runs.trace import trace
    from .accuracy import print_accuracy

    print_accuracy(trace(study, **options), study)


def analyze(
    study: Annotated[
        str | None,
        typer.Argument(metavar="[STUDY]", help=f"{STUDY_HELP} Left out, stored settings apply."),
    ] = None,
    warehouse: WarehouseOption = None,
    output: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write here, and not in the warehouse.")
    ] = None,
    image_format: Annotated[
        list[str] | None,
        typer.Option(metavar="pdf|png", help="Save the figures so too, besides SVG."),
    ] = None,
    scheduler: Scheduler = None,
    output_format: OutputFormat = "table",
    model_pairs: Annotated[
        str | None,
        typer.Option(metavar="all|neighbours|MODEL", help="Which models to compare. It is stored."),
    ] = None,
    only: Annotated[
        list[str] | None,
        typer.Option(
            metavar="TABLE",
            help="Compute just this table and what it needs, and draw nothing. Repeatable.",
        ),
    ] = None,
) -> None:
    """Write the metric tables, the figures and report.html, and print a summary."""
    from ..runs.analyze import raise_failures, run_analysis
    from .headline import print_headline

    images, tables = split_commas(image_format), split_commas(only)
    analysis = run_analysis(study, warehouse, output, images, scheduler, None, model_pairs, tables)
    print_headline(analysis, output_format)
    raise_failures(analysis)


def stimuli(
    study: StudyArgument = "default",
    stimuli: Stimuli = None,
    questions: Questions = None,
    model: Annotated[
        str | None,
        typer.Option(
            metavar="SOURCE",
            help="A dry run of this model: its tokens, the cautions, whether it can be streamed "
            "and asked, and what each command would cost.",
        ),
    ] = None,
    warehouse: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Reuse the corpus frames stored here, as extract would."),
    ] = None,
    output_format: OutputFormat = "table",
    encoding: Encoding = None,
    max_memory: MaxMemory = None,
) -> None:
    """Print a study's sentences, with each mark in square brackets. No weights are loaded.

    With --questions, or for a study of questions alone, print the prompts and their answers.
    """
    from ..study.study import with_options
    from .listing import print_stimuli

    chosen = with_options(
        study,
        models=[model] if model else None,
        stimuli=stimuli,
        layers=None,
        encoding=encoding,
        questions=questions,
    )
    asks = bool(questions and not stimuli)
    print_stimuli(chosen, warehouse, model is not None, max_memory, output_format, asks=asks)


def init(
    file: Annotated[Path, typer.Argument(help="Such as my-study.toml.")],
    source: Annotated[
        str | None,
        typer.Option(
            "--from",
            metavar="NAME",
            help=f"Start from a built-in study: {', '.join(BUILTIN_STUDIES)}.",
        ),
    ] = None,
) -> None:
    """Write a commented study file to edit."""
    if file.exists():
        raise InputError(f"{file} exists already. Choose another name.")
    text = starting_text(source)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text, encoding="utf-8")
    notice(f"Wrote {file}. Edit it, then see its sentences with: numgeom stimuli {file}")
