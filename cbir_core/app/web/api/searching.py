"""Searches, and their remembered marks."""

import contextlib
import threading
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import Response

from cbir_core import STAGE_KINDS, Hit
from cbir_core.app.reports.parts import Part, parts_of
from cbir_core.app.syntax import parse_region, parse_weights
from cbir_core.app.web.library import Library
from cbir_core.app.web.parameters import FILTERS, conditions, limited, listed, scheme, whole
from cbir_core.app.web.responses import json_response
from cbir_core.app.web.uploads import Upload, Uploads
from cbir_core.errors import UsageError, unknown

MOST_HITS = 1000
_MOST_MARKS = 200
_KEYS = FILTERS | {
    "image", "upload", "k", "within", "scheme", "strategy", "weights", "like", "unlike", "region", "colors", "text",
    "brief", "name", "token",
}  # fmt: skip


class SearchRoutes:
    def __init__(self, library: Library, uploads: Uploads) -> None:
        self._library, self._uploads = library, uploads
        self._stages = {name for kind in STAGE_KINDS for name in library.registry.entries[kind]} - _KEYS
        self._decoding = threading.Semaphore(2)  # an original may take gigabytes

    async def search(self, request: Request) -> Response:
        upload = await self._uploads.receive(request) if request.method == "POST" else None
        return await run_in_threadpool(self._search, request.query_params, upload, remember=False)

    def remember(self, request: Request) -> Response:
        return self._search(request.query_params, None, remember=True)

    def forget(self, request: Request) -> Response:
        library, parameters = self._library, request.query_params
        if library.has_several:
            raise UsageError("Marks are remembered in one catalog, and count only when it is served alone.")
        marked = [library.image(id, "forget").id for id in limited(parameters, "forget", 2 * _MOST_MARKS)]
        query, options = self._query(parameters), self._options(parameters)
        library.catalogs[0].forget_marks(marked, query, **options)
        return json_response({"marks": self._marks(query, options)})

    def _search(self, parameters: QueryParams, upload: Upload | None, remember: bool) -> Response:
        for key in parameters.keys() - _KEYS - self._stages:
            raise unknown("parameter", key, _KEYS | self._stages)
        library, k = self._library, whole(parameters.get("k", "10"), "k", 1, MOST_HITS)
        query, options = upload or self._query(parameters), self._options(parameters)
        decodes = isinstance(query, Upload) or self._stages & options.keys() or "region" in options
        with self._decoding if decodes else contextlib.nullcontext():
            hits = library.source.search(query, k, remember=remember, **options)
        images = [library.found(hit.key) for hit in hits]
        records = library.records(images)
        described = _briefly if _is_on(parameters, "brief") else self._for_guest if library.is_shared else Hit.to_json
        found = [described(hit) | records[image] for hit, image in zip(hits, images, strict=True) if image in records]
        for record in found:
            record["name"] = record["name"].rpartition("/")[2]
        parts = [_described(part, library) for part in parts_of(hits)]
        hits[:] = [hit for hit in hits if hit.match]  # the rest of their JSON is counts, which need only these
        has_marks = (hits.remembered or remember) and not library.is_shared
        marks = self._marks(query, options) if has_marks else {"like": [], "unlike": []}
        hits.notes = [note for note in hits.notes if library.discreet(note) == note]
        return json_response(hits.to_json() | {"hits": found, "parts": parts, "marks": marks})

    def _for_guest(self, hit: Hit) -> dict[str, Any]:
        return _briefly(hit) | {"fields": self._library.visible(hit.fields)}

    def _marks(self, query: Any, options: dict[str, Any]) -> dict[str, list[int]]:
        """All that are remembered for this search, even if it makes them again."""
        return self._library.catalogs[0].marks(query, **options)

    def _query(self, parameters: QueryParams) -> Any:
        if "upload" in parameters:
            return self._uploads[parameters["upload"]]
        return self._library.key(self._library.image(parameters["image"], "image")) if "image" in parameters else None

    def _options(self, parameters: QueryParams) -> dict[str, Any]:
        library = self._library
        readers: dict[str, Any] = {
            "within": _distance,
            "weights": parse_weights,
            "region": parse_region,
            "colors": str,
            "text": str,
            "strategy": lambda name: listed("strategy", name, library.registry.entries["strategies"]),
        }
        options = {key: read(parameters[key]) for key, read in readers.items() if key in parameters}
        options |= {key: _is_on(parameters, key) for key in self._stages if key in parameters}
        for side in ("like", "unlike"):
            options[side] = [library.key(library.image(id, side)) for id in limited(parameters, side, _MOST_MARKS)]
        return options | {"scheme": scheme(library, parameters), "where": conditions(library, parameters)}


def _briefly(hit: Hit) -> dict[str, Any]:
    """Without its fields, which may be many and long."""
    colors = [{"hex": hex, "share": share} for hex, share in hit.colors]
    found = {"match": hit.match, "likely": hit.likely, "outline": hit.outline, "part": hit.part}
    return {**hit.evidence, **found, "distance": hit.distance, "box": hit.box, "colors": colors}


def _described(part: Part, library: Library) -> dict[str, Any]:
    ids, homography = [library.public_id(library.found(hit.key)) for hit in part.hits], part.homography
    return part._asdict() | {"homography": None if homography is None else homography.tolist(), "hits": ids}


def _is_on(parameters: QueryParams, key: str) -> bool:
    return parameters.get(key, "0").lower() not in ("0", "false")


def _distance(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise UsageError("'within' must be a number.") from None
