"""What is asked of each catalog. These run wherever it is open, so all that they take and give can be pickled."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from cbir_core.catalog import Catalog
from cbir_core.collection.features import Status
from cbir_core.collection.images import NEW, NO_ROOT, Images
from cbir_core.collection.references import Held, find_rows
from cbir_core.fields.values import all_names
from cbir_core.index.yardstick import Yardstick
from cbir_core.search.examples import Borrowed
from cbir_core.search.filters import images_under
from cbir_core.search.hits import Hits
from cbir_core.search.request import Request


class Survey(NamedTuple):
    """What a catalog has of the things that a search mentions."""

    images: int
    fits: tuple[tuple[str, str | None], ...]
    """Each scheme, with a token that changes with its statistics."""
    fields: list[str]
    folders: list[str]
    examples: dict[int, tuple[int, Borrowed]]
    """By their places: the id here, and what other catalogs need of it."""


def survey(catalog: Catalog, folders: Sequence[str], examples: Mapping[int, str | Held]) -> Survey:
    with catalog._store as store:
        images, held = Images.of(store), {}
        for at, example in examples.items():
            if isinstance(example, Held):
                rows = images.rows_with([example.id]) if example.catalog == catalog.path else np.array([NEW])
            else:
                rows = find_rows(images, [example])
            if rows[0] != NEW:
                held[at] = int(images.id[rows][0]), _borrowed(catalog, int(rows[0]))
        fits = tuple((name, catalog._schemes[name].fit_id) for name in store.manifest["schemes"])
        folders = [each for each in folders if len(images_under(images, each))]
        return Survey(catalog._schemes.called(None).count, fits, all_names(store), folders, held)


def yardstick(catalog: Catalog, scheme: str | None) -> Yardstick:
    with catalog._store:
        return Yardstick.of(catalog._schemes.called(scheme))


def search(catalog: Catalog, request: Request) -> Hits:
    assert request.yardstick
    with catalog._store:
        name = request.yardstick.scheme_in(catalog._schemes, request.scheme).name
    return catalog._engine.search(request._replace(scheme=name))


def match(catalog: Catalog, paths: Sequence[str], options: Mapping[str, Any]) -> Any:
    try:
        return catalog.match(paths, **options)
    finally:
        catalog._own_writer.close()  # or each of many catalogs would keep a process for every core


def _borrowed(catalog: Catalog, row: int) -> Borrowed:
    images = Images.of(catalog._store)
    schemes = (catalog._schemes[name] for name in catalog._store.manifest["schemes"])
    vectors = {
        feature.identity: feature.vectors.peek(row)[0]
        for data in schemes
        for feature in data.stored.values()
        if not feature.ragged and feature.status[row] == Status.DONE
    }
    (name,) = images.paths(np.array([row]))
    return Borrowed(os.fspath(name), images.root[row] != NO_ROOT, images.column("sha256").peek(row).tobytes(), vectors)
