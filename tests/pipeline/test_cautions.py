"""The check of a design, from the dry run to the dataset card."""

import json

import numpy as np
import polars as pl
import pytest

from numgeom.analyses.inference.cautions import KINDS, check_design
from numgeom.pipeline import Study, Warehouse
from tests.support import words_of

STUDY = """
numbers = [1, 2, 3, 5, 7, 10, 20, 30, 40, 50]
formats = "digit"
layers = "paper"
draws = 19
[tasks.bare]
templates = ["[{{ n }}] cats", "[{{ n }}] dogs"]
label = "{{ 'small' if n < 9 else 'large' }}"
[tasks.same]
templates = ["[{{ n }}] birds"]
[tasks.fine]
where = "n < 9"
templates = ["I own [{{ n }}]", "We saw [{{ n }}]"]
"""
FOUND = set(KINDS) - {
    "identical_formats",
    "mispaired_frames",
    "mixed_number",
    "outlying_activations",
}


def kinds_in(text):
    return {name for name, kind in KINDS.items() if kind.note in text}


@pytest.mark.slow
def test_cautions_follow_the_data(qwen, numgeom, tmp_path):
    (tmp_path / "s.toml").write_text(STUDY)
    for command in ("stimuli", "extract"):
        assert kinds_in(numgeom(command, "s.toml", "--model", qwen).err) == FOUND
    assert kinds_in(numgeom("analyze").err) == FOUND
    root = tmp_path / "warehouse/s"
    cautions, effects = (Warehouse(root).sql(f"FROM {name}") for name in ("cautions", "effects"))
    assert set(cautions["caution"]) == FOUND and "fine" not in cautions["task"]
    notes = dict(effects["task", "note"].rows())
    assert kinds_in(notes["bare"]) == FOUND - {"confounded_parity", "confounded_labels"}
    assert kinds_in(notes["fine"] or "") == set()
    assert "confounded_labels" in kinds_in(Warehouse(root).sql("SELECT note FROM axes").item())
    figure = json.loads((root / "figures/qwen/variance-digit.vl.json").read_text())
    assert "first_token" in kinds_in(" ".join(figure["title"]["subtitle"]))
    assert kinds_in(words_of(root).lower()) >= FOUND
    assert numgeom("export", "part", "--task", "bare").code == 0
    assert kinds_in((tmp_path / "part/README.md").read_text()) == FOUND - {"identical_tasks"}


def test_an_uncased_model_cannot_tell_two_formats_apart(numgeom, tmp_path):
    (tmp_path / "s.toml").write_text('tasks = ["quantity"]\nformats = ["word", "capitalized"]')
    said = numgeom("stimuli", "s.toml", "--model", "google-bert/bert-base-uncased").err
    assert kinds_in(said) == {"identical_formats"}


@pytest.mark.slow
@pytest.mark.parametrize("model", ["google-bert/bert-base-uncased", "openai-community/gpt2"])
def test_the_default_study_needs_no_caution(model, numgeom):
    assert kinds_in(numgeom("stimuli", "--model", model).err) == set()


def test_outlying_activations_count_only_in_pooled_vectors():
    rows = Study(tasks=["quantity"], formats="digit").stimuli()
    vectors = np.random.default_rng(0).normal(size=(45, 128))
    vectors[:10, 7] = 60
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    (found,) = check_design(rows.with_columns(n_tokens=3), vectors)
    assert (found.kind, found.detail) == ("outlying_activations", "10 of 45 sentences")
    assert check_design(rows.with_columns(n_tokens=1), vectors) == []


def test_mispaired_frames_are_found_among_number_words_too():
    rows = Study(tasks=["successor"], formats="word").stimuli()
    shifted = rows.with_columns(item=(pl.col("item") + (pl.col("number") == 5)) % 5)
    assert [found.kind for found in check_design(shifted)] == ["mispaired_frames"]
