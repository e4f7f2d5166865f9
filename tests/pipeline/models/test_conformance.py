"""Each architecture gives what plain hooks give, or is refused before its weights are fetched.

Which of the two must happen is read from the manual's table.
"""

import re
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import polars as pl
import pytest

from numgeom.pipeline import InputError, Warehouse, extract, intervene, trace
from numgeom.pipeline.models import resources
from numgeom.pipeline.runs import driver, preparation
from numgeom.pipeline.runs.run import store_study
from numgeom.pipeline.runs.sweep import start_sweep
from tests.pipeline.models.families import FAMILIES, HYBRIDS, Hooked, save_family
from tests.pipeline.models.oracle import (
    LAYER,
    check_answers,
    check_edits,
    check_vectors,
    tiny_study,
)
from tests.plain_swaps import check_traces, module_of
from tests.simulated_device import KINDS, simulated_device
from tests.support import assert_same_rows, plain_rows, slow

QUICK = ("mamba",)
BOTH_WAYS = ("bert", "llama", "mixtral", "albert")  # on each device
LAYERS = {
    "All": slice(None),
    "All but the last": slice(-1),
    "The last": slice(-1, None),
    "None": None,
}
SITES = {
    "All sites": {"state", "attention", "head", "mlp"},
    "States and MLPs": {"state", "mlp"},
    "States": {"state"},
    "No": set(),
}


def manual_table():
    """For each family: its layers, and whether it is asked, edited and streamed, and its sites."""
    page = (Path(__file__).parents[3] / "docs/models.md").read_text("utf-8")
    section = page.split("## What works")[1].split("\n## ")[0]
    rows = [line.strip("| ").split(" | ") for line in section.splitlines() if line.startswith("| ")]
    return {
        name: (LAYERS[layers], *({"Yes": True, "No": False}[cell] for cell in cells), SITES[sites])
        for _, names, layers, *cells, sites in rows[1:]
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
    monkeypatch.setattr(driver, "fetch_weights", lambda *_: fetched.append(True))

    def run(command, study, folder):
        fetched.clear()
        try:
            return command(study, warehouse=folder)
        except InputError as error:
            assert not fetched and not folder.exists(), error
            return None

    return run


@pytest.fixture(scope="module", params=[name if name in QUICK else slow(name) for name in FAMILIES])
def family(request, tmp_path_factory):
    """Its name, its folder, and the oracle, which remembers its results."""
    name = request.param
    source = save_family(tmp_path_factory.mktemp("family") / name, name)
    inspect, inspected = preparation.inspect_model, {}

    def inspect_once(spec, weights, *, answering):  # it is alike for every way and device
        if answering not in inspected:
            inspected[answering] = inspect(spec, weights, answering=answering)
        return inspected[answering]

    with patch.object(preparation, "inspect_model", inspect_once):
        yield name, source, manual_table()[name][0] and Hooked(source, FAMILIES[name])


def store_all(study, warehouse):
    """What `run` stores. Its vectors come from a model that was loaded with its head."""
    store_study(start_sweep(study, warehouse, False, None, None))
    return Warehouse(warehouse)


def check_family(family, streamed, attempt, folder, edited_layers, shares_weights=False):
    name, source, plain = family
    layers, asked, edited, streams, _ = manual_table()[name]
    edits = {"layers": edited_layers, "tasks": []}
    # With many layers, the one edit that is compared is enough.
    edits |= {"edits": ["whole"]} if name in HYBRIDS else {}
    study, runs = tiny_study(source, interventions=edits), streams or not streamed
    with patch.object(resources, "_WAYS", (streamed,)):
        vectors = attempt(extract, study, folder / "vectors")
        command = store_all if shares_weights and vectors and asked else intervene
        warehouse = attempt(command, study, folder / "answers")
    found = vectors and check_vectors(vectors.sql("FROM embeddings"), plain)
    assert found == (every_layer(name)[layers] if layers and runs else None)
    assert bool(warehouse) == (asked and runs)
    if command is store_all:
        assert_same_rows(plain_rows(warehouse.path), plain_rows(vectors.path))
    if warehouse:
        answers, edits = warehouse.sql("FROM answers"), warehouse.sql("FROM interventions")
        check_answers(answers, plain)
        assert bool(edits.height) == edited
        if edited:
            assert check_edits(edits, answers, plain) == edited_layers


def test_a_family_does_what_the_manual_says(family, attempt, tmp_path):
    name = family[0]
    layers = every_layer(name)[:-1] if name in HYBRIDS else [LAYER]
    for streamed in (False, True):
        check_family(family, streamed, attempt, tmp_path / str(streamed), layers, True)
    if manual_table()[name][:2] == (None, True):  # it answers, but has no states to give
        with pytest.raises(InputError, match="at each of its layers"):
            store_all(tiny_study(family[1]), tmp_path / "all")


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_it_does_the_same_on_a_simulated_device(family, kind, attempt, tmp_path, monkeypatch):
    """The devices share most rules, so most families are held on one and streamed on the other."""
    monkeypatch.setattr(resources, "gc", SimpleNamespace(collect=lambda: None))  # it is slow

    def on_device(*arguments):
        with simulated_device(kind) as device:
            warehouse = attempt(*arguments)
        assert bool(device.products) == bool(warehouse)
        return warehouse

    name = family[0]
    turn = (list(FAMILIES).index(name) + KINDS.index(kind)) % 2 == 1
    for streamed in (False, True) if name in BOTH_WAYS else (turn,):
        check_family(family, streamed, on_device, tmp_path / str(streamed), [LAYER])


@pytest.mark.slow
@pytest.mark.parametrize("way", ["held", "streamed on a device"])
def test_its_sites_give_what_plain_hooks_give(family, way, attempt, tmp_path, monkeypatch):
    name, source, plain = family
    _, asked, _, streams, sites = manual_table()[name]
    streamed, kind = way != "held", KINDS[len(name) % 2]
    monkeypatch.setattr(resources, "_WAYS", (streamed,))
    monkeypatch.setattr(resources, "gc", SimpleNamespace(collect=lambda: None))
    study = tiny_study(source, numbers=[1, 2], trace={"layers": "all" if not streamed else [1, 2]})
    with simulated_device(kind) if streamed else nullcontext():
        warehouse = attempt(trace, study, tmp_path / "traces")
    assert bool(warehouse) == (asked and (streams or not streamed))
    if not warehouse:
        return
    rows = warehouse.sql("FROM traces ORDER BY ALL")
    swaps = rows.drop_nulls(["donor", "layer"])
    assert set(swaps["component"]) <= sites and (streamed or set(swaps["component"]) == sites)
    layers = set(swaps["layer"])
    has = {(site, k) for site in sites for k in layers if module_of(plain.blocks[k], site)}
    assert set(swaps["component", "layer"].rows()) == has
    drawn = (
        pl.int_range(pl.len())
        .shuffle(0)
        .over("component", "layer" if name in HYBRIDS else "position")
    )
    check_traces(rows.filter(drawn == 0), warehouse.sql("FROM answers"), plain)
