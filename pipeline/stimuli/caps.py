"""Jinja's sandbox, with a cap on the work that a template may do.

Work is the size of all that a template handles, in steps: a step is an operation, an element of a
list, or 20 characters. That bounds memory and time, and unlike a clock it is alike on any machine.
"""

import re
from collections.abc import Callable, Iterator, MappingView, Sequence
from fractions import Fraction
from itertools import islice
from typing import Any

from jinja2 import nodes, pass_context
from jinja2.runtime import Context
from jinja2.sandbox import SandboxedEnvironment, SandboxedFormatter
from jinja2.visitor import NodeTransformer

from ..limits import MAX_CHARACTERS, MAX_DIGITS, MAX_MEAN_STEPS, MAX_STEPS, MAX_STEPS_IN_ALL
from .unwritable import TooLargeError

ALLOWANCE = "the allowance"  # its key in a template's context; no template can name it
_CHARACTERS_A_STEP = 20
_CONTAINERS = (list, tuple, set, dict, MappingView)
# Filters and methods that take a width or a count, and those whose time grows faster than a text.
_TAKE_WIDTHS = re.compile(
    r"center|[lr]just|zfill|expandtabs|indent|tojson|batch|slice|round|to_bytes"
)
_QUADRATIC = re.compile(r"striptags|urlize|wordwrap|pprint|encode|decode")
_PERCENT_FIELD = re.compile(r"%(?:\([^()]*\))?([^a-zA-Z%(]*)(.?)")  # its width, and its type


class LimitError(Exception):
    """The message names the limit. It ends the study, where other faults end one template."""


