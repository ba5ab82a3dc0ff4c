"""The one unit of extraction: files in, vectors or reasons out. It runs wherever an executor sends it."""

import functools
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from cbir_core.arrays import Array
from cbir_core.errors import CbirError, ImageError, PluginError, describe, is_out_of_memory
from cbir_core.extraction.fingerprint import Fingerprint, runnable, training_data
from cbir_core.extraction.values import extract_images
from cbir_core.images.decode import NO_MEMORY, Source, decode, pages_in
from cbir_core.images.files import ChangingError, Page, Stamp, steady
from cbir_core.images.formats import DecoderId, formats
from cbir_core.plugin.decoder import MAX_PIXELS, TooLargeHereError
from cbir_core.plugin.extractor import Extractor
from cbir_core.plugin.picture import Picture
from cbir_core.plugin.registry import Registry

SHARED_PIXELS = 64_000_000  # larger images wait their turn, so that only one is in memory
_READINGS = 3


@dataclass(frozen=True)
class Job:
    path: str
    specs: tuple[str, ...]
    page: int = 1

    @property
    def source(self) -> str | Page:
        return self.path if self.page == 1 else Page(self.path, self.page)


@dataclass
class Outcome:
    path: str
    stamp: Stamp | None = None
    """None unless the file was read, so that the verdict holds for as long as it stays the same."""
    error: str = ""
    too_large: bool = False
    digest: bytes = bytes(32)
    size: tuple[int, int] = (0, 0)
    pages: int = 1
    """How many its file has, if this is the first."""
    decoder: DecoderId = (0, 0)
    note: str = ""
    thumbnail: bytes = b""
    vectors: dict[str, Array] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)
    pixels: dict[str, list[Array]] = field(default_factory=dict)
    """The pictures that heavy extractors have yet to see."""
    answer: Any = None
    """Of work that is not extraction."""


Work = Callable[[list[Job], bool], list[Outcome]]
"""What an executor runs. Its second argument says that no other large image is in memory."""


@dataclass(frozen=True)
class Task:
    registry: Registry
    size: int
    expected: dict[str, Fingerprint]
    heavy: frozenset[str]
    training: bool = False
    """Gather each extractor's `training_data` in place of its values."""

    def __call__(self, jobs: list[Job], alone: bool = False) -> list[Outcome]:
        extractors = {spec: self._verified(spec) for spec in self.expected}
        return [self._run(job, extractors, MAX_PIXELS if alone else SHARED_PIXELS) for job in jobs]

    def compute(self, spec: str, images: list[list[Picture]]) -> list[Array]:
        """One extractor's answer for each image, which is given as its tiles."""
        extractor, expected = Extractor.installed(self.registry, spec), self.expected[spec]
        if self.training:
            return [training_data(extractor, tiles[0]) for tiles in images]
        return extract_images(runnable(extractor, self.registry, expected.model), images, expected.width)

    def _verified(self, spec: str) -> Extractor:
        try:
            extractor = Extractor.installed(self.registry, spec)
        except CbirError as error:
            raise PluginError(f"A worker lacks a plugin: {error}") from error
        if spec not in self.heavy and not self.expected[spec].holds_for(extractor, self.registry):
            raise PluginError(
                f"A worker's '{extractor.name}' gives other vectors than the one here.\n"
                "Install the same version everywhere, and check that it is deterministic."
            )
        return extractor

    def _run(self, job: Job, extractors: dict[str, Extractor], most_pixels: int) -> Outcome:
        """Trouble that is not the file's own fault gets no stamp, and so is not remembered."""
        for _ in range(_READINGS):
            try:
                return self._read(job, extractors, most_pixels)
            except TooLargeHereError:
                return Outcome(job.path, too_large=True)
            except Exception as error:
                if is_out_of_memory(error):
                    return Outcome(job.path, error=NO_MEMORY)
                if not isinstance(error, OSError | ImportError):
                    raise
                failure = Outcome(job.path, error=f"cannot be read: {describe(error)}")
                if not isinstance(error, ChangingError):
                    break
        return failure

    def _read(self, job: Job, extractors: dict[str, Extractor], most_pixels: int) -> Outcome:
        outcome = Outcome(job.path)
        try:
            with steady(job.source) as (file, outcome.stamp, outcome.digest):
                at_size = functools.partial(
                    decode, file, most_pixels=most_pixels, registry=self.registry, page=job.page
                )
                source = Source(at_size, self.size, self.registry)
                outcome.pages = pages_in(file, self.registry) if job.page == 1 else 1
                grids = {spec: (tuple(extractors[spec].boxes()), extractors[spec].picture_size) for spec in job.specs}
                cut = {grid: source.tiles(*grid) for grid in {*grids.values()}}
        except ImageError as error:
            return Outcome(job.path, outcome.stamp, str(error), decoder=formats(self.registry).refusal)
        outcome.size, outcome.thumbnail = (source.decoded.width, source.decoded.height), source.picture().jpeg()
        outcome.decoder, outcome.note = source.decoded.decoder, source.decoded.note
        for spec, grid in grids.items():
            tiles = cut[grid]
            if spec in self.heavy:
                outcome.pixels[spec] = [tile.rgb for tile in tiles]
                continue
            start = time.perf_counter()
            try:
                outcome.vectors[spec] = self.compute(spec, [tiles])[0]
            except CbirError as error:
                if is_out_of_memory(error):
                    raise
                outcome.failures[spec] = describe(error)
            outcome.seconds[spec] = time.perf_counter() - start
        return outcome
