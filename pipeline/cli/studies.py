"""The commands that work from a study: extract, ask, intervene, analyze, stimuli and init."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from ..messages import InputError, notice
from ..study.builtin_studies import BUILTIN_STUDIES, starting_text
from .options import OutputFormat, Scheduler, WarehouseOption, split_commas

_STUDY_HELP = f"A study file, or a built-in study: {', '.join(BUILTIN_STUDIES)}."
StudyArgument = Annotated[str, typer.Argument(metavar="[STUDY]", help=_STUDY_HELP)]
Models = Annotated[
    list[str] | None,
    typer.Option(
        "--model",
        metavar="SOURCE",
        help="A Hub name (NAME@REVISION for a checkpoint) or a folder, in place of the study's "
        "models. Repeat it for several.",
    ),
]
Stimuli = Annotated[
    list[Path] | None,
    typer.Option(
        "--stimuli",
        metavar="FILE",
        help="A table with the columns task, number and text (or a folder of them), in place of "
        "the study's sentences. Repeat it for several.",
    ),
]
Encoding = Annotated[
    str | None,
    typer.Option(
        metavar="NAME", help="Of tables and corpora that are not Unicode, such as cp1251."
    ),
]
Layers = Annotated[
    str | None, typer.Option(metavar="all|paper|0,6,10", help="In place of the study's layers.")
]
Questions = Annotated[
    list[Path] | None,
    typer.Option(
        "--questions",
        metavar="FILE",
        help="A table with the columns question, number, text and answer (or a folder of them), "
        "in place of the study's questions. Repeat it for several.",
    ),
]
Replace = Annotated[
    bool,
    typer.Option(
        "--replace", help="Remove and recompute stored rows that are outdated or damaged."
    ),
]
MaxMemory = Annotated[
    str | None,
    typer.Option(metavar="SIZE", help="Such as 6GB. A larger model runs one block at a time."),
]


def extract(
    study: StudyArgument = "default",
    model: Models = None,
    stimuli: Stimuli = None,
    layers: Layers = None,
    warehouse: WarehouseOption = None,
    replace: Replace = False,
    max_memory: MaxMemory = None,
    scheduler: Scheduler = None,
    encoding: Encoding = None,
) -> None:
    """Store the hidden states of a study's numbers. Only what is missing is computed."""
    from ..runs.extract import extract

    _store(
        extract,
        study,
        warehouse,
        replace,
        max_memory,
        scheduler,
        models=model,
        stimuli=stimuli,
        layers=layers,
        encoding=encoding,
    )


def ask(
    study: StudyArgument = "default",
    model: Models = None,
    questions: Questions = None,
    stimuli: Stimuli = None,
    layers: Annotated[
        str | None, typer.Option(metavar="all|paper|0,6,10", help="No answer depends on it.")
    ] = None,
    warehouse: WarehouseOption = None,
    replace: Replace = False,
    max_memory: MaxMemory = None,
    scheduler: Scheduler = None,
    encoding: Encoding = None,
) -> None:
    """Store what the models answer to a study's questions. Only what is missing is computed."""
    from ..runs.ask import ask

    _store(
        ask,
        study,
        warehouse,
        replace,
        max_memory,
        scheduler,
        models=model,
        stimuli=stimuli,
        layers=layers,
        encoding=encoding,
        questions=questions,
    )


def intervene(
    study: StudyArgument = "default",
    model: Models = None,
    questions: Questions = None,
    stimuli: Stimuli = None,
    layers: Annotated[
        str | None, typer.Option(metavar="all|paper|1,4,7", help="The layers to edit.")
    ] = None,
    warehouse: WarehouseOption = None,
    replace: Replace = False,
    max_memory: MaxMemory = None,
    scheduler: Scheduler = None,
    encoding: Encoding = None,
) -> None:
    """Store the answers, and how edits of the number's hidden state change them.

    Only what is missing is computed, and that includes the task vectors that the edits need.
    """
    from ..runs.ask import intervene

    _store(
        intervene,
        study,
        warehouse,
        replace,
        max_memory,
        scheduler,
        models=model,
        stimuli=stimuli,
        layers=layers,
        encoding=encoding,
        questions=questions,
    )


def _store(
    run: Callable[..., object],
    study: str,
    warehouse: Path | None,
    replace: bool,
    max_memory: str | None,
    scheduler: str | None,
    **options: Any,
) -> None:
    from ..study.study import with_options

    chosen = with_options(study, **options)
    try:
        run(
            chosen, warehouse=warehouse, replace=replace, max_memory=max_memory, scheduler=scheduler
        )
    except KeyboardInterrupt:
        notice("Interrupted. What was stored is kept, and the same command carries on from there.")
        raise


def analyze(
    study: Annotated[
        str | None,
        typer.Argument(metavar="[STUDY]", help=f"{_STUDY_HELP} Left out, stored settings apply."),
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
) -> None:
    """Write the metric tables, the figures and report.html, and print the headline results."""
    from ..runs.analyze import raise_failures, run_analysis
    from .headline import print_headline

    images = split_commas(image_format)
    analysis = run_analysis(study, warehouse, output, images, scheduler, None, model_pairs)
    print_headline(analysis, output_format)
    raise_failures(analysis)


def stimuli(
    study: StudyArgument = "default",
    stimuli: Stimuli = None,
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
    """Print a study's sentences, with each target in square brackets. No weights are loaded."""
    from ..study.study import with_options
    from .listing import print_stimuli

    chosen = with_options(
        study, models=[model] if model else None, stimuli=stimuli, layers=None, encoding=encoding
    )
    print_stimuli(chosen, warehouse, model is not None, max_memory, output_format)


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
