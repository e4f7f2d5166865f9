"""The folders import each other in one direction."""

import ast
from importlib.util import resolve_name
from pathlib import Path

ROOT = Path(__file__).parents[1]
# A part may import only those before it. `*` stands for a package's other modules.
ORDER = [
    "sql",
    "analyses.settings",
    "analyses.discovery",
    "analyses.measures",
    "analyses.inference",
    "analyses.charts",
    "analyses.edits",
    "analyses.declaration",
    "analyses.own",
    "analyses.metrics",
    "analyses.claims",
    "analyses.causal",
    "analyses.behaviour",
    "analyses.comparison",
    "analyses.tracing",
    "analyses.*",
    "analyses.report",
    "pipeline.*",
    "pipeline.tabular",
    "pipeline.stimuli",
    "pipeline.study",
    "pipeline.store",
    "pipeline.models",
    "pipeline.forward",
    "pipeline.tracing",
    "pipeline.runs",
    "pipeline.sharing",
    "pipeline.cli",
    "pipeline.__init__",
]


def part_of(module):
    top, second, *_ = [*module.split("."), "__init__"]
    return next(name for name in (f"{top}.{second}", f"{top}.*", top) if name in ORDER)


def imports():
    """Each module of the source, and each name that it imports anywhere."""
    for package in ("sql", "analyses", "pipeline"):
        for path in (ROOT / package).rglob("*.py"):
            module = ".".join(path.relative_to(ROOT).with_suffix("").parts)
            for node in ast.walk(ast.parse(path.read_text("utf-8"))):
                if isinstance(node, ast.Import):
                    yield from ((module, alias.name) for alias in node.names)
                elif isinstance(node, ast.ImportFrom):
                    name = "." * node.level + (node.module or "")
                    base = resolve_name(name, f"numgeom.{module}".rpartition(".")[0])
                    yield from ((module, f"{base}.{alias.name}") for alias in node.names)


def test_every_folder_has_its_place():
    folders = {
        ".".join(path.parent.relative_to(ROOT).parts)
        for path in [*ROOT.glob("pipeline/*/*.py"), *ROOT.glob("analyses/*/*.py")]
    }
    assert folders <= set(ORDER)


def test_imports_run_one_way():
    own = [(a, b.removeprefix("numgeom.")) for a, b in imports() if b.startswith("numgeom.")]
    assert len(own) > 100
    assert [(a, b) for a, b in own if ORDER.index(part_of(b)) > ORDER.index(part_of(a))] == []


def test_only_the_pipeline_imports_torch():
    users = {module.split(".")[0] for module, name in imports() if name.split(".")[0] == "torch"}
    assert users == {"pipeline"}
