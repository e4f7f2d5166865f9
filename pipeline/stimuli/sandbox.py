"""Users' templates and expressions: Jinja with exact arithmetic, and a meter on its work."""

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
from jinja2.sandbox import SandboxedEnvironment, SandboxedFormatter
from jinja2.visitor import NodeTransformer

from ..limits import MAX_DIGITS, MAX_MAGNITUDE, MAX_SENTENCE_LENGTH, MAX_TEMPLATE_PARTS
from ..messages import suggest
from .caps import (
    CHARACTERS_A_STEP,
    Allowance,
    LimitError,
    call_cost,
    percent_cost,
    size_of,
    width_cost,
)
from .unwritable import PAST_MAGNITUDE, TooLargeError, UnwritableError

Number = int | Fraction
Writer = Callable[[Fraction, str | None], str]  # a number, in the named format or the current one

# No template can name these, nor set them.
_BUDGET, _WRITER, _CHANCES = "the allowance", "the writer", "the chances"
_SPEND, _USE, _FILTER, _TEST = "spend steps", "use value", "run filter", "run test"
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
    context[_BUDGET].spend(_STEPS_TO_WRITE)
    return context[_WRITER](Fraction(exact(number)), format)


@pass_context
def _is_prime(context: Context, number: Any) -> bool:
    if number < 2 or number != int(number):
        return False
    if (n := int(number)) >= MAX_MAGNITUDE:
        raise TooLargeError(PAST_MAGNITUDE)
    if any(n % witness == 0 for witness in _WITNESSES):
        return n in _WITNESSES
    context[_BUDGET].spend(n.bit_length())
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


@pass_context
def _write_numbers(context: Context, value: Any) -> Any:
    return _write(context, value, None) if _is_number(value) else value


@pass_context
def _spend(context: Context, steps: int) -> bool:
    context[_BUDGET].spend(max(steps, 1))
    return True


@pass_context
def _use(context: Context, value: Any) -> Any:
    context[_BUDGET].spend(size_of(value))
    return value


@pass_context
def _run_filter(context: Context, value: Any, name: str, /, *args: Any, **kwargs: Any) -> Any:
    return _SANDBOX.call_filter(name, value, args, kwargs, context)


@pass_context
def _run_test(context: Context, value: Any, name: str, /, *args: Any, **kwargs: Any) -> Any:
    return _SANDBOX.call_test(name, value, args, kwargs, context)


class _PayingFormatter(SandboxedFormatter):
    """Pays for each field before it is written. Only here is the width of {:{}} known."""

    def __init__(self, allowance: Allowance) -> None:
        super().__init__(_SANDBOX)
        self._allowance = allowance

    def format_field(self, value: Any, format_spec: str) -> Any:
        self._allowance.spend(size_of(value) + width_cost(format_spec))
        return super().format_field(value, format_spec)


