"""`remove`, and what `status` says of a study."""

import io
import json
import shutil
import sys
import threading
from pathlib import Path

import pytest

from numgeom.pipeline import Warehouse, extract
from numgeom.pipeline.store.analysis import MANIFEST, inputs_of
from numgeom.pipeline.store.catalog import read_catalog
from numgeom.pipeline.store.files import write_json
from numgeom.pipeline.store.removal import remove_model
from numgeom.pipeline.store.verification import verify
from numgeom.pipeline.store.writer import writing_model
from tests.pipeline.store.questions import ASKED, store
from tests.support import small_study, snapshot


@pytest.fixture(scope="module")
def both_original(small_original, qwen, other_qwen, tmp_path_factory):
    root = shutil.copytree(small_original, tmp_path_factory.mktemp("both") / "both")
    store(root, other_qwen, ASKED)
    extract(small_study(qwen, other_qwen, layers=[0]), warehouse=root)
    return root


@pytest.fixture
def both(both_original, tmp_path):
    return shutil.copytree(both_original, tmp_path / "both")


STORED = ("embeddings", "answers", "interventions")


def rows_of_other(root):
    query = "SELECT count(*) FROM {} WHERE model = 'other'"
    with Warehouse(root).connect() as connection:
        return [connection.sql(query.format(view)).fetchall()[0][0] for view in STORED]


def without_other(files):
    return {p: data for p, data in files.items() if "other" not in p and p != "study.json"}


def test_remove_takes_every_dataset_of_the_model_and_nothing_else(both, other_qwen, numgeom):
    store(both, other_qwen)
    catalog = read_catalog(both)
    write_json(both / MANIFEST, {"inputs": inputs_of(catalog, catalog.study.analysis), "files": {}})
    assert "stale" not in numgeom("status", "--warehouse", both).err
    before = snapshot(both)
    done = numgeom("remove", "other", "--warehouse", both, "--yes")
    assert "other: 72 rows of embeddings, 12 rows of answers, 36 rows of interventions" in done.err
    after = snapshot(both)
    assert json.loads(after.pop("study.json"))["models"] == []
    assert after == without_other(before)
    assert verify(both) == []
    assert "stale" in numgeom("status", "--warehouse", both).err


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(
    ("stdin", "names", "code", "message"),
    [
        (io.StringIO("y\n"), ["other"], 2, "Pass --yes"),
        (Terminal("\n"), ["other"], 1, "Go ahead?"),
        (Terminal("y\n"), ["other", "qwem"], 2, "Did you mean 'qwen'?"),
        (Terminal("y\n"), ["other"], 0, "Removed other"),
    ],
)
def test_remove_needs_consent_and_known_names(
    stdin, names, code, message, both, numgeom, monkeypatch
):
    before = snapshot(both)
    monkeypatch.setattr(sys, "stdin", stdin)
    done = numgeom("remove", *names, "--warehouse", both)
    assert done.code == code and message in done.err
    assert (snapshot(both) == before) == bool(code)


@pytest.mark.parametrize("record", ["whole", "damaged"])
def test_remove_sets_a_users_file_aside(record, both, numgeom):
    (both / "embeddings/model=other/notes.txt").write_text("mine")
    if record == "damaged":
        (both / "models/other.json").write_text("{")
    assert numgeom("remove", "other", "--warehouse", both, "--yes").code == 0
    assert list(snapshot(both / "set-aside").values()) == [b"mine"]
    assert verify(both) == []


def test_remove_that_stops_at_any_step_shows_all_rows_or_none(both, tmp_path, monkeypatch):
    steps = 0

    def stopping(change):
        def stop_or_change(*arguments, **options):
            nonlocal steps
            steps -= 1
            if steps < 0:  # as after a kill, nothing more gets done
                raise KeyboardInterrupt
            return change(*arguments, **options)

        return stop_or_change

    seen = []
    for allowed in range(0, 100, 2):
        root, steps = shutil.copytree(both, tmp_path / str(allowed)), allowed
        with monkeypatch.context() as patch:
            for name in ("unlink", "replace", "rmdir"):
                patch.setattr(Path, name, stopping(getattr(Path, name)))
            try:
                remove_model(root, "other")
                break
            except KeyboardInterrupt:
                pass
        seen.append(rows_of_other(root))
        assert bool(verify(root)) == (seen[-1] == [0, 0, 0])
        remove_model(root, "other")
        assert snapshot(root).keys() == {*without_other(snapshot(both)), "study.json"}
    assert set(map(tuple, seen)) == {(72, 12, 0), (0, 0, 0)}


def test_remove_waits_for_the_models_writer(both):
    remover = threading.Thread(target=remove_model, args=(both, "other"))
    with writing_model(both, "other"):
        remover.start()
        remover.join(0.5)
        assert rows_of_other(both) == [72, 12, 0]
    remover.join()
    assert rows_of_other(both) == [0, 0, 0]


def test_status_lists_the_design_and_keeps_its_rows(small, both, numgeom):
    status = numgeom("status", "--warehouse", small, "--output-format", "csv")
    assert status.out.splitlines()[0] == "model,state,layers,rows,bytes,metrics,lacking"
    assert "Tasks: owning, adding\nFormats: digit, word\nNumbers: 1 to 5, 12\n" in status.err
    status = numgeom("status", "--warehouse", both, "--output-format", "json")
    assert [(row["rows"], row["answers"]) for row in json.loads(status.out)] == [(72, 12), (360, 0)]
    assert "Questions: 007/ö, next" in status.err


def test_status_says_where_a_study_has_moved_on(qwen, other_qwen, numgeom, tmp_path):
    settings = {"models": f"['{qwen}']", "layers": "[1]", "numbers": "[1, 2]", "seed": "0"}

    def run(command, **changes):
        lines = [f"{key} = {value}\n" for key, value in (settings | changes).items()]
        (tmp_path / "s.toml").write_text("tasks = ['quantity']\n" + "".join(lines))
        done = numgeom(command, "s.toml")
        assert done.code == 0
        return done.err

    assert "does not name" not in run("extract")
    assert "are the stored ones" in run("status")
    before = snapshot("warehouse")
    for change, messages in [
        ({"numbers": "[1, 2, 3]"}, ["other sentences"]),
        ({"layers": "[1, 3]"}, ["at these layers of the study: 3."]),
        ({"layers": "[9]"}, ["has no layer 9"]),
        ({"seed": "1"}, ["settings than are stored: seed."]),
        ({"models": f"[{{source = '{qwen}', pooling = 'last'}}]"}, ["pooling was mean"]),
        ({"models": f"['{other_qwen}']"}, ["not stored: other.", "numgeom remove qwen"]),
    ]:
        changes = run("status", **change).partition("moved on:\n")[2].splitlines()
        assert all(text in line for text, line in zip(messages, changes, strict=True))
    assert snapshot("warehouse") == before
    assert "numgeom remove qwen" in run("extract", models=f"['{other_qwen}']")
