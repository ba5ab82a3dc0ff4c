"""Changes to the fields of one image or of many, and taking changes back."""

from collections.abc import Callable, Iterable
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from cbir_core import Catalog, Change
from cbir_core.app.reports.changes import in_words
from cbir_core.app.web.library import Library, Record
from cbir_core.app.web.parameters import whole
from cbir_core.app.web.responses import json_response
from cbir_core.errors import UsageError

LISTS = "board"


class EditRoutes:
    """Each answer has the `changes` that were made, by which they can be undone."""

    def __init__(self, library: Library) -> None:
        self._library = library

    def one(self, request: Request, body: Any) -> Response:
        image, edits = self._library.image(request.path_params["id"], "id", 404), _edits(body)
        made = self._recorded([image.catalog], lambda catalog: catalog.set_fields(image.id, **edits))
        return json_response(self._library.described(image) | made)

    def many(self, request: Request, body: Any) -> Response:
        if not isinstance(body, dict) or not isinstance(given := body.pop("ids", None), list):
            raise UsageError('Send the "ids" of the images, with "set", "add" or "remove".')
        ids, edits = self._library.ids_by_catalog(given), _edits(body)
        return json_response(self._recorded(ids, lambda catalog: catalog.set_fields(ids[catalog], **edits)))

    def rename_list(self, request: Request, body: Any) -> Response:
        """An empty new name deletes the list. Its missing images are not forgotten."""
        match body:
            case {"name": str(name), "to": str(to)} if name.strip():
                wheres = self._library.conditions_for([f"{LISTS}= {name}"])
            case _:
                raise UsageError('Send JSON such as {"name": "Smith", "to": "Smith, lounge"}.')

        def rename(catalog: Catalog) -> None:
            entries = (each for gone in (False, True) for each in catalog.entries(missing=gone, where=wheres[catalog]))
            catalog.set_fields(
                [each.id for each in entries], add={LISTS: to} if to.strip() else {}, remove={LISTS: name}
            )

        return json_response(self._recorded(wheres, rename))

    def decide(self, request: Request, body: Any) -> Response:
        """Accept or refuse a suggestion."""
        match body:
            case {"field": str(field), "value": str(value), "ids": list(given), "accept": bool(accepts)}:
                ids, decide = self._library.ids_by_catalog(given), Catalog.accept if accepts else Catalog.refuse
                return json_response(self._recorded(ids, lambda each: decide(each, field, {value: ids[each]})))
        raise UsageError('Send JSON such as {"field": "motif", "value": "floral", "ids": [7], "accept": true}.')

    def undo(self, request: Request) -> Response:
        """Take back the `change` that is named, or else the latest of any catalog."""
        library, parameters = self._library, request.query_params
        if "change" in parameters:
            catalog, number = (
                library.catalog(parameters.get("catalog")),
                whole(parameters["change"], "change", 1, 10**12),
            )
            return self._took_back(catalog.undo(number))
        return self._took_back(self._latest(lambda change: change.stands).undo())

    def redo(self, request: Request) -> Response:
        catalog = self._latest(lambda change: change.undoes is not None and not change.undone)
        number = catalog.redo().undoes
        return self._took_back(next(each for each in catalog.history() if each.number == number))

    def _took_back(self, change: Change) -> Response:
        return json_response({"change": change._asdict(), "words": in_words(change)})

    def _latest(self, is_wanted: Callable[[Change], bool]) -> Catalog:
        def when(catalog: Catalog) -> str:
            return next((each.time for each in catalog.history() if is_wanted(each)), "")

        return max(self._library.catalogs, key=when)

    def _recorded(self, catalogs: Iterable[Catalog], change: Callable[[Catalog], object]) -> Record:
        made: list[Record] = []
        for catalog in catalogs:
            with catalog.recording() as changes:
                change(catalog)
            made += (each._asdict() | {"catalog": self._library.keys[catalog]} for each in changes)
        return {"changed": sum(each["images"] for each in made), "changes": made}


def _edits(body: Any) -> dict[str, Any]:
    """Return the keywords of `Catalog.set_fields`."""
    if not isinstance(body, dict) or not all(
        verb in ("set", "add", "remove") and isinstance(values, dict) for verb, values in body.items()
    ):
        raise UsageError('An edit is JSON such as {"set": {"code": "A12"}, "add": {"board": "Smith"}, "remove": {}}.')
    return {"values": body.get("set"), "add": body.get("add"), "remove": body.get("remove")}
