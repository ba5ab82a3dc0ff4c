"""Files that commands write. None ever replaces a catalog or an image."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

from cbir_core.errors import CbirError, describe
from cbir_core.images.formats import HEADER_BYTES, RAW_SUFFIXES, SUFFIXES, format_of, suffix_of
from cbir_core.store.journal import is_ours


def check_output(path: str | os.PathLike[str], inputs: Sequence[str] = ()) -> Path:
    """The resolved path, if writing there loses nothing that matters."""
    target = Path(os.path.realpath(path))
    if not target.parent.is_dir() or target.is_dir():
        raise CbirError(f"Cannot write {path}: it is a folder, or its folder does not exist.")
    if str(target) in map(os.path.realpath, inputs):
        raise CbirError(f"{path} is an input of this command, and will not be overwritten.")
    if target.is_file():
        with target.open("rb") as file:
            header = file.read(HEADER_BYTES)
        is_image = format_of(header) or suffix_of(target.name) in SUFFIXES | RAW_SUFFIXES
        if is_image or is_ours(header) or header.startswith(b"\x89HDF") or suffix_of(target.name) == "h5":
            kind = "an image" if is_image else "a catalog"
            raise CbirError(f"{path} is {kind}, and will not be overwritten.\nChoose another name.")
    return target


@contextlib.contextmanager
def output_file(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    check_output(path)
    try:
        with open(path, "wb") as file:
            yield file
    except OSError as error:
        raise CbirError(f"Cannot write {path}: {describe(error)}.") from error
