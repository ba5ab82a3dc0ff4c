"""Groups of copies and of colourways. Finding them is slow, so it goes on between requests, and is kept."""

import threading
import time
from concurrent.futures import Future, wait
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from cbir_core import LEVELS, Catalog, Condition, Duplicate, Observer
from cbir_core.app.reports.text import printable, short_names
from cbir_core.app.web.library import Image, Library
from cbir_core.app.web.parameters import conditions, listed, whole
from cbir_core.app.web.responses import json_response
from cbir_core.errors import CatalogError

_KEPT = 6
_ABANDONED_SECONDS = 20


class DuplicateRoutes:
    def __init__(self, library: Library) -> None:
        self._library, self._lock = library, threading.Lock()
        self._jobs: dict[tuple[Any, ...], _Job] = {}

    def get(self, request: Request) -> Response:
        library, parameters = self._library, request.query_params
        catalog, level = (
            library.catalog(parameters.get("catalog")),
            listed("match", parameters.get("match", "copy"), LEVELS),
        )
        patience = whole(parameters["wait"], "wait", 0, 60) if "wait" in parameters else None
        if (where := library.conditions_for(conditions(library, parameters)).get(catalog)) is None:
            return json_response({"groups": []})
        job = self._job(catalog, level, where)
        if not job.wait(patience):
            return json_response({"progress": job.state}, 202)
        groups = job.result()
        records = library.records(Image(catalog, member.id) for group in groups for member in group)
        roots = short_names(root.path for root in catalog.roots())

        def described(member: Duplicate) -> dict[str, Any]:
            root_name = printable(roots.get(member.root, member.root))
            return member._asdict() | records[Image(catalog, member.id)] | {"root_name": root_name}

        kept = ([member for member in group if Image(catalog, member.id) in records] for group in groups)
        return json_response({"groups": [[*map(described, group)] for group in kept if len(group) > 1]})

    def _job(self, catalog: Catalog, level: str, where: list[Condition]) -> "_Job":
        """A commit that only enters fields changes no group."""
        with catalog.snapshot():
            ids = catalog.ids(where=where)
            key = catalog, level, hash((*ids, *catalog.versions(ids)))
        with self._lock:
            job = self._jobs.pop(key, None)
            self._jobs[key] = job = job if job and job.holds() else _Job(catalog, level, where)
            if len(self._jobs) > _KEPT:
                del self._jobs[next(iter(self._jobs))]
            return job


class _Job(Observer):
    """It stops once nobody has asked about it for a while."""

    def __init__(self, catalog: Catalog, level: str, where: list[Condition]) -> None:
        self._catalog, self._asked, self._is_spent = catalog, time.monotonic(), False
        self.state = {"label": "Starting", "done": 0, "total": 0}
        self._groups: Future[list[list[Duplicate]]] = Future()
        threading.Thread(target=self._run, args=(level, where), daemon=True).start()

    def wait(self, seconds: int | None) -> bool:
        """Whether it has ended."""
        start = self._asked = time.monotonic()
        while not self._groups.done() and (seconds is None or self._asked - start < seconds):
            wait([self._groups], 1)
            self._asked = time.monotonic()
        return self._groups.done()

    def result(self) -> list[list[Duplicate]]:
        """A failure is told once. The next request tries again."""
        self._is_spent = self._groups.exception() is not None
        return self._groups.result()

    def holds(self) -> bool:
        """Whether it still has something to tell, and none of its files has moved since."""
        if not self._groups.done() or self._groups.exception():
            return not self._is_spent
        paths = {member.id: member.path for group in self._groups.result() for member in group}
        return paths == {entry.id: entry.path for entry in self._catalog.entries(paths)}

    def progress(self, label: str, done: int, total: int) -> None:
        self.state = {"label": label, "done": done, "total": total}
        if time.monotonic() - self._asked > _ABANDONED_SECONDS:
            self._is_spent = True
            raise CatalogError("The search for duplicates was stopped, since nobody was waiting for it.")

    def _run(self, level: str, where: list[Condition]) -> None:
        try:
            # A catalog of its own, so that this job hears its progress.
            with Catalog.open(self._catalog.path, plugins=self._catalog.registry.sources, observer=self) as own:
                self._groups.set_result(own.duplicates(match=level, where=where))
        except Exception as error:
            self._groups.set_exception(error)
