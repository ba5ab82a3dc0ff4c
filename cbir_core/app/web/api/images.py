"""Catalogued images: listing them, their pictures, and sheets and tables of them."""

import io
import threading
from collections import defaultdict
from typing import Any

from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import Response

from cbir_core import PREVIEW_SIZE, Observer, read_pixels, with_page
from cbir_core.app.reports import sheets
from cbir_core.app.reports.fields import Shown
from cbir_core.app.reports.page import page
from cbir_core.app.reports.tables import table_bytes
from cbir_core.app.straightening import straighten
from cbir_core.app.web.library import Image, Library, Record
from cbir_core.app.web.parameters import conditions, limited, listed, straightening, whole
from cbir_core.app.web.responses import download_response, jpeg_response, json_response
from cbir_core.errors import UsageError
from cbir_core.text import printable

_MOST_LISTED = 100_000  # browsers limit the height of a page
_MOST_RECORDS = 500
STACK = "stack"


class ImageRoutes:
    def __init__(self, library: Library) -> None:
        self._library = library
        self._decoding = threading.Semaphore(2)  # an original may take gigabytes

    def listing(self, request: Request) -> Response:
        library, parameters = self._library, request.query_params
        images, total = self._listed(
            parameters, whole(parameters.get("count", str(_MOST_LISTED)), "count", 0, _MOST_LISTED)
        )
        wheres = library.conditions_for(conditions(library, parameters))
        notes = dict.fromkeys(note for catalog, where in wheres.items() for note in catalog.filter_notes(where))
        answer = {"ids": list(map(library.public_id, images)), "total": total, "notes": list(notes)}
        return json_response(answer | ({"stacks": self._stacks(images)} if "stacks" in parameters else {}))

    def sheet(self, request: Request, body: Any = None) -> Response:
        """Return a sheet of the `ids` in the body, or else of the images that pass the filters."""
        library, title = self._library, printable(request.query_params.get("title") or "Selection")
        if request.method == "POST":
            images = self._named(body)
            total = len(images)
        else:
            images, total = self._listed(request.query_params, sheets.MOST_PICTURES)
        sheets.check_size(total)
        captions, notices = self._shown(request).captions(map(library.key, images)), _Notices()
        with self._decoding:
            content = page(title, [sheets.sheet(images, captions, notices)])
        return download_response(content, f"{title[:80]}.html", {"X-Notice": " ".join(notices)} if notices else {})

    def table(self, request: Request, body: Any) -> Response:
        """What `cbir list --csv` writes of the `ids` in the body."""
        library, images = self._library, self._named(body)
        names = dict.fromkeys(name for each in library.catalogs for name in sheets.all_but_facts(each).names)
        shown = self._shown(request) if "show" in request.query_params else Shown(library.source, list(names))
        paths = (with_page(each["path"], each["page"]) for each in library.records(images).values())
        rows = ((path, *cells) for path, cells in zip(paths, shown.cells(map(library.key, images)), strict=True))
        return download_response(table_bytes(sheets.LIST, ("path", *shown.names), rows), "Selection.csv")

    def several(self, request: Request) -> Response:
        images = map(self._library.parse, limited(request.query_params, "id", _MOST_RECORDS))
        return json_response({"images": list(self._library.records(filter(None, images)).values())})

    def one(self, request: Request) -> Response:
        return json_response(self._library.described(self._image(request)))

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

    def _named(self, body: Any) -> list[Image]:
        """Return the images of a body's `ids`, each once and in their order, without those that have been removed."""
        if not isinstance(body, dict) or not isinstance(ids := body.get("ids"), list):
            raise UsageError('Send JSON such as {"ids": [7, 8]}.')
        return list(self._library.records(filter(None, (self._library.parse(str(each)) for each in ids))))

    def _shown(self, request: Request) -> Shown:
        names = (name for each in request.query_params.getlist("show") for name in each.split(",") if name)
        return Shown(self._library.source, self._library.known_fields(names))

    def _stacks(self, images: list[Image]) -> list[Record]:
        """Return each design that several of these images are stacked as, with their ids in order."""
        library, names = self._library, dict[Image, str]()
        for catalog in library.catalogs if STACK in library.field_names() else ():
            ids = catalog.ids(where=f"{STACK}!=") if STACK in catalog.field_names() else []
            for id, fields in zip(ids, catalog.fields(ids, [STACK]) if ids else (), strict=True):
                if isinstance(fields[STACK], str):
                    names[Image(catalog, id)] = str(fields[STACK])
        stacks = defaultdict(list)
        for image in filter(names.__contains__, images):
            stacks[names[image]].append(library.public_id(image))
        return [{"name": name, "ids": ids} for name, ids in stacks.items() if len(ids) > 1]

    def _listed(self, parameters: QueryParams, count: int) -> tuple[list[Image], int]:
        """The first `count` that pass the filters, catalog by catalog; and how many do."""
        library, by_path = self._library, listed("order", parameters.get("order", "path"), ("path", "latest")) == "path"
        by_path &= not library.is_shared  # the order would tell something of the paths
        only = library.catalog(parameters["catalog"]) if "catalog" in parameters else None
        images: list[Image] = []
        total = 0
        for catalog, where in library.conditions_for(conditions(library, parameters)).items():
            if only is None or catalog is only:
                ids = catalog.ids(where=where, by_path=by_path)
                images += (
                    Image(catalog, id)
                    for id in (ids[::-1] if parameters.get("order") == "latest" else ids)[: count - len(images)]
                )
                total += len(ids)
        return images, total

    def _image(self, request: Request) -> Image:
        return self._library.image(request.path_params["id"], "id", 404)


class _Notices(list[str], Observer):
    def notice(self, message: str) -> None:
        self.append(message)
