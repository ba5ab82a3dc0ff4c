"""The JSON API. A request names images by id and everything else by a listed name: never a path or a spec."""

import contextlib
import hashlib
import json
import os
import threading
from collections.abc import Iterable
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import QueryParams
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from cbir_core.catalog import Catalog
from cbir_core.collection.images import Entry
from cbir_core.duplicates.groups import Duplicate
from cbir_core.errors import UsageError, unknown
from cbir_core.images.decode import decode
from cbir_core.plugin.picture import PREVIEW_QUALITY, PREVIEW_SIZE, Picture
from cbir_core.plugin.scheme import STAGE_KINDS
from cbir_core.rendering.text import printable
from cbir_core.search.clusters import Cluster
from cbir_core.search.syntax import parse_region, parse_weights
from cbir_core.web.uploads import Uploads

MOST_HITS = 1000
_MOST_MARKS = 200
_MOST_FOLDERS = 2000
_SEARCH_KEYS = {
    "image", "upload", "k", "within", "scheme", "strategy", "weights", "like", "unlike", "region", "colors", "text",
    "folder", "token",
}  # fmt: skip


def json_response(document: object, status: int = 200) -> Response:
    """As ASCII, which also carries file names that are not UTF-8."""
    return Response(json.dumps(document, default=os.fspath), status, media_type="application/json")


