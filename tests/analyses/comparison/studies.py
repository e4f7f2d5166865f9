"""Studies of several models: made-up tables, which cost nothing, and an analysed warehouse."""

import json
from dataclasses import replace
from itertools import product
from xml.etree import ElementTree

import duckdb
import numpy as np
import polars as pl
import vl_convert

from numgeom.analyses.causal.claims import CLAIMS as CAUSAL_CLAIMS
from numgeom.analyses.claims.claim import verdict
from numgeom.analyses.claims.geometry import CLAIMS
from numgeom.analyses.inference.cautions import KINDS
from numgeom.analyses.registry import METRICS
from numgeom.analyses.settings import paper_layer
from numgeom.pipeline.store.records import Identity, read_models, write_model
from tests.support import vectors_warehouse

HOSTILE = 'it\'s "<b>" \\ ${x} | datum.model'
FORMATS = ["digit", "word"]
_MODELS = {
    "model": pl.String,
    "layers": pl.List(pl.Int32),
    "n_layers": pl.Int32,
    "paper_layer": pl.Int32,
    "twin_of": pl.String,
    "twins": pl.List(pl.String),
    "step": pl.Int64,
    "series": pl.String,
    "site": pl.String,
}


def model(name, blocks, layers=None, asked=None, edited=None, level=0.6, **columns):
    """`asked` has `can_do` for each question. Its effect sizes lie around `level`."""
    quarters = [k * (blocks or 0) // 4 + 1 for k in range(4)]
    return {
        "model": name,
        "n_layers": blocks,
        "paper_layer": blocks and paper_layer(blocks),
        "layers": list(range(blocks + 1)) if layers is None else layers,
        "twins": [],
        "asked": asked or {},
        "edited": quarters if edited is None else edited,
        "level": level,
    } | columns


def checkpoints(series, steps, twin=True, **columns):
    """The effect sizes grow with the place in `steps`. None is the finished model."""
    twins = [f"{series}-random-0"] * twin
    names = [series if step is None else f"{series}@step{step}" for step in steps]
    columns = {"layers": [0, 4], "asked": {"next": True}, "edited": []} | columns
    run = [
        model(name, 4, level=i / len(steps), step=step, series=series, twins=twins, **columns)
        for i, (name, step) in enumerate(zip(names, steps, strict=True))
    ]
    return run + [model(name, 4, level=0.05, twin_of=names[0], **columns) for name in twins]


RAGGED = [
    model("deep", 30, asked={"next": True, "sum": False}, twins=["deep-random-0"]),
    model("deep-random-0", 30, level=0.5, twin_of="deep"),
    model("encoder", 6),
    model(HOSTILE, 12, layers=[0, 3, 9], asked={"next": None, "sum": True}, edited=[1, 7]),
    model("only asked", 12, layers=[], asked={"next": True}, edited=[]),
    model("unknown", None, layers=[0, 2, 8], level=0.2),
]


def made_up(models):
    """A connection with the views and tables that the figures of claims and edits read."""
    rng, con = np.random.default_rng(0), duckdb.connect()
    rows = {name: [] for name in ("claims", "behaviour", "causal_claims", "causal_effects")}
    rows["contrasts"] = []

    def estimate(name, level):
        value, reach = level + rng.normal(0, 0.12), rng.uniform(0.02, 0.1)
        return {name: value, f"{name}_low": value - reach, f"{name}_high": value + reach}

    def judged(level, threshold):
        row = estimate("effect_size", level)
        value, *interval = row.values()
        found = verdict(value, interval, threshold, None)
        return row | {"threshold": threshold, "verdict": found, "applicable": True}

    for spec, format in product(models, FORMATS):
        keys = {"model": spec["model"], "format": format}
        for layer, (name, claim) in product(spec["layers"], CLAIMS.items()):
            at = keys | {"layer": layer, "claim": name}
            rows["claims"].append(at | judged(spec["level"], claim.threshold))
            for baseline in ["layer 0"] + ["twin"] * bool(spec["twins"]):
                row = {"baseline": baseline, "effect_size": rows["claims"][-1]["effect_size"]}
                rows["contrasts"].append(at | row | estimate("difference", 0))
        for question, can_do in spec["asked"].items() if format == "digit" else ():
            at = keys | {"question": question}
            ability = {"can_do": can_do, "chance": 0.1, "null_accuracy": 0.12}
            rows["behaviour"].append(at | ability | estimate("accuracy", spec["level"]))
            for layer in spec["edited"]:
                at, level = at | {"layer": layer}, 1 - layer / spec["n_layers"]
                for name in CAUSAL_CLAIMS:
                    rows["causal_claims"].append(at | {"claim": name} | judged(level, 0.5))
                for edit, task in (("own", None), ("task", "a"), ("whole", None)):
                    row = {"edit": edit, "task": task, "n_pairs": 9}
                    rows["causal_effects"].append(at | row | estimate("recovery", level))
                for dose in (-1.0, 1.0):
                    row = {"edit": "steer", "dose": dose}
                    rows["causal_effects"].append(at | row | estimate("shift", dose * level))
    tables = {name: pl.DataFrame(found, METRICS[name].schema) for name, found in rows.items()}
    caution = {"model": "deep", "layer": 23, "format": "digit", "task": "a", "detail": ""}
    caution |= {"caution": "token_counts", "note": KINDS["token_counts"].note}
    stimuli = {"task": "a", "category": "quantity", "number": 1.0, "format": FORMATS}
    tables |= {
        "cautions": pl.DataFrame([caution], METRICS["cautions"].schema),
        "models": pl.DataFrame(models, _MODELS),
        "answers": tables["behaviour"].select("model", "format"),
        "stimuli": pl.DataFrame(stimuli).with_columns(
            number_name=pl.lit(None, pl.String), cycle=pl.lit(None, pl.Int32)
        ),
    }
    for name, table in tables.items():
        con.register(name, table)
    return con


# Name -> its blocks, its stored layers and how strong its number line is.
LIKE_A_FILE = "atlas-digit.svg"
PLANTED = {
    HOSTILE: (4, [0, 4], 1.0),
    LIKE_A_FILE: (8, [0, 7], 1.0),
    "run@step0": (2, [2], 0),
    "run@step10": (2, [2], 0.25),
    "run@step1000": (2, [2], 2.0),
    "run-random-0": (2, [2], 0),
}


def planted_warehouse(folder, names=PLANTED):
    """Vectors in which a number line grows over the steps of the series `run`."""
    rng, rows = np.random.default_rng(0), []
    tasks = {"quantity": "quantity", "successor": "ordinal", "parity": "property"}
    for name in names:
        _, layers, strength = PLANTED[name]
        line, *codes = rng.normal(size=(12, 48))
        for layer, (i, task), number, item in product(
            layers, enumerate(tasks), range(1, 8), range(3)
        ):
            vector = strength * np.log(number) * line + 0.5 * codes[number] + 2 * codes[8 + i]
            rows.append(
                {"model": name, "layer": layer, "task": task, "category": tasks[task]}
                | {"format": "digit", "number": float(number), "item": item}
                | {"label": ["even", "odd"][number % 2] if task == "parity" else None}
                | {"vector": (vector + 0.2 * rng.normal(size=48)).tolist()}
            )
    warehouse = vectors_warehouse(folder, pl.DataFrame(rows, infer_schema_length=None))
    for record in read_models(warehouse.path).records:  # imported vectors have no provenance
        twin, step = record.name == "run-random-0", record.name.partition("@step")[2]
        record = replace(
            record,
            n_layers=PLANTED[record.name][0],
            identity=Identity("run@step0" if twin else record.name, twin_seed=0 if twin else None),
            model_type="gpt2",
            step=int(step) if step else None,
            series="run" if step or twin else None,
        )
        write_model(warehouse.path, record)
    return warehouse


def svg_of(drawn):
    return vl_convert.vegalite_to_svg(json.dumps(drawn.to_dict(validate=False), allow_nan=False))


def texts_of(drawn):
    """Each text of a chart's image, its lines joined."""
    nodes = ElementTree.fromstring(svg_of(drawn)).findall(".//{*}text")
    return [" ".join(node.itertext()) for node in nodes]


def words_of(drawn):
    """All that stands under its title."""
    return " ".join(drawn.to_dict(validate=False)["title"]["subtitle"])
