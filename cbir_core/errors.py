"""Errors meant for users: each message gives the cause, then what to do."""

import difflib
import errno
import importlib
from collections.abc import Iterable
from types import ModuleType


class CbirError(Exception):
    """The base class of every error that cbir raises on purpose.

    The first line of the message gives the cause, and a second line may say what to do. The subclasses are
    `UsageError`, `ImageError`, `PluginError`, `StaleError` and `CatalogError`, which has `DamagedError` and
    `LockTimeoutError` below it.
    """


class UsageError(CbirError, ValueError):
    """An argument, a spec or a combination of options is invalid. This is also a `ValueError`."""


class ImageError(CbirError):
    """A file cannot be read as an image."""


class PluginError(CbirError):
    """A plugin is missing, has the name of another, or has failed; or an optional extra is not installed."""


class StaleError(CbirError):
    """The stored vectors came from another version of a plugin. `Catalog.refresh` extracts them again."""


class NotCoveredError(CbirError):
    """A stored image was the query, but the scheme has no vectors for it."""


class CatalogError(CbirError):
    """A catalog's file is missing, is not a catalog, has too new a format, or cannot be read or written."""


class DamagedError(CatalogError):
    """A catalog's contents fail their checks. `Catalog.restore` puts a backup in its place."""


class LockTimeoutError(CatalogError):
    """Another process held the catalog for longer than the `wait` that it was opened with."""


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
    """Return the imported `module`, which comes with cbir's optional extra called `extra`.

    Raises:
        PluginError: If it cannot be imported. The message says how to install the extra.
    """
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise PluginError(
            f"This needs the '{extra}' extra. In the cbir checkout, run: pip install '.[{extra}]'"
        ) from error
