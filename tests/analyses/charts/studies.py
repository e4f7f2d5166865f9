"""Small analysed warehouses for the tests of figures and of the report, each built once."""

from dataclasses import replace
from itertools import product
from xml.etree import ElementTree

import numpy as np
import polars as pl

from numgeom.analyses.settings import Settings
from numgeom.pipeline.store.records import (
    Identity,
    read_models,
    read_study,
    write_model,
    write_study,
)
from numgeom.pipeline.store.stimulus_set import read_stimuli, write_stimuli
from tests.analyses.metrics.running import with_tables
from tests.support import vectors_warehouse

SETTINGS = Settings(draws=39, draws_elsewhere=19, seed=7)
WIDTH = 48
FORMULA = "=1+1"
LONG = "a task whose name goes on for much longer than any axis has room for, "
MARKUP = "</script><!-- <img src=x onerror=\"window.injected=1\"> & 🍎 'quoted', too"
STUDY, UNFINISHED = "<i>mine</i>", "<script>window.injected=1</script>"
ODD_MODEL = "Qwen2.5 <b>/'größer'"

_stored, _analysed = {}, {}


def stored(name, tmp_path_factory):
    """The warehouse of one of the designs below."""
    if name not in _stored:
        _stored[name] = vectors_warehouse(tmp_path_factory.mktemp(name), DESIGNS[name]())
        _give_provenance(_stored[name].path)
    return _stored[name]


def analysed(name, tmp_path_factory):
    """A connection to it with its metric tables, but without the figures' records, as in 0.1.0."""
    if name not in _analysed:
        _analysed[name] = with_tables(stored(name, tmp_path_factory), SETTINGS)[0]
    return _analysed[name]


def marks_in(svg):
    """How many data marks an SVG holds, axes and legends aside."""
    groups = ElementTree.fromstring(svg).findall(".//{*}g")
    marks = [mark for group in groups if "role-mark" in group.get("class", "") for mark in group]
    return sum(mark.get("opacity") != "0" for mark in marks)


def _give_provenance(root):
    """Imported vectors have none, so say that they are GPT-2's and its twin's."""
    for record in read_models(root).records:
        if record.name in ("trained", "twin"):
            identity = Identity("c0ffee", twin_seed=0 if record.name == "twin" else None)
            write_model(
                root, replace(record, source="openai-community/gpt2", identity=identity, n_layers=2)
            )
    study = replace(read_study(root), name=STUDY, analysis=SETTINGS.stored(), models=[UNFINISHED])
    write_study(root, study)
    corpus = {"source": "bundled (model-written)", "licence": "MIT", "seed": 3}
    write_stimuli(root, read_stimuli(root), corpus)


def _planted(models, layers, stimuli):
    """A number line that grows with depth, in all but a twin, with offsets and noise."""
    rng, parts = np.random.default_rng(0), {}

    def part(*key):
        return parts.setdefault(key, rng.normal(size=WIDTH))

    rows = []
    for model, layer, row in product(models, layers, stimuli):
        line = np.arcsinh(row["number"]) * part("line") * layer * (model != "twin")
        vector = line + 2 * part(row["task"]) + part(row["format"]) + 0.4 * part(row["number"])
        vector += 0.5 * part(row["task"], row["item"]) + 0.2 * rng.normal(size=WIDTH)
        rows.append({"model": model, "layer": layer, **row, "vector": vector.tolist()})
    return pl.DataFrame(rows, infer_schema_length=None)


def _regular():
    tasks = {"quantity": "quantity", "successor": "ordinal", "parity": "property"}
    tasks["pseudo_sentence"] = "corpus"
    stimuli = [
        {
            "task": task,
            "category": tasks[task],
            "format": format,
            "number": float(number),
            "item": item + 10 * number * (task == "pseudo_sentence"),
            "label": ["even", "odd"][number % 2] if task == "parity" else None,
            "text": f"{MARKUP if item == 3 else f'Frame {item}'} of {task} has [{written}] in it",
        }
        for task, format, number, item in product(tasks, ["digit", "word"], range(1, 8), range(4))
        for written in [number if format == "digit" else _WORDS[number - 1]]
    ]
    token = pl.format("{}:{}", "model", pl.col("number").cast(int))
    return _planted(["trained", "twin"], [0, 2], stimuli).with_columns(tokens=pl.concat_list(token))


def _bare(tasks, formats, numbers, items):
    keys = product(tasks, formats, map(float, numbers), range(items))
    return [dict(zip(["task", "format", "number", "item"], key, strict=True)) for key in keys]


def _ragged():
    """No text or categories; awkward names; three formats; gaps, negatives and fractions."""
    stimuli = _bare(
        [FORMULA, LONG + "one", "constructor"],
        ["digit", "word:de", "roman"],
        [-3, -0.5, 0, 0.25, 2, 7],
        3,
    )
    stimuli += _bare([LONG + "two"], ["digit"], [2, 7, 1000], 1)
    return _planted([ODD_MODEL], [3], stimuli)


def _named():
    """Digits to a million beside named, cyclic months; and a sum of two variables."""
    stimuli = _bare("ab", ["digit"], [1, 2, 3, 10, 30, 100, 1e3, 1e4, 1e5, 1e6], 2)
    for row in _bare("ab", ["season"], range(1, 7), 2):
        stimuli.append(row | {"number_name": SEASONS[int(row["number"]) - 1], "cycle": 6})
    for n, b in product(range(1, 6), repeat=2):
        row = {"task": "sum", "format": "digit", "number": float(n + b), "item": b}
        stimuli.append(row | {"variables": {"n": str(n), "b": str(b)}})
    return _planted(["m"], [1], stimuli)


SEASONS = ["Thaw", "Bloom", "Heat <b>", "Harvest", "Mist", "Frost"]
_WORDS = ["one", "two", "three", "four", "five", "six", "seven"]
DESIGNS = {
    "regular": _regular,
    "ragged": _ragged,
    "named": _named,
    "hundred": lambda: _planted(["m"], [1], _bare(["a", "b"], ["digit"], range(100), 2)),
    "twenty_models": lambda: _planted(
        [f"m{i}" for i in range(20)], [1], _bare("a", ["digit"], range(5), 1)
    ),
    "one_task": lambda: _planted(["m"], [1], _bare(["a"], ["digit"], range(1, 7), 1)),
    "one_vector": lambda: _planted(["m"], [1], _bare(["a"], ["digit"], [3], 1)),
    "constant": lambda: _planted(["m"], [0], _bare("ab", ["digit"], range(5), 2)).with_columns(
        vector=pl.lit([1.0, 2.0, 3.0])
    ),
}
