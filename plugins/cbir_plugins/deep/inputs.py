"""Pictures and words, as the models take them."""

import string
from typing import Any

import numpy as np
from PIL import Image

from cbir_core import Array


def preprocess(rgb: Array, settings: dict[str, Any]) -> Array:
    """Channels × height × width, as a model's preprocessor_config.json describes."""
    height, width = rgb.shape[:2]
    size = settings["size"]
    if "shortest_edge" in size:
        scale = size["shortest_edge"] / min(width, height)
        size = {"width": int(width * scale + 1e-6), "height": int(height * scale + 1e-6)}
    crop = settings["crop_size"] if settings.get("do_center_crop") else size
    left, top = (size["width"] - crop["width"]) // 2, (size["height"] - crop["height"]) // 2
    # Resizing only the part that is kept spares a very thin picture a huge intermediate.
    box = np.array([left, top, left + crop["width"], top + crop["height"]]) / ([size["width"], size["height"]] * 2)
    image = Image.fromarray(rgb).resize(
        (crop["width"], crop["height"]),
        settings.get("resample", Image.Resampling.BICUBIC),
        tuple(box * ([width, height] * 2)),
    )
    planes = np.asarray(image).transpose(2, 0, 1).astype(np.float32, order="C")
    mean, deviation = (np.array(settings[key], np.float32)[:, None, None] for key in ("image_mean", "image_std"))
    return (planes * settings.get("rescale_factor", 1 / 255) - mean) / deviation


def uncropped(settings: dict[str, Any]) -> dict[str, Any]:
    """Settings that squeeze the whole picture into the size that these would crop."""
    return settings | {"size": settings["crop_size"]} if settings.get("do_center_crop") else settings


def tokenize(text: str, pieces: Any, length: int) -> Array:
    """(length,) int64, from a SentencePiece model. SigLIP was trained on captions padded to their full length."""
    words = text.lower().translate(str.maketrans("", "", string.punctuation)).split()
    tokens = pieces.encode(" ".join(words).encode(errors="replace"))[: length - 1]
    return np.array(tokens + [pieces.eos_id()] * (length - len(tokens)), np.int64)
