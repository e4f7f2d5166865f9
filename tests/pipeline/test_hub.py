"""The Hub's code paths, against a stand-in for it on loopback."""

import hashlib
import json
import os
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

import numpy as np
import polars as pl
import pytest

from numgeom.pipeline import Warehouse
from numgeom.pipeline.stimuli.corpora import _BUILTIN_FILE
from tests.tiny_models import plain_errors

OLD, NEW = "a" * 40, "b" * 40
WIKIPEDIA = "b04c8d1ceb2f5cd4588862100d08de323dccfbaa"


class Hub(BaseHTTPRequestHandler):
    """Serves `server.commits` (commit -> folder) under `server.branches` (name -> commit).

    `server.busy` holds, for each kind of request, the error codes that it meets first.
    """

    def do_GET(self):
        path = unquote(urlsplit(self.path).path)
        match = re.fullmatch(r".*?/(resolve|tree|revision)/([^/]+)/?(.*)", path)
        action, revision, name = match.groups() if match else ("revision", "main", "")
        if self.server.busy.get(action):
            return self.reply(self.server.busy[action].pop(), b"")
        commit = self.server.branches.get(revision, revision)
        folder = self.server.commits.get(commit)
        if folder is None or not (folder / name).exists():
            return self.reply(404, b"")
        if action == "resolve":
            return self.send_file(commit, (folder / name).read_bytes())
        files = [
            {"type": "file", "path": str(Path(name, p.name)), "size": p.stat().st_size}
            | {"oid": p.name}
            for p in (folder / name).iterdir()
        ]
        about = {
            "id": "lab/tiny",
            "sha": commit,
            "siblings": [{"rfilename": f["path"]} for f in files],
        }
        return self.reply(200, json.dumps(files if action == "tree" else about).encode())

    do_HEAD = do_GET

    def send_file(self, commit, content):
        headers = {"X-Repo-Commit": commit, "ETag": f'"{hashlib.sha256(content).hexdigest()}"'}
        if asked := re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", "")):
            return self.reply(206, content[int(asked[1]) : int(asked[2]) + 1], headers)
        return self.reply(200, content, headers)

    def reply(self, status, content, headers=()):
        self.send_response(status)
        for key, value in {**dict(headers), "Content-Length": len(content)}.items():
            self.send_header(key, value)
        self.end_headers()
        if self.command == "GET":
            self.server.sent += len(content)
            self.wfile.write(content)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    server.commits, server.branches, server.sent, server.busy = {}, {}, 0, {}
    threading.Thread(target=server.serve_forever, daemon=True).start()
    # The library reads its address once, so the commands run in processes of their own.
    environment = {
        "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
        "HF_HOME": str(tmp_path / "hf"),
    }
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("HF_")}
    server.run = lambda *arguments: subprocess.run(
        [Path(sys.executable).with_name("numgeom"), *arguments],
        env=inherited | environment,
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    yield server
    server.shutdown()
    server.server_close()


@pytest.mark.slow
def test_the_paper_study_reads_wikipedia_only_as_far_as_needed(hub, tmp_path):
    refused = hub.run("stimuli", "paper")
    assert (refused.returncode, refused.stdout) == (2, "")
    assert "wikimedia/wikipedia" in refused.stderr and "Traceback" not in refused.stderr

    rng, lines = np.random.default_rng(0), _BUILTIN_FILE.read_text().splitlines()
    nonce = ["".join(letters) for letters in rng.choice(list("bcdfgklmp"), (120_000, 9))]
    articles = [
        " ".join(lines[i % 450].replace(" ", f" {nonce[i]} ", 5) for i in range(a, a + 10))
        for a in range(0, 120_000, 10)
    ]
    file = tmp_path / "data" / "20231101.en" / "train-00000-of-00041.parquet"
    file.parent.mkdir(parents=True)
    table = pl.DataFrame({"text": articles}).with_row_index("id")
    table.with_columns(url=pl.format("page/{}", "id"), title="id").write_parquet(
        file, row_group_size=1000, compression="uncompressed"
    )
    hub.commits[WIKIPEDIA] = tmp_path / "data"
    rows = pl.DataFrame(
        json.loads(hub.run("stimuli", "paper", "--output-format", "json").stdout),
        infer_schema_length=None,
    )
    assert rows.height == 3690
    assert (
        rows.filter(source="wikimedia/wikipedia")["document"].str.starts_with("page/").sum() == 2700
    )
    assert hub.sent < file.stat().st_size / 4


@pytest.mark.slow
def test_a_busy_hub_is_asked_again(hub, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/prose.txt").write_bytes(_BUILTIN_FILE.read_bytes())
    hub.commits, hub.branches = {OLD: tmp_path / "data"}, {"main": OLD}
    study = 'corpus = {source = "lab/tiny", file = "prose.txt", pseudo = 2, real = 2}'
    (tmp_path / "s.toml").write_text(study)
    hub.busy = {"revision": [429], "tree": [503], "resolve": [503, 429]}
    done = hub.run("stimuli", "s.toml", "--output-format", "json")
    assert (done.returncode, hub.busy) == (0, {"revision": [], "tree": [], "resolve": []}), (
        done.stderr
    )
    assert len(json.loads(done.stdout)) == 4 * 9 * 2
    hub.busy = {"resolve": [403]}
    refused = hub.run("stimuli", "s.toml")
    assert refused.returncode == 2 and "cannot be read from the Hub" in refused.stderr


@pytest.mark.slow
def test_checkpoints_are_fetched_and_stay_on_their_stored_commit(hub, qwen, other_qwen, tmp_path):
    hub.commits, hub.branches = {OLD: qwen, NEW: other_qwen}, {"main": OLD, "step2": NEW}
    study = (
        'tasks = ["successor"]\nmodels = [{source = "lab/tiny", revision = ["main", "step2"]}]\n'
    )
    (tmp_path / "s.toml").write_text(study)
    assert "tokens" in hub.run("stimuli", "s.toml", "--model", "lab/tiny").stdout
    assert not list((tmp_path / "hf").rglob("*.safetensors"))
    assert re.search(r"Expect \d+ kB to download", hub.run("extract", "s.toml").stderr)

    hub.branches["main"] = NEW
    (tmp_path / "s.toml").write_text(study + 'numbers = "1..10"')
    assert hub.run("extract", "s.toml").returncode == 0
    warehouse = Warehouse(tmp_path / "warehouse/s")
    assert warehouse.sql("SELECT model, revision FROM models ORDER BY 1").rows() == [
        ("tiny", OLD),
        ("tiny@step2", NEW),
    ]
    for model, source in (("tiny", qwen), ("tiny@step2", other_qwen)):
        rows = warehouse.sql("FROM embeddings WHERE model = ?", [model])
        assert rows.height == 500
        assert plain_errors(source, rows).max() < 1e-4

    missing = hub.run("extract", "s.toml", "--model", "lab/tiny@gone")
    assert missing.returncode == 2 and "at revision gone" in missing.stderr
