"""The command line: a thin layer that imports each command's libraries only when it runs."""

import io
import os
import sys

import typer

from ..messages import FailedModelsError, InputError, notice
from ..store.files import is_disk_full
from . import figure, housekeeping, reading, sharing, studies

app = typer.Typer(
    help="Measure how language models represent numbers. Start with `run`.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (studies.run, studies.extract, studies.ask, studies.intervene, studies.trace):
    app.command()(command)
for command in (studies.analyze, studies.stimuli, studies.init):
    app.command()(command)
for command in (
    reading.sql,
    figure.figure,
    housekeeping.status,
    reading.verify,
    housekeeping.remove,
    sharing.export,
):
    app.command()(command)
app.command("import")(sharing.import_)


def main(arguments: list[str] | None = None) -> None:
    """Exit status: 2 for input that cannot be used, 1 for work that failed or damage found."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # whatever the locale, so that output reads back
    try:
        app(arguments, prog_name="numgeom")
    except InputError as error:
        notice(f"Error: {error}")
        sys.exit(2)
    except FailedModelsError as error:
        notice(f"Error: {error}")
        sys.exit(1)
    except BrokenPipeError:  # as in `numgeom stimuli | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        full = is_disk_full(error)
        remedy = "Make room" if full else "Check the path and its permissions"
        notice(f"Error: {error}. {remedy}, then run the same command; what was stored is kept.")
        sys.exit(1 if full or error.filename is None else 2)
