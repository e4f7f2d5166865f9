"""The three sentences, on designs where a plain reading of the tables would mislead."""

import pytest

from numgeom.analyses.tracing.words import story_of
from numgeom.pipeline import Study, Warehouse, analyze, trace
from tests.planted_networks import save_with_heads
from tests.support import few_figures  # noqa: F401

ASKED = {"can_do": True, "graded": False, "baseline_accuracy": 0.1}
FRAMES = [start + " [{{ n }}] ___" for start in ("a", "b b", "a b a")]


def site(component, position, layer, recovery, unit=None, **more):
    keys = {"component": component, "position": position, "layer": layer, "unit": unit}
    return keys | {"recovery": recovery, "n_pairs": 20, "stands_out": False} | more


def states(position, *recoveries, **more):
    return [site("state", position, *own, **more) for own in enumerate(recoveries)]


def told(sites=(), lens=None):
    """Of a model with four blocks. `lens` has each layer's accuracy."""
    rows = [
        {"layer": layer, "accuracy": accuracy, "null_accuracy": 0.1, "n_prompts": 20, "note": None}
        for layer, accuracy in (lens or dict(enumerate([0.1, 0.1, 0.1, 1, 1]))).items()
    ]
    return story_of(sites, [], rows, ASKED, 4)


@pytest.mark.parametrize(
    ("sites", "words"),
    [
        (states("mark", 1, 0.4, 0.9, 0), "until layer 2 (recovery 0.90), though not at layer 1."),
        (states("mark", 1, 0) + states("blank", 0, 0.01), "until layer 0 (recovery 1.00). The"),
        (states("mark", 1, 0.499) + states("blank", 0, 0.501), "as much of it is at the blank"),
        (states("mark", 0.2) + states("rest", 0.8), "more of it is at other words (0.80)"),
        (states("mark", 1, 0, n_pairs=3) + states("blank", 0, 1), "1.00, in the 3 of 20 pairs"),
        ([site("head", "blank", 1, 0.01, 0)], "1 of the 4 blocks stands out as moving it to the"),
        ([site("head", "blank", 1, 0.9, 0)], "though one recovers 0.90, which these prompts"),
        (
            [site("head", "blank", 1, 0.48, 0, stands_out=True), site("head", "blank", 1, 0.28, 2)],
            "1.0 (0.48) stands out as moving it to the blank, though another recovers 0.28",
        ),
        (
            [site("state", "blank", 3, 0.9), site("head", "blank", 3, 0.2, 1, stands_out=True)],
            "3.1 (0.20) stands out as passing it on at the blank.",
        ),
    ],
)
def test_the_sites_in_words(sites, words):
    assert words in told(sites)


@pytest.mark.parametrize(
    ("lens", "words"),
    [
        ({0: 0.1, 1: 1, 2: 0.2, 3: 0.9, 4: 1}, "at layer 3: read there, it is right in 90% of the"),
        ({3: 0.1, 4: 1}, "only at the last layer, 4."),
        ({0: 0.1, 4: 1}, "by layer 4 (layer 3 was not traced)."),
        ({0: 0.1, 1: 0.5}, "unfinished"),
    ],
)
def test_the_lens_in_words(lens, words):
    assert words in told(lens=lens)


def traced(folder, **question):
    """The rows of the lens, and the story. Before block 1 the network scores all choices alike."""
    save_with_heads(folder / "net")
    settings = {"numbers": "1..9", "formats": "digit", "questions": {"q": question}}
    path = trace(Study(models=[folder / "net"], **settings), warehouse=folder / "w").path
    analyze(warehouse=path, only=["behaviour", "site_effects", "lens"])
    sites, lens, (asked,) = (
        Warehouse(path).sql(f"FROM {table} ORDER BY ALL").to_dicts()
        for table in ("site_effects", "lens", "behaviour")
    )
    return lens, story_of(sites, [], lens, asked, 3)


def test_a_favourite_answer_and_a_number_at_the_blank(tmp_path, capsys):
    lens, text = traced(tmp_path, templates=FRAMES, choices="1..9", correct="choice >= n")
    assert "27 of 27 traced prompts (q) have their answer read at" in capsys.readouterr().err
    assert [row["accuracy"] for row in lens] == [1] * 4  # at first by always saying 9
    assert [row["null_accuracy"] for row in lens] == pytest.approx([1, 1, 5 / 9, 5 / 9])
    assert "at the blank already at layer 0" in text and "moving" not in text
    assert "The answer appears at layer 2:" in text and "preference" not in text


@pytest.mark.slow
def test_a_tie_does_not_go_to_the_choice_that_is_listed_first(tmp_path):
    own = {"variables": {"b": [2, 8]}, "where": "n != b", "choices": ["{{ n }}", "{{ b }}"]}
    lens, text = traced(tmp_path, templates=FRAMES, answer="n", **own)
    assert [row["accuracy"] for row in lens] == [0.5, 0.5, 1, 1]
    assert "appears at layer 2:" in text and "a fixed preference" in text
