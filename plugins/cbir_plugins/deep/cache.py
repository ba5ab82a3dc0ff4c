"""Folders in the user's cache that are made once, by whichever process needs them first."""

import shutil
from collections.abc import Callable
from pathlib import Path

import platformdirs
import xxhash

from cbir_core import PluginError, require

_CHECKSUM = "checksum"


def cached(key: str, make: Callable[[Path], object]) -> Path:
    """The folder of this relative path, which `make` fills unless it is whole.

    Its checksum is written last, so one that is half made, or was damaged later, is made again.
    """
    root = platformdirs.user_cache_path("cbir")
    folder = root / "models" / key
    if not _is_whole(folder):
        try:
            root.mkdir(mode=0o700, parents=True, exist_ok=True)  # it also holds thumbnails
            folder.parent.mkdir(parents=True, exist_ok=True)
            with require("filelock", "deep").FileLock(f"{folder}.lock"):
                if not _is_whole(folder):
                    shutil.rmtree(folder, ignore_errors=True)
                    folder.mkdir()
                    make(folder)
                    (folder / _CHECKSUM).write_bytes(_checksum(folder))
        except OSError as error:
            raise PluginError(f"Cannot prepare the model in {root}: {error}") from error
    return folder


def _is_whole(folder: Path) -> bool:
    try:
        return (folder / _CHECKSUM).read_bytes() == _checksum(folder)
    except OSError:
        return False


def _checksum(folder: Path) -> bytes:
    digest = xxhash.xxh3_128()
    for path in sorted(set(folder.iterdir()) - {folder / _CHECKSUM}):
        with path.open("rb") as file:
            while block := file.read(1 << 18):
                digest.update(block)
    return digest.digest()
