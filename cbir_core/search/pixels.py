"""The pixels of whatever a user shows us, under the limits that `add` sets."""

import contextlib
import hashlib
import io
import os
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
from PIL import Image

from cbir_core.errors import ImageError, UsageError, describe
from cbir_core.extraction.workforce import DEFAULT_TIMEOUT, Workforce
from cbir_core.images.decode import Region, decode, needs_worker
from cbir_core.images.files import digest_at, digest_of, page_number, parse_page, steady
from cbir_core.images.palettes import content_of, palette_of
from cbir_core.images.render import Decoded
from cbir_core.plugin.picture import DEFAULT_SIZE, THUMBNAIL_SIZE, Picture
from cbir_core.plugin.registry import Registry, load_registry

_LEAST_SHARE = 0.03
_timeout = DEFAULT_TIMEOUT


class UntrustedFile:
    """A query file that is always decoded in a worker process, so that a decoder's crash cannot end this one.

    Pass it to a search or to `read_pixels` in place of a path, such as for a file that was uploaded.

    Attributes:
        path: The file.
        digest: The SHA-256 of its content, as 32 bytes.
    """

    def __init__(self, path: Path, digest: bytes) -> None:
        self.path, self.digest = path, digest


@contextlib.contextmanager
def query_timeout(seconds: float) -> Iterator[None]:
    """Let a query take `seconds` to decode, instead of 60, for the length of a `with` block and in every thread.

    The limit applies to the queries that are decoded in a worker process, under the limits that `Catalog.add` sets.
    Those are an `UntrustedFile`, and any file in a format whose cost has no bound, such as SVG.

    Raises:
        UsageError: If `seconds` is not above 0 and below a million.
    """
    global _timeout
    before, _timeout = _timeout, Workforce(timeout=seconds).timeout
    try:
        yield
    finally:
        _timeout = before


def content_digest(example: Any) -> bytes:
    """The digest that `read_pixels` gives, without decoding a file."""
    if isinstance(example, UntrustedFile):
        return example.digest
    if not isinstance(example, str | os.PathLike):
        raise UsageError(f"Cannot look up the marks of a {type(example).__name__}: give a path or an id.")
    try:
        return digest_at(parse_page(example))
    except (ImageError, OSError) as error:
        raise ImageError(f"Cannot read {os.fspath(example)}: {describe(error)}.") from error


def read_pixels(
    example: Any, size: int, region: Region | None = None, registry: Registry | None = None
) -> tuple[Decoded, bytes]:
    """Decode an image as a search does: upright, in sRGB, and shrunk.

    Args:
        example: A path, a `Page`, an open binary file, an `UntrustedFile`, a PIL image, or a uint8 array of shape
            (height, width), (height, width, 3) or (height, width, 4).
        size: The longest side of the result, in pixels.
        region: The part to keep, as (left, top, width, height) in the upright original's pixels.
        registry: The plugins whose decoders to use. By default they are the installed ones.

    Returns:
        The `Decoded` image, and a SHA-256 digest that identifies its content.

    Raises:
        ImageError: If the file cannot be read or decoded.
        UsageError: If `example` has another type or shape, or `region` is not inside the image.
    """
    if isinstance(example, UntrustedFile):
        try:
            return _in_worker(str(example.path), example.digest, None, size, region, registry), example.digest
        except ImageError as error:
            raise ImageError(f"Cannot read the image: {error}.") from None
    example = parse_page(example)
    is_path = isinstance(example, str | os.PathLike)
    if isinstance(example, np.ndarray):
        shaped = example.ndim == 2 or (example.ndim == 3 and example.shape[2] in (3, 4))
        if example.dtype != np.uint8 or not shaped or not example.size:
            raise UsageError(f"An image array is height × width × 3 of uint8, not {example.shape} of {example.dtype}.")
        example = Image.fromarray(example)
    if isinstance(example, Image.Image):
        decoded = decode(example, size, region)
        return decoded, hashlib.sha256(decoded.rgb.tobytes()).digest()
    if not is_path and not hasattr(example, "read"):
        raise UsageError(f"Cannot search with a {type(example).__name__}: give a path, an image or a vector.")
    try:
        if not is_path:
            return _decode_file(example, None, size, region, registry), digest_of(example)
        with steady(example) as (file, _, digest):
            return _decode_file(file, digest, size, region, registry, page_number(example)), digest
    except (ImageError, OSError) as error:
        raise ImageError(f"Cannot read {example if is_path else 'the image'}: {describe(error)}.") from error


def _decode_file(
    file: IO[bytes], digest: bytes | None, size: int, region: Region | None, registry: Registry | None, page: int = 1
) -> Decoded:
    """`digest` comes with a file that was opened here, by its path."""
    if not needs_worker(file, registry):
        return decode(file, size, region, registry=registry, page=page)
    name = getattr(file, "name", "")
    name = os.fspath(name) if isinstance(name, str | os.PathLike) else ""
    if digest and not isinstance(file, io.BytesIO):  # a later page, or too large to hold, so the worker opens it
        return _in_worker(os.path.join(os.getcwd(), name), digest, None, size, region, registry, page)
    content = file.read()
    return _in_worker(name, digest or hashlib.sha256(content).digest(), content, size, region, registry)


def _in_worker(
    name: str,
    digest: bytes,
    content: bytes | None,
    size: int,
    region: Region | None,
    registry: Registry | None,
    page: int = 1,
) -> Decoded:
    from cbir_core.extraction.decoding import Order, shared_decoders  # other queries start sooner without it

    return shared_decoders().decode(Order(name, digest, region, registry, _timeout, content, page), size)


def colors_in(image: Any, registry: Registry | None = None) -> str:
    """Return the main colours of `image` as a text for a search's `colors`, such as "#1b2a49:70,#c9a227:30".

    The plain surround of a cut-out is left out, and so is any colour with a share under 3%. `image` is anything that
    `read_pixels` takes, and `registry` and the errors are as they are there.
    """
    registry = registry or load_registry(())
    palette = palette_of(content_of(read_pixels(image, DEFAULT_SIZE, registry=registry)[0].rgb), registry)
    return ",".join(f"#{bytes(rgb).hex()}:{round(100 * share)}" for rgb, share in palette if share >= _LEAST_SHARE)


def thumbnail_of(example: Any, registry: Registry | None = None) -> bytes:
    """Return JPEG bytes of `example` like a catalog's thumbnails, of at most 160 px a side.

    `example`, `registry` and the errors are as for `read_pixels`.
    """
    return Picture(read_pixels(example, THUMBNAIL_SIZE, registry=registry)[0].rgb).jpeg()
