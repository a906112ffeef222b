# SPDX-License-Identifier: MIT
"""Renders a chat template as transformers does, and traces which text is the template's own.

The template sees the real text of the messages, so it takes the same branches.  Its literals are
Traced strings, and its operations on strings are replaced by ones that keep the trace.
"""

import re
import string
from collections.abc import Callable, Iterator
from functools import lru_cache, partial, wraps
from typing import Any

from jinja2 import nodes
from jinja2.visitor import NodeTransformer
from transformers.utils import chat_template_utils

from . import _traced
from ._traced import MustReadError, Piece, Stored, String, Traced, concat, pieces, trusted


class _Printed(str):
    """Carries a Stored through the str() that Jinja applies to whatever it prints."""

    _pieces: tuple[Piece, ...]

    def __str__(self) -> str:
        return self


def _finalize(value: Any) -> Any:
    if not isinstance(value, Stored):
        return value
    printed = _Printed()
    printed._pieces = pieces(value)
    return printed


def _text(value: Any) -> String:
    return value if isinstance(value, Stored) else str(value)


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, dict):
        yield from _leaves(list(value.items()))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _leaves(item)
    else:
        yield value


def _untraced(name: str, result: Any, inputs: Any) -> Any:
    """Decide how far to trust the result of an operation that does not keep the trace."""
    if not isinstance(result, str) or getattr(result, "_pieces", None) is not None:
        return result
    leaves = list(_leaves(inputs))
    if any(leaf is result for leaf in leaves):
        return result
    found = [piece for leaf in leaves if isinstance(leaf, Traced) for piece in pieces(leaf)]
    all_traced = all(isinstance(leaf, Traced) for leaf in (inputs[0], *leaves))
    # The result of `safe` escapes what is added to it, which a traced string would not.
    escapes = hasattr(result, "__html__") and not _traced.has_control.get()(result)
    if all_traced and all(piece.trusted for piece in found) and not escapes:
        return trusted(result)
    _traced.check_losing_trust(name, found)
    part = next((piece.part for piece in found if piece.part is not None), None)
    return result if hasattr(result, "__html__") else _traced.build([Piece(result, False, part)])


def _split(method: Any, value: str, sep: str | None = None, maxsplit: int = -1) -> list[Any]:
    found = method(value, sep, maxsplit)
    if sep is None:
        return list(_traced.locate(value, found))
    return list(_traced.locate(value, [text for item in found for text in (item, sep)][:-1]))[::2]


def _fields(value: str, *args: Any, **kwargs: Any) -> Any:
    """str.format() of a trusted string whose fields are plain.  Otherwise it returns None."""
    if not all(piece.trusted for piece in pieces(value)):
        return None
    out, unnamed = [], iter(args)
    for literal, name, spec, conversion in string.Formatter().parse(value):
        out.append(trusted(literal))
        if spec or conversion or not re.fullmatch(r"\w*", name or ""):
            return None
        if name:
            out.append(_text(args[int(name)] if name.isdigit() else kwargs[name]))
        elif name is not None:
            out.append(_text(next(unnamed)))
    return concat(out)


def _percent(value: Any, arguments: Any) -> Any:
    result = value % arguments
    if not isinstance(value, str):
        return result
    items = arguments if isinstance(arguments, tuple) else (arguments,)
    if value.count("%") == value.count("%s") == len(items):
        between = _split(str.split, value, "%s")
        pairs = zip(between, [*map(_text, items), ""], strict=True)
        return concat(text for pair in pairs for text in pair)
    return _untraced("%", result, (value, arguments))


# The methods of str that keep the trace.
_METHODS: dict[str, Callable[..., Any]] = {
    "strip": partial(_traced.strip, left=True, right=True),
    "lstrip": partial(_traced.strip, left=True, right=False),
    "rstrip": partial(_traced.strip, left=False, right=True),
    "split": partial(_split, str.split),
    "rsplit": partial(_split, str.rsplit),
    "splitlines": lambda value, *args: list(_traced.locate(value, value.splitlines(*args))),
    "partition": lambda value, sep: tuple(_traced.locate(value, value.partition(sep))),
    "rpartition": lambda value, sep: tuple(_traced.locate(value, value.rpartition(sep))),
    "removeprefix": lambda value, text: value[len(text) :] if value.startswith(text) else value,
    "removesuffix": lambda value, text: value[: len(value.removesuffix(text))],
    "replace": _traced.replace,
    "join": _traced.join,
    "format": _fields,
}
# Those that need only the ends of a range.
_STORED_METHODS: dict[str, Callable[..., Any]] = {
    **{name: _METHODS[name] for name in ("strip", "lstrip", "rstrip")},
    "startswith": partial(_traced.has_edge, left=True),
    "endswith": partial(_traced.has_edge, left=False),
}


