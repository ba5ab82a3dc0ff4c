"""Where the catalogs are kept open: in this process, or in the workers of a Dask cluster."""

import contextlib
import functools
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from cbir_core.catalog import Catalog
from cbir_core.errors import CatalogError, CbirError, ImageError, describe
from cbir_core.extraction.cluster import connect, wait_for_workers
from cbir_core.plugin.registry import Registry

Calls = Mapping[Path, tuple[Any, ...]]
"""For each catalog that is asked, the arguments that follow it."""
_POLL_SECONDS = 1.0


class ThisProcess:
    def __init__(self, catalogs: Sequence[Catalog]) -> None:
        self._catalogs = {catalog.path: catalog for catalog in catalogs}

    def call(self, function: Callable[..., Any], calls: Calls, timeout: float | None) -> dict[Path, Any]:
        def answer(path: Path) -> Any:
            with _naming(path):
                return function(self._catalogs[path], *calls[path])

        if timeout is None or len(calls) < 2:  # a long job has workers of its own, and must hear Ctrl-C
            return {path: answer(path) for path in calls}
        with ThreadPoolExecutor() as threads:
            return dict(zip(calls, threads.map(answer, calls), strict=True))

    def close(self) -> None:
        pass


class Workers:
    """Catalogs are dealt out to the workers in turn, so each stays with one for as long as the cluster is unchanged."""

    def __init__(self, address: str, paths: Sequence[Path], registry: Registry, options: Mapping[str, Any]) -> None:
        self._client, self._address = connect(address), address
        self._connecting = threading.Lock()
        self._places = {path: place for place, path in enumerate(sorted(paths))}
        self._registry, self._options = registry, tuple(options.items())

    def call(self, function: Callable[..., Any], calls: Calls, timeout: float | None) -> dict[Path, Any]:
        def submit(path: Path) -> tuple[str, Any]:
            worker = workers[self._places[path] % len(workers)]
            # One object, since Dask would look inside the tuples, lists and dicts among a task's arguments.
            task = functools.partial(_call, function, (path, self._registry, self._options), calls[path])
            return worker, client.submit(task, workers=[worker], pure=False)

        client = self._connected()
        workers, start, answers = wait_for_workers(client, self._address), time.monotonic(), {}
        for path, (worker, future) in {path: submit(path) for path in calls}.items():
            with _naming(path):
                while path not in answers:
                    with contextlib.suppress(TimeoutError):
                        answers[path] = future.result(_POLL_SECONDS)
                        continue
                    if timeout is not None and time.monotonic() - start > timeout:
                        raise CatalogError(f"Its worker gave no answer in {timeout:g} s.")
                    if worker not in (workers := wait_for_workers(client, self._address)):
                        worker, future = submit(path)
        return answers

    def close(self) -> None:
        self._client.close()

    def _connected(self) -> Any:
        """Return a working client. One whose scheduler stays away for long closes itself, and never tries again."""
        with self._connecting:
            if self._client.status != "running":
                self._client.close()
                self._client = connect(self._address)
            return self._client


_open: dict[Path, tuple[object, Catalog]] = {}
_opening = threading.Lock()


def _call(function: Callable[..., Any], catalog: tuple[Path, Registry, Any], arguments: tuple[Any, ...]) -> Any:
    return function(_kept_open(*catalog), *arguments)


def _kept_open(path: Path, registry: Registry, options: tuple[tuple[str, Any], ...]) -> Catalog:
    with _opening:
        if path not in _open or _open[path][0] != (registry, options):
            _open[path] = (registry, options), Catalog.open(path, plugins=registry.sources, **dict(options))
        return _open[path][1]


@contextlib.contextmanager
def _naming(path: Path) -> Iterator[None]:
    """An answer from fewer catalogs than were named would pass for a whole one."""
    try:
        yield
    except ImageError:  # the query's fault
        raise
    except CbirError as error:
        if str(error).startswith(str(path)) or f"at {path}." in str(error):
            raise
        raise type(error)(f"{path} cannot answer. {error}") from error
    except Exception as error:
        raise CatalogError(f"{path} cannot answer. {describe(error)}") from error
