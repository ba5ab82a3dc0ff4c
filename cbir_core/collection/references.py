"""The ways in which a program may point at an image of the catalog."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeGuard

import numpy as np

from cbir_core.arrays import Array
from cbir_core.collection.images import LIVING, NEW, Images
from cbir_core.collection.roots import Places
from cbir_core.errors import CbirError, UsageError
from cbir_core.images.files import Page, page_number, parse_page
from cbir_core.paths import StrPath, nonempty


class Handle(Protocol):
    """An `Entry` or a `Hit`."""

    @property
    def id(self) -> int: ...

    @property
    def path(self) -> Path | str: ...


class Held(NamedTuple):
    """Names one image among several catalogs, where an id alone would be ambiguous.

    Attributes:
        catalog: The path of the catalog that holds the image.
        id: The image's id in that catalog.
    """

    catalog: StrPath
    id: int


Reference = StrPath | int | Handle


def is_handle(thing: object) -> TypeGuard[Handle]:
    return hasattr(thing, "id") and hasattr(thing, "path")


def is_reference(thing: object) -> TypeGuard[Reference]:
    return isinstance(thing, str | os.PathLike | int | np.integer) or is_handle(thing)


def as_list(references: Reference | Iterable[Reference]) -> list[Reference]:
    return [references] if is_reference(references) else list(references)  # type: ignore[arg-type]


def plain(images: Images, reference: Reference) -> StrPath | int:
    """A handle as its id; or as its path, if it came from another catalog."""
    if isinstance(reference, str | os.PathLike | int | np.integer):
        return reference
    source = Page(reference.path, number) if (number := getattr(reference, "page", None)) else reference.path
    try:
        (here,) = images.shown_paths(images.rows_with([reference.id]))
    except UsageError:
        return source
    return reference.id if here == reference.path or not os.path.exists(reference.path) else source


def find_rows(images: Images, references: Sequence[Reference]) -> Array:
    """The row of each, or NEW for a path or name that is not an image's. An unknown id is an error."""
    keys: list[Any] = [parse_page(each) if type(each) in (str, int) else plain(images, each) for each in references]
    names = {nonempty(key): None for key in keys if not isinstance(key, int | np.integer)}
    known = images.find(names)
    if images.roots and (others := names.keys() - known.keys()):
        places = Places(images.roots)
        aliases = {alias: name for name in others if "\0" not in name for alias in places.names(name)}
        known |= {aliases[alias]: row for alias, row in images.find(aliases).items()}
    numbered = iter(images.rows_with(key for key in keys if isinstance(key, int | np.integer)).tolist())
    rows = [next(numbered) if isinstance(key, int | np.integer) else known.get(os.fspath(key), NEW) for key in keys]
    found = np.array(rows, int)
    for place, key in enumerate(keys):
        if page_number(key) > 1 and found[place] != NEW:
            found[place] = images.later_pages(int(found[place])).get(key.number, NEW)
    at = np.flatnonzero(found != NEW)
    found[at[~np.isin(images.state[found[at]], LIVING)]] = NEW
    return found


def require_all_pages(images: Images, references: Sequence[Reference]) -> Array:
    """Return the distinct rows that are meant. A book's bare path means all its pages."""
    rows = require_rows(images, references)
    if len(images.books.later):
        are_paths = [
            isinstance(each, str | os.PathLike) and not isinstance(parse_page(each), Page) for each in references
        ]
        pages = images.books.later_of(rows[np.array(are_paths, bool)])
        rows = np.append(rows, pages[np.isin(images.state[pages], LIVING)])
    return np.unique(rows)


def require_rows(images: Images, references: Sequence[Reference]) -> Array:
    rows = find_rows(images, references)
    if (rows == NEW).any():
        stranger = references[int((rows == NEW).argmax())]
        raise CbirError(
            f"{stranger.path if is_handle(stranger) else stranger} is not in the catalog.\n`cbir list` shows what is."
        )
    return rows
