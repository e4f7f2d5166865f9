"""What `pip install .` may take, against what the tests run on."""

import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = [text for texts in PROJECT["optional-dependencies"].values() for text in texts]
REQUIRED = [Requirement(text) for text in PROJECT["dependencies"] + EXTRAS]
PINS = (line.partition("==") for line in (ROOT / "constraints.txt").read_text().splitlines())
TESTED = {canonicalize_name(name): Version(version) for name, _, version in PINS if version}


def test_each_range_holds_the_tested_version():
    assert [r for r in REQUIRED if TESTED[canonicalize_name(r.name)] not in r.specifier] == []


@pytest.mark.parametrize("name", ["huggingface-hub", "peft", "tokenizers", "torch", "transformers"])
def test_a_library_whose_internals_are_used_stays_at_the_tested_minor_release(name):
    tested = TESTED[name]
    others = [f"{tested.major}.{tested.minor - 1}.99", f"{tested.major}.{tested.minor + 1}"]
    ranges = [r.specifier for r in REQUIRED if canonicalize_name(r.name) == name]
    assert ranges and not any(other in allowed for allowed in ranges for other in others)