class Allowance:
    """What `count` sentences may take. Each adds its share, so that an excess shows at once."""

    def __init__(self, count: int) -> None:
        self._count = max(count, 1)
        self._mean = min(MAX_MEAN_STEPS, MAX_STEPS_IN_ALL // self._count)
        self._left = 5 * MAX_STEPS  # a head start, as some sentences take more than others
        self._characters_left = MAX_CHARACTERS / 50
        self.spent_in_run = 0  # of one template or expression

    def advance(self, sentences: int = 1) -> None:
        self._left += sentences * self._mean
        self._characters_left += sentences * MAX_CHARACTERS / self._count

    def spend(self, steps: int) -> None:
        self.spent_in_run += steps
        self._left -= steps
        if self.spent_in_run > MAX_STEPS:
            raise LimitError(
                f"it is past the limit of {MAX_STEPS:,} steps (a step is an operation, an element "
                f"of a list or {_CHARACTERS_A_STEP} characters); simplify it"
            )
        if self._left < 0:
            raise LimitError(
                f"it is past the limit of {self._mean:,} steps on average, for {self._count:,} "
                "runs; simplify it, or use fewer numbers"
            )

    def keep(self, characters: int) -> None:
        self._characters_left -= characters
        if self._characters_left < 0:
            raise LimitError(
                f"at this length, {self._count:,} sentences are past the limit of "
                f"{MAX_CHARACTERS:,} characters in all; shorten them, or use fewer"
            )


class CappedSandbox(SandboxedEnvironment):
    """A call is counted before it runs, by the most that it can give."""

    def cap_filters(self) -> None:
        self.filters = {name: _capped(name, function) for name, function in self.filters.items()}
        self.filters |= {"count size": _counted, "count steps": _spend}

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:  # pyright: ignore[reportIncompatibleMethodOverride]
        method = getattr(function, "__wrapped__", function)  # the sandbox wraps str.format
        subject, name = getattr(method, "__self__", None), getattr(method, "__name__", "")
        own = {k: v for k, v in kwargs.items() if k not in ("_loop_vars", "_block_vars")}  # Jinja's
        if isinstance(subject, str) and name in ("format", "format_map"):
            values = ((), args[0]) if name == "format_map" and args else (args, own)
            _Rehearsal(context).vformat(_counted(context, subject), *values)
        else:
            _spend(context, _call_size(name, subject, [*args, *own.values()]))
        return _counted(context, super().call(context, function, *args, **kwargs))

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if operator == "**":  # of a fraction with a long denominator
            _spend(context, _size(left) * int(abs(right)) // 4)
        elif operator == "%" and isinstance(left, str | bytes):
            _spend(context, _percent_size(left, right if isinstance(right, tuple) else [right]))
        return _counted(context, super().call_binop(context, operator, left, right))


class Counting(NodeTransformer):
    """Makes a template count each value that it looks up, and each turn of a loop or a macro."""

    def generic_visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> nodes.Node:
        if isinstance(node, nodes.For | nodes.Macro | nodes.CallBlock | nodes.Block):
            turn = _through("count steps", nodes.Const(steps_of(node)))
            super().generic_visit(node)
            node.body.insert(0, nodes.ExprStmt(turn))
            if isinstance(node, nodes.For) and node.test:
                node.test = nodes.And(turn, node.test)
            return node
        looks_up = (
            isinstance(node, nodes.Name | nodes.Getattr | nodes.Getitem) and node.ctx == "load"
        )
        super().generic_visit(node)
        return _through("count size", node) if looks_up else node


def steps_of(node: nodes.Node) -> int:
    """Of running it once. The text outside all loops counts against the limit of characters."""
    texts = [part.value for part in node.find_all(nodes.Const) if isinstance(part.value, str)]
    if not isinstance(node, nodes.Template):
        texts += [part.data for part in node.find_all(nodes.TemplateData)]
    return len(list(node.find_all(nodes.Node))) + sum(map(len, texts)) // _CHARACTERS_A_STEP


def _through(filter: str, node: nodes.Node) -> nodes.Filter:
    return nodes.Filter(node, filter, [], [], None, None)


@pass_context
def _spend(context: Context, steps: int) -> bool:
    context[ALLOWANCE].spend(max(steps, 1))
    return True


@pass_context
def _counted(context: Context, value: Any) -> Any:
    context[ALLOWANCE].spend(_size(value))
    return value


def _capped(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    @pass_context  # which also keeps Jinja from running it while it compiles
    def capped(context: Context, value: Any, /, *args: Any, **kwargs: Any) -> Any:
        _spend(context, _call_size(name, value, [*args, *kwargs.values()]))
        result = context.call(function, value, *args, **kwargs)
        if isinstance(result, Iterator):  # which has no size
            result = [_counted(context, item) for item in result]
        return _counted(context, result)

    return capped


class _Rehearsal(SandboxedFormatter):
    """Counts each field of a `str.format`. Only here is the width of {:{}} known."""

    def __init__(self, context: Context) -> None:
        super().__init__(context.environment)
        self._context = context

    def format_field(self, value: Any, format_spec: str) -> Any:
        _spend(self._context, _size(value) + _width(format_spec))
        return super().format_field(value, format_spec)


def _size(value: Any) -> int:
    """Counting stops past the limit, as a list may hold another many times over."""
    if type(value) is int and value.bit_length() < 64:
        return 1
    size, pending = 0, [value]
    while pending and size <= MAX_STEPS:
        value = pending.pop()
        size += 1
        if isinstance(value, str | bytes):
            size += len(value) // _CHARACTERS_A_STEP
        elif isinstance(value, int | Fraction):
            bits = max(value.numerator.bit_length(), value.denominator.bit_length())
            if bits > MAX_DIGITS * 10 // 3:
                raise TooLargeError(f"a number in them is past the limit of {MAX_DIGITS:,} digits")
            size += bits // 32
        elif isinstance(value, _CONTAINERS):
            size += len(value)
            pending += value.items() if isinstance(value, dict) else value  # pyright: ignore[reportOperatorIssue]
    return size


def _call_size(name: str, subject: Any, arguments: Sequence[Any]) -> int:
    """At most the subject times the largest argument, as in `replace` and `join`."""
    if name == "format":
        return _percent_size(subject, arguments)
    size, others = _size(subject), [_size(argument) for argument in arguments]
    if _TAKE_WIDTHS.fullmatch(name):
        others += [abs(argument) for argument in arguments if isinstance(argument, int)]
    joins_lists = name == "sum" and any(isinstance(a, list | tuple) for a in arguments)
    if joins_lists or _QUADRATIC.fullmatch(name):
        size *= size * _CHARACTERS_A_STEP
    return size * max(others, default=1)


def _percent_size(pattern: Any, arguments: Sequence[Any]) -> int:
    """Of `pattern % arguments`, where each * takes a width from the arguments."""
    pattern = pattern.decode("latin-1") if isinstance(pattern, bytes) else str(pattern)
    values, steps = iter(arguments), pattern.count("%") * _size(list(arguments))
    for width, kind in _PERCENT_FIELD.findall(pattern):
        if kind == "(":  # a key with brackets of its own, after which any digits may be a width
            return steps + _width(pattern)
        taken = [value for value in islice(values, width.count("*")) if isinstance(value, int)]
        steps += _width(f"{width} {taken}")
        if kind != "%":
            next(values, None)
    return steps


def _width(specification: str) -> int:
    """The steps for the width and the precision in one field of a format."""
    return int(min(sum(map(float, re.findall(r"\d+", specification))), 1e15)) // _CHARACTERS_A_STEP
