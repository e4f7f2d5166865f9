"""Users' templates and expressions: Jinja with exact arithmetic, and a few functions."""

import random
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from fractions import Fraction
from functools import cache, wraps
from typing import Any, NamedTuple

from jinja2 import StrictUndefined, Template, TemplateError, Undefined, meta, nodes, pass_context
from jinja2.parser import Parser
from jinja2.runtime import Context
from jinja2.visitor import NodeTransformer

from ..limits import MAX_DIGITS, MAX_MAGNITUDE, MAX_SENTENCE_LENGTH, MAX_TEMPLATE_PARTS
from ..messages import suggest
from .caps import ALLOWANCE, Allowance, CappedSandbox, Counting, LimitError, steps_of
from .unwritable import PAST_MAGNITUDE, TooLargeError, UnwritableError

Number = int | Fraction
Writer = Callable[[Fraction, str | None], str]  # a number, in the named format or the current one

_WRITER, _CHANCES = "the writer", "the chances"  # keys in the context that no template can name
_EXACT = "made exact"  # a filter that no template can name
_STEPS_TO_WRITE = 20
_WITNESSES = (2, 3, 5, 7, 11, 13, 17, 19, 23)  # Miller-Rabin is exact with these below 3e18


def plural(number: Any, one: str, many: str | None = None) -> str:
    return one if abs(number) == 1 else many or one + "s"


@pass_context
def spell(context: Context, number: Any, format: str) -> str:
    if not _is_number(number):
        raise TypeError("spell takes a number and a format, as in spell(n, 'word')")
    return _write(context, number, str(format))


def _write(context: Context, number: Any, format: str | None) -> str:
    context[ALLOWANCE].spend(_STEPS_TO_WRITE)
    return context[_WRITER](Fraction(exact(number)), format)


@pass_context
def _is_prime(context: Context, number: Any) -> bool:
    if number < 2 or number != int(number):
        return False
    if (n := int(number)) >= MAX_MAGNITUDE:
        raise TooLargeError(PAST_MAGNITUDE)
    if any(n % witness == 0 for witness in _WITNESSES):
        return n in _WITNESSES
    context[ALLOWANCE].spend(n.bit_length())
    twos = ((n - 1) & (1 - n)).bit_length() - 1
    odd = (n - 1) >> twos
    return all(
        (x := pow(witness, odd, n)) == 1 or any(pow(x, 2**k, n) == n - 1 for k in range(twos))
        for witness in _WITNESSES
    )


@pass_context
def _random(context: Context, choices: Sequence[Any]) -> Any:
    """Jinja's own would give other sentences on every run, and in every format."""
    if not len(choices):
        return _SANDBOX.undefined("`random` has nothing to choose from")
    return choices[int(next(context[_CHANCES]) * len(choices))]


def _chances(source: str, variables: Mapping[str, Any]) -> Iterator[float]:
    # Part of the stored format, as the sentences are. Only random() is the same in every Python.
    seed = [source, *sorted(f"{name}={value}" for name, value in variables.items())]
    yield from iter(random.Random("\n".join(seed)).random, 1.0)


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | Fraction) and not isinstance(value, bool)


def _of_numbers(test: Callable[..., bool]) -> Callable[..., bool]:
    """Jinja's own would take the % of a text, and format it."""

    @wraps(test)
    def checked(value: Any, *arguments: Any, **keywords: Any) -> bool:
        if isinstance(value, str | bytes):
            raise TypeError(f"{value[:20]!r} is a text, and has no divisors")
        return test(value, *arguments, **keywords)

    return checked


def exact(value: Any) -> Any:
    """Floats become the decimals they were written as, and whole numbers plain integers."""
    if type(value) is int:
        return value
    if isinstance(value, complex):
        raise ArithmeticError("a negative number has no such power")
    if isinstance(value, float):
        value = Fraction(repr(value))
    return int(value) if isinstance(value, Fraction) and value.denominator == 1 else value


