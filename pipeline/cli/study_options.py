"""The options that choose a study and change it, and that say how its rows are stored."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from ..messages import notice
from ..study.builtin_studies import BUILTIN_STUDIES
from .options import Scheduler, WarehouseOption

STUDY_HELP = f"A study file, or a built-in study: {', '.join(BUILTIN_STUDIES)}."
StudyArgument = Annotated[str, typer.Argument(metavar="[STUDY]", help=STUDY_HELP)]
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


Command = Callable[..., None]
_INTERRUPTED = "Interrupted. What was stored is kept, and the same command carries on from there."


def storing_command(
    layers_help: str, *, asks: bool = True, traces: bool = False
) -> Callable[[Command], Command]:
    """Give a command the options that all commands which run models share.

    The function is called with the `Study`, and with the keywords of `extract` in Python.
    """

    def decorate(function: Command) -> Command:
        def command(
            study: StudyArgument = "default",
            model: Models = None,
            questions: Questions = None,
            stimuli: Stimuli = None,
            layers: Annotated[
                str | None, typer.Option(metavar="all|paper|0,6,10", help=layers_help)
            ] = None,
            warehouse: WarehouseOption = None,
            replace: Replace = False,
            max_memory: MaxMemory = None,
            scheduler: Scheduler = None,
            encoding: Encoding = None,
        ) -> None:
            from ..study.study import with_options

            chosen = with_options(
                study,
                models=model,
                stimuli=stimuli,
                layers=layers,
                encoding=encoding,
                questions=questions,
                traces=traces,
            )
            try:
                function(
                    chosen,
                    warehouse=warehouse,
                    replace=replace,
                    max_memory=max_memory,
                    scheduler=scheduler,
                )
            except KeyboardInterrupt:
                notice(_INTERRUPTED)
                raise

        # Typer reads a command's name, help and options from these.
        named: Any = command
        named.__name__, named.__doc__ = function.__name__, function.__doc__
        options = inspect.signature(command).parameters.values()
        named.__signature__ = inspect.Signature(
            [o for o in options if asks or o.name != "questions"]
        )
        return command

    return decorate
