"""The wheel, an install from git, and the Makefile."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGES = ("pipeline", "sql", "analyses")

pytestmark = pytest.mark.slow


def run(*command, cwd, **environment):
    done = subprocess.run(
        command, cwd=cwd, env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """The source as a git repository of its own, so that building leaves the checkout clean."""
    folder = tmp_path_factory.mktemp("source")
    for name in PACKAGES:
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "constraints.txt", "README.md", "LICENSE", "Makefile"):
        shutil.copy(ROOT / name, folder)
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.org")
    for arguments in (["init"], ["add", "."], [*identity, "commit", "-m", "Source"]):
        run("git", *arguments, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def wheel(source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--outdir", folder, cwd=source)  # by way of the sdist
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_every_file_under_one_name(wheel, source):
    expected = {f"numgeom/{path}" for path in run("git", "ls-files", *PACKAGES, cwd=source).split()}
    assert {
        name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info" not in name
    } == expected


def install(what, site):
    options = "--no-deps", "--no-compile", "--target", site
    run(sys.executable, "-m", "pip", "install", *options, what, cwd=site.parent)
    files = (path for path in site.rglob("*") if path.is_file())
    return {
        path.relative_to(site): path.read_bytes()
        for path in files
        if path.name not in ("RECORD", "direct_url.json")  # these say where it came from
    }


def test_git_installs_what_the_wheel_does_and_it_runs_from_an_empty_folder(
    wheel, source, qwen, tmp_path
):
    site, home = tmp_path / "site", tmp_path / "home"
    home.mkdir()
    assert install(f"git+{source.as_uri()}", site) == install(wheel, tmp_path / "from-wheel")
    # -S keeps the checkout's editable install out; the libraries come by their folder.
    path = os.pathsep.join([str(site), str(Path(pytest.__file__).parents[1])])
    for arguments in (
        ["extract", "--model", qwen, "--layers", "paper"],
        ["analyze"],
        ["export", "out"],
    ):
        run(sys.executable, "-S", site / "bin" / "numgeom", *arguments, cwd=home, PYTHONPATH=path)
    assert (home / "out" / "report.html").is_file()


def test_make_gives_both_targets_one_warehouse(source, qwen, tmp_path):
    home = shutil.copytree(source, tmp_path / "clone")
    (home / "it's mine.csv").write_text("task,number,text\nt,1,a [1]\nt,2,a [2]\nt,3,a [3]\n")
    (home / ".venv").mkdir()
    (home / ".venv" / "bin").symlink_to(Path(sys.executable).parent)
    (home / ".venv" / "lib").symlink_to(Path(sys.prefix) / "lib")
    shutil.copy(Path(sys.prefix) / "pyvenv.cfg", home / ".venv")
    (home / ".venv" / ".base").touch()
    run("make", "extract", "analyze", f"MODEL={qwen}", "STIMULI=it's mine.csv", cwd=home)
    assert [path.parent.name for path in home.glob("warehouse/*/report.html")] == ["it's mine"]
    assert "make bench" in run("make", "help", cwd=home)
