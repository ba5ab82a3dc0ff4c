"""What there is to search, and to filter by."""

import functools
from collections import Counter, defaultdict

from starlette.requests import Request
from starlette.responses import Response

from cbir_core import DERIVED, FACTS, STAGE_KINDS, Reranker, Stage, Variant, fold, formats
from cbir_core.app.web.library import Library, Record
from cbir_core.app.web.parameters import conditions, whole
from cbir_core.app.web.responses import json_response

_LATEST = 12
_MOST_FOLDERS = 2000
_MOST_VALUES = 1000


class OverviewRoutes:
    def __init__(self, library: Library) -> None:
        self._library = library
        self._summary_at = functools.lru_cache(1)(self._summary)  # every open page asks every few seconds

    def catalog(self, request: Request) -> Response:
        now = {"picture_key": request.state.picture_key, "work": self._library.work.to_json()}
        return json_response(self._summary_at(self._library.generation) | now)

    def folders(self, request: Request) -> Response:
        folders = self._library.folders()
        shallow = set(sorted(folders, key=lambda id: folders[id].name.count("/"))[:_MOST_FOLDERS])
        return json_response({"folders": [{"id": id, "name": folders[id].name} for id in folders if id in shallow]})

    def fields(self, request: Request) -> Response:
        """By default all but the file's own name, folder, sizes and time: those are slow to count, and say little."""
        library, parameters = self._library, request.query_params
        count, by_name = whole(parameters.get("values", "8"), "values", 0, _MOST_VALUES), defaultdict(list)
        names = library.known_fields(parameters.getlist("name"))
        names = names or [name for name in library.field_names() if name not in DERIVED]
        for catalog, where in library.conditions_for(conditions(library, parameters)).items():
            depth = _MOST_VALUES if library.has_several else count
            for field in catalog.describe_fields(names, where=where, commonest=depth):
                by_name[field["name"]].append(field)
        return json_response({"fields": [_joined(each, count) for each in by_name.values()]})

    def _summary(self, generation: str) -> Record:
        library, registry = self._library, self._library.registry
        catalogs = [{"id": key, "name": library.names[each], "images": len(each)} for each, key in library.keys.items()]
        latest = (library.records_in(each, each.ids()[: -_LATEST - 1 : -1]) for each in library.catalogs)
        changes = [] if library.is_shared else [change for each in library.catalogs for change in each.history()]
        fields = library.field_names()
        return {
            "shared": library.is_shared,
            "can_undo": any(each.stands for each in changes),
            "pictures": _digest_of_pictures(library),
            "lists": sorted({name for each in library.catalogs for name in each.list_fields()}.intersection(fields)),
            "name": ", ".join(library.names.values()),
            "generation": generation,
            "images": sum(map(len, library.catalogs)),
            "catalogs": catalogs,
            "latest": [record for records in latest for record in records],
            "schemes": library.schemes(),
            "strategies": list(registry.entries["strategies"]),
            "switches": [_switch(each) for kind in STAGE_KINDS for each in registry.plugins(kind) if _has_switch(each)],
            "judges": [each.name for each in registry.plugins("rerankers") if each.judges],
            "fields": fields,
            "tagged": next((each.fields[0] for each in changes if each.action == "accept"), None),
            "facts": FACTS,
            "suffixes": sorted(formats(registry).suffixes),
        }


def _digest_of_pictures(library: Library) -> str:
    """Return a token that changes when an image comes, goes or is edited, but not when its fields are."""
    return str(hash(tuple(hash((*(ids := each.ids()), *each.versions(ids))) for each in library.catalogs)))


def _is_automatic(stage: Stage) -> bool:
    """Say whether the stage may run although nobody named it."""
    return getattr(type(stage), "volunteers", Reranker.volunteers) is not Reranker.volunteers


def _has_switch(stage: Stage) -> bool:
    return bool(stage.label) or not _is_automatic(stage)


def _switch(stage: Stage) -> Record:
    return {
        "name": stage.name,
        "label": stage.label or stage.name,
        "help": (stage.__doc__ or "").strip().partition("\n")[0].replace("`", ""),
        "needs_picture": stage.needs_picture,
        "automatic": _is_automatic(stage),
        "weighs": isinstance(stage, Variant) and type(stage).weigh is not Variant.weigh,
    }


def _joined(summaries: list[Record], count: int) -> Record:
    """One field of several catalogs. Its number of distinct values is then a lower bound."""
    images: Counter[str] = Counter()
    spellings: dict[str, str] = {}
    for each in (value for field in summaries for value in field["commonest"]):
        images[spellings.setdefault(fold(each["value"]), each["value"])] += each["images"]
    return summaries[0] | {
        "kind": summaries[0]["kind"] if len({each["kind"] for each in summaries}) == 1 else "text",
        "usual_kind": max(summaries, key=lambda each: each["images"])["usual_kind"],
        "images": sum(each["images"] for each in summaries),
        "distinct": max(len(images), *(each["distinct"] for each in summaries)),
        "multiple": any(each["multiple"] for each in summaries),
        "commonest": [{"value": value, "images": number} for value, number in images.most_common(count)],
    }
