"""Suggestions for a field of one catalog, and what people decide about them."""

import threading
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response

from cbir_core import Suggestion
from cbir_core.app.web.library import Image, Library
from cbir_core.app.web.parameters import conditions, json_body, scheme, whole
from cbir_core.app.web.responses import json_response
from cbir_core.errors import UsageError


class TaggingRoutes:
    def __init__(self, library: Library) -> None:
        self._library = library
        self._learning = threading.Lock()  # each reads every image's vectors

    def suggestions(self, request: Request) -> Response:
        library, parameters = self._library, request.query_params
        catalog, field = library.catalog(parameters.get("catalog")), parameters.get("field", "")
        if (where := library.conditions_for(conditions(library, parameters)).get(catalog)) is None:
            return json_response({"field": field, "values": []})
        with self._learning:
            found = catalog.suggest(field, parameters.getlist("value"), where=where, scheme=scheme(library, parameters))
        by_value: dict[str, list[Suggestion]] = {value: [] for value in found.values}
        for each in found:
            by_value[each.value].append(each)
        values = [
            {
                "value": value,
                "ids": [library.public_id(Image(catalog, each.id)) for each in own],
                "confidences": [each.confidence for each in own],
                "sure": sum(each.sure for each in own),
            }
            for value, own in by_value.items()
        ]
        return json_response({"field": found.field, "values": values})

    async def decide(self, request: Request) -> Response:
        return await run_in_threadpool(self._decide, request, await json_body(request))

    def undo(self, request: Request) -> Response:
        catalog = self._library.catalog(request.query_params.get("catalog"))
        number = whole(request.query_params.get("change", ""), "change", 1, 10**12)
        return json_response({"undone": catalog.undo(number)._asdict()})

    def _decide(self, request: Request, body: Any) -> Response:
        match body:
            case {"field": str(field), "value": str(value), "ids": list(ids), "accept": bool(accepts)}:
                catalog = self._library.catalog(request.query_params.get("catalog"))
                own = self._library.ids_by_catalog(ids).get(catalog, [])
                change = (catalog.accept if accepts else catalog.refuse)(field, {value: own})
                return json_response({"change": change and change._asdict()})
        raise UsageError(
            'A decision is JSON such as {"field": "motif", "value": "floral", "ids": [7], "accept": true}.'
        )
