"""The view `summaries`: every mean over tasks, defined once."""

from collections.abc import Collection
from importlib.resources import files

NOT_MAGNITUDE = ("property", "corpus")  # categories of tasks
# Values of the column `among`.
MAGNITUDE, ALL_BUT_CORPUS = "magnitude tasks", "all but corpus"
PSEUDO_SENTENCES = "pseudo sentences"

_VIEW = (files(__name__) / "summaries.sql").read_text("utf-8")
SUMMARIES = "summaries"
SUMMARISED = {  # the tables that the view reads
    *("effects", "compression", "dimensionality", "procrustes", "procrustes_summary"),
    *("overlap", "svcca", "transfer", "alignment", "sparseness", "axes"),
}


def summary_script(tables: Collection[str]) -> str:
    """SQL that creates the view, or nothing if these tables lack one that it reads."""
    macro = f"CREATE OR REPLACE MACRO numgeom_not_magnitude() AS {list(NOT_MAGNITUDE)};\n"
    return macro + _VIEW if set(tables) >= SUMMARISED else ""
