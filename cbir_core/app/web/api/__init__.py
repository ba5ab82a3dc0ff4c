"""The JSON API. A request names images by id and everything else by a listed name: never a path or a spec."""

import functools

from starlette.routing import Route

from cbir_core.app.web.api.clusters import browse
from cbir_core.app.web.api.deliveries import DeliveryRoutes
from cbir_core.app.web.api.duplicates import DuplicateRoutes
from cbir_core.app.web.api.editing import EditRoutes
from cbir_core.app.web.api.images import ImageRoutes
from cbir_core.app.web.api.overview import OverviewRoutes
from cbir_core.app.web.api.searching import SearchRoutes
from cbir_core.app.web.api.tagging import TaggingRoutes
from cbir_core.app.web.api.uploading import UploadRoutes
from cbir_core.app.web.library import Library
from cbir_core.app.web.parameters import with_json
from cbir_core.app.web.responses import refuse_guest
from cbir_core.app.web.uploads import Uploads

_MOST_DELIVERY_BYTES = 20_000_000


def routes(library: Library, uploads: Uploads) -> list[Route]:
    """A shared link gets only the first list, so a route that is added to the second is safe from it."""
    overview, images, clusters = OverviewRoutes(library), ImageRoutes(library), functools.partial(browse, library)
    searching, uploading = SearchRoutes(library, uploads), UploadRoutes(library, uploads)
    editing, duplicates = EditRoutes(library), DuplicateRoutes(library)
    deliveries = DeliveryRoutes(library, uploading.small_jpeg)
    for_all = [
        Route("/api/catalog", overview.catalog),
        Route("/api/folders", overview.folders),
        Route("/api/fields", overview.fields),
        Route("/api/search", searching.search, methods=["GET", "POST"]),
        Route("/api/uploads", uploading.receive, methods=["POST"]),
        Route("/api/uploads/{key}", uploading.describe),
        Route("/api/uploads/{key}/thumbnail", uploading.thumbnail),
        Route("/api/uploads/{key}/preview", uploading.preview),
        Route("/api/uploads/{key}/colors", uploading.colors),
        Route("/api/listing", images.listing),
        Route("/api/sheet", images.sheet),
        Route("/api/sheet", with_json(images.sheet), methods=["POST"]),
        Route("/api/images", images.several),
        Route("/api/images/{id}", images.one),
        Route("/api/images/{id}/thumbnail", images.thumbnail),
        Route("/api/images/{id}/preview", images.preview),
        Route("/api/clusters", clusters),
        Route("/api/clusters/{id}", clusters),
    ]
    for_the_owner = [
        Route("/api/feedback", searching.remember, methods=["POST"]),
        Route("/api/feedback", searching.forget, methods=["DELETE"]),
        Route("/api/match", uploading.match, methods=["GET", "POST"]),
        Route("/api/table", with_json(images.table), methods=["POST"]),
        Route("/api/images/{id}", with_json(editing.one), methods=["PATCH"]),
        Route("/api/images", with_json(editing.many), methods=["PATCH"]),
        Route("/api/lists", with_json(editing.rename_list), methods=["PATCH"]),
        Route("/api/suggestions", TaggingRoutes(library).suggestions),
        Route("/api/suggestions", with_json(editing.decide), methods=["POST"]),
        Route("/api/undo", editing.undo, methods=["POST"]),
        Route("/api/redo", editing.redo, methods=["POST"]),
        Route("/api/duplicates", duplicates.get),
        Route("/api/duplicates/choice", duplicates.choose),
        Route("/api/tidy", with_json(duplicates.tidy), methods=["POST"]),
        Route("/api/delivery", deliveries.get),
        Route("/api/delivery", with_json(deliveries.put, _MOST_DELIVERY_BYTES), methods=["PUT"]),
        Route("/api/delivery.csv", deliveries.table),
        Route("/api/delivery.html", deliveries.sheet),
    ]
    if library.is_shared:
        return [*for_all, *(Route(each.path, refuse_guest, methods=each.methods) for each in for_the_owner)]
    return [*for_all, *for_the_owner]
