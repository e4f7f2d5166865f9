"""The sections of a study that give sentences, and what all sections share."""

from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from ..limits import MAX_FRAMES_PER_NUMBER
from .templates import compile_template, condition_template

BUILTIN_CORPUS = "builtin"


def as_list(value: Any) -> Any:
    return list(value) if isinstance(value, list | tuple) else [value]


def _template(source: str) -> str:
    compile_template(source)
    return source


def _condition(source: str) -> str:
    compile_template(condition_template(source))
    return source


Text = Annotated[str, Field(min_length=1)]
TemplateText = Annotated[str, AfterValidator(_template)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
FrameCount = Annotated[int, Field(ge=0, le=MAX_FRAMES_PER_NUMBER)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)


class TaskSettings(Section):
    templates: Annotated[list[TemplateText], BeforeValidator(as_list), Field(min_length=1)]
    category: Text | None = None
    label: TemplateText | None = None
    where: Annotated[str, AfterValidator(_condition)] | None = None
    source: Text | None = None


class CorpusSettings(Section):
    source: Text = BUILTIN_CORPUS  # or an absolute file, or a Hub dataset when `file` is given
    file: Text | None = None
    revision: Text | None = None
    text_column: Text | None = None
    licence: Text | None = None
    pseudo: FrameCount = 100
    real: FrameCount = 50
    seed: Seed = 0
