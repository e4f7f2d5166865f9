"""The saved figures, and their data for the report: a step for each figure."""

import hashlib
import json
from base64 import b64decode, b64encode
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict
from functools import cache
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
from ..executor import Arguments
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
    """The figures of an analysis. One that fails is left out, with its reason in `failures`.

    The cache holds one *output* for each figure and model: its specification, its rows for the
    report, and its images.
    """

    def __init__(
        self,
        worker: Worker,
        outline: Outline,
        models: Sequence[Model],
        figures: Sequence[Figure],
        tables: Mapping[str, pl.DataFrame],
        kinds: Sequence[str],
    ) -> None:
        self._cache, self._models, self._tables, self._kinds = worker.cache, models, tables, kinds
        self._outline, self._common = outline, fingerprint([drawing_code(), asdict(outline), kinds])
        self._by_model = cache(lambda name: tables[name].partition_by("model", as_dict=True))
        self._digest = cache(lambda name, model: _digest(self._slice(name, [model])))
        self._keys: dict[tuple[str, str | None], str] = {}  # by figure and model; None for several
        self._bundle = fingerprint(["bundle", version("vl-convert-python")])
        steps = [Step({self._bundle: None}, lambda _: (_bundle,), 2)]
        for figure in figures:
            if not isinstance(figure, JointFigure) and tables.keys() >= set(figure.reads):
                steps.append(self._step_of_each_model(figure))
            elif isinstance(figure, JointFigure) and "claims" in tables and compared(models):
                steps += self._steps_of_several(figure)
        errors = worker.complete("Figures", steps)
        if self._bundle in errors:
            raise errors[self._bundle]
        self.failures = {
            f"figure {name}": explain(errors[key])
            for (name, _), key in self._keys.items()
            if key in errors
        }
        keys = {name: key for (name, _), key in self._keys.items()}
        self.figures = [
            (figure, json.loads(self._cache[keys[figure.name]])["spec"])
            for figure in sorted(figures, key=lambda figure: isinstance(figure, JointFigure))
            if figure.name in keys and f"figure {figure.name}" not in self.failures
        ]

    def _step_of_each_model(self, figure: Figure) -> Step:
        def subject(model: Model) -> Subject:
            layers = model.layers or [model.layer]
            return Subject(self._outline, model, layers, self._read(figure, [model]))

        def job(models: list[Model]) -> Arguments:
            return _draw_each, figure, list(map(subject, models)), self._kinds

        parts = {self._key(figure, model.name, [model]): model for model in self._models}
        return Step(parts, job, 0.3 * len(parts))

    def _steps_of_several(self, figure: JointFigure) -> Iterator[Step]:
        shown, remarks = figure.cast(self._models, False)

        def job(_: list[None]) -> Arguments:
            lineup = Lineup(self._outline, shown, self._read(figure, shown), remarks=remarks)
            return _draw_several, figure, lineup, self._kinds

        if shown:
            yield Step({self._key(figure, None, shown, remarks): None}, job, 1)

    def _key(self, figure: Figure, whose: str | None, models: list[Model], *more: Any) -> str:
        digests = [self._digest(t, name) for t in self._reads(figure) for name in _family(models)]
        key = fingerprint([self._common, figure.name, [*map(asdict, models)], digests, more])
        return self._keys.setdefault((figure.name, whose), key)

    def _reads(self, figure: Figure) -> list[str]:
        return [table for table in (*figure.reads, "cautions") if table in self._tables]

    def _read(self, figure: Figure, models: list[Model]) -> dict[str, pl.DataFrame]:
        return {table: self._slice(table, _family(models)) for table in self._reads(figure)}

    def _slice(self, table: str, models: Sequence[str]) -> pl.DataFrame:
        empty, parts = self._tables[table].clear(), self._by_model(table)
        return pl.concat([parts.get((model,), empty) for model in models])

    @property
    def bundle(self) -> str:
        return self._cache[self._bundle].decode()

    def save(self, con: DuckDBPyConnection, save: Save) -> tuple[list[str], str, list[str]]:
        """Save every figure. Gives the report each model's data and the study's; and notices."""
        packed, svgs = [], []
        obstacles: dict[str, dict[str, str | None]] = defaultdict(dict)  # by figure and caption
        for model in [*self._models, None]:
            records = {}
            for figure, _ in self.figures:
                if key := self._keys.get((figure.name, model and model.name)):
                    output = json.loads(self._cache[key])
                    records[figure.name] = output["record"]
                    obstacles[figure.name] |= output["obstacles"]
                    for path, content in output["files"].items():
                        save(path, b64decode(content))
                        if path.endswith(".svg") and len(self._kinds) > 1:
                            svgs.append(b64decode(content))
            tokens = {} if model is None else {"tokens": tokens_read(con, model)}
            packed.append(pack({"figures": records, **tokens}))
        notices = outputs.not_drawn(obstacles) + (missing_fonts(svgs) if svgs else [])
        return packed[:-1], packed[-1], notices


def _family(models: Sequence[Model]) -> list[str]:
    return sorted({name for model in models for name in (model.name, *model.relatives)})


def _digest(rows: pl.DataFrame) -> str:
    return hashlib.sha256(
        str(rows.schema).encode() + rows.hash_rows().to_numpy().tobytes()
    ).hexdigest()


def _draw_each(figure: Figure, subjects: list[Subject], kinds: Sequence[str]) -> list[bytes]:
    spec = {"spec": outputs.empty_spec(figure, subjects[0].outline)}
    return [_with_files(spec | outputs.figure_output(figure, one), kinds) for one in subjects]


def _draw_several(figure: JointFigure, lineup: Lineup, kinds: Sequence[str]) -> list[bytes]:
    return [_with_files(study_output(figure, lineup), kinds)]


def _with_files(output: dict[str, Any], kinds: Sequence[str]) -> bytes:
    contents = {}
    for path, filling in output.pop("saved").items():
        spec = json.dumps(output["spec"] | filling, allow_nan=False)
        contents[f"{path}.vl.json"] = spec.encode()
        contents |= zip([f"{path}.{k}" for k in kinds], outputs.images(spec, kinds), strict=True)
    output["files"] = {path: b64encode(content).decode() for path, content in contents.items()}
    return json.dumps(output, allow_nan=False).encode()


def _bundle() -> list[bytes]:
    return [outputs.vega_bundle().encode()]