def _exact_side(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(exact(entry) for entry in value)
    return exact(value)


@pass_context
def _write_numbers(context: Context, value: Any) -> Any:
    return _write(context, value, None) if _is_number(value) else value


class _Sandbox(CappedSandbox):
    intercepted_binops = frozenset(["+", "-", "*", "/", "//", "%", "**"])

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        left, right = exact(left), exact(right)
        if operator in ("*", "**") and not all(isinstance(x, Number) for x in (left, right)):
            raise TypeError(f"{operator} takes numbers")
        if operator == "**" and (abs(right) > 64 or abs(left) >= MAX_MAGNITUDE):
            raise TooLargeError(f"{PAST_MAGNITUDE}, or an exponent past 64")
        if operator in ("/", "**"):
            left = Fraction(left)
        return exact(super().call_binop(context, operator, left, right))


_SANDBOX = _Sandbox(undefined=StrictUndefined, finalize=_write_numbers, optimized=False)
_SANDBOX.globals = {"plural": plural, "spell": spell}
_SANDBOX.filters["random"] = _random
_FILTERS = list(_SANDBOX.filters)
_SANDBOX.cap_filters()
_SANDBOX.filters[_EXACT] = _exact_side
_SANDBOX.tests |= {
    name: _of_numbers(_SANDBOX.tests[name]) for name in ("even", "odd", "divisibleby")
}
_SANDBOX.tests["prime"] = _is_prime
FUNCTIONS = tuple(_SANDBOX.globals)


class Program(NamedTuple):
    """A template, or an expression."""

    source: str
    template: Template
    steps: int  # of one run, outside its loops
    names: frozenset[str]  # that it needs
    printed: frozenset[str]  # those of them that it writes as they are

    def render(self, variables: Mapping[str, Any], allowance: Allowance, writer: Writer) -> str:
        with _plain_errors():
            return "".join(
                self.template.root_render_func(self._context(variables, allowance, writer))
            )

    def evaluate(self, variables: Mapping[str, Any], allowance: Allowance, writer: Writer) -> Any:
        with _plain_errors():
            context = self._context(variables, allowance, writer)
            for _ in self.template.root_render_func(context):
                pass
            if isinstance(value := context.vars["result"], Undefined):
                raise ValueError("gives no value")
            return exact(value)

    def _context(
        self, variables: Mapping[str, Any], allowance: Allowance, writer: Writer
    ) -> Context:
        allowance.spent_in_run = 0
        allowance.spend(self.steps)
        known = {**_SANDBOX.globals, **variables, ALLOWANCE: allowance, _WRITER: writer}
        known[_CHANCES] = _chances(self.source, variables)
        return self.template.new_context(known, shared=True)


@contextmanager
def _plain_errors() -> Iterator[None]:
    """Whatever goes wrong in a user's template is that template's fault."""
    try:
        yield
    except (UnwritableError, LimitError):
        raise
    except RecursionError:
        raise ValueError(
            "is nested past Python's limit, or has a macro that calls itself"
        ) from None
    except ZeroDivisionError:
        raise ValueError("divides by zero") from None
    except KeyError as error:
        raise ValueError(f"has no value for {str(error)[:100]}") from None
    except Exception as error:
        text = error.message if isinstance(error, TemplateError) else str(error)
        raise ValueError((text or type(error).__name__)[:300]) from None


def is_template(text: str) -> bool:
    """For a setting that may be one, or not."""
    return "{{" in text or "{%" in text


@cache
def compile_template(source: str) -> Program:
    """Raises ValueError for a template that cannot work for any number."""
    _check_source(source)
    with _plain_errors():
        return _compile(source, _SANDBOX.parse(source))


@cache
def compile_expression(source: str) -> Program:
    """Raises ValueError for an expression that cannot work for any number."""
    _check_source(source)
    try:
        with _plain_errors():
            parser = Parser(_SANDBOX, source, state="variable")
            expression = parser.parse_expression()
            if not parser.stream.eos:
                raise ValueError("is more than one expression")
    except ValueError as error:
        raise ValueError(f"{error}; write it bare, as in n + 1.") from None
    with _plain_errors():
        assignment = nodes.Assign(nodes.Name("result", "store"), expression)
        return _compile(source, nodes.Template([assignment]))


def has_long_number(source: str) -> bool:
    """In any base that Jinja or TOML reads."""
    return any(len(digits) > MAX_DIGITS for digits in re.findall(r"[0-9][0-9a-fA-FxXoO_]*", source))


def _check_source(source: str) -> None:
    if len(source) > MAX_SENTENCE_LENGTH:
        raise ValueError(f"is past the limit of {MAX_SENTENCE_LENGTH:,} characters")
    if has_long_number(source):
        raise ValueError(f"has a number past the limit of {MAX_DIGITS:,} digits")


class _CallsAsFilters(NodeTransformer):
    """Reads `max(a, b)` as `[a, b] | max`. As no function takes the name, a variable may."""

    def __init__(self, tree: nodes.Template) -> None:
        own = {node.name for node in tree.find_all(nodes.Name) if node.ctx != "load"}
        self._names = {"max", "min", "abs"} - own - {m.name for m in tree.find_all(nodes.Macro)}

    def visit_Call(self, node: nodes.Call) -> nodes.Node:
        self.generic_visit(node)
        if not isinstance(node.node, nodes.Name) or (name := node.node.name) not in self._names:
            return node
        several, example = len(node.args) > 1, "abs(n - b)" if name == "abs" else f"{name}(n, b)"
        unusual = node.kwargs or node.dyn_args or node.dyn_kwargs
        if not node.args or unusual or (several and name == "abs"):
            raise ValueError(f"write {name} as in {example}")
        subject = nodes.List(node.args) if several else node.args[0]
        return nodes.Filter(subject, name, [], [], None, None)


class _ExactComparisons(NodeTransformer):
    """Python holds that the float 9.1 is not 91/10, and so `n == 9.1` would never be true."""

    def visit_Compare(self, node: nodes.Compare) -> nodes.Node:
        self.generic_visit(node)
        if any(type(constant.value) is float for constant in node.find_all(nodes.Const)):
            for side in (node, *node.ops):
                side.expr = nodes.Filter(side.expr, _EXACT, [], [], None, None)
        return node


def _compile(source: str, tree: nodes.Template) -> Program:
    if sum(1 for _ in tree.find_all(nodes.Node)) > MAX_TEMPLATE_PARTS:
        raise ValueError(
            f"is past the limit of {MAX_TEMPLATE_PARTS:,} names, values and operations"
        )
    if tree.find((nodes.Extends, nodes.Include, nodes.Import, nodes.FromImport)):  # pyright: ignore[reportArgumentType]
        raise ValueError("cannot read other files")
    for node in tree.find_all((nodes.Filter, nodes.Test)):
        kind = type(node).__name__.lower()
        known = _FILTERS if kind == "filter" else _SANDBOX.tests
        if node.name not in known:
            raise ValueError(f"there is no {kind} '{node.name}'. {suggest(node.name, known)}")
    _ExactComparisons().visit(_CallsAsFilters(tree).visit(tree))
    outputs = [node for output in tree.find_all(nodes.Output) for node in output.nodes]
    printed = {node.name for node in outputs if isinstance(node, nodes.Name)}
    steps = steps_of(tree)
    Counting().visit(tree)
    tree.set_environment(_SANDBOX).set_lineno(1)
    names = frozenset(meta.find_undeclared_variables(tree))
    return Program(source, _SANDBOX.from_string(tree), steps, names, names & printed)
