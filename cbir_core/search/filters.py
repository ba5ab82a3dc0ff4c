"""Which images a search may return."""

from collections.abc import Sequence

import numpy as np

from cbir_core.arrays import Array
from cbir_core.collection.images import Images, State
from cbir_core.collection.roots import Places
from cbir_core.errors import UsageError
from cbir_core.fields.conditions import select
from cbir_core.index.dataset import SchemeData
from cbir_core.paths import listed
from cbir_core.search.request import Request


def allowed_images(data: SchemeData, request: Request, unliked: Sequence[bytes | None]) -> Array | None:
    """A mask over the images, or None for all. `unliked` are digests."""
    folders = [] if request.under is None else listed(request.under)
    selection = select(data.store, request.where)
    if not folders and not unliked:
        return selection.mask if selection else None
    images = Images.of(data.store)
    allowed = np.full(len(images), not folders)
    for folder in folders:
        if not len(rows := images_under(images, folder)):
            raise UsageError(f"The catalog has no images under {Places(images.roots).names(folder)[0]}.")
        allowed[rows] = True
    for twins in images.with_digests(set(filter(None, unliked))).values():
        allowed[twins] = False
    return allowed & selection.mask if selection else allowed


def images_under(images: Images, folder: str) -> Array:
    """Those that are present in a folder, by any of its names."""
    rows = np.concatenate([images.under(name) for name in Places(images.roots).names(folder)])
    return rows[images.state[rows] == State.PRESENT]
