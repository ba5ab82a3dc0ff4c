"""Suggestions for a field of one catalog."""

import threading

from starlette.requests import Request
from starlette.responses import Response

from cbir_core import Suggestion
from cbir_core.app.web.library import Image, Library
from cbir_core.app.web.parameters import conditions, scheme
from cbir_core.app.web.responses import json_response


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
