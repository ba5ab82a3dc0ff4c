"""Errors meant for users: each message gives the cause, then what to do."""

import difflib
import errno
import importlib
from collections.abc import Iterable
from types import ModuleType


class CbirError(Exception):
    """Base of every error that cbir raises on purpose."""


class UsageError(CbirError, ValueError):
    """An argument, spec or combination of options that makes no sense."""


class ImageError(CbirError):
    """A file that cannot be read as an image."""


class PluginError(CbirError):
    """A plugin that is missing, ambiguous or misbehaving."""


class StaleError(CbirError):
    """Stored vectors came from other code than the installed one."""


class NotCoveredError(CbirError):
    """A stored image was the query, but the scheme has no vectors for it."""


class CatalogError(CbirError):
    """A catalog that is missing, foreign, too new or cannot be written."""


class DamagedError(CatalogError):
    """A catalog whose contents fail their checks."""


class LockTimeoutError(CatalogError):
    """Another process held the catalog for longer than we would wait."""


def unknown(kind: str, name: str, choices: Iterable[str]) -> UsageError:
    """The error for a mistyped name, with the nearest choice and all of them."""
    names = sorted(choices)
    nearest = difflib.get_close_matches(name.lower(), names, n=1, cutoff=0.4)
    guess = f" Did you mean '{nearest[0]}'?" if nearest else ""
    return UsageError(f"Unknown {kind} '{name}'.{guess}\nChoices: {', '.join(names) or 'none'}.")


def describe(error: BaseException) -> str:
    """Any exception as one line."""
    text = " ".join(str(error).split())
    if isinstance(error, CbirError):
        return text
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    return f"{type(error).__name__}: {text}".removesuffix(": ")


def is_out_of_memory(error: BaseException | None) -> bool:
    """Whether this error, or one that caused it, is a failed allocation: Python's, the system's or OpenCV's."""
    return error is not None and (
        isinstance(error, MemoryError)
        or getattr(error, "errno", None) == errno.ENOMEM
        or any(words in str(error) for words in ("Insufficient memory", "bad_alloc"))
        or is_out_of_memory(error.__cause__)
    )


def require(module: str, extra: str) -> ModuleType:
    """Import a module of an optional extra, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise PluginError(
            f"This needs the '{extra}' extra. In the cbir checkout, run: pip install '.[{extra}]'"
        ) from error
