"""Files from outside: taking them, showing them, and saying whether we have them."""

import functools
import threading

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import Response

from cbir_core import PREVIEW_QUALITY, PREVIEW_SIZE, THUMBNAIL_SIZE, Decoded, Matches, Picture, colors_in, read_pixels
from cbir_core.app.straightening import straighten
from cbir_core.app.web.api.deliveries import kept_thumbnail
from cbir_core.app.web.library import Library, Record
from cbir_core.app.web.parameters import conditions, scheme, straightening
from cbir_core.app.web.responses import jpeg_response, json_response
from cbir_core.app.web.uploads import Upload, Uploads

_KEPT_THUMBNAILS = 5000  # those of a delivery outlast its files


class UploadRoutes:
    def __init__(self, library: Library, uploads: Uploads) -> None:
        self._library, self._uploads = library, uploads
        self._glance = functools.lru_cache(_KEPT_THUMBNAILS)(self._decode_small)
        self._matching = threading.Semaphore(2)  # each takes a worker process

    async def receive(self, request: Request) -> Response:
        return json_response(await run_in_threadpool(self._described, await self._uploads.receive(request)))

    def describe(self, request: Request) -> Response:
        return json_response(self._described(self._uploads[request.path_params["key"]]))

    def thumbnail(self, request: Request) -> Response:
        key = request.path_params["key"]
        is_kept = not self._library.is_shared and (kept := kept_thumbnail(self._library, key)).exists()
        return jpeg_response(request, kept.read_bytes() if is_kept else self.small_jpeg(key), lasting=True)

    def small_jpeg(self, key: str) -> bytes:
        return self._glance(key)[0]

    def preview(self, request: Request) -> Response:
        decoded = self._decode(request.path_params["key"], PREVIEW_SIZE)
        if "homography" in request.query_params:
            jpeg = straighten(decoded, *straightening(request.query_params)).jpeg()
        else:
            jpeg = Picture(decoded.rgb).jpeg(PREVIEW_SIZE, PREVIEW_QUALITY)
        return jpeg_response(request, jpeg, lasting=True)

    def colors(self, request: Request) -> Response:
        return json_response({"colors": colors_in(self._uploads[request.path_params["key"]], self._library.registry)})

    async def match(self, request: Request) -> Response:
        parameters, posted = request.query_params, request.method == "POST"
        upload = await self._uploads.receive(request) if posted else self._uploads[parameters.get("upload", "")]
        return json_response(await run_in_threadpool(self._match, upload, parameters))

    def _match(self, upload: Upload, parameters: QueryParams) -> Record:
        library, described = self._library, self._described(upload)
        name, where, found = scheme(library, parameters), conditions(library, parameters), Matches()
        if library.conditions_for(where):
            with self._matching:
                found = library.source.match(upload.path, scheme=name, where=where, jobs=1)
        pages = (
            f"We hold {sum(bool(each.match) for each in found)} of its {len(found)} pages." if len(found) > 1 else None
        )
        found[1:] = []  # the page shows a book by its cover
        held = library.records(library.found(each.key) for each in found if each.key is not None)
        return described | {
            "match": found[0].match if held else None,
            "likely": bool(held) and found[0].likely,
            "note": pages or (found[0].note if found else None),
            "held": next(iter(held.values()), None),
            "problem": next((f"Cannot read the image: {reason}." for _, reason in found.skipped), None),
        }

    def _described(self, upload: Upload) -> Record:
        _, width, height = self._glance(upload.key)
        return {"upload": upload.key, "width": width, "height": height}

    def _decode(self, key: str, size: int) -> Decoded:
        return read_pixels(self._uploads[key], size, registry=self._library.registry)[0]

    def _decode_small(self, key: str) -> tuple[bytes, int, int]:
        decoded = self._decode(key, THUMBNAIL_SIZE)
        return Picture(decoded.rgb).jpeg(), decoded.width, decoded.height
