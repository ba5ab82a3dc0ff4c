"""Any pixel format to 8-bit sRGB."""

import functools
import io
from typing import Any

import numpy as np
from PIL import Image

from cbir_core.arrays import Array

_WHITE_LEVEL = 230
_GREY_GROUND = 128


def white_level(image: Image.Image) -> float:
    """The sample value that means white, in an image of more than 8 bits."""
    if image.mode.startswith("I;16"):
        bits = getattr(image, "tag_v2", {}).get(258, (16,))[0]  # TIFF's 12-bit samples load unscaled
        return float(2**bits - 1)
    brightest: Any = image.getextrema()[1]
    if image.mode == "I" and image.format == "PPM":
        return 65535.0
    # These modes state no range: take the smallest usual one that holds the data.
    usual = (1.0, 255.0, 65535.0) if image.mode == "F" else (255.0, 65535.0)
    return next((level for level in usual if brightest <= level * 1.5), float(brightest))


def is_deep(image: Image.Image) -> bool:
    return image.mode in ("I", "F") or image.mode.startswith("I;16")


def to_eight_bits(image: Image.Image, white: float) -> Image.Image:
    """The image in a mode that can be averaged: L, LA, RGB, RGBA, CMYK or LAB."""
    if is_deep(image):
        samples = np.asarray(image)
        scaled = np.nan_to_num(samples.astype(np.float32)) * (255 / white) + 0.5
        grey = scaled.clip(0, 255).astype(np.uint8)
        if "transparency" in image.info:
            opaque = samples != image.info["transparency"]
            return Image.fromarray(np.dstack([grey, opaque * np.uint8(255)]))
        return Image.fromarray(grey)
    grey_only = image.mode in ("1", "L", "LA", "La")
    if image.has_transparency_data:
        mode = "LA" if grey_only else "RGBA"
    else:
        mode = "L" if grey_only else image.mode if image.mode in ("CMYK", "LAB") else "RGB"
    return image if image.mode == mode else image.convert(mode)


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
