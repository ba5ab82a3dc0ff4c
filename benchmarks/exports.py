"""What people's programs do when they save one picture from another. Each choice is drawn from a generator."""

import io

import cv2
import numpy as np
import pillow_heif
from PIL import Image, ImageEnhance, ImageFilter

FILTERS = (Image.LANCZOS, Image.BICUBIC, Image.BILINEAR, Image.BOX)
ANY_FORMAT = ("jpg", "jpg", "jpg", "jpg", "png", "png", "webp", "avif", "heic")


def opened(data):
    is_heic = data[4:12] == b"ftypheic"
    return (pillow_heif.open_heif(data).to_pillow() if is_heic else Image.open(io.BytesIO(data))).convert("RGB")


def encoded(image, suffix, quality=None, **options):
    """The bytes of a file with no metadata but what the options give."""
    file, bare = io.BytesIO(), Image.fromarray(np.asarray(image))
    options |= {} if quality is None else {"quality": int(quality)}
    if suffix == "heic":
        pillow_heif.from_pillow(bare).save(file, enc_params={"preset": "ultrafast"}, **options)
    else:
        bare.save(
            file, Image.registered_extensions()[f".{suffix}"], **options, **{"speed": 9} if suffix == "avif" else {}
        )
    return file.getvalue()


def saved(image, rng, suffixes=ANY_FORMAT, worst=40):
    """A suffix and the bytes, in any format at any quality."""
    suffix = str(rng.choice(suffixes))
    options = {"subsampling": int(rng.choice([0, 2, 2]))} if suffix == "jpg" else {}
    return suffix, encoded(image, suffix, None if suffix in ("png", "tif") else rng.integers(worst, 100), **options)


def scaled(image, rng, low, high):
    """By one of Pillow's or OpenCV's filters."""
    size = np.round(rng.uniform(low, high) * np.array(image.size)).astype(int).tolist()
    if rng.random() < 0.25:
        return Image.fromarray(
            cv2.resize(np.asarray(image), size, interpolation=cv2.INTER_AREA if high < 1 else cv2.INTER_CUBIC)
        )
    return image.resize(size, FILTERS[rng.integers(len(FILTERS))])


EDITS = {
    "saved": lambda image, rng: image,
    "shrunk": lambda image, rng: scaled(image, rng, 0.4, 0.95),
    "enlarged": lambda image, rng: scaled(image, rng, 1.05, 2.2),
    "sharpened": lambda image, rng: image.filter(
        ImageFilter.UnsharpMask(rng.uniform(0.5, 1), int(rng.integers(15, 60)), 0)
    ),
    "brightened": lambda image, rng: ImageEnhance.Brightness(image).enhance(rng.uniform(1.003, 1.02)),
    "turned": lambda image, rng: image.rotate(90 * rng.integers(1, 4), expand=True),
}
_ODDS = np.array([5, 2, 4, 1, 0.5, 0.5]) / 13


def chain(data, rng, steps=3, suffixes=ANY_FORMAT):
    """A suffix and the bytes after each of several steps, of which each starts from the last."""
    for _ in range(steps):
        edit = EDITS[rng.choice(list(EDITS), p=_ODDS)]
        suffix, data = saved(edit(opened(data), rng), rng, suffixes)
        yield suffix, data


def ordinary(data, rng):
    """A suffix and the bytes of a copy as it is mailed or put on the web: smaller, or compressed more."""
    image = opened(data)
    if rng.random() < 0.35:
        for _ in range(10):
            suffix, copy = saved(image, rng, ("jpg",) * 5 + ("webp",))
            if len(copy) < 0.85 * len(data):
                return suffix, copy
    return saved(scaled(image, rng, 0.3, 0.92), rng, ("jpg",) * 5 + ("png", "webp"), worst=50)
