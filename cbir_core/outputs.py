"""Files that commands write. Each replaces only an empty file, or an earlier output of its own kind."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import IO, NamedTuple

from cbir_core.errors import CbirError, describe
from cbir_core.paths import StrPath, nonempty


class Kind(NamedTuple):
    """Known by the bytes at its two ends. One with neither is never replaced."""

    name: str
    start: bytes = b""
    end: bytes = b""

    def describes(self, path: Path) -> bool:
        with path.open("rb") as file:
            start = file.read(len(self.start))
            file.seek(max(path.stat().st_size - len(self.end), 0))
            return bool(self.start or self.end) and (start, file.read()) == (self.start, self.end)


PAGE = Kind(
    "a page that cbir wrote",
    b'<!doctype html><html lang="en"><meta charset="utf-8">'
    b'<meta name="viewport" content="width=device-width, initial-scale=1">'
    b'<meta http-equiv="Content-Security-Policy" content="default-src \'none\'; img-src data:; '
    b"style-src 'unsafe-inline'\">",
)
VECTORS = Kind("an earlier export", b"PK", b"cbir export")
BACKUP = Kind("a backup")  # an earlier backup is a catalog, which someone may have worked in since


def check_output(path: StrPath, kind: Kind) -> Path:
    """The resolved path, if writing there loses nothing that matters."""
    target = Path(os.path.realpath(nonempty(path)))
    if not target.parent.is_dir() or target.is_dir():
        raise CbirError(f"Cannot write {path}: it is a folder, or its folder does not exist.")
    if target.is_file() and target.stat().st_size and not kind.describes(target):
        what = f"is not {kind.name}" if kind.start else "exists"
        raise CbirError(f"{path} {what}, and will not be overwritten.\nChoose another name, or delete it.")
    return target


@contextlib.contextmanager
def output_file(path: StrPath, kind: Kind) -> Iterator[IO[bytes]]:
    try:
        check_output(path, kind)
        with open(path, "wb") as file:
            yield file
    except OSError as error:
        raise CbirError(f"Cannot write {path}: {describe(error)}.") from error


def output_folder(path: StrPath) -> Path:
    """Make a folder for several outputs, or accept an empty one."""
    folder = Path(nonempty(path))
    try:
        folder.mkdir(exist_ok=True)
        if any(folder.iterdir()):
            raise CbirError(f"{path} is not empty, and nothing in it will be overwritten.\nName a new folder.")
    except OSError as error:
        raise CbirError(f"Cannot make the folder {path}: {describe(error)}.") from error
    return folder
