"""Turns a request to all the catalogs into one for each, which mentions only what that catalog has.

If a filter names a field or a folder that only some catalogs have, the others' images count as lacking it.
"""

import io
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cbir_core.collection.references import Held, is_handle
from cbir_core.errors import ImageError, UsageError, describe
from cbir_core.fields.conditions import conditions_among
from cbir_core.images.files import Page, open_file, parse_page, with_page
from cbir_core.paths import listed, nonempty
from cbir_core.search.pixels import content_digest
from cbir_core.search.request import Queries, Request
from cbir_core.search.survey import Survey


class Mentions:
    """The folders, queries and marks of a search. With `travels` their files go along, for another machine to read."""

    def __init__(self, request: Request, queries: Queries, paths: list[Path], travels: bool) -> None:
        self._request, self._count, self._travels = request, len(queries), travels
        self.folders = [] if request.under is None else [*map(os.path.abspath, map(nonempty, listed(request.under)))]
        self._examples = [_plain(each, paths) for each in (*queries, *request.like, *request.unlike)]
        self.named = {at: each for at, each in enumerate(self._examples) if isinstance(each, str | Held)}
        """The examples that a catalog may hold, by their places."""
        self.unreadable: dict[int, ImageError] = {}
        """The errors of the queries that `tailored` left out, by their places."""

    def tailored(self, surveys: Mapping[Path, Survey]) -> dict[Path, tuple[Request, Queries]]:
        """Return each catalog's request and queries. A catalog in which nothing can pass the filters is left out."""
        wheres = conditions_among(self._request.where, {path: survey.fields for path, survey in surveys.items()})
        for folder in {*self.folders} - {folder for survey in surveys.values() for folder in survey.folders}:
            raise UsageError(f"No catalog has images under {folder}.")
        marks, queries = [self._forms(at, surveys) for at in range(self._count, len(self._examples))], []
        for at in range(self._count):
            try:
                queries.append(self._forms(at, surveys))
            except ImageError as error:
                self.unreadable[at] = error
        likes, requests = len(self._request.like), dict[Path, tuple[Request, Queries]]()
        for path, where in wheres.items():
            if (folders := surveys[path].folders) or not self.folders:
                own = [each[path] for each in marks]
                request = self._request._replace(
                    like=own[:likes], unlike=own[likes:], under=folders or None, where=where
                )
                requests[path] = request, [each[path] for each in queries]
        return requests

    def _forms(self, at: int, surveys: Mapping[Path, Survey]) -> dict[Path, Any]:
        """Return an example as each catalog is to get it."""
        example = self._examples[at]
        holders = {path: survey.examples[at] for path, survey in surveys.items() if at in survey.examples}
        is_file = isinstance(example, str) and os.path.exists(example)
        if holders and is_file:
            digest = content_digest(example)
            holders = {path: each for path, each in holders.items() if not each[1].is_file or each[1].digest == digest}
        if holders:
            borrowed = next(iter(holders.values()))[1]
            ids = {path: id for path, (id, theirs) in holders.items() if theirs.digest == borrowed.digest}
            return {path: ids.get(path, borrowed) if borrowed.is_file else borrowed for path in surveys}
        if isinstance(example, str) and self._travels:
            example = _contents(example)
        return {path: io.BytesIO(example) if isinstance(example, bytes) else example for path in surveys}


def _plain(example: Any, paths: list[Path]) -> Any:
    """Return a name, a `Held`, the bytes of an open file, or what was given."""
    if isinstance(example, Held) or getattr(example, "catalog", None):
        return held_in(paths, Held(example.catalog, example.id))
    if isinstance(example, int) or (hasattr(example, "__index__") and not hasattr(example, "__len__")):
        return held_in(paths, int(example))
    if isinstance(page := parse_page(example), Page) and page.number > 1:
        return with_page(os.path.abspath(page), page.number)
    if is_handle(example) and (number := getattr(example, "page", None)):
        return _plain(Page(example.path, number), paths)
    if isinstance(example, str | os.PathLike) or is_handle(example):
        name = nonempty(example.path if is_handle(example) else example)  # type: ignore[arg-type]
        return os.path.abspath(name) if os.path.exists(name) else name
    if hasattr(example, "read"):
        example.seek(0)
        return example.read()
    return example


def held_in(paths: list[Path], image: Held | int) -> Held:
    if not isinstance(image, Held):
        if len(paths) > 1:
            raise UsageError("An id says nothing among several catalogs: give the hit, or Held(catalog, id).")
        return Held(paths[0], image)
    if (path := Path(os.path.realpath(image.catalog))) not in paths:
        raise UsageError(f"{image.catalog} is not one of these catalogs.")
    return Held(path, image.id)


def _contents(path: str) -> bytes:
    try:
        with open_file(path) as file:
            return file.read()
    except (ImageError, OSError) as error:
        raise ImageError(f"Cannot read {path}: {describe(error)}.") from error
