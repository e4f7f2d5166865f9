"""The terms of the report and the manual, with one word for each thing."""

import tomllib
from pathlib import Path

# Topic -> term -> what it means.
GLOSSARY: dict[str, dict[str, str]] = tomllib.loads(
    Path(__file__).with_suffix(".toml").read_text(encoding="utf-8")
)


def names_of(kind: str) -> dict[str, str]:
    """What each stored name of a claim, a code or an edit means."""
    return {name.strip("`"): meaning for name, meaning in GLOSSARY[f"Names of {kind}s"].items()}
