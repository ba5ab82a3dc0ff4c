"""The cluster tree of one catalog."""

import re

from starlette.requests import Request
from starlette.responses import Response

from cbir_core import Cluster
from cbir_core.app.reports.group_names import SAMPLE, group_names
from cbir_core.app.web.library import Library, Record
from cbir_core.app.web.parameters import conditions, scheme, whole
from cbir_core.app.web.responses import GoneError, json_response
from cbir_core.errors import UsageError


def browse(library: Library, request: Request) -> Response:
    """A node's id lasts only until the next commit. A mother and the `branches` to take always lead somewhere."""
    parameters, id = request.query_params, request.path_params.get("id")
    count = whole(parameters.get("images", "1"), "images", 1, 100 if id else 8)
    if not re.fullmatch("[AB]{0,500}", branches := parameters.get("branches", "")):
        raise UsageError("'branches' is a row of the letters A and B.")
    catalog, name = library.catalog(parameters.get("catalog")), scheme(library, parameters)
    if (where := library.conditions_for(conditions(library, parameters)).get(catalog)) is None:
        return json_response({"cluster": None, "clusters": [], "branches": ""})

    def listed(id: str | None, images: int) -> tuple[Cluster | None, list[Cluster]]:
        return catalog.clusters(id, scheme=name, images=images, where=where)

    def described(clusters: list[Cluster]) -> list[Record]:
        return [
            {"id": each.id, "name": name, "size": each.size, "images": library.records_in(catalog, _some(each, count))}
            for each, name in zip(clusters, group_names(catalog, clusters, library.field_names()), strict=True)
        ]

    with catalog.snapshot():
        catalog.ids(where=where)  # so that a bad filter is not taken for a cluster that has gone
        taken = ""
        try:
            for letter in branches if id else "":
                if not (children := listed(id, 1)[1]):
                    break
                id, taken = children["AB".index(letter)].id, taken + letter
            node, children = listed(id, max(count, SAMPLE))
        except UsageError as error:
            if id is None:
                raise
            raise GoneError("cluster", request.path_params["id"], str(error)) from error
        cluster = node and described([node])[0]
        return json_response({"cluster": cluster, "clusters": described(children), "branches": taken})


def _some(cluster: Cluster, count: int) -> list[int]:
    """Return `count` of a cluster's representatives: the central one, and others from all along its range."""
    return cluster.images[:: max(1, len(cluster.images) // count)][:count]
