"""Which sidecars an image has, and which ones an export may write for it."""

import contextlib
import functools
import os
from collections import defaultdict
from collections.abc import Mapping

from cbir_core.collection.scan import Scan
from cbir_core.images.formats import formats, suffix_of
from cbir_core.metadata import read_sidecar
from cbir_core.plugin.registry import Registry

Sidecars = dict[str, tuple[int, int] | None]
"""The sizes and times of an image's sidecars by path: a.xmp, and then a.jpg.xmp, which is more surely meant for it."""


def scanned_sidecars(scan: Scan) -> dict[str, Sidecars]:
    """Return the sidecars of those of a scan's images that have any."""
    beside = {os.path.normcase(path[:-4]): path for path in scan.ignored if path[-4:].lower() == ".xmp"}
    for path in scan.named:
        beside |= _on_disk(path)
    found = {path: _among(beside, path) for path in (scan.files if beside else ())}
    return {path: sidecars for path, sidecars in found.items() if sidecars}


def sidecars_of(path: str) -> Sidecars:
    return _among(_on_disk(path), path)


def _on_disk(path: str) -> dict[str, str]:
    names = ((stem, stem + suffix) for stem in _stems(path) for suffix in (".XMP", ".xmp"))
    return {os.path.normcase(stem): name for stem, name in names if os.path.isfile(name)}


def _among(beside: Mapping[str, str], path: str) -> Sidecars:
    names = (beside.get(os.path.normcase(stem)) for stem in _stems(path))
    return {name: _size_and_time(name) for name in names if name}


def _stems(path: str) -> tuple[str, str]:
    return os.path.splitext(path)[0], path


def _size_and_time(path: str) -> tuple[int, int] | None:
    with contextlib.suppress(OSError):
        status = os.stat(path)
        return status.st_size, status.st_mtime_ns
    return None


class Targets:
    """Chooses the sidecars to write, so that no image's fields reach a namesake. Use one for one export."""

    def __init__(self, registry: Registry) -> None:
        self._formats = formats(registry)
        self._raw = {suffix for each in self._formats.decoders if each.name == "raw" for suffix in each.suffixes}
        self._by_stem = functools.lru_cache(64)(self._list)

    def __call__(self, path: str) -> list[str]:
        """Return those of a.xmp and a.jpg.xmp that exist and are this image's alone, or else the one to create."""
        stem, existing = _stems(path)[0], _on_disk(path)
        short, long = (existing.get(os.path.normcase(each)) for each in _stems(path))
        folder, name = os.path.split(stem)
        namesakes = [each for each in self._by_stem(folder)[name.casefold()] if self._formats.is_image(each)]
        is_alone = len(namesakes) < 2
        if short:
            sidecar = read_sidecar(short)
            short = short if (sidecar.suits(path) if sidecar.extension else is_alone) else None
        elif path == self._first_raw(namesakes) or (is_alone and not long):
            short = f"{stem}.xmp"
        return list(dict.fromkeys(filter(None, (short, long)))) or [f"{path}.xmp"]

    def _first_raw(self, paths: list[str]) -> str | None:
        """Lightroom looks only for a.xmp, and only beside a RAW. It keeps a DNG's metadata inside the DNG."""
        raws = sorted(path for path in paths if suffix_of(path) in self._raw)
        return min(raws, key=lambda path: suffix_of(path) == "dng", default=None)

    def _list(self, folder: str) -> dict[str, list[str]]:
        """Some disks ignore letter case, so A.png counts as a namesake of a.jpg."""
        found = defaultdict(list)
        with os.scandir(folder) as entries:
            for entry in filter(os.DirEntry.is_file, entries):
                for stem in set(_stems(entry.name)):
                    found[stem.casefold()].append(entry.path)
        return found
