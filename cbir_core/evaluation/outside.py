"""Finds and labels the queries that are not among the images."""

import os
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path

from cbir_core.collection.roots import Root
from cbir_core.collection.scan import Scan
from cbir_core.errors import CbirError, ImageError, UsageError
from cbir_core.evaluation.relevance import class_of
from cbir_core.observer import Observer
from cbir_core.plugin.picture import THUMBNAIL_SIZE, Picture
from cbir_core.plugin.registry import Registry
from cbir_core.search.pixels import read_pixels


def images_in(folder: str, registry: Registry) -> list[str]:
    if not os.path.isdir(folder):
        raise CbirError(f"There is no folder at {folder}.")
    root = Root(folder, scanned=True)
    return sorted(path for path, _ in Scan([root], registry).walk([(folder, root)]))


def find_queries(folders: Sequence[str], images: Collection[str], registry: Registry) -> dict[str, str]:
    """The images in these folders, each with its class: its subfolder, or else the folder's own name."""
    classes: dict[str, str] = {}
    for folder in folders:
        if not (paths := images_in(folder, registry)):
            raise CbirError(f"There are no images in {folder}.")
        if not set(paths).isdisjoint(images):
            raise UsageError(f"The queries in {folder} are among the images to search.\nKeep them in a folder apart.")
        classes |= {path: class_of(path, folder) or os.path.basename(folder) for path in paths}
    return classes


def name_of(path: str) -> str:
    return Path(path).stem.casefold()


def check_names(queries: Collection[str], images: Sequence[str]) -> None:
    """Images of one name may have nothing else in common, as in folders that each count from 1."""
    counts = Counter(map(name_of, images))
    for path in (path for path in queries if counts[name_of(path)] > 1):
        raise CbirError(
            f"{counts[name_of(path)]} images have the name of the query {path}, so its right answer is not known.\n"
            "Put the queries in subfolders named as the classes are, or use --judgments."
        )


def thumbnail_of(path: str, registry: Registry) -> bytes:
    return Picture(read_pixels(path, THUMBNAIL_SIZE, registry=registry)[0].rgb).jpeg()


def unreadable(queries: Collection[str], registry: Registry, observer: Observer) -> set[str]:
    skipped = set()
    for done, path in enumerate(queries, 1):
        observer.progress("Reading queries", done, len(queries))
        try:
            read_pixels(path, THUMBNAIL_SIZE, registry=registry)
        except ImageError as error:
            observer.notice(f"{error} It is not a query.")
            skipped.add(path)
    return skipped
