"""`Catalogs`, which searches several catalogs as one."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from cbir_core.arrays import blocks
from cbir_core.catalog import DEFAULT_WAIT, Catalog
from cbir_core.collection.entries import Entries
from cbir_core.collection.images import Fields
from cbir_core.collection.references import Held
from cbir_core.duplicates.matches import Matches
from cbir_core.errors import ImageError, UsageError, unknown
from cbir_core.extraction.workforce import DEFAULT_TIMEOUT
from cbir_core.federation.hosts import ThisProcess, Workers
from cbir_core.federation.merging import merged_hits, merged_matches
from cbir_core.federation.requests import Mentions, held_in
from cbir_core.fields.conditions import Where
from cbir_core.fields.names import field_name
from cbir_core.index.yardstick import Yardstick
from cbir_core.lazy import cached_property
from cbir_core.observer import Observer
from cbir_core.paths import StrPath, listed, nonempty, require_some
from cbir_core.plugin.registry import PluginSource, load_registry
from cbir_core.search.hits import Hits
from cbir_core.search.request import Queries, Request, Searchable
from cbir_core.search.survey import Survey
from cbir_core.store.cache import DEFAULT_BUDGET

_BATCH = 32
"""So many queries go to the catalogs at once, since their files may travel with them. Vectors go all together."""


class Catalogs(Searchable):
    """Several catalogs that are searched as one. Close it, or use it in a `with` block.

    Every distance is computed under the statistics of the catalog with the most images, so each needs a scheme with the
    same features, metrics and weights. A file that two of them hold comes once. Remembered marks play no part.

    An id means nothing across catalogs, so an image goes by `Held(catalog, id)`, which is the `key` of a `Hit` or a
    `Match`. A query may also be the `Hit` itself. `len(catalogs)` is the total number of images.

    Args:
        paths: The catalogs' files.
        scheduler: The address of a Dask scheduler, whose workers keep the catalogs open and search them. They must see
            the files at the same paths. By default the catalogs are searched in this process.
        timeout: The seconds that a Dask worker has to answer one query.
        plugins: As for `Catalog.open`.
        wait: As for `Catalog.open`.
        observer: As for `Catalog.open`.
        cache: The most bytes to keep in memory, which the catalogs share equally. On Dask workers each has it all.

    Attributes:
        paths: The absolute paths of the catalogs, without repeats.
        registry: The `Registry` of the plugins that they use.

    Raises:
        UsageError: If `paths` is empty, or a search finds that a catalog lacks the scheme.
        CatalogError: If any catalog is missing, damaged or gives no answer in time. No method answers from only some of
            the catalogs, and the error names the one at fault.
        CbirError: If the cluster cannot be reached.
    """

    def __init__(
        self,
        paths: Iterable[StrPath],
        *,
        scheduler: str | None = None,
        timeout: float = 120.0,
        plugins: Iterable[PluginSource] = (),
        wait: float = DEFAULT_WAIT,
        observer: Observer | None = None,
        cache: int = DEFAULT_BUDGET,
    ) -> None:
        self.paths = list(dict.fromkeys(Path(os.path.realpath(nonempty(path))) for path in listed(paths)))
        if not self.paths:
            raise UsageError("Give one or more catalogs.")
        self.registry, self._timeout, self._is_remote = load_registry(plugins), timeout, bool(scheduler)
        self._open = functools.partial(
            Catalog.open, plugins=self.registry.sources, wait=wait, observer=observer, cache=cache // len(self.paths)
        )
        self._yardsticks: dict[object, tuple[object, Yardstick]] = {}
        self._closing = contextlib.ExitStack()
        remote = {"wait": wait, "cache": cache}
        self._host = Workers(scheduler, self.paths, self.registry, remote) if scheduler else ThisProcess(self.members)
        self._closing.callback(self._host.close)

    @cached_property
    def members(self) -> list[Catalog]:
        """The catalogs, open in this process, in the order of `paths`."""
        with contextlib.ExitStack() as opened:
            members = [opened.enter_context(self._open(path)) for path in self.paths]
            self._closing.enter_context(opened.pop_all())
        return members

    def close(self) -> None:
        """Close the catalogs, and any connection to a cluster."""
        self._closing.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __len__(self) -> int:
        return sum(self._host.call(len, dict.fromkeys(self.paths, ()), self._timeout).values())

    def answer(self, request: Request, queries: Queries) -> Iterator[Hits | ImageError]:
        """Search all the catalogs for each of the `queries`, with the options in `request`.

        Yields:
            For each query the merged `Hits`, or the `ImageError` that kept it from being read.

        Raises:
            UsageError: If the request asks to `remember` marks, or its options make no sense together.
        """
        for block in blocks(len(queries), len(queries) + 1 if isinstance(queries, np.ndarray) else _BATCH):
            request.check(queries[block.start] is not None)
            if request.remember:
                raise UsageError("Marks are remembered in one catalog, and count only when it is searched alone.")
            mentions, surveys = self._surveyed(request, queries[block])
            yardstick = self._yardstick(surveys, (request.scheme, request.text is not None))
            calls = {
                path: (own._replace(yardstick=yardstick), theirs)
                for path, (own, theirs) in mentions.tailored(surveys).items()
            }
            timeout = self._timeout * min(block.stop - block.start, _BATCH)  # each query may have to be verified
            streams = {path: iter(each) for path, each in self._host.call(_answers, calls, timeout).items()}
            for at in range(len(queries[block])):
                yield mentions.unreadable.get(at) or merged_hits(
                    {path: next(each) for path, each in streams.items()}, request, len(self.paths) > 1
                )

    def match(
        self,
        paths: StrPath | Iterable[StrPath],
        *,
        scheme: str | None = None,
        under: StrPath | Sequence[StrPath] | None = None,
        where: Where = None,
        jobs: int | None = None,
        timeout: float = DEFAULT_TIMEOUT,
    ) -> Matches:
        """Return the `Matches` of some files, each with the closest image that any of the catalogs holds.

        The arguments are those of `Catalog.match`.

        Raises:
            UsageError: If no catalog has images in a folder of `under`, or has the fields that `where` needs.
            CbirError: If none of the `paths` exists.
        """
        require_some(names := listed(paths))
        mentions, surveys = self._surveyed(Request(under=under, where=where), [])
        if not (requests := mentions.tailored(surveys)):
            raise UsageError("No image in any of the catalogs passes these filters.")
        files, work = [*map(os.path.abspath, names)], {"scheme": scheme, "jobs": jobs, "timeout": timeout}
        calls = {path: (files, work | {"under": own.under, "where": own.where}) for path, (own, _) in requests.items()}
        return merged_matches(self._host.call(_matches, calls, None), len(self.paths) > 1)

    # What a `Catalog` gives by id, these give by `Held`, such as a hit's `key`. They read the files in this process.

    def entries(self, images: Iterable[Held | int]) -> Entries:
        """Return the `Entry` of each of the `images`, which are given by the `key` of a hit or a match.

        Raises:
            UsageError: If a key names no image of these catalogs, or is a bare id while there are several.
        """
        return Entries(catalog.entries([id])[0] for catalog, id in map(self._holder, images))

    def thumbnail(self, image: Held | int) -> bytes:
        """Return the thumbnail of `image`, the `key` of a hit or a match, as JPEG bytes of at most 160 px a side.

        Raises:
            UsageError: As for `entries`.
        """
        catalog, id = self._holder(image)
        return catalog.thumbnail(id)

    def fields(self, images: Iterable[Held | int], names: Sequence[str] | None = None) -> list[Fields]:
        """Return a dict of fields for each of the `images`, which are given by the `key` of a hit or a match.

        It has all the image's fields, or only those in `names`, with values as in `Catalog.fields`.

        Raises:
            UsageError: If no catalog has one of the `names`, or a key is refused as in `entries`.
        """  # noqa: DOC501
        known = {name for catalog in self.members for name in catalog.field_names()} if names else set()
        wanted = None if names is None else [*map(field_name, listed(names))]
        for name in set(wanted or ()) - known:
            raise unknown("field", name, known)
        found = (catalog.fields([id])[0] for catalog, id in map(self._holder, images))
        return [each if wanted is None else {name: each[name] for name in wanted if name in each} for each in found]

    def _holder(self, image: Held | int) -> tuple[Catalog, int]:
        path, id = held_in(self.paths, image)
        return self.members[self.paths.index(Path(path))], id

    def _surveyed(self, request: Request, queries: Queries) -> tuple[Mentions, dict[Path, Survey]]:
        mentions = Mentions(request, queries, self.paths, travels=self._is_remote)
        calls = dict.fromkeys(self.paths, (mentions.folders, mentions.named))
        return mentions, self._host.call(Catalog.survey, calls, self._timeout)

    def _yardstick(self, surveys: Mapping[Path, Survey], scheme: tuple[str | None, bool]) -> Yardstick:
        """`scheme` is the arguments of `Catalog.yardstick`."""
        path = max(sorted(surveys), key=lambda path: surveys[path].images)
        state = path, surveys[path].images, surveys[path].fits
        if (known := self._yardsticks.get(scheme)) is None or known[0] != state:
            lent = self._host.call(Catalog.yardstick, {path: scheme}, self._timeout)[path]
            known = self._yardsticks[scheme] = state, lent
        return known[1]


def _answers(catalog: Catalog, request: Request, queries: Queries) -> list[Hits | ImageError]:
    return list(catalog.answer(request, queries))


def _matches(catalog: Catalog, paths: Sequence[str], options: Mapping[str, Any]) -> Matches:
    try:
        return catalog.match(paths, **options)
    finally:
        if options["jobs"] != 1:  # or each of many catalogs would keep a process for every core
            catalog.stop_workers()
