"""What one catalog among several tells the others before a search. All of it can be pickled."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from cbir_core.collection.features import Status
from cbir_core.collection.images import NEW, NO_ROOT, Images
from cbir_core.collection.references import Held, find_rows
from cbir_core.fields.values import all_names
from cbir_core.index.dataset import Schemes
from cbir_core.search.examples import Borrowed
from cbir_core.search.plan import images_under


class Survey(NamedTuple):
    """What a catalog has of the things that a search mentions."""

    images: int
    fits: tuple[tuple[str, str | None], ...]
    """Each scheme, with a token that changes with its statistics."""
    fields: list[str]
    folders: list[str]
    examples: dict[int, tuple[int, Borrowed]]
    """For the place of each example that it holds: its id here, and what other catalogs need of it."""


def survey(schemes: Schemes, folders: Sequence[str], examples: Mapping[int, str | Held]) -> Survey:
    """Inside a snapshot, say which of these folders and examples the catalog has."""
    store, images, held = schemes.store, Images.of(schemes.store), {}
    for at, example in examples.items():
        if isinstance(example, Held):
            rows = images.rows_with([example.id]) if example.catalog == store.path else np.array([NEW])
        else:
            rows = find_rows(images, [example])
        if rows[0] != NEW:
            held[at] = int(images.id[rows][0]), _borrowed(schemes, int(rows[0]))
    fits = tuple((name, schemes[name].fit_id) for name in store.manifest["schemes"])
    folders = [each for each in folders if len(images_under(images, each))]
    return Survey(schemes.called(None).count, fits, all_names(store), folders, held)


def _borrowed(schemes: Schemes, row: int) -> Borrowed:
    images = Images.of(schemes.store)
    vectors = {
        feature.identity: feature.vectors.peek(row)[0]
        for name in schemes.store.manifest["schemes"]
        for feature in schemes[name].stored.values()
        if not feature.ragged and feature.status[row] == Status.DONE
    }
    (name,) = images.sources(np.array([row]))
    return Borrowed(str(name), images.root[row] != NO_ROOT, images.column("sha256").peek(row).tobytes(), vectors)
