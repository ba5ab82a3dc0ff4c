"""A worker process's own view of a catalog, which stays loaded from one batch of files to the next."""

import contextlib
import functools
from collections.abc import Iterator
from pathlib import Path

from cbir_core.index.dataset import Schemes
from cbir_core.plugin.registry import Registry
from cbir_core.search.engine import Engine
from cbir_core.store.store import Store

_WAIT_SECONDS, _CACHE_BYTES = 60, 1 << 30


@contextlib.contextmanager
def opened(path: Path, registry: Registry) -> Iterator[tuple[Schemes, Engine]]:
    schemes, engine = _loaded(path, registry)
    try:
        yield schemes, engine
    finally:
        schemes.store.file.close()  # an idle worker must not keep the file in use


@functools.lru_cache(maxsize=1)
def _loaded(path: Path, registry: Registry) -> tuple[Schemes, Engine]:
    schemes = Schemes(Store(path, _WAIT_SECONDS, lambda _: None, _CACHE_BYTES), registry)
    return schemes, Engine(schemes)
