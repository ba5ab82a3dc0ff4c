"""The door to several catalogs at once. docs/several.md is its manual."""

import contextlib
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from cbir_core.catalog import DEFAULT_WAIT, Catalog
from cbir_core.collection.images import Entry, Fields
from cbir_core.collection.references import Held
from cbir_core.duplicates.delivery import Matches
from cbir_core.errors import ImageError, UsageError, unknown
from cbir_core.extraction.workforce import DEFAULT_TIMEOUT
from cbir_core.federation import member
from cbir_core.federation.hosts import Host, ThisProcess, Workers
from cbir_core.federation.merging import merged_hits, merged_matches
from cbir_core.federation.requests import Mentions, held_in
from cbir_core.fields.names import field_name
from cbir_core.index.yardstick import Yardstick
from cbir_core.lazy import cached_property
from cbir_core.paths import StrPath, listed, nonempty, require_some
from cbir_core.plugin.registry import load_registry
from cbir_core.search.hits import Hits
from cbir_core.search.request import Example, Request
from cbir_core.store.cache import DEFAULT_BUDGET


class Catalogs:
    """Several catalogs that answer as one. The options are `Catalog.open`'s, and they share the `cache`.

    With a `scheduler`, Dask workers keep them open, each with the whole `cache`, and have `timeout` seconds to answer.
    """

    def __init__(
        self, paths: Iterable[StrPath], *, scheduler: str | None = None, timeout: float = 120.0, **options: Any
    ) -> None:
        self.paths = list(dict.fromkeys(Path(os.path.realpath(nonempty(path))) for path in listed(paths)))
        if not self.paths:
            raise UsageError("Give one or more catalogs.")
        self.registry = load_registry(options.get("plugins", ()))
        self._options, self._timeout, self._is_remote = options, timeout, bool(scheduler)
        self._yardsticks: dict[str | None, tuple[object, Yardstick]] = {}
        self._closing = contextlib.ExitStack()
        remote = {"wait": options.get("wait", DEFAULT_WAIT), "cache": options.get("cache", DEFAULT_BUDGET)}
        self._host: Host = (
            Workers(scheduler, self.paths, self.registry, remote) if scheduler else ThisProcess(self.members)
        )
        self._closing.callback(self._host.close)

    @classmethod
    def open(cls, paths: Iterable[StrPath], **options: Any) -> Self:
        return cls(paths, **options)

    @cached_property
    def members(self) -> list[Catalog]:
        """Open in this process, in the order of `paths`."""
        share = self._options.get("cache", DEFAULT_BUDGET) // len(self.paths)
        options = self._options | {"cache": share, "plugins": self.registry.sources}
        with contextlib.ExitStack() as opened:
            members = [opened.enter_context(Catalog.open(path, **options)) for path in self.paths]
            self._closing.enter_context(opened.pop_all())
        return members

    def close(self) -> None:
        self._closing.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __len__(self) -> int:
        return sum(self._host.call(len, dict.fromkeys(self.paths, ()), self._timeout).values())

    def search(self, image: Example | None = None, k: int | None = None, **options: Any) -> Hits:
        """As `Catalog.search`, with every distance under the statistics of the largest catalog."""
        request = Request.of(image, k, options)
        request.check()
        if request.remember:
            raise UsageError("Marks are remembered in one catalog, and count only when it is searched alone.")
        surveys, requests = self._tailored(request)
        yardstick = self._yardstick(surveys, request.scheme)
        calls = {path: (each._replace(yardstick=yardstick),) for path, each in requests.items()}
        answers = self._host.call(member.search, calls, self._timeout)
        return merged_hits(answers, request.most_hits, len(self.paths) > 1, by_distance=request.colors is not None)

    def search_many(self, images: Iterable[Example], k: int | None = None, **options: Any) -> list[Hits]:
        return [self.search(image, k, **options) for image in images]

    def search_each(
        self, images: Iterable[Example], k: int | None = None, **options: Any
    ) -> Iterator[Hits | ImageError]:
        for image in images:
            try:
                yield self.search(image, k, **options)
            except ImageError as error:
                yield error

    def match(
        self,
        paths: StrPath | Iterable[StrPath],
        *,
        jobs: int | None = None,
        timeout: float = DEFAULT_TIMEOUT,
        **options: Any,
    ) -> Matches:
        """For each file at these paths, the closest match that any of them holds."""
        require_some(names := listed(paths))
        requests = self._tailored(Request(**options))[1]
        if not requests:
            raise UsageError("No image in any of the catalogs passes these filters.")
        files = [*map(os.path.abspath, names)]
        work = {"jobs": jobs, "timeout": timeout}
        calls = {
            path: (files, options | work | {"under": each.under, "where": each.where})
            for path, each in requests.items()
        }
        return merged_matches(self._host.call(member.match, calls, None), len(self.paths) > 1)

    # What a `Catalog` gives by id, these give by `Held`, such as a hit's `key`. They read the files in this process.

    def entries(self, images: Iterable[Held | int]) -> list[Entry]:
        return [catalog.entries([id])[0] for catalog, id in map(self._holder, images)]

    def thumbnail(self, image: Held | int) -> bytes:
        catalog, id = self._holder(image)
        return catalog.thumbnail(id)

    def fields(self, images: Iterable[Held | int], names: Sequence[str] | None = None) -> list[Fields]:
        known = {name for catalog in self.members for name in catalog.field_names()} if names else set()
        wanted = None if names is None else [*map(field_name, listed(names))]
        for name in set(wanted or ()) - known:
            raise unknown("field", name, known)
        found = (catalog.fields([id])[0] for catalog, id in map(self._holder, images))
        return [each if wanted is None else {name: each[name] for name in wanted if name in each} for each in found]

    def _holder(self, image: Held | int) -> tuple[Catalog, int]:
        path, id = held_in(self.paths, image)
        return self.members[self.paths.index(Path(path))], id

    def _tailored(self, request: Request) -> tuple[dict[Path, member.Survey], dict[Path, Request]]:
        mentions = Mentions(request, self.paths, travels=self._is_remote)
        calls = dict.fromkeys(self.paths, (mentions.folders, mentions.named))
        surveys = self._host.call(member.survey, calls, self._timeout)
        return surveys, mentions.tailored(surveys)

    def _yardstick(self, surveys: Mapping[Path, member.Survey], scheme: str | None) -> Yardstick:
        path = max(sorted(surveys), key=lambda path: surveys[path].images)
        state = path, surveys[path].images, surveys[path].fits
        if (known := self._yardsticks.get(scheme)) is None or known[0] != state:
            lent = self._host.call(member.yardstick, {path: (scheme,)}, self._timeout)[path]
            known = self._yardsticks[scheme] = state, lent
        return known[1]