class Api:
    def __init__(self, catalog: Catalog, uploads: Uploads) -> None:
        self._catalog, self._uploads = catalog, uploads
        self._stages = {name for kind in STAGE_KINDS for name in catalog.registry.entries[kind]} - _SEARCH_KEYS
        self._decoding = threading.Semaphore(2)  # an original may take gigabytes
        self._finding_duplicates = threading.Lock()
        self._duplicates: tuple[str, list[list[Duplicate]]] = "", []

    def routes(self) -> list[Route]:
        return [
            Route("/api/catalog", self.catalog),
            Route("/api/folders", self.folders),
            Route("/api/search", self.search, methods=["GET", "POST"]),
            Route("/api/feedback", self.remember, methods=["POST"]),
            Route("/api/uploads", self.upload, methods=["POST"]),
            Route("/api/uploads/{key}", self.uploaded),
            Route("/api/uploads/{key}/preview", self.upload_preview),
            Route("/api/images/{id:int}", self.image),
            Route("/api/images/{id:int}/thumbnail", self.thumbnail),
            Route("/api/images/{id:int}/preview", self.preview),
            Route("/api/clusters", self.clusters),
            Route("/api/clusters/{id}", self.clusters),
            Route("/api/duplicates", self.duplicates),
        ]

    def catalog(self, request: Request) -> Response:
        catalog = self._catalog
        return json_response(
            {
                "name": printable(catalog.path.name),
                "generation": catalog.generation,
                "images": len(catalog),
                "latest": [_shown(entry) for entry in reversed(catalog.entries(latest=12))],
                "schemes": catalog.schemes(),
                "strategies": list(catalog.registry.entries["strategies"]),
            }
        )

    def folders(self, request: Request) -> Response:
        folders = self._catalog.folders()
        shallow = sorted(sorted(folders, key=lambda path: folders[path].count("/"))[:_MOST_FOLDERS])
        return json_response(
            {"folders": [{"id": _folder_id(path), "name": printable(folders[path])} for path in shallow]}
        )

    async def search(self, request: Request) -> Response:
        upload = await self._uploads.receive(request) if request.method == "POST" else None
        return await run_in_threadpool(self._search, request.query_params, upload, remember=False)

    def remember(self, request: Request) -> Response:
        return self._search(request.query_params, None, remember=True)

    async def upload(self, request: Request) -> Response:
        return await run_in_threadpool(self._describe_upload, await self._uploads.receive(request))

    def uploaded(self, request: Request) -> Response:
        return self._describe_upload(request.path_params["key"])

    def upload_preview(self, request: Request) -> Response:
        with self._decoding, self._uploads.path(request.path_params["key"]).open("rb") as file:
            return _jpeg(
                request,
                Picture(decode(file, PREVIEW_SIZE, registry=self._catalog.registry).rgb).jpeg(
                    PREVIEW_SIZE, PREVIEW_QUALITY
                ),
            )

    def image(self, request: Request) -> Response:
        return json_response(_shown(self._entry(request)))

    def thumbnail(self, request: Request) -> Response:
        return _jpeg(request, self._catalog.thumbnail(self._entry(request).id))

    def preview(self, request: Request) -> Response:
        with self._decoding:
            return _jpeg(request, self._catalog.preview(self._entry(request).id))

    def clusters(self, request: Request) -> Response:
        parameters, id = request.query_params, request.path_params.get("id")
        count = _whole(parameters.get("images", "1"), "images", 1, 100 if id else 8)
        with self._catalog.snapshot():
            node, children = self._catalog.clusters(id, scheme=self._scheme(parameters), images=count)
            return json_response({"cluster": node and self._cluster(node), "clusters": [*map(self._cluster, children)]})

    def duplicates(self, request: Request) -> Response:
        with self._finding_duplicates:
            if self._duplicates[0] != (generation := self._catalog.generation):
                self._duplicates = generation, self._catalog.duplicates()
        return json_response({"groups": [[_shown(entry) for entry in group] for group in self._duplicates[1]]})

    def _search(self, parameters: QueryParams, upload: str | None, remember: bool) -> Response:
        for key in parameters.keys() - _SEARCH_KEYS - self._stages:
            raise unknown("parameter", key, _SEARCH_KEYS | self._stages)
        options: dict[str, Any] = self._options(parameters) | {"remember": remember}
        upload = upload or parameters.get("upload")
        with contextlib.ExitStack() as held:
            if upload or self._stages & options.keys() or "region" in options:
                held.enter_context(self._decoding)
            image: Any = _whole(parameters["image"], "image") if "image" in parameters else None
            hits = self._catalog.search(
                held.enter_context(self._uploads.path(upload).open("rb")) if upload else image, **options
            )
        document = hits.to_json()
        for record, hit in zip(document["hits"], hits, strict=True):
            record["name"] = printable(os.path.basename(hit.path))
        return json_response(document)

    def _options(self, parameters: QueryParams) -> dict[str, Any]:
        readers = {
            "within": _distance,
            "weights": parse_weights,
            "region": parse_region,
            "colors": str,
            "text": str,
            "strategy": lambda name: _listed("strategy", name, self._catalog.registry.entries["strategies"]),
        }
        options = {key: read(parameters[key]) for key, read in readers.items() if key in parameters}  # type: ignore[operator]
        options |= {key: parameters[key].lower() not in ("0", "false") for key in self._stages if key in parameters}
        options |= {"k": _whole(parameters.get("k", "10"), "k", 1, MOST_HITS), "scheme": self._scheme(parameters)}
        for side in ("like", "unlike"):
            options[side] = [_whole(id, side) for id in parameters.getlist(side)]
            if len(options[side]) > _MOST_MARKS:
                raise UsageError(f"At most {_MOST_MARKS} images can be marked '{side}'.")
        if "folder" in parameters:
            options["under"] = next(
                (path for path in self._catalog.folders() if _folder_id(path) == parameters["folder"]), None
            )
            if options["under"] is None:
                raise UsageError("That folder is no longer in the catalog.")
        return options

    def _scheme(self, parameters: QueryParams) -> str | None:
        name = parameters.get("scheme")
        return name and _listed("scheme", name, [scheme["name"] for scheme in self._catalog.schemes()])

    def _entry(self, request: Request) -> Entry:
        try:
            return self._catalog.entries([request.path_params["id"]])[0]
        except UsageError as error:
            raise HTTPException(404, str(error)) from error

    def _cluster(self, cluster: Cluster) -> dict[str, Any]:
        return {"id": cluster.id, "size": cluster.size, "images": [*map(_shown, self._catalog.entries(cluster.images))]}

    def _describe_upload(self, key: str) -> Response:
        with self._decoding, self._uploads.path(key).open("rb") as file:
            decoded = decode(file, 64, registry=self._catalog.registry)
        return json_response({"upload": key, "width": decoded.width, "height": decoded.height})


def _shown(entry: Entry | Duplicate) -> dict[str, Any]:
    return entry._asdict() | {"name": printable(entry.name)}


def _jpeg(request: Request, data: bytes) -> Response:
    tag = f'"{hashlib.sha256(data).hexdigest()[:16]}"'
    unchanged = request.headers.get("if-none-match") == tag
    return Response(None if unchanged else data, 304 if unchanged else 200, {"ETag": tag}, "image/jpeg")


def _folder_id(path: str) -> str:
    return hashlib.sha256(os.fsencode(path)).hexdigest()[:12]


def _listed(kind: str, name: str, names: Iterable[str]) -> str:
    if name not in names:
        raise unknown(kind, name, names)
    return name


def _whole(text: str, name: str, low: int = 0, high: int = 2**40) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 15 and low <= int(text) <= high):
        raise UsageError(f"'{name}' must be a whole number from {low} to {high}.")
    return int(text)


def _distance(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise UsageError("'within' must be a number.") from None
