"""Each architecture gives what plain hooks give, or is refused before its weights are fetched.

Which of the two must happen is read from the manual's table.
"""

import re
from pathlib import Path

import pytest

from numgeom.pipeline import InputError, extract, intervene
from numgeom.pipeline.models import resources
from numgeom.pipeline.runs import question_job, vector_job
from tests.pipeline.models.families import FAMILIES, HYBRIDS, Hooked, save_family
from tests.pipeline.models.oracle import (
    LAYER,
    check_answers,
    check_edits,
    check_vectors,
    tiny_study,
)

QUICK = ("mamba",)
LAYERS = {
    "All": slice(None),
    "All but the last": slice(-1),
    "The last": slice(-1, None),
    "None": None,
}


def manual_table():
    """For each family: its layers, and whether it is asked, edited and streamed."""
    page = (Path(__file__).parents[3] / "docs/models.md").read_text("utf-8")
    section = page.split("## What works")[1].split("\n## ")[0]
    rows = [line.strip("| ").split(" | ") for line in section.splitlines() if line.startswith("| ")]
    return {
        name: (LAYERS[layers], *({"Yes": True, "No": False}[cell] for cell in cells))
        for _, names, layers, *cells in rows[1:]
        for name in re.findall(r"`([\w-]+)`", names)
    }


def every_layer(name):
    return list(range(FAMILIES[name].settings.get("num_hidden_layers", 4) + 1))


def test_the_manual_lists_the_families_that_are_tested():
    assert manual_table().keys() == FAMILIES.keys()
    assert len(FAMILIES) >= 40


@pytest.fixture
def attempt(monkeypatch):
    """Run a command. None if it is refused, which must be before it asks for the weights."""
    fetched = []
    for job in (vector_job, question_job):
        monkeypatch.setattr(job, "fetch_weights", lambda *_: fetched.append(True))

    def run(command, study, folder):
        fetched.clear()
        try:
            return command(study, warehouse=folder)
        except InputError as error:
            assert not fetched and not folder.exists(), error
            return None

    return run


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[] if n in QUICK else [pytest.mark.slow]) for n in FAMILIES]
)
def test_a_family_does_what_the_manual_says(name, attempt, tmp_path, monkeypatch):
    layers, asked, edited, streams = manual_table()[name]
    source = save_family(tmp_path / name, name)
    plain, every = layers and Hooked(source, FAMILIES[name]), every_layer(name)
    study, edited_layers = tiny_study(source), [LAYER]
    if name in HYBRIDS:
        edited_layers = every[:-1]
        study = tiny_study(source, interventions={"layers": edited_layers, "edits": ["whole"]})
    for streamed in (False, True):
        monkeypatch.setattr(resources, "_WAYS", (streamed,))
        runs = streams or not streamed
        vectors = attempt(extract, study, tmp_path / f"vectors-{streamed}")
        found = vectors and check_vectors(vectors.sql("FROM embeddings"), plain)
        assert found == (every[layers] if layers and runs else None)
        warehouse = attempt(intervene, study, tmp_path / f"answers-{streamed}")
        assert bool(warehouse) == (asked and runs)
        if warehouse:
            answers, edits = warehouse.sql("FROM answers"), warehouse.sql("FROM interventions")
            check_answers(answers, plain)
            assert bool(edits.height) == edited
            if edited:
                assert check_edits(edits, answers, plain) == edited_layers
