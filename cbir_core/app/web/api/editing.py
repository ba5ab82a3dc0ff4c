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
from cbir_core.errors import CbirError, UsageError

LISTS = "board"


class EditRoutes:
    """Each answer has the `changes` that were made, by which they can be undone."""

    def __init__(self, library: Library) -> None:
        self._library = library
        self._turns: dict[tuple[Catalog, int], int] = {}
        """By catalog and number, the request that made each change. One request may change several catalogs."""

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
        """Rename a list, also on images whose files are missing. An empty new name deletes the list."""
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
            return self._took_back([catalog], lambda each: each.undo(number))
        latest = self._latest(_to_undo, "undo")
        if any(each.action == "tidy" for each in latest.values()):  # it would only take the fields off what was kept
            raise CbirError("The latest change cleared copies away. To take it back, restore them from the trash.")
        return self._took_back(latest, Catalog.undo)

    def redo(self, request: Request) -> Response:
        def redo(catalog: Catalog) -> Change:
            number = catalog.redo().undoes
            return next(each for each in catalog.history() if each.number == number)

        return self._took_back(self._latest(_to_redo, "redo"), redo)

    def _took_back(self, catalogs: Iterable[Catalog], take_back: Callable[[Catalog], Change]) -> Response:
        parts: list[Change] = []
        self._recorded(catalogs, lambda each: parts.append(take_back(each)))
        change = parts[0]._replace(images=sum(each.images for each in parts))
        return json_response({"change": change._asdict(), "words": in_words(change)})

    def _latest(self, pick: Callable[[list[Change]], Change | None], verb: str) -> dict[Catalog, Change]:
        """Return the latest change that any catalog's history gives, with those made by the same request."""
        picked = {each: change for each in self._library.catalogs if (change := pick(each.history()))}
        if not picked:
            raise CbirError(f"There is nothing to {verb}.")
        turns = {each: self._turns.get((each, change.number), -1) for each, change in picked.items()}
        last = max(picked, key=lambda each: (picked[each].time, turns[each]))
        return {each: picked[each] for each in picked if each is last or turns[each] == turns[last] >= 0}

    def _recorded(self, catalogs: Iterable[Catalog], change: Callable[[Catalog], object]) -> Record:
        made: list[Record] = []
        turn = len(self._turns)
        for catalog in catalogs:
            with catalog.recording() as changes:
                change(catalog)
            self._turns |= {(catalog, each.number): turn for each in changes}
            made += (each._asdict() | {"catalog": self._library.keys[catalog]} for each in changes)
        return {"changed": sum(each["images"] for each in made), "changes": made}


def _to_undo(history: list[Change]) -> Change | None:
    return next((each for each in history if each.stands), None)


def _to_redo(history: list[Change]) -> Change | None:
    edits = {each.number for each in history if each.undoes is None}
    return next((each for each in history if each.undoes in edits and not each.undone), None)


def _edits(body: Any) -> dict[str, Any]:
    """Return the keywords of `Catalog.set_fields`."""
    if not isinstance(body, dict) or not all(
        verb in ("set", "add", "remove") and isinstance(values, dict) for verb, values in body.items()
    ):
        raise UsageError('An edit is JSON such as {"set": {"code": "A12"}, "add": {"board": "Smith"}, "remove": {}}.')
    return {"values": body.get("set"), "add": body.get("add"), "remove": body.get("remove")}
