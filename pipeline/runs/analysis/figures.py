"""The saved figures and the report: steps for a figure's rows, and for each image."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict
from functools import cache, partial
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from typing import Any

import polars as pl
from duckdb import DuckDBPyConnection

from ....analyses.charts.figure import Figure, Subject
from ....analyses.inference.outline import Model, Outline
from ....analyses.report import outputs
from ....analyses.report.fonts import missing_fonts
from ....analyses.report.packing import pack
from ....analyses.report.sentences import tokens_read
from ...messages import explain
from ...store.files import checksum, fingerprint
from ..executor import Job
from .steps import Step, Worker

Save = Callable[[str, bytes], None]  # takes a path within the output folder


@cache
def drawing_code() -> str:
    """Figures have no version to raise: any change of the source or its libraries may show."""
    folders = [Path(str(files(f"numgeom.{name}"))) for name in ("analyses", "sql")]
    source = [p for folder in folders for p in folder.rglob("*.*") if p.suffix != ".pyc"]
    libraries = [version(name) for name in ("altair", "polars", "vl-convert-python")]
    return fingerprint([sorted(map(checksum, source)), libraries])


class Gallery:
    """The figures of an analysis. One that fails is left out, with its reason in `failures`."""

    def __init__(
        self,
        worker: Worker,
        outline: Outline,
        models: Sequence[Model],
        figures: Sequence[Figure],
        tables: Mapping[str, pl.DataFrame],
    ) -> None:
        self.cache, self.models, self.failures = worker.cache, models, {}
        self._worker, self._tables = worker, tables
        self._by_model = cache(lambda name: tables[name].partition_by("model", as_dict=True))
        self._digest = cache(lambda name, model: _digest(self._slice(name, [model])))
        common = fingerprint([drawing_code(), asdict(outline)])
        figures = [figure for figure in figures if tables.keys() >= set(figure.reads)]
        self._bundle = fingerprint(["bundle", version("vl-convert-python")])
        self._specs = {f.name: fingerprint([common, f.name]) for f in figures}
        self._rows = {
            (m.name, f.name): self._rows_key(common, m, f) for m in models for f in figures
        }
        steps = [Step({self._bundle: None}, lambda _: (_bundle,), 4)]
        for figure in figures:
            job = partial(_json_job, outputs.empty_spec, figure, lambda: outline)
            steps.append(Step({self._specs[figure.name]: None}, job, 0.3))
            for model in models:
                subject = partial(self._subject, outline, model, figure)
                job = partial(_json_job, outputs.figure_output, figure, subject)
                steps.append(Step({self._rows[model.name, figure.name]: None}, job, 0.1))
        errors = worker.complete("Figures", steps)
        if self._bundle in errors:
            raise errors[self._bundle]
        for name, key in [*self._specs.items(), *((f, key) for (_, f), key in self._rows.items())]:
            if key in errors:
                self.failures.setdefault(f"figure {name}", explain(errors[key]))
        self.figures = [
            (figure, json.loads(self.cache[self._specs[figure.name]]))
            for figure in figures
            if f"figure {figure.name}" not in self.failures
        ]

    def _slice(self, table: str, models: Sequence[str]) -> pl.DataFrame:
        empty, parts = self._tables[table].clear(), self._by_model(table)
        return pl.concat([parts.get((model,), empty) for model in sorted(models)])

    def _rows_key(self, common: str, model: Model, figure: Figure) -> str:
        names = [model.name, *model.relatives]
        digests = [
            self._digest(table, name) for table in (*figure.reads, "cautions") for name in names
        ]
        return fingerprint([common, figure.name, asdict(model), digests])

    def _subject(self, outline: Outline, model: Model, figure: Figure) -> Subject:
        tables = {
            t: self._slice(t, [model.name, *model.relatives]) for t in (*figure.reads, "cautions")
        }
        return Subject(outline, model, model.layers or [model.layer], tables)

    def _outputs(self, model: Model) -> Iterator[tuple[Figure, Any, dict[str, Any]]]:
        for figure, spec in self.figures:
            yield figure, spec, json.loads(self.cache[self._rows[model.name, figure.name]])

    @property
    def bundle(self) -> str:
        return self.cache[self._bundle].decode()

    def save(
        self, con: DuckDBPyConnection, kinds: Sequence[str], save: Save
    ) -> tuple[list[str], list[str]]:
        """Save every figure. Gives each model's data for the report, and notices."""
        packed, steps, paths = [], [], {}
        obstacles: dict[str, dict[str, str | None]] = defaultdict(dict)  # by figure and caption
        for model in self.models:
            records = {}
            for figure, spec, output in self._outputs(model):
                records[figure.name] = output["record"]
                obstacles[figure.name] |= output["obstacles"]
                for path, filling in output["saved"].items():
                    text = json.dumps(spec | filling, allow_nan=False).encode()
                    save(f"{path}.vl.json", text)
                    drawn = [hashlib.sha256(text).hexdigest(), self._bundle]
                    keys = {fingerprint([drawn, kind]): kind for kind in kinds}
                    paths |= {f"{path}.{kind}": key for key, kind in keys.items()}
                    job = partial(self._image_job, model, figure, spec, path)
                    steps.append(Step(keys, job, 0.4))
            packed.append(pack({"figures": records, "tokens": tokens_read(con, model)}))
        errors = self._worker.complete("Images", steps)
        for path, key in paths.items():
            if key in errors:
                self.failures[path] = explain(errors[key])
            else:
                save(path, self.cache[key])
        notices = outputs.not_drawn(obstacles)
        if set(kinds) - {"svg"}:
            svgs = (key for path, key in paths.items() if path.endswith(".svg"))
            notices += missing_fonts(self.cache[key] for key in svgs if key not in errors)
        return packed, notices

    def _image_job(
        self, model: Model, figure: Figure, spec: Any, path: str, kinds: list[str]
    ) -> Job:
        filling = json.loads(self.cache[self._rows[model.name, figure.name]])["saved"][path]
        return outputs.images, json.dumps(spec | filling), kinds


def _digest(rows: pl.DataFrame) -> str:
    return hashlib.sha256(
        str(rows.schema).encode() + rows.hash_rows().to_numpy().tobytes()
    ).hexdigest()


def _json_job(
    function: Callable[..., Any], figure: Figure, argument: Callable[[], Any], _: list
) -> Job:
    return _as_json, function, figure, argument()


def _as_json(function: Callable[..., Any], *arguments: Any) -> list[bytes]:
    return [json.dumps(function(*arguments), allow_nan=False).encode()]


def _bundle() -> list[bytes]:
    return [outputs.vega_bundle().encode()]
