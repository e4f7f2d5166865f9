"""A study of comparisons that goes through the commands, with planted scores for a model's own."""

import json
import shutil
from fractions import Fraction
from functools import cache

import numpy as np
import pytest

from numgeom.analyses.registry import FIGURES
from numgeom.pipeline import Warehouse
from numgeom.pipeline.cli import main
from numgeom.pipeline.runs import question_rows

FRAMES = ["Take [{{ n }}] or {{ b }} as ___.", "We saw {{ b }} and [{{ n }}] so ___."]
FRAMES.append("Of [{{ n }}] and {{ b }} it is ___.")
OWN = {"choices": ["{{ n }}", "{{ b }}"], "answer": "max(n, b)"}
YES_NO = {"choices": ["yes", "no"], "answer": "'yes' if n > b else 'no'"}
YES_NO["templates"] = ["Is [{{ n }}] above {{ b }}? ___.", "Is [{{ n }}] more than {{ b }}? ___."]
CATS = {"choices": ["{{ n }} cats", "{{ b }} cats"], "answer": "{{ max(n, b) }} cats"}
NEAR = "{{ 'near' if abs(n - b) < 3 else 'far' }}"
LAYER = 2  # whose states the question `by_states` follows


def ratio(n, b, first, rng):
    return 3 * abs(np.log(n / b)) + 0.3 * rng.normal()


def distance(n, b, first, rng):
    return 4 * np.tanh(abs(n - b) / 4) + 0.3 * rng.normal()


def always_first(n, b, first, rng):
    return (4 if first == max(n, b) else -4) + 0.3 * rng.normal()


def either(n, b, first, rng):
    return rng.choice([-4, 4])


# Name -> its settings, and the margin for the operands and the one of them that stands first.
QUESTIONS = {
    "ratio": (OWN | {"formats": ["digit", "word"]}, ratio),
    "distance": (OWN | {"answer": "min(n, b)", "label": NEAR}, distance),
    "first": (OWN | {"formats": ["digit", "word"]}, always_first),
    "either": (OWN, either),
    "fixed": (OWN | {"choices": "1..9"}, always_first),
    "texts": (CATS, always_first),
    "yes": (YES_NO | {"formats": ["word"]}, lambda *a: ratio(*a) + always_first(*a) / 2),
    "standard": (YES_NO | {"variables.b": [5]}, distance),
    "sum": ({"choices": "3..17", "answer": "n + b", "templates": FRAMES[:1]}, ratio),
    "faint": (OWN | {"templates": FRAMES[:1]}, distance),
    "by_states": (OWN, None),
}


def _study_text(model):
    text = f"models = [{json.dumps(str(model))}]\nformats = ['digit', 'word']\ndraws = 199\n"
    text += "layers = [1, 2, 4]\n[predictors]\ntime = 'times.csv'\n[tasks.own]\nformats = 'digit'\n"
    text += "templates = ['I own [{{ n }}]', 'We saw [{{ n }}]', 'Take [{{ n }}]']\n"
    usual = {"variables.b": "1..9", "where": "n != b", "templates": FRAMES, "formats": ["digit"]}
    for name, (settings, _) in QUESTIONS.items():
        text += f"[questions.{name}]\n"
        text += "".join(f"{key} = {json.dumps(v)}\n" for key, v in (usual | settings).items())
    return text


def people():
    """Six of them compare each digit with 5."""
    rng = np.random.default_rng(0)
    return [
        (person, n, 5, round(600 + 20 * person - 60 * abs(np.log(n / 5)) + 10 * rng.normal()))
        for person in range(6)
        for n in (1, 2, 3, 4, 6, 7, 8, 9)
    ]


def plant(patch, margin_of):
    """`margin_of` gives a prompt's margin, and the logarithm of its mass."""

    def scores(_, prompts, report):
        return {(p.item, p.number): _scores(p, *margin_of(p)) for p in prompts}

    (owner,) = (kind for kind in vars(question_rows).values() if "_scores" in dir(kind))
    patch.setattr(owner, "_scores", scores)


def _scores(prompt, margin, log_mass):
    right = np.isin(range(len(prompt.choices)), prompt.correct)
    each = np.where(right, margin - np.log(right.sum()), -np.log((~right).sum()))
    return each - np.logaddexp(margin, 0) + log_mass


def command(*arguments):
    with pytest.raises(SystemExit) as exit:
        main(list(map(str, arguments)))
    assert not exit.value.code


@cache
def compared(model):
    """The warehouse, with the tables of behaviour and no figures. It lies beside the model."""
    (folder := model.with_name("compared")).mkdir()
    (study := folder / "s.toml").write_text(_study_text(model))
    rows = [("participant", "a", "b", "value"), *people()]
    (folder / "times.csv").write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    at = [study, "--warehouse", folder / "w"]
    command("extract", *at)
    query = f"SELECT vector FROM centroids WHERE layer = {LAYER} ORDER BY number"
    states = np.array(Warehouse(folder / "w").sql(query)["vector"].to_list())
    rng = np.random.default_rng(0)

    def margin_of(prompt):
        n, b = (int(Fraction(dict(prompt.variables)[name])) for name in "nb")
        if prompt.question == "by_states":
            return 10 * np.linalg.norm(states[n - 1] - states[b - 1]) + 0.01 * rng.normal(), 0
        first = b if prompt.text.startswith("We saw") else n
        return QUESTIONS[prompt.question][1](n, b, first, rng), -4 * (prompt.question == "faint")

    with pytest.MonkeyPatch.context() as patch:
        plant(patch, margin_of)
        command("ask", *at)
    tables = ("by", "effects", "states", "predictors")
    command("analyze", *at, *(f"--only=behaviour_{name}" for name in tables))
    return Warehouse(folder / "w")


@cache
def reported(model):
    """A copy after a whole analysis, in which only the figures of answers are drawn."""
    folder = shutil.copytree(compared(model).path, model.with_name("reported"))
    few = {name: FIGURES[name] for name in FIGURES if name.startswith(("answers", "behaviour"))}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("numgeom.pipeline.runs.analysis.update.figures_with", lambda own: few)
        patch.setattr("numgeom.pipeline.runs.analysis.steps._LEAST_WEIGHT_FOR_PROCESSES", 60)
        command("analyze", "--warehouse", folder)
    return Warehouse(folder)
