"""The JSON that describes a catalog's arrays. docs/format.md says what each key means."""

from typing import Any, NotRequired, TypedDict


class RootRecord(TypedDict):
    path: str | None
    relative: str | None
    scanned: bool
    exclude: list[str]
    removed: list[str]
    links: list[str]


class FeatureRecord(TypedDict):
    group: str
    provider: str
    revisions: dict[str, int]
    probe_size: int
    boxes: list[list[float]]
    width: int
    ragged: bool
    supplied: bool
    fitted_on: NotRequired[int]


class FitRecord(TypedDict):
    id: str
    metrics: dict[str, int]
    images: int
    changes: int


class IndexRecord(TypedDict):
    spec: str
    revision: int | None
    """None while it is not built."""
    notes: dict[str, Any]


class SchemeRecord(TypedDict):
    definition: dict[str, Any]
    group: str
    indexes: dict[str, IndexRecord]
    fit: NotRequired[FitRecord]


class FieldRecord(TypedDict):
    multiple: bool
    groups: dict[str, str]
    """By source: "file" or "entered"."""


class Manifest(TypedDict):
    identity: NotRequired[str]
    """Random, and kept by backups. It tells a catalog from one that was made anew at its path."""
    size: int
    next_id: int
    roots: dict[str, RootRecord]
    features: dict[str, FeatureRecord]
    schemes: dict[str, SchemeRecord]
    fields: dict[str, FieldRecord]
    columns: dict[str, str | None]
    """Every array, with the table that it has a row for each member of, if any."""


def empty_manifest(size: int) -> Manifest:
    return {"size": size, "next_id": 0, "roots": {}, "features": {}, "schemes": {}, "fields": {}, "columns": {}}
