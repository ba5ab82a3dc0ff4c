"""ICC profiles and transparency."""

import functools
import io
from typing import Any

import numpy as np
from PIL import Image

from cbir_core.arrays import Array

_WHITE_LEVEL = 230
_GREY_GROUND = 128


def to_srgb(image: Image.Image, profile: bytes | None) -> Array:
    """Pixels of an 8-bit image in sRGB, with any transparency laid over a ground."""
    alpha = None
    if image.mode in ("LA", "RGBA"):
        alpha = np.asarray(image.getchannel("A"))
        image = image.convert(image.mode[:-1])
    transform = _transform(profile, image.mode) if profile or image.mode == "LAB" else None
    if transform:
        image = transform.apply(image)
    rgb = np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
    return rgb if alpha is None or alpha.min() == 255 else _flatten(rgb, alpha)


@functools.lru_cache(maxsize=16)
def primaries_of(profile: bytes) -> Array | None:
    """(3, 3): from a profile's linear RGB to linear sRGB. None if it is a table. A grey or broken one is sRGB."""
    from PIL import ImageCms

    if _transform(profile, "RGB") is None:
        return np.eye(3)
    srgb, own = (
        [each.red_colorant, each.green_colorant, each.blue_colorant]
        for each in (ImageCms.createProfile("sRGB"), ImageCms.getOpenProfile(io.BytesIO(profile)).profile)
    )
    return None if None in own else np.linalg.solve(np.array(srgb)[:, 0].T, np.array(own)[:, 0].T)


def _flatten(rgb: Array, alpha: Array) -> Array:
    cover = alpha.astype(np.float32) / 255
    # White line art would vanish on white.
    all_white = cover[rgb.min(axis=2) >= _WHITE_LEVEL].sum() > 0.95 * cover.sum()
    ground = _GREY_GROUND if all_white else 255
    return (rgb * cover[..., None] + ground * (1 - cover[..., None]) + 0.5).astype(np.uint8)


@functools.lru_cache(maxsize=16)
def _transform(profile: bytes | None, mode: str) -> Any:
    from PIL import ImageCms

    try:
        source: Any = ImageCms.createProfile("LAB") if mode == "LAB" else io.BytesIO(profile or b"")
        return ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB")
    except ImageCms.PyCMSError:
        return None  # viewers ignore a broken or mismatched profile too
