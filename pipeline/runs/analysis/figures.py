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
from ....analyses.comparison.lineup import JointFigure, Lineup, compared
from ....analyses.inference.outline import Model, Outline
from ....analyses.report import outputs
from ....analyses.report.fonts import missing_fonts
from ....analyses.report.packing import pack
from ....analyses.report.sentences import tokens_read
from ....analyses.report.study_outputs import study_output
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
        joint = [f for f in figures if isinstance(f, JointFigure) and "claims" in tables]
        figures = [
            f for f in figures if tables.keys() >= set(f.reads) and not isinstance(f, JointFigure)
        ]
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
        self._joint: dict[str, str] = {}  # the key of each figure of the whole study
        for figure in joint if compared(models) else ():
            shown, remarks = figure.cast(models, False)
            if shown:
                reads = [table for table in (*figure.reads, "cautions") if table in tables]
                digests = [self._digest(t, name) for t in reads for name in _family(shown)]
                key = fingerprint([common, figure.name, [*map(asdict, shown)], remarks, digests])
                lineup = partial(self._lineup, outline, shown, reads, remarks)
                steps.append(Step({key: None}, partial(_json_job, study_output, figure, lineup), 1))
                self._joint[figure.name] = key
        errors = worker.complete("Figures", steps)
        if self._bundle in errors:
            raise errors[self._bundle]
        of_models = ((name, key) for (_, name), key in self._rows.items())
        for name, key in [*self._specs.items(), *of_models, *self._joint.items()]:
            if key in errors:
                self.failures.setdefault(f"figure {name}", explain(errors[key]))
        self.figures = [
            (figure, json.loads(self.cache[self._specs[figure.name]]))
            for figure in figures
            if f"figure {figure.name}" not in self.failures
        ] + [
            (figure, self._output(key)["spec"])
            for figure in joint
            if (key := self._joint.get(figure.name)) and key not in errors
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

    def _lineup(
        self, outline: Outline, models: list[Model], reads: list[str], remarks: list[str]
    ) -> Lineup:
        tables = {table: self._slice(table, _family(models)) for table in reads}
        return Lineup(outline, models, tables, remarks=remarks)

    def _output(self, key: str) -> dict[str, Any]:
        return json.loads(self.cache[key])

    def _outputs(self, model: Model | None) -> Iterator[tuple[Figure, Any, str]]:
        """The figures of a model, or of the whole study, each with the key of its output."""
        for figure, spec in self.figures:
            if model is None and figure.name in self._joint:
                yield figure, spec, self._joint[figure.name]
            elif model is not None and figure.name not in self._joint:
                yield figure, spec, self._rows[model.name, figure.name]

    @property
    def bundle(self) -> str:
        return self.cache[self._bundle].decode()

    def save(
        self, con: DuckDBPyConnection, kinds: Sequence[str], save: Save
    ) -> tuple[list[str], str, list[str]]:
        """Save every figure. Gives the report each model's data and the study's; and notices."""
        packed, steps, paths = [], [], {}
        obstacles: dict[str, dict[str, str | None]] = defaultdict(dict)  # by figure and caption
        for model in [*self.models, None]:
            records = {}
            for figure, spec, source in self._outputs(model):
                output = self._output(source)
                records[figure.name] = output["record"]
                obstacles[figure.name] |= output["obstacles"]
                for path, filling in output["saved"].items():
                    text = json.dumps(spec | filling, allow_nan=False).encode()
                    save(f"{path}.vl.json", text)
                    drawn = [hashlib.sha256(text).hexdigest(), self._bundle]
                    keys = {fingerprint([drawn, kind]): kind for kind in kinds}
                    paths |= {f"{path}.{kind}": key for key, kind in keys.items()}
                    job = partial(self._image_job, source, spec, path)
                    steps.append(Step(keys, job, 0.4))
            tokens = {} if model is None else {"tokens": tokens_read(con, model)}
            packed.append(pack({"figures": records, **tokens}))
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
        return packed[:-1], packed[-1], notices

    def _image_job(self, source: str, spec: Any, path: str, kinds: list[str]) -> Job:
        return outputs.images, json.dumps(spec | self._output(source)["saved"][path]), kinds


def _family(models: Sequence[Model]) -> list[str]:
    return sorted({name for model in models for name in (model.name, *model.relatives)})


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
