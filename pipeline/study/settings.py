"""Every study setting, with its type, its default and its checks."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    TypeAdapter,
    ValidationInfo,
    WrapValidator,
    field_validator,
)

from ...analyses.edits.declaration import Needs
from ...analyses.edits.registry import EDITS, with_companions
from ...analyses.settings import Choices
from ...analyses.tracing.names import COMPONENTS, POSITIONS
from ..limits import MAX_SENTENCE_LENGTH
from ..messages import suggest
from ..stimuli.languages import check_language
from ..stimuli.numbers import expand_numbers
from ..stimuli.numerals import STYLES, Format, Formats
from ..stimuli.settings import (
    CorpusSettings,
    QuestionSettings,
    Section,
    Seed,
    SpellingSettings,
    TaskSettings,
    Text,
    as_list,
)
from ..tabular.encoding import check_encoding


def _layers(value: Any) -> Any:
    if value in ("all", "paper"):
        return value
    if isinstance(value, str) and re.fullmatch(r"\s*[0-9]+(\s*,\s*[0-9]+)*\s*", value):
        value = [int(layer) for layer in value.split(",")]
    layers = as_list(value)
    if not layers or not all(type(layer) is int and layer >= 0 for layer in layers):
        raise ValueError(
            f'{value!r} is not "all", "paper" or layer numbers from 0, as in [0, 6, 10] or '
            "--layers 0,6,10."
        )
    return sorted(set(layers))


def _device(value: str) -> str:
    if not re.fullmatch(r"auto|cpu|mps|cuda(:[0-9]+)?", value):
        raise ValueError(f"'{value}' is not auto, cpu, mps, cuda or a card such as cuda:1.")
    return value


def own_formats(spellings: dict[str, SpellingSettings], language: str) -> dict[str, Format]:
    return {
        name: Format(name, name, language, tuple(own.values), own.cyclic)
        for name, own in spellings.items()
    }


def _spelling_names(spellings: dict[str, SpellingSettings]) -> dict[str, SpellingSettings]:
    for name in spellings:
        if name.partition(":")[0] in STYLES:
            raise ValueError(f"'{name}' is a built-in format; give yours another name.")
    return spellings


def _format(name: str, info: ValidationInfo) -> str:
    if "spellings" in info.data:  # or else they have a fault of their own
        language = info.data.get("language", "en")
        Formats([name], language, own_formats(info.data["spellings"], language))
    return name


def _existing(path: str) -> str:
    if not Path(path).exists():
        raise ValueError(f"{path} does not exist. Paths are relative to the study file.")
    return path


def _site(site: str) -> str:
    if not (found := re.fullmatch(r"\s*(mlp|attention)\s*|\s*head\s+([0-9]{1,6})\s*", site)):
        raise ValueError(
            f'there is no site \'{site}\'. Use "mlp", "attention" or one head, as in "head 1", '
            "and choose its blocks with `layers`."
        )
    return found[1] or f"head {int(found[2])}"


def _model_source(source: str) -> str:
    if Path(source).is_absolute() and not Path(source).is_dir():
        raise ValueError(f"{source} is not a folder. Paths are relative to the study file.")
    return source


def _model(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    source, _, revision = value.partition("@")
    if Path(value).is_absolute():  # a folder's name may hold an @ itself
        source, _, revision = value.rpartition("@")
        if Path(value).is_dir() or not (source and Path(source).is_dir()):
            source, revision = value, ""
    return {"source": source, "revision": revision} if revision else {"source": source}


Layers = Annotated[Literal["all", "paper"] | list[int], BeforeValidator(_layers)]
ExistingPath = Annotated[str, AfterValidator(_existing)]


class ModelSettings(Section):
    source: Annotated[Text, AfterValidator(_model_source)]  # a Hub name, or an absolute folder
    name: Text | None = None
    revision: Annotated[list[Text], BeforeValidator(as_list)] = []
    layers: Layers | None = None
    pooling: Literal["mean", "last"] = "mean"
    dtype: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    device: Annotated[str, AfterValidator(_device)] = "auto"
    start_token: bool = False
    site: Annotated[str, AfterValidator(_site)] | None = None
    twin_seed: Annotated[list[Seed], BeforeValidator(as_list)] = []
    trust_remote_code: bool = False
    base: Annotated[Text, AfterValidator(_model_source)] | None = None  # of an adapter
    adapter: bool = True
    step: Annotated[list[Annotated[int, Field(ge=0, lt=2**63)]], BeforeValidator(as_list)] = []
    series: Text | None = None
    chat: bool = False
    system: str | None = None  # an empty one keeps a template from writing its own

    @field_validator("system")
    @classmethod
    def _system(cls, system: str | None, info: ValidationInfo) -> str | None:
        if system is not None and info.data.get("chat") is False:
            raise ValueError("only a chat model has a system prompt; add chat = true.")
        if len(system or "") > MAX_SENTENCE_LENGTH:
            raise ValueError(f"it is past the limit of {MAX_SENTENCE_LENGTH:,} characters.")
        return system


def _edit(name: str) -> str:
    if name not in EDITS:
        raise ValueError(f"there is no edit '{name}'. {suggest(name, EDITS)}")
    return name


class InterventionSettings(Section):
    layers: Layers | None = None
    tasks: Annotated[list[Text], BeforeValidator(as_list)] | None = None
    edits: (
        Annotated[list[Annotated[str, AfterValidator(_edit)]], BeforeValidator(as_list)] | None
    ) = None

    @property
    def needed_edits(self) -> list[str]:
        return with_companions(EDITS if self.edits is None else self.edits)

    @property
    def needed_tasks(self) -> list[str] | None:
        """`tasks`, or no task at all if none of the edits uses one."""
        used = any(Needs.TASK in EDITS[name].needs for name in self.needed_edits)
        return self.tasks if used else []


Names = Annotated[list[Text], BeforeValidator(as_list), Field(min_length=1)]


def _among(kind: str, known: tuple[str, ...]) -> AfterValidator:
    def check(names: list[str]) -> list[str]:
        if unknown := [name for name in names if name not in known]:
            raise ValueError(f"there is no {kind} '{unknown[0]}'. {suggest(unknown[0], known)}")
        return [name for name in known if name in names]

    return AfterValidator(check)


class TraceSettings(Section):
    layers: Layers = "all"
    components: Annotated[Names, _among("component", COMPONENTS)] = list(COMPONENTS)
    positions: Annotated[Names, _among("position", POSITIONS)] | None = None
    pairs: Annotated[int, Field(ge=1)] | None = None  # the most, for a question in a format

    @property
    def sites(self) -> list[tuple[str, str]]:
        """Each a component and a position. Heads are many, so by default they keep to the blank."""
        return [
            (component, position)
            for component in self.components
            for position in self.positions or (["blank"] if component == "head" else POSITIONS)
        ]


class PredictorSettings(Section):
    file: ExistingPath
    tasks: Names | None = None
    formats: Names | None = None


def _predictor(value: Any) -> Any:
    return {"file": value} if isinstance(value, str) else value


def _questions(value: Any, _: Any) -> Any:
    """Checked as the one form that it has, since a union would report the faults of both."""
    kind = list[ExistingPath] if isinstance(value, list) else dict[str, QuestionSettings]
    return TypeAdapter(kind).validate_python(value)


def _switched(value: Any) -> Any:
    return ({} if value else None) if isinstance(value, bool) else value


class StudySettings(Section, Choices):
    name: Text = "study"
    numbers: Annotated[list[str], BeforeValidator(expand_numbers)] = expand_numbers("1..9")
    language: Annotated[str, AfterValidator(check_language)] = "en"
    spellings: Annotated[dict[str, SpellingSettings], AfterValidator(_spelling_names)] = {}
    formats: Annotated[
        list[Annotated[str, AfterValidator(_format)]],
        BeforeValidator(as_list),
        Field(min_length=1, validate_default=True),
    ] = ["digit", "word"]
    tasks: dict[str, TaskSettings] = {}
    corpus: CorpusSettings | None = None
    stimuli: Annotated[list[ExistingPath], BeforeValidator(as_list)] = []
    encoding: Annotated[str, AfterValidator(check_encoding)] | None = None
    # Templates by name, or the paths of tables.
    questions: Annotated[dict[str, QuestionSettings] | list[str], WrapValidator(_questions)] = {}
    interventions: InterventionSettings = InterventionSettings()
    trace: Annotated[TraceSettings | None, BeforeValidator(_switched)] = None
    models: Annotated[
        list[Annotated[ModelSettings, BeforeValidator(_model)]], BeforeValidator(as_list)
    ] = []
    layers: Layers = "all"
    predictors: dict[str, Annotated[PredictorSettings, BeforeValidator(_predictor)]] = {}
    metrics: Annotated[list[ExistingPath], BeforeValidator(as_list)] = []  # Python files