class _Sandbox(SandboxedEnvironment):
    intercepted_binops = frozenset(["+", "-", "*", "/", "//", "%", "**"])

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if operator in ("*", "**") and not all(
            isinstance(side, int | float | Fraction) for side in (left, right)
        ):
            raise TypeError(f"{operator} takes numbers")
        left, right = exact(left), exact(right)
        if operator == "**" and (abs(right) > 64 or abs(left) >= MAX_MAGNITUDE):
            raise TooLargeError(f"{PAST_MAGNITUDE}, or an exponent past 64")
        if operator in ("/", "**"):
            left = Fraction(left)
        if operator == "**":  # of a fraction with a long denominator
            context[_BUDGET].spend(size_of(left) * int(abs(right)) // 4)
        elif operator == "%" and isinstance(left, str | bytes):
            values = right if isinstance(right, tuple) else [right]
            context[_BUDGET].spend(percent_cost(left, values))
        return _use(context, exact(super().call_binop(context, operator, left, right)))

    def call_filter(
        self,
        name: str,
        value: Any,
        args: Sequence[Any] | None = None,
        kwargs: Mapping[str, Any] | None = None,
        context: Any = None,
        eval_ctx: Any = None,
    ) -> Any:
        arguments = [*(args or ()), *(kwargs or {}).values()]
        formats = name == "format"
        cost = percent_cost(value, arguments) if formats else call_cost(name, value, arguments)
        context[_BUDGET].spend(cost)
        result = super().call_filter(name, value, args, kwargs, context, eval_ctx)
        if isinstance(result, Iterator):  # which has no size
            result = [_use(context, item) for item in result]
        return _use(context, result)

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:  # pyright: ignore[reportIncompatibleMethodOverride]
        method = getattr(function, "__wrapped__", function)  # the sandbox wraps str.format
        subject, name = getattr(method, "__self__", None), getattr(method, "__name__", "")
        own = {k: v for k, v in kwargs.items() if k not in ("_loop_vars", "_block_vars")}  # Jinja's
        if isinstance(subject, str) and name in ("format", "format_map"):
            values = ((), args[0]) if name == "format_map" and args else (args, own)
            context[_BUDGET].spend(size_of(subject))
            _PayingFormatter(context[_BUDGET]).vformat(subject, *values)
        else:
            context[_BUDGET].spend(call_cost(name, subject, [*args, *own.values()]))
        return _use(context, super().call(context, function, *args, **kwargs))


_SANDBOX = _Sandbox(undefined=StrictUndefined, finalize=_write_numbers, optimized=False)
_SANDBOX.globals = {"plural": plural, "spell": spell}
_SANDBOX.filters["random"] = _random
_FILTERS, _TESTS = list(_SANDBOX.filters), [*_SANDBOX.tests, "prime"]
_SANDBOX.filters |= {_SPEND: _spend, _USE: _use, _FILTER: _run_filter, _TEST: _run_test}
_SANDBOX.tests |= {
    name: _of_numbers(_SANDBOX.tests[name]) for name in ("even", "odd", "divisibleby")
}
_SANDBOX.tests["prime"] = _is_prime
FUNCTIONS = tuple(_SANDBOX.globals)


def _through(filter: str, node: nodes.Node | None, *arguments: nodes.Node) -> nodes.Filter:
    return nodes.Filter(node, filter, list(arguments), [], None, None)


def _steps(node: nodes.Node, *, literal_text: bool = True) -> int:
    texts = [part.value for part in node.find_all(nodes.Const)]
    texts += [part.data for part in node.find_all(nodes.TemplateData)] if literal_text else []
    characters = sum(len(text) for text in texts if isinstance(text, str))
    return sum(1 for _ in node.find_all(nodes.Node)) + characters // CHARACTERS_A_STEP


class _Metered(NodeTransformer):
    """Makes a template pay as it runs. That also keeps Jinja from running parts as it compiles."""

    def generic_visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> nodes.Node:
        repeats = isinstance(node, nodes.For | nodes.Macro | nodes.CallBlock | nodes.Block)
        toll = _through(_SPEND, nodes.Const(_steps(node))) if repeats else None
        node = super().generic_visit(node)
        if toll is not None:
            node.body.insert(0, nodes.ExprStmt(toll))  # pyright: ignore[reportAttributeAccessIssue]
            if isinstance(node, nodes.For) and node.test:
                node.test = nodes.And(toll, node.test)
        elif isinstance(node, nodes.Filter | nodes.Test):
            is_filter = isinstance(node, nodes.Filter)
            kind, known = ("filter", _FILTERS) if is_filter else ("test", _TESTS)
            if node.name not in known:
                raise ValueError(f"there is no {kind} '{node.name}'. {suggest(node.name, known)}")
            arguments = [nodes.Const(node.name), *node.args]
            rest = node.kwargs, node.dyn_args, node.dyn_kwargs
            return nodes.Filter(node.node, _FILTER if is_filter else _TEST, arguments, *rest)
        elif isinstance(node, nodes.Name | nodes.Getattr | nodes.Getitem) and node.ctx == "load":
            return _through(_USE, node)
        return node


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
        allowance.begin()
        allowance.spend(self.steps)
        known = {**_SANDBOX.globals, **variables, _BUDGET: allowance, _WRITER: writer}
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


def _compile(source: str, tree: nodes.Template) -> Program:
    if sum(1 for _ in tree.find_all(nodes.Node)) > MAX_TEMPLATE_PARTS:
        raise ValueError(
            f"is past the limit of {MAX_TEMPLATE_PARTS:,} names, values and operations"
        )
    if tree.find((nodes.Extends, nodes.Include, nodes.Import, nodes.FromImport)):  # pyright: ignore[reportArgumentType]
        raise ValueError("cannot read other files")
    outputs = [node for output in tree.find_all(nodes.Output) for node in output.nodes]
    printed = {node.name for node in outputs if isinstance(node, nodes.Name)}
    steps = _steps(tree, literal_text=False)
    _Metered().visit(tree)
    tree.set_environment(_SANDBOX).set_lineno(1)
    names = frozenset(meta.find_undeclared_variables(tree))
    return Program(source, _SANDBOX.from_string(tree), steps, names, names & printed)
