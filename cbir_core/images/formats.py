"""Which files are images, and which decoder reads each."""

import contextlib
import functools
import os
from typing import IO

import xxhash

from cbir_core.errors import ImageError
from cbir_core.plugin.decoder import HEADER_BYTES, Decoder
from cbir_core.plugin.registry import Registry, load_registry

DecoderId = tuple[int, int]
"""What a catalog records of the decoder that read an image: a hash of its name, and its revision."""

UNSUPPORTED = "unsupported kind of image"
# Common neighbours of images, which a scan need not open to know what they are.
_OTHERS = "aae avi csv db doc docx h5 html ini json md mov mp4 py thm txt xls xlsx xml xmp zip"
_OTHER_SUFFIXES = frozenset(_OTHERS.split())


class Formats:
    """The file formats that a registry's decoders read.

    Attributes:
        decoders: An instance of each decoder, with the one that was loaded last first.
        suffixes: The set of all their suffixes, in lower case and without the dot.
        refusal: What a catalog records for a file that none of them could read. It changes when any decoder does, so
            that the file is then tried again.
    """

    def __init__(self, registry: Registry) -> None:
        self.decoders: list[Decoder] = registry.plugins("decoders")[::-1]
        self.suffixes = frozenset(suffix for decoder in self.decoders for suffix in decoder.suffixes)
        self.refusal: DecoderId = xxhash.xxh32_intdigest(str(sorted(map(decoder_id, self.decoders))).encode()), 0

    def recognize(self, header: bytes, suffix: str) -> Decoder | None:
        """Return the decoder for a file that starts with `header` and has `suffix`, or None if none recognises it.

        Of several, one that lists the suffix wins, and then the one that was loaded last.
        """
        for decoder in sorted(self.decoders, key=lambda each: suffix not in each.suffixes):
            with contextlib.suppress(Exception):  # one faulty plugin must not stop every other format
                if decoder.recognizes(header, suffix):
                    return decoder
        return None

    def is_image(self, path: str) -> bool:
        """Return whether the file at `path` has a decoder's suffix, or has an unknown one and begins like an image."""
        suffix = suffix_of(path)
        if suffix in self.suffixes or suffix in _OTHER_SUFFIXES:
            return suffix in self.suffixes
        with open(path, "rb") as file:
            return self.recognize(file.read(HEADER_BYTES), suffix) is not None


_formats = functools.lru_cache(maxsize=8)(Formats)


def formats(registry: Registry | None = None) -> Formats:
    """Return the file formats that the decoders of `registry` read, by default those of the installed plugins.

    The result has the set of their `suffixes`, in lower case and without the dot, and the `decoders` themselves. Its
    `is_image(path)` says whether a scan would take a file, and `recognize(header, suffix)` gives its decoder or None.
    """
    return _formats(registry or load_registry())


def decoder_for(file: IO[bytes], registry: Registry | None = None) -> Decoder:
    """Return the decoder for `file`, by its content and any `name`, or raise `ImageError`. It is left at its start."""
    file.seek(0)
    header, name = file.read(HEADER_BYTES), getattr(file, "name", "")
    file.seek(0)
    if not header:
        raise ImageError("empty file")
    if decoder := formats(registry).recognize(header, suffix_of(name) if isinstance(name, str | os.PathLike) else ""):
        return decoder
    raise ImageError("not an image in a supported format")


def decoder_id(decoder: Decoder) -> DecoderId:
    return xxhash.xxh32_intdigest(decoder.name.encode()), decoder.revision


def suffix_of(path: str | os.PathLike[str]) -> str:
    """Return the suffix of `path` in lower case and without the dot, or "" if it has none."""
    _, dot, suffix = os.fspath(path).rpartition(".")
    return suffix.lower() if dot and "/" not in suffix and os.sep not in suffix else ""
