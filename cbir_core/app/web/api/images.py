"""Catalogued images: listing them, their pictures, and their fields."""

import io
import threading
from typing import Any
from urllib.parse import quote

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from cbir_core import PREVIEW_SIZE, Observer, read_pixels
from cbir_core.app.reports import sheets
from cbir_core.app.reports.fields import Shown
from cbir_core.app.reports.page import page
from cbir_core.app.reports.text import printable
from cbir_core.app.straightening import straighten
from cbir_core.app.web.library import Image, Library
from cbir_core.app.web.parameters import conditions, json_body, limited, listed, straightening, whole
from cbir_core.app.web.responses import jpeg_response, json_response
from cbir_core.errors import UsageError

_MOST_LISTED = 100_000  # browsers limit the height of a page
_MOST_RECORDS = 500


class ImageRoutes:
    def __init__(self, library: Library) -> None:
        self._library = library
        self._decoding = threading.Semaphore(2)  # an original may take gigabytes

    def listing(self, request: Request) -> Response:
        count = whole(request.query_params.get("count", str(_MOST_LISTED)), "count", 0, _MOST_LISTED)
        images, total = self._listed(request.query_params, count)
        return json_response({"ids": list(map(self._library.public_id, images)), "total": total})

    def sheet(self, request: Request) -> Response:
        library, title = self._library, printable(request.query_params.get("title") or "Selection")
        images, total = self._listed(request.query_params, sheets.MOST_PICTURES)
        sheets.check_size(total)
        captions = Shown(library.source, request.query_params.getlist("show")).captions(map(library.key, images))
        with self._decoding:
            content = page(title, [sheets.sheet(images, captions, Observer())])
        saving = f"attachment; filename*=UTF-8''{quote(title[:80], safe='')}.html"
        return HTMLResponse(content, headers={"Content-Disposition": saving})

    def several(self, request: Request) -> Response:
        images = map(self._library.parse, limited(request.query_params, "id", _MOST_RECORDS))
        return json_response({"images": list(self._library.records(filter(None, images)).values())})

    def one(self, request: Request) -> Response:
        image = self._image(request)
        with image.catalog.snapshot():
            fields, record = image.catalog.fields(image.id)[0], self._library.records([image])[image]
        return json_response(record | {"fields": fields})

    async def edit(self, request: Request) -> Response:
        return await run_in_threadpool(self._edit, request, _edits(await json_body(request)))

    def thumbnail(self, request: Request) -> Response:
        catalog, id = self._image(request)
        with catalog.snapshot():
            is_named = request.query_params.get("v") == str(catalog.versions([id])[0])
            return jpeg_response(request, catalog.thumbnail(id), lasting=is_named)

    def preview(self, request: Request) -> Response:
        catalog, id = self._image(request)
        with self._decoding:
            jpeg = catalog.preview(id)
        if jpeg and "homography" in request.query_params:
            (entry,), decoded = catalog.entries([id]), read_pixels(io.BytesIO(jpeg), PREVIEW_SIZE)[0]
            original = decoded._replace(width=entry.width, height=entry.height)
            jpeg = straighten(original, *straightening(request.query_params)).jpeg()
        return jpeg_response(request, jpeg)

    def _edit(self, request: Request, edits: dict[str, Any]) -> Response:
        catalog, id = self._image(request)
        catalog.set_fields(id, edits.get("set"), add=edits.get("add"), remove=edits.get("remove"))
        return self.one(request)

    def _listed(self, parameters: QueryParams, count: int) -> tuple[list[Image], int]:
        """The first `count` that pass the filters, catalog by catalog; and how many do."""
        library, by_path = self._library, listed("order", parameters.get("order", "path"), ("path", "latest")) == "path"
        only = library.catalog(parameters["catalog"]) if "catalog" in parameters else None
        images: list[Image] = []
        total = 0
        for catalog, where in library.conditions_for(conditions(library, parameters)).items():
            if only is None or catalog is only:
                ids = catalog.ids(where=where, by_path=by_path)
                images += (Image(catalog, id) for id in (ids if by_path else ids[::-1])[: count - len(images)])
                total += len(ids)
        return images, total

    def _image(self, request: Request) -> Image:
        return self._library.image(request.path_params["id"], "id", 404)


def _edits(edits: Any) -> dict[str, Any]:
    if not isinstance(edits, dict) or not all(
        verb in ("set", "add", "remove") and isinstance(values, dict) for verb, values in edits.items()
    ):
        raise UsageError('An edit is JSON such as {"set": {"code": "A12"}, "add": {"board": "Smith"}, "remove": {}}.')
    return edits
