"""Keeps what `duplicates` has worked out, so that the next run judges only what is new.

The notes are in the user's own folder and not in the catalog, so that listing duplicates needs no lock and works on
read-only media. They name pictures by hashes of their content, and a note that is lost is only worked out again.

Moving or renaming files, `compact`, and another `--threshold` or `--keep` therefore lose no note. Another default
scheme keeps only the notes on copies. Upgrading cbir, changing the plugins or their revisions, or moving the catalog
starts afresh.
"""

import contextlib
import functools
import json
import os
import sys
import tempfile
import time
import zlib
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, Self

import xxhash
from platformdirs import user_state_path

from cbir_core.index.dataset import Schemes

_SAVING_SECONDS = 30
_SPARE_NOTES = 50_000
"""So many notes stay although a run had no use for them, since one with other options may."""
_UNUSED_SECONDS = 180 * 86_400


def key_of(*facts: object) -> str:
    """Return a short name for some plain values."""
    return xxhash.xxh3_128_hexdigest(ascii(facts).encode())


class Notebook:
    """JSON values by key, about one `topic` of one catalog. They are read on entering, and saved now and then.

    Other code or other plugins start with no notes. Nothing is saved unless `holds` says that the notes are still true.
    Each saving replaces the whole file, so that runs which overlap never mix their notes.
    """

    def __init__(self, schemes: Schemes, topic: object, holds: Callable[[], bool] = lambda: True) -> None:
        self._path = user_state_path("cbir", appauthor=False) / "verdicts" / key_of(str(schemes.store.path), topic)
        plugins = (
            (kind, name, each.provider, getattr(each.plugin, "revision", 0))
            for kind, named in schemes.registry.entries.items()
            for name, entries in named.items()
            for each in entries
        )
        modules = [__name__, *(type(each).__module__ for each in schemes.registry.plugins("rerankers") if each.judges)]
        stamps = (_source_stamps(module.partition(".")[0]) for module in modules)
        self._basis, self._holds = key_of(*stamps, *sorted(plugins)), holds
        self._unused: dict[str, Any] = {}
        self._used: dict[str, Any] = {}
        self._saved, self._has_news = time.monotonic(), False

    def __enter__(self) -> Self:
        with contextlib.suppress(OSError, ValueError, zlib.error):
            self._unused = json.loads(zlib.decompress(self._path.read_bytes())).get(self._basis, {})
            os.utime(self._path)
        return self

    def __exit__(self, error: object, *_: object) -> None:
        if not error:
            self._unused = dict([*self._unused.items()][-_SPARE_NOTES:])
        self._save()

    def __contains__(self, key: str) -> bool:
        return key in self._used or key in self._unused

    def __getitem__(self, key: str) -> Any:
        if key in self._unused:
            self._used[key] = self._unused.pop(key)
        return self._used[key]

    def __setitem__(self, key: str, value: Any) -> None:
        self._unused.pop(key, None)
        self._used[key], self._has_news = value, True
        if time.monotonic() - self._saved > _SAVING_SECONDS:
            self._save()

    def keep_only(self, keys: Collection[str]) -> None:
        notes = self._unused | self._used
        self._unused, self._used = {}, {key: notes[key] for key in notes if key in keys}
        self._has_news |= len(self._used) < len(notes)

    def _save(self) -> None:
        if self._has_news and self._holds():
            with contextlib.suppress(OSError):  # an account without a home folder can still do the work
                _write(self._path, zlib.compress(json.dumps({self._basis: self._unused | self._used}).encode(), 1))
                self._has_news = False
        self._saved = time.monotonic()


def _write(path: Path, content: bytes) -> None:
    """Replace the file in one step, and clear away those beside it that have long been unused."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        Path(scratch, path.name).write_bytes(content)
        Path(scratch, path.name).replace(path)
    for other in path.parent.iterdir():
        if other.is_file() and time.time() - other.stat().st_mtime > _UNUSED_SECONDS:
            other.unlink()


@functools.cache
def _source_stamps(package: str) -> list[tuple[int, int]]:
    """Return the sizes and dates of a package's source files. Its version number would miss an install from git."""
    folders = getattr(sys.modules.get(package), "__path__", ())
    sources = (source for folder in folders for source in Path(folder).rglob("*.py"))
    return sorted((each.st_size, each.st_mtime_ns) for each in map(os.stat, sources))
