"""Telling a damaged catalog from a system that cannot read a sound one."""

import contextlib
import errno
from collections.abc import Iterator

from cbir_core.errors import CatalogError, DamagedError, describe

H5PY_ERRORS = (OSError, KeyError, RuntimeError, TypeError, ValueError, OverflowError, SystemError, MemoryError)
"""h5py reports a broken file in many ways."""
_OUT_OF_MEMORY = ("allocation failed", "unable to allocate", "can't allocate", "out of memory")


def diagnose(error: BaseException, symptom: str) -> CatalogError:
    """What to raise for one of `H5PY_ERRORS`."""
    cause: BaseException | None = error
    while isinstance(cause, SystemError) and cause.__cause__:  # how an error inside h5py's driver may come out
        cause = cause.__cause__
    if isinstance(cause, MemoryError) or any(words in str(cause).lower() for words in _OUT_OF_MEMORY):
        return CatalogError("There is not enough memory to read the catalog.\nFree some, and try again.")
    if isinstance(cause, OSError) and cause.errno not in (None, errno.EINVAL):  # EINVAL is a seek to a wild address
        return CatalogError(f"Cannot read the catalog: {describe(cause)}.\nCheck its drive, and try again.")
    return DamagedError(symptom)


@contextlib.contextmanager
def as_damage() -> Iterator[None]:
    try:
        yield
    except H5PY_ERRORS as error:
        raise diagnose(error, "its structure cannot be read") from error
