"""Calls extractors, checks what they return, and recognises their code by a probe."""

import contextlib
import functools
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from cbir_core.arrays import Array
from cbir_core.errors import PluginError
from cbir_core.images import decode
from cbir_core.images.picture import Picture
from cbir_core.plugin.base import Extractor
from cbir_core.plugin.registry import Registry, blame

MOST_DIMENSIONS = 65_536
LARGEST_VALUE = 1e15  # squares and their sums must fit in float32
_PROBE_TOLERANCE = 0.005  # another CPU or a GPU rounds differently


@dataclass(frozen=True)
class Fingerprint:
    """What made a vector: the revisions involved, and the extractor's answer to a fixed picture."""

    revisions: dict[str, int]
    probe: Array

    def matches(self, other: "Fingerprint") -> bool:
        if self.revisions != other.revisions or self.probe.shape != other.probe.shape:
            return False
        return bool(np.linalg.norm(self.probe - other.probe) <= _PROBE_TOLERANCE * np.linalg.norm(self.probe))


def extract(extractor: Extractor, pictures: Sequence[Picture], width: int | None = None) -> Array:
    """One checked float32 row a picture."""
    return checked(extractor, lambda: extractor.extract_batch(pictures), len(pictures), width)


def checked(extractor: Extractor, call: Callable[[], ArrayLike], count: int, width: int | None) -> Array:
    with blame(extractor.name), contextlib.redirect_stdout(sys.stderr), np.errstate(all="ignore"):
        vectors = np.array(call(), np.float32).reshape(count, -1)
    if not 0 < vectors.shape[1] <= MOST_DIMENSIONS or width not in (None, vectors.shape[1]):
        expected = width or f"1 to {MOST_DIMENSIONS}"
        raise PluginError(f"The plugin '{extractor.name}' returned {vectors.shape[1]} values, not {expected}.")
    if not is_usable(vectors):
        raise PluginError(f"The plugin '{extractor.name}' returned NaN, or values beyond ±{LARGEST_VALUE:g}.")
    return vectors


def is_usable(vectors: Array) -> bool:
    extremes = np.abs(vectors) if vectors.ndim == 1 else np.abs([vectors.min(initial=0), vectors.max(initial=0)])
    return float(extremes.max()) <= LARGEST_VALUE


@functools.lru_cache(maxsize=1024)
def fingerprint(extractor: Extractor, registry: Registry) -> Fingerprint:
    revisions = {"extractor": extractor.revision}
    if width := extractor.supplied_width():
        return Fingerprint(revisions, np.zeros(width, np.float32))
    picture = Picture(probe_pixels(), registry)
    probe = extract(extractor, [picture])[0]
    revisions["decoder"] = decode.REVISION
    revisions |= {f"space:{name}": space.revision for name, space in picture.spaces_used.items()}
    return Fingerprint(revisions, probe)


def installed_revision(part: str, extractor: Extractor, registry: Registry) -> int:
    """Today's value of one entry of `Fingerprint.revisions`, without running the extractor."""
    if part.startswith("space:"):
        return registry.color_space(part.removeprefix("space:")).revision
    return decode.REVISION if part == "decoder" else extractor.revision


def probe_pixels() -> Array:
    """Ramps, checks and grain, in whole-number arithmetic so that it is the same everywhere."""
    y, x = np.mgrid[:171, :256]
    grain = (x * x * 31 + y * y * 17 + x * y * 13) % 23
    checks = (x // 12 + y // 20) % 2
    planes = x * 3 // 4 + grain, y + 45 * checks + grain, (x * x + 2 * y * y) // 90 % 200 + 30 * checks
    return np.dstack(planes).astype(np.uint8)
