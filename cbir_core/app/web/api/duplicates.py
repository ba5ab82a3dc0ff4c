"""Groups of copies and of colourways, and clearing copies away.

Finding the groups is slow, so it goes on between requests, and is kept for as long as it is true.
"""

import contextlib
import os
import threading
import time
from concurrent.futures import Future, wait
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from cbir_core import COLOR, FACTS, LEVELS, Among, Catalog, Condition, Duplicate, Groups, Observer, stamp_of
from cbir_core.app.web.library import Image, Library, Record
from cbir_core.app.web.parameters import conditions, limited, listed, whole
from cbir_core.app.web.responses import json_response
from cbir_core.errors import CatalogError, UsageError
from cbir_core.text import printable, short_names

_KEPT = 6
_ABANDONED_SECONDS = 20
_LIFETIME = 20
"""A result is kept for this many times as long as it took to find.

It must expire, because only its members' files are checked, and a file that was offline then may be a copy now.
"""
_MOST_MEMBERS = 500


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
        return json_response({"groups": self._described(catalog, job.result())})

    def choose(self, request: Request) -> Response:
        """Say what would become of some copies if the one to `keep` stayed."""
        parameters = request.query_params
        catalog = self._library.catalog(parameters.get("catalog"))
        groups = self._settled(catalog, limited(parameters, "id", _MOST_MEMBERS), parameters.getlist("keep"))
        return json_response({"groups": self._described(catalog, groups)})

    def tidy(self, request: Request, body: Any) -> Response:
        """The files are compared again, and only those go that were shown as going and still can."""
        catalog = self._library.catalog(request.query_params.get("catalog"))
        match body:
            case {"ids": list(ids), "keep": list(keep), "go": list(go)}:
                going = set(self._library.ids_by_catalog(go).get(catalog, ()))
            case _:
                raise UsageError('Send the "ids" of the groups\' members, those to "keep", and those that may "go".')
        groups = self._settled(catalog, ids, keep)
        done = catalog.tidy([[m if m.id in going else m._replace(replaced_by=None) for m in group] for group in groups])
        return json_response(done.to_json())

    def _settled(self, catalog: Catalog, ids: list[Any], keep: list[Any]) -> Groups:
        members, kept = (self._library.ids_by_catalog(each).get(catalog, []) for each in (ids, keep))
        paths = [each.path for each in catalog.entries(kept)]
        return catalog.duplicates(where=[Among(tuple(members))], keep=filter(os.path.exists, paths))

    def _described(self, catalog: Catalog, groups: Groups) -> list[list[Record]]:
        records = self._library.records(Image(catalog, member.id) for group in groups for member in group)
        roots, names = short_names(root.path for root in catalog.roots()), _telling_fields(catalog)
        fields = dict(zip(records, catalog.fields([image.id for image in records], names), strict=True))

        def described(member: Duplicate) -> Record:
            image, root_name = Image(catalog, member.id), printable(roots.get(member.root, member.root))
            return member._asdict() | records[image] | {"root_name": root_name, "fields": fields[image]}

        kept = ([member for member in group if Image(catalog, member.id) in records] for group in groups)
        return [[*map(described, group)] for group in kept if len(group) > 1]

    def _job(self, catalog: Catalog, level: str, where: list[Condition]) -> "_Job":
        with catalog.snapshot():
            ids = catalog.ids(where=where)
            key = catalog, level, hash((*ids, *catalog.versions(ids)))
        with self._lock:
            job = self._jobs.pop(key, None)
            self._jobs[key] = job = job if job and job.holds() else _Job(catalog, level, where)
            if len(self._jobs) > _KEPT:
                del self._jobs[next(iter(self._jobs))]
            return job


def _telling_fields(catalog: Catalog) -> list[str]:
    return [name for name in catalog.field_names() if name not in (*FACTS, COLOR, "taken", "camera")]


def _circumstances(catalog: Catalog, groups: Groups) -> object:
    """Return all that a result rests on, other than the pictures: the members' files and fields, and the folders."""
    entries, stamps = catalog.entries(member.id for group in groups for member in group), {}
    for entry in entries:
        with contextlib.suppress(OSError):
            stamps[entry.id] = entry.path, stamp_of(entry.path)
    return (
        stamps,
        catalog.fields([each.id for each in entries], _telling_fields(catalog)),
        [*map(os.path.isdir, catalog.folders())],
    )


class _Job(Observer):
    """It stops once nobody has asked about it for a while."""

    def __init__(self, catalog: Catalog, level: str, where: list[Condition]) -> None:
        self._catalog, self._asked, self._is_spent = catalog, time.monotonic(), False
        self.state = {"label": "Starting", "done": 0, "total": 0}
        self._groups: Future[Groups] = Future()
        self._is_told = False
        threading.Thread(target=self._run, args=(level, where), daemon=True).start()

    def wait(self, seconds: int | None) -> bool:
        """Whether it has ended."""
        start = self._asked = time.monotonic()
        while not self._groups.done() and (seconds is None or self._asked - start < seconds):
            wait([self._groups], 1)
            self._asked = time.monotonic()
        return self._groups.done()

    def result(self) -> Groups:
        """A failure is told once. The next request tries again."""
        self._is_told, self._is_spent = True, self._groups.exception() is not None
        return self._groups.result()

    def holds(self) -> bool:
        """Whether it still has something to tell, and that is still true."""
        if not self._groups.done() or self._groups.exception():
            return not self._is_spent
        is_old = self._is_told and time.monotonic() > self._expiry
        return not is_old and self._circumstances == _circumstances(self._catalog, self._groups.result())

    def progress(self, label: str, done: int, total: int) -> None:
        self.state = {"label": label, "done": done, "total": total}
        if time.monotonic() - self._asked > _ABANDONED_SECONDS:
            self._is_spent = True
            raise CatalogError("The search for duplicates was stopped, since nobody was waiting for it.")

    def _run(self, level: str, where: list[Condition]) -> None:
        start = time.monotonic()
        try:
            # A catalog of its own, so that this job hears its progress.
            with Catalog.open(self._catalog.path, plugins=self._catalog.registry.sources, observer=self) as own:
                groups = own.duplicates(match=level, where=where)
                self._circumstances = _circumstances(own, groups)
            self._expiry = start + _LIFETIME * (time.monotonic() - start)
            self._groups.set_result(groups)
        except Exception as error:
            self._groups.set_exception(error)
