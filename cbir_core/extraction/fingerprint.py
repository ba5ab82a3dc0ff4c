"""Recognises the code that made stored values, by its revisions and by its answer to a fixed probe picture."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import xxhash

from cbir_core.arrays import Array
from cbir_core.errors import PluginError
from cbir_core.extraction.values import checked, extract, extract_images
from cbir_core.plugin.extractor import Extractor
from cbir_core.plugin.picture import Picture
from cbir_core.plugin.registry import Registry, blame

_LARGEST_PROBE = 2048
_TOLERANCE = 0.005  # another CPU or a GPU rounds differently
_DISCRETE_TOLERANCE = 0.05  # and that may flip a bit, or find one point more


class FittedModel(dict[str, Array]):
    """What an extractor's `fit` returned, compared by content."""

    @functools.cached_property
    def _digest(self) -> int:
        return xxhash.xxh3_64_intdigest(b"".join(name.encode() + self[name].tobytes() for name in sorted(self)))

    def __hash__(self) -> int:  # type: ignore[override]
        return self._digest

    def __eq__(self, other: object) -> bool:
        return isinstance(other, FittedModel) and self._digest == other._digest


@dataclass(frozen=True)
class Fingerprint:
    revisions: dict[str, int]
    probe_size: int
    probe: Array
    """The values for the probe picture: (width,), or (n, width) if ragged. Zeros where nothing can be extracted yet."""
    model: FittedModel | None = None

    @property
    def width(self) -> int:
        return self.probe.shape[-1]

    def holds_for(self, extractor: Extractor, registry: Registry) -> bool:
        other = fingerprint(extractor, registry, self.probe_size, self.model)
        if (self.revisions, self.width, self.probe.dtype) != (other.revisions, other.width, other.probe.dtype):
            return False
        if self.probe.ndim == 1 and self.probe.dtype.kind != "f":
            flipped = np.unpackbits(self.probe.view(np.uint8) ^ other.probe.view(np.uint8))
            return bool(flipped.sum() <= _DISCRETE_TOLERANCE * np.unpackbits(self.probe.view(np.uint8)).sum())
        ours, theirs = _summary(self.probe), _summary(other.probe)
        tolerance = _TOLERANCE if self.probe.ndim == 1 else _DISCRETE_TOLERANCE
        return ours.shape == theirs.shape and bool(np.linalg.norm(ours - theirs) <= tolerance * np.linalg.norm(ours))


def _summary(probe: Array) -> Array:
    """Ragged rows may come in any order, so their columns' sums stand for them."""
    return probe.astype(np.float64) if probe.ndim == 1 else probe.sum(axis=0, dtype=np.float64)


def probe_size(extractor: Extractor, catalog_size: int) -> int:
    """As large as real pictures, so that a change in how an extractor shrinks them shows."""
    return min(extractor.picture_size or catalog_size, _LARGEST_PROBE)


@functools.lru_cache(maxsize=1024)
def fingerprint(extractor: Extractor, registry: Registry, size: int, model: FittedModel | None = None) -> Fingerprint:
    revisions = {"extractor": extractor.revision}
    if width := extractor.supplied_width():
        return Fingerprint(revisions, size, np.zeros(width, extractor.stored_as))
    picture = Picture(probe_pixels(size), registry)
    probe = _probe(runnable(extractor, registry, model), picture)
    revisions |= {f"space:{space.name}": space.revision for space in picture.spaces_used.values()}
    if extractor.can("fit") and model is None:
        probe = np.zeros_like(probe)
    return Fingerprint(revisions, size, probe, model)


def _probe(extractor: Extractor, picture: Picture) -> Array:
    if extractor.ragged:
        return extract_images(extractor, [[picture]])[0]
    if extractor.can("extract_exactly"):
        return checked(extractor, lambda: extractor.extract_exactly(picture), 1, None)[0]
    return extract(extractor, [picture])[0]


@functools.lru_cache(maxsize=64)
def runnable(extractor: Extractor, registry: Registry, model: FittedModel | None) -> Extractor:
    """The extractor with its model. Until it has one, a model of the probe picture stands in."""
    if extractor.can("fit") and model is None:
        model = fit_model(extractor, [training_data(extractor, Picture(probe_pixels(256), registry))])
    return extractor.with_model(model)


def training_data(extractor: Extractor, picture: Picture) -> Array:
    with blame(extractor.name):
        return np.asarray(extractor.training_data(picture))


def fit_model(extractor: Extractor, data: Sequence[Array]) -> FittedModel:
    with blame(extractor.name):
        model: Mapping[str, Array] = {name: np.atleast_1d(array) for name, array in extractor.fit(data).items()}
    if not all(name.isidentifier() and array.size and array.dtype.kind in "fiub" for name, array in model.items()):
        raise PluginError(f"The plugin '{extractor.name}' must fit arrays of numbers, under plain names.")
    return FittedModel(model)


def installed_revision(part: str, extractor: Extractor, registry: Registry) -> int:
    """Today's value of one entry of `Fingerprint.revisions`, without running the extractor."""
    if part.startswith("space:"):
        return registry.entry("color_spaces", part.removeprefix("space:")).plugin.revision
    return extractor.revision


@functools.lru_cache(maxsize=4)
def probe_pixels(size: int = 256) -> Array:
    """Ramps, checks and grain, in whole-number arithmetic so that it is the same everywhere. Its shape is 3:2."""
    y, x = np.arange((2 * size + 1) // 3, dtype=np.int32)[:, None], np.arange(size, dtype=np.int32)
    grain = (x * x * 31 + y * y * 17 + x * y * 13) % 23
    checks = (x // 12 + y // 20) % 2
    planes = x * 3 // 4 + grain, y + 45 * checks + grain, (x * x + 2 * y * y) // 90 % 200 + 30 * checks
    pixels = np.dstack([plane.astype(np.uint8) for plane in planes])
    pixels.flags.writeable = False
    return pixels
