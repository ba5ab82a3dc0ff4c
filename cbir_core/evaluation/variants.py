"""Duaimi's test collection: a family of six images from each source (5.2)."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from cbir_core.arrays import Array
from cbir_core.errors import ImageError, describe
from cbir_core.observer import Observer
from cbir_core.plugin.registry import Registry
from cbir_core.search.pixels import read_pixels

SMALLEST_SIDE = 128
_SIDE = 256
_WHOLE_SOURCE = 2048


def family(square: Array, rng: np.random.Generator) -> dict[str, Array]:
    original = _resized(square, min(len(square), _SIDE))
    exposed = cv2.cvtColor(original.astype(np.float32) / 255, cv2.COLOR_RGB2HSV)
    exposed *= np.array([1, 0.92, 1.1], np.float32)
    exposed[..., 0] = (exposed[..., 0] + 4) % 360
    exposed[..., 2] = np.minimum(exposed[..., 2], 1)
    return {
        "original": original,
        "smaller": _resized(original, round(0.8 * len(original))),
        "larger": _resized(original, round(1.25 * len(original))),
        "noisy": (original + rng.integers(-10, 11, original.shape)).clip(0, 255).astype(np.uint8),
        "turned": np.rot90(original),
        "exposed": (cv2.cvtColor(exposed, cv2.COLOR_HSV2RGB) * 255).round().clip(0, 255).astype(np.uint8),
    }


def write_families(
    sources: Sequence[str], folder: Path, seed: int, observer: Observer, registry: Registry | None = None
) -> dict[str, tuple[str, str]]:
    """Each file written, with its source and the variant's name."""
    written, small = {}, 0
    for number, source in enumerate(sources):
        observer.progress("Making variants", number + 1, len(sources))
        try:
            rgb = read_pixels(source, _WHOLE_SOURCE, registry=registry)[0].rgb
        except ImageError as error:
            observer.notice(f"Skipped {source}: {describe(error.__cause__ or error)}")
            continue
        side = min(rgb.shape[:2])
        if side < SMALLEST_SIDE:
            small += 1
            continue
        for name, pixels in family(rgb[:side, :side], np.random.default_rng([seed, number])).items():
            path = folder / f"{number:07}-{name}.png"
            path.write_bytes(cv2.imencode(".png", np.ascontiguousarray(pixels[..., ::-1]))[1].tobytes())
            written[str(path)] = source, name
    if small:
        observer.notice(f"Left out {small} images with a side under {SMALLEST_SIDE} px.")
    return written


def _resized(square: Array, side: int) -> Array:
    return np.asarray(Image.fromarray(square).resize((side, side), Image.Resampling.BICUBIC))
