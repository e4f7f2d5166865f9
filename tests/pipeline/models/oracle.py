"""A study small enough to be repeated with plain hooks, and the comparisons with them."""

import functools
import weakref

import numpy as np
import pytest

from numgeom.pipeline import Study
from numgeom.pipeline.runs import driver

CHOICES, LAYER = ["2", "3", "12"], 2


def tiny_study(*models, **settings):
    frames = ["We know that [{{ n }}] comes before ___ here", "After [{{ n }}] we find ___ more"]
    defaults = {
        "numbers": [1, 2, 11],
        "formats": "digit",
        "tasks": {"t": {"templates": ["We know that I own [{{ n }}] cats", "We saw [{{ n }}]"]}},
        "questions": {"q": {"answer": "n + 1", "templates": frames, "choices": [2, 3, 12]}},
        "interventions": {"layers": [LAYER], "tasks": []},
    }
    return Study(models=list(models), **{**defaults, **settings})


def watch_loads(monkeypatch):
    """A list that gains "load" and "freed" as each model's weights come and go."""
    events = []

    def watched(*arguments, load=driver.load_weights):
        events.append("load")
        # A streamed model replaces its first weights, the embeddings, with each batch.
        weakref.finalize([*(model := load(*arguments)).parameters()][1], events.append, "freed")
        return model

    monkeypatch.setattr(driver, "load_weights", watched)
    return events


def check_vectors(rows, plain):
    """Gives the layers that were stored."""
    assert rows.height
    for (text, start, stop), group in rows.group_by("text", "span_start", "span_stop"):
        encoded = plain.tokenizer(text, return_offsets_mapping=True)
        mark = [i for i, (a, b) in enumerate(encoded["offset_mapping"]) if a < stop and b > start]
        layers = plain.layers(encoded["input_ids"])
        for layer, vector in group.select("layer", "vector").rows():
            expected = layers[layer][mark].mean(0).numpy()
            assert np.linalg.norm(vector - expected) < 1e-4 * np.linalg.norm(expected), layer
    return sorted(set(rows["layer"]))


@functools.lru_cache(maxsize=256)
def plain_scores(plain, text, layer=None, donor=None):
    """With the donor's state swapped in, if there is one."""
    return plain.scores(text, CHOICES, layer, donor and (lambda ours, theirs: theirs - ours), donor)


def check_answers(rows, plain):
    assert rows.height == 18
    for (text,), group in rows.group_by("text"):
        ours = dict(group.select("choice", "log_probability").rows())
        assert ours == pytest.approx(plain_scores(plain, text), abs=2e-4)


def check_edits(rows, answers, plain):
    """The swap of the whole state, on which every other edit is built. Gives its layers."""
    texts = {(i, n): text for i, n, text in answers.select("item", "number", "text").rows()}
    swaps = rows.filter(edit="whole").select("layer", "item", "number", "donor", "margin").rows()
    assert swaps
    for layer, item, number, donor, margin in swaps:
        base, other = texts[item, number], texts[item, donor]
        scores = plain_scores(plain, base, layer, other)
        assert scores != plain_scores(plain, base)
        expected = scores[f"{donor + 1:g}"] - scores[f"{number + 1:g}"]
        assert margin == pytest.approx(expected, abs=2e-4), layer
    return sorted({layer for layer, *_ in swaps})
