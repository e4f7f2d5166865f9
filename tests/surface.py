"""The public surface of the installed numgeom, as plain data.

At a release, `python -m tests.surface > tests/data/surface-<version>.json` records its promise.
"""

import inspect
import json
import shutil
import sys
import tempfile
import typing
from pathlib import Path

import typer
from pydantic import BaseModel

from numgeom import analyses, pipeline
from numgeom.pipeline.cli import app

DATA = Path(__file__).parent / "data"


def commands():
    """Command -> its arguments in order, and its options by flag."""

    def facts(parameter):
        kind = parameter.type_descriptor.annotation
        return {
            "required": parameter.required,
            "repeats": parameter.multiple,
            "default": parameter.default if isinstance(parameter.default, str | int) else None,
            "choices": list(typing.get_args(kind)) * (typing.get_origin(kind) is typing.Literal),
        }

    return {
        name: {
            "arguments": [facts(p) for p in command.params if p.param_type_name == "argument"],
            "options": {
                flag: facts(p)
                for p in command.params
                if p.param_type_name == "option"
                for flag in p.opts
            },
        }
        for name, command in typer.main.get_command(app).commands.items()
    }


def settings(section=None, prefix=""):
    """Each study setting, such as `models.pooling`, and its default."""
    section = section or type(pipeline.Study()._settings)
    found = {}
    for name, field in section.model_fields.items():
        default = "required" if field.is_required() else field.get_default()
        found[prefix + name] = default.model_dump() if isinstance(default, BaseModel) else default
        for inner in _sections(field.annotation):
            found |= settings(inner, f"{prefix}{name}.")
    return found


def _sections(annotation):
    if inspect.isclass(annotation) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in typing.get_args(annotation):
        yield from _sections(argument)


def python_names():
    """Each public function, class and method, and its parameters: [name, kind, default]."""
    found = {}
    for package in (pipeline, analyses):
        for name in package.__all__:
            value, path = getattr(package, name), f"{package.__name__}.{name}"
            found[path] = _parameters(value)
            for member in vars(value) if inspect.isclass(value) else ():
                if not member.startswith("_"):
                    found[f"{path}.{member}"] = _parameters(getattr(value, member))
    return found


def _parameters(value):
    if not callable(value) or (inspect.isclass(value) and issubclass(value, Exception)):
        return []
    return [
        [p.name, p.kind.name, "required" if p.default is p.empty else repr(p.default)]
        for p in inspect.signature(value).parameters.values()
    ]


def views(folder):
    """Each view of an analysed warehouse, and its columns: [name, type]."""
    pipeline.analyze(warehouse=shutil.copytree(DATA / "format-3", folder))
    with pipeline.Warehouse(folder).connect() as con:
        names = [name for (name,) in con.sql("SHOW TABLES").fetchall()]
        return {
            name: [list(row[:2]) for row in con.sql(f'DESCRIBE "{name}"').fetchall()]
            for name in names
        }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        parts = {
            "commands": commands(),
            "settings": settings(),
            "python": python_names(),
            "views": views(Path(scratch, "warehouse")),
            "charts": analyses.chart_titles(),
        }
    lines = [
        f'"{part}": {{\n'
        + ",\n".join(f" {json.dumps(key)}: {json.dumps(value)}" for key, value in entries.items())
        for part, entries in parts.items()
    ]
    sys.stdout.write("{" + "\n},\n".join(lines) + "\n}}\n")
