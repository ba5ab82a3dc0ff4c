"""Fills in the field `color` from what the catalog has stored. It reads no image file."""

import numpy as np

from cbir_core.arrays import Array, blocks
from cbir_core.collection.features import stored_features
from cbir_core.collection.images import NO_ROOT, Images, State
from cbir_core.fields.names import COLOR
from cbir_core.fields.table import FieldTable, Value
from cbir_core.images.color_names import color_names
from cbir_core.images.palettes import PALETTE, content_of, palette_of
from cbir_core.observer import Observer
from cbir_core.plugin.extractor import Extractor
from cbir_core.plugin.registry import Registry
from cbir_core.store.store import Store

_IMAGES_PER_COMMIT = 20_000
_STUDIO_GROUNDS = {"white", "grey", "black"}


def name_colors(store: Store, registry: Registry, changed: Array, observer: Observer) -> None:
    """For the sole writer, name the colours of the images that have none yet, and of the `changed` rows."""
    if PALETTE not in registry.entries["extractors"]:
        return
    with store:
        images, layer = Images.of(store), FieldTable.of(store).layer(COLOR, "file")
        is_due = layer.codes.whole() == 0 if layer else np.ones(len(images), bool)
        is_due[changed] = True
        rows = np.flatnonzero(is_due & (images.state.whole() == State.PRESENT) & (images.root.whole() != NO_ROOT))
    for block in blocks(len(rows), _IMAGES_PER_COMMIT):
        with store.transaction():
            names, stored = [], _stored_palettes(store, rows[block])
            for done, (row, vector) in enumerate(zip(rows[block], stored, strict=True), block.start + 1):
                names.append(_names(Images.of(store), row, vector, registry))
                observer.progress("Naming colours", done, len(rows))
            FieldTable.of(store).record(COLOR, rows[block], names)


def _stored_palettes(store: Store, rows: Array) -> list[Array]:
    held = next((each for each in stored_features(store) if each.spec.partition(":")[0] == PALETTE), None)
    return held.read(rows) if held else [np.empty(0)] * len(rows)


def _names(images: Images, row: int, stored: Array, registry: Registry) -> Value:
    """The stored palette is truer than the thumbnail's, which blends thin lines. But it counts a cut-out's ground."""
    names = color_names(Extractor.installed(registry, PALETTE).to_palette(stored)) if len(stored) else ()
    if names and _STUDIO_GROUNDS.isdisjoint(names):
        return names
    (thumbnail,) = images.thumbnails(np.array([row]))
    content = content_of(thumbnail)
    return names if names and content is thumbnail else color_names(palette_of(content, registry))