def _call(original: Any, context: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    method = getattr(function, "__wrapped__", function)  # The sandbox wraps str.format().
    value = getattr(method, "__self__", None)
    if not isinstance(value, str):
        return original(context, function, *args, **kwargs)
    name = method.__name__
    args = tuple(list(item) if isinstance(item, Iterator) else item for item in args)
    # The real method runs first, so that bad arguments give its errors.
    result = original(context, function, *args, **kwargs)
    kwargs = {key: item for key, item in kwargs.items() if key not in ("_loop_vars", "_block_vars")}
    traced = _METHODS[name](value, *args, **kwargs) if name in _METHODS else None
    return _untraced(name, result, (value, args, [*kwargs.values()])) if traced is None else traced


def _getattr(original: Any, value: Any, name: str) -> Any:
    if not isinstance(value, Stored) or not hasattr(str, name):
        return original(value, name)
    if name not in _STORED_METHODS:
        raise MustReadError
    return partial(_STORED_METHODS[name], value)


def _getitem(original: Any, value: Any, key: Any) -> Any:
    if isinstance(value, Stored):
        raise MustReadError
    return original(value, key)


def _filter(name: str, original: Any) -> Any:
    """Jinja passes some filters its context first.  wraps() copies the mark that asks for it."""
    skip = int(hasattr(original, "jinja_pass_arg"))

    @wraps(original)
    def apply(*args: Any, **kwargs: Any) -> Any:
        value, *rest = args[skip:]
        if name == "string":
            return _text(value)
        if name == "trim":
            return _traced.strip(_text(value), *rest, **kwargs, left=True, right=True)
        if name == "join" and len(rest) < 2 and not kwargs:
            return _traced.join(_text(rest[0] if rest else ""), map(_text, value))
        if isinstance(value, Stored) and name not in ("default", "d"):
            raise MustReadError
        result = original(*args, **kwargs)
        if name == "replace" and not kwargs and None not in rest:
            return _traced.replace(str(value), str(rest[0]), str(rest[1]), *rest[2:])
        if name == "format" and not kwargs:
            return _percent(str(value), tuple(rest))
        if name == "tojson" and isinstance(value, Traced):
            quoted = [(original(piece.text, *rest, **kwargs), piece) for piece in pieces(value)]
            inside = _traced.build(piece._replace(text=text[1:-1]) for text, piece in quoted)
            return concat(('"', inside, '"'))
        return _untraced(name, result, (value, rest, [*kwargs.values()]))

    return apply


def _test(name: str, original: Any) -> Any:
    if name in ("string", "iterable", "sequence"):
        return lambda value: isinstance(value, Stored) or original(value)
    return original


class _Literals(NodeTransformer):
    """Turns each literal into a variable, since Jinja would compile it to a plain str."""

    def __init__(self) -> None:
        self.variables: dict[str, Any] = {}

    def _variable(self, text: str, lineno: int) -> nodes.Node:
        name = f"_libbpe_{len(self.variables)}"
        self.variables[name] = trusted(text)
        return nodes.Name(name, "load", lineno=lineno)

    def visit_TemplateData(self, node: nodes.TemplateData) -> nodes.Node:
        return self._variable(node.data, node.lineno)

    def visit_Const(self, node: nodes.Const) -> nodes.Node:
        return self._variable(node.value, node.lineno) if isinstance(node.value, str) else node

    def visit_Concat(self, node: nodes.Concat) -> nodes.Node:
        items = nodes.List([self.visit(item) for item in node.nodes], lineno=node.lineno)
        return nodes.Filter(items, "join", [], [], None, None, lineno=node.lineno)


@lru_cache(maxsize=32)
def _compile(source: str) -> tuple[Any, dict[str, Any]]:
    # An overlay keeps transformers' sandbox, extensions, filters and functions.
    env = chat_template_utils._compile_jinja_template(source).environment.overlay()
    env.finalize = _finalize
    env.concat = concat
    env.call = partial(_call, env.call)
    env.getattr = partial(_getattr, env.getattr)
    env.getitem = partial(_getitem, env.getitem)
    env.intercepted_binops = env.intercepted_binops | {"%"}
    env.binop_table = {**env.binop_table, "%": _percent}
    env.filters = {name: _filter(name, function) for name, function in env.filters.items()}
    env.tests = {name: _test(name, function) for name, function in env.tests.items()}
    literals = _Literals()
    tree = literals.visit(env.parse(source))
    return env.from_string(tree.set_environment(env)), literals.variables


@lru_cache(maxsize=32)
def marks_generation(source: str) -> bool:
    tree = chat_template_utils._compile_jinja_template(source).environment.parse(source)
    calls = tree.find_all(nodes.ExtensionAttribute)
    return any(call.name == "_generation_support" for call in calls)


def render(
    source: str,
    variables: dict[str, Any],
    has_control: Callable[[str], bool],
    generated: list[tuple[int, int]] | None = None,
) -> tuple[Piece, ...]:
    """`generated` gets the start and end, in characters, of each {% generation %} block."""
    template, literals = _compile(source)
    token = _traced.has_control.set(has_control)
    try:
        if generated is None:
            return pieces(template.render({**variables, **literals}))
        # transformers' tracker finds where a block starts from what has been rendered so far.
        blocks: list[str] = []
        with template.environment.activate_tracker(blocks, generated):
            for block in template.generate({**variables, **literals}):
                blocks.append(block)
        return pieces(concat(blocks))
    finally:
        _traced.has_control.reset(token)
