"""Rendering a task's templates for each number and format."""

import math
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

from jinja2 import StrictUndefined, Template, TemplateError, Undefined, meta, pass_context
from jinja2.runtime import Context
from jinja2.sandbox import SandboxedEnvironment

from ..limits import MAX_MAGNITUDE, MAX_SENTENCE_LENGTH
from ..messages import counted, notice, refuse_if_any, series, suggest
from ..tabular.numbers import parse_number
from .marks import unmark
from .numerals import Format, UnwritableError
from .schema import Stimulus
from .targets import check_target, check_whole

if TYPE_CHECKING:
    from .settings import TaskSettings


def plural(number: Any, one: str, many: str | None = None) -> str:
    return one if abs(number) == 1 else many or one + "s"


@lru_cache(maxsize=4096)
def is_prime(number: Any) -> bool:
    if number < 2 or number != int(number):
        return False
    return all(number % divisor for divisor in range(2, math.isqrt(int(number)) + 1))


def _exact(value: Any) -> Any:
    """Floats become the decimals they were written as, and whole numbers plain integers."""
    if isinstance(value, float):
        value = Fraction(repr(value))
    return int(value) if isinstance(value, Fraction) and value.denominator == 1 else value


@pass_context
def _write_numbers(context: Context, value: Any) -> Any:
    if isinstance(value, bool) or not isinstance(value, int | float | Fraction):
        return value
    return context["_format"].write(Fraction(_exact(value)), context["_as_fraction"])


class _Sandbox(SandboxedEnvironment):
    """Exact arithmetic, so that 0.1 + 0.2 is written 0.3, and nothing of boundless size."""

    intercepted_binops = frozenset(["+", "-", "*", "/", "//", "%", "**"])

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if operator in ("*", "**") and not all(
            isinstance(side, int | float | Fraction) for side in (left, right)
        ):
            raise TypeError(f"{operator} takes numbers")
        left, right = _exact(left), _exact(right)
        if operator == "**" and (abs(right) > 64 or abs(left) >= MAX_MAGNITUDE):
            raise UnwritableError
        if operator in ("/", "**"):
            left = Fraction(left)
        return _exact(super().call_binop(context, operator, left, right))


_SANDBOX = _Sandbox(undefined=StrictUndefined, finalize=_write_numbers)
_SANDBOX.globals = {"plural": plural}
_SANDBOX.tests["prime"] = is_prime


@cache
def compile_template(source: str) -> Template:
    """Raises ValueError for a template that cannot work for any number."""
    try:
        tree = _SANDBOX.parse(source)
        unknown = sorted(meta.find_undeclared_variables(tree) - {"n"})
        if unknown:
            raise ValueError(f"'{unknown[0]}' is unknown. {suggest(unknown[0], ['n', 'plural'])}")
        return _SANDBOX.from_string(tree)
    except TemplateError as error:
        raise ValueError(f"{error.message or error}") from None


@cache
def compile_expression(source: str, *variables: str) -> Callable[..., Any]:
    """Raises ValueError for an expression that cannot work for any number."""
    try:
        expression = _SANDBOX.compile_expression(source, undefined_to_none=False)
        used = meta.find_undeclared_variables(_SANDBOX.parse(f"{{{{ {source} }}}}"))
    except TemplateError as error:
        raise ValueError(f"{error.message or error}; write it bare, as in n + 1.") from None
    if unknown := sorted(used - set(variables)):
        raise ValueError(f"'{unknown[0]}' is unknown. Use {series(variables)}, and quote a text.")
    return expression


def evaluate(source: str, **variables: Any) -> Any:
    try:
        value = compile_expression(source, *variables)({k: _exact(v) for k, v in variables.items()})
    except UnwritableError:
        raise ValueError(f"`{source}` gives too large a number") from None
    if isinstance(value, Undefined):
        raise ValueError(f"`{source}` gives no value")
    return _exact(value)


def holds(condition: str | None, **variables: Any) -> bool:
    return condition is None or bool(evaluate(condition, **variables))


def condition_template(where: str) -> str:
    return f"{{% if {where} %}}yes{{% endif %}}"


def render_tasks(
    tasks: Mapping[str, "TaskSettings"], numbers: Sequence[str], formats: Sequence[Format]
) -> list[Stimulus]:
    stimuli, faults = render_sentences(tasks, numbers, formats, "tasks")
    refuse_if_any("Some templates do not give a usable sentence:", faults)
    return stimuli


def render_sentences(
    tasks: Mapping[str, "TaskSettings"],
    numbers: Sequence[str],
    formats: Sequence[Format],
    section: str,
) -> tuple[list[Stimulus], list[str]]:
    """The sentences of a section of the study, and its faults."""
    stimuli: list[Stimulus] = []
    faults: dict[str, str] = {}  # the first of each template
    left_out: dict[str, list[tuple[str, str]]] = defaultdict(list)  # reason -> (task, number)
    for name, task in tasks.items():
        for format in formats:
            for number in numbers:
                for item in range(len(task.templates)):
                    try:
                        stimulus = _render(name, task, item, format, number)
                    except UnwritableError:
                        reason = f"format {format.name} cannot write a number in them"
                        left_out[reason].append((name, number))
                    except (TemplateError, ValueError, TypeError, ArithmeticError) as error:
                        place = f"{section}.{name}.templates[{item}]"
                        faults.setdefault(place, f"{place}, for n = {number}: {error}")
                    else:
                        if stimulus is None:
                            left_out[f"`{task.where}` does not hold"].append((name, number))
                        else:
                            stimuli.append(stimulus)
    for reason, places in () if faults else left_out.items():
        names, values = (dict.fromkeys(column) for column in zip(*places, strict=True))
        notice(
            f"Left out {counted(len(places), 'sentence')} because {reason} "
            f"({section} {series(names)}; n = {series(values)})."
        )
    return stimuli, list(faults.values())


def _render(
    name: str, task: "TaskSettings", item: int, format: Format, number: str
) -> Stimulus | None:
    value = parse_number(number)
    assert value is not None  # the study has checked it
    variables = {"n": _exact(value), "_format": format, "_as_fraction": "/" in number}
    if task.where and not compile_template(condition_template(task.where)).render(variables):
        return None
    marked = compile_template(task.templates[item]).render(variables)
    marked = unicodedata.normalize("NFC", marked.strip())  # as a table would give it
    if len(marked) > MAX_SENTENCE_LENGTH:
        raise ValueError(f"the sentence is longer than {MAX_SENTENCE_LENGTH:,} characters")
    try:
        text, span = unmark(marked)
        if span is None:
            raise ValueError("has no target; put it in square brackets, as in [{{ n }}]")
        check_whole(text, span)
        # A template may inflect its target, but not mark another number.
        if text[slice(*span)] != format.write(value, "/" in number):
            check_target(text, span, value, format.language)
    except ValueError as error:
        raise ValueError(f"{marked!r} {error}") from None
    # A label names a class of numbers, and so is the same in every format.
    digits = {**variables, "_format": Format("digit", "digit", format.language)}
    label = compile_template(task.label).render(digits).strip() if task.label else None
    return Stimulus(
        name,
        task.category,
        format.name,
        float(value),
        item,
        label or None,
        text,
        *span,
        task.source,
    )
