"""The JSON API. A request names images by id and everything else by a listed name: never a path or a spec."""

import functools

from starlette.routing import Route

from cbir_core.app.web.api.clusters import browse
from cbir_core.app.web.api.duplicates import DuplicateRoutes
from cbir_core.app.web.api.images import ImageRoutes
from cbir_core.app.web.api.overview import OverviewRoutes
from cbir_core.app.web.api.searching import SearchRoutes
from cbir_core.app.web.api.tagging import TaggingRoutes
from cbir_core.app.web.api.uploading import UploadRoutes
from cbir_core.app.web.library import Library
from cbir_core.app.web.uploads import Uploads


def routes(library: Library, uploads: Uploads) -> list[Route]:
    overview, images, clusters = OverviewRoutes(library), ImageRoutes(library), functools.partial(browse, library)
    searching, uploading = SearchRoutes(library, uploads), UploadRoutes(library, uploads)
    tagging = TaggingRoutes(library)
    return [
        Route("/api/catalog", overview.catalog),
        Route("/api/folders", overview.folders),
        Route("/api/fields", overview.fields),
        Route("/api/search", searching.search, methods=["GET", "POST"]),
        Route("/api/feedback", searching.remember, methods=["POST"]),
        Route("/api/feedback", searching.forget, methods=["DELETE"]),
        Route("/api/match", uploading.match, methods=["GET", "POST"]),
        Route("/api/uploads", uploading.receive, methods=["POST"]),
        Route("/api/uploads/{key}", uploading.describe),
        Route("/api/uploads/{key}/thumbnail", uploading.thumbnail),
        Route("/api/uploads/{key}/preview", uploading.preview),
        Route("/api/uploads/{key}/colors", uploading.colors),
        Route("/api/listing", images.listing),
        Route("/api/sheet", images.sheet),
        Route("/api/images", images.several),
        Route("/api/images/{id}", images.one),
        Route("/api/images/{id}", images.edit, methods=["PATCH"]),
        Route("/api/images/{id}/thumbnail", images.thumbnail),
        Route("/api/images/{id}/preview", images.preview),
        Route("/api/suggestions", tagging.suggestions),
        Route("/api/suggestions", tagging.decide, methods=["POST"]),
        Route("/api/undo", tagging.undo, methods=["POST"]),
        Route("/api/clusters", clusters),
        Route("/api/clusters/{id}", clusters),
        Route("/api/duplicates", DuplicateRoutes(library).get),
    ]
