"""Typed plugin parameters: annotated class fields that are parsed, checked and spelt one way."""

import functools
import math
import numbers
import types
import typing
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal

from cbir_core.errors import PluginError, UsageError, unknown

REQUIRED: Any = object()
_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


@dataclass(frozen=True)
class Range:
    """The limits of a numeric parameter, or of each number in a tuple, as in `Annotated[int, Range(2, 256)]`.

    A value outside them gives a `UsageError` when the plugin is made.

    Attributes:
        low: The least value that is allowed. By default there is no limit.
        high: The greatest value that is allowed. By default there is no limit.
    """

    low: float = -math.inf
    high: float = math.inf


@dataclass(frozen=True)
class Parameter:
    """One parameter of a plugin: its name, its annotation, and its default, which is `REQUIRED` if it has none."""

    name: str
    type: Any
    default: Any

    def parse(self, value: object) -> Any:
        """Return `value`, which may be text, in this parameter's type. One that is not valid raises `UsageError`."""
        return _parse(self.name, self.type, value)


def parameters_of(plugin: type) -> dict[str, Parameter]:
    """Return the parameters of a plugin class by name. They are its public annotated fields, less any `ClassVar`."""
    return _parameters_of(plugin)


@functools.cache
def _parameters_of(plugin: Any) -> dict[str, Parameter]:
    inherited = getattr(plugin, "_attributes", ())
    return {
        name: Parameter(name, hint, getattr(plugin, name, REQUIRED))
        for name, hint in typing.get_type_hints(plugin, include_extras=True).items()
        if typing.get_origin(hint) is not ClassVar and not name.startswith("_") and name not in inherited
    }


def spell(value: object) -> str:
    """Return the canonical text of `value` in a spec, such as `18x2x2` for a tuple of numbers."""
    if isinstance(value, tuple):
        return ("/" if isinstance(value[0], str) else "x").join(map(spell, value))
    if isinstance(value, float):
        return repr(value + 0.0).removesuffix(".0").replace("e+", "e")
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)


def _parse(name: str, hint: Any, value: object) -> Any:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin is Annotated:
        return _within(name, _parse(name, arguments[0], value), arguments[1:])
    if origin in (typing.Union, types.UnionType) and arguments[1:] == (types.NoneType,):
        return None if value in (None, "none") else _parse(name, arguments[0], value)
    if origin is Literal:
        choices = {spell(choice): choice for choice in arguments}
        if spell(value).lower() not in choices and spell(value) not in choices:
            raise unknown(name, str(value), choices)
        return choices.get(spell(value), choices.get(spell(value).lower()))
    if origin in (tuple, list):
        return _parse_items(name, arguments, value)
    return _parse_scalar(name, hint, value)


def _parse_items(name: str, hints: tuple[Any, ...], value: object) -> tuple[Any, ...]:
    if isinstance(value, str):
        value = value.lower().replace("×", "x").split("x") if hints[0] in (int, float) else value.split("/")
    items = list(value) if isinstance(value, list | tuple) else [value]
    if hints[-1] is Ellipsis or len(hints) == 1:
        hints = hints[:1] * max(len(items), 1)
    if len(items) != len(hints):
        raise UsageError(f"'{name}' takes {len(hints)} values, not {len(items)}.")
    return tuple(_parse(name, hint, item) for hint, item in zip(hints, items, strict=True))


def _parse_scalar(name: str, hint: Any, value: Any) -> Any:
    wanted = {bool: "true or false", int: "a whole number", float: "a finite number", str: "text"}
    if hint not in wanted:
        raise PluginError(f"The parameter '{name}' has the type {hint}, which a spec cannot hold.")
    try:
        if hint is bool:
            return _BOOLEANS[str(value).lower()]
        parsed = hint(value)
        if hint is not str and (not math.isfinite(parsed) or (isinstance(value, numbers.Real) and parsed != value)):
            raise ValueError
    except (KeyError, TypeError, ValueError, OverflowError):
        raise UsageError(f"'{name}' must be {wanted[hint]}, not '{value}'.") from None
    return parsed


def _within(name: str, value: Any, notes: tuple[Any, ...]) -> Any:
    for limits in (note for note in notes if isinstance(note, Range) and value is not None):
        for item in value if isinstance(value, tuple) else (value,):
            if not limits.low <= item <= limits.high:
                upper = f" and at most {limits.high:g}" if limits.high < math.inf else ""
                raise UsageError(f"'{name}' must be at least {limits.low:g}{upper}, not {item:g}.")
    return value
