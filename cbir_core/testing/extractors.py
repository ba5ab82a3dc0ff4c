"""Checks of the plugins that read pictures: extractors and colour spaces."""

import copy
import functools
from collections.abc import Iterable

import numpy as np

from cbir_core.arrays import Array
from cbir_core.extraction.fingerprint import fit_model, probe_size, training_data
from cbir_core.extraction.values import extract_images
from cbir_core.index.statistics import try_metric
from cbir_core.plugin.extractor import Extractor
from cbir_core.plugin.metric import Metric
from cbir_core.plugin.picture import DEFAULT_SIZE, ColorSpace, Picture
from cbir_core.plugin.registry import Registry
from cbir_core.testing.checks import Checks, awkward, close, expect, scene, speed


def extractor_checks(extractor: Extractor, registry: Registry) -> Checks:
    if width := extractor.supplied_width():
        ones = np.ones(width, extractor.stored_as)
        yield "default metric", lambda: try_metric(Metric.installed(registry, extractor.metric), ones)
        return
    size = extractor.picture_size
    expect(size is None or (isinstance(size, int) and size > 0), f"picture_size is {size!r}, not a number of pixels")
    pixels = awkward(probe_size(extractor, DEFAULT_SIZE))
    if extractor.can("fit"):
        # A catalog's first image may be any of these.
        yield "fits any one picture", lambda: [fitted(extractor, registry, [rgb]) for rgb in pixels.values()]
        extractor = fitted(extractor, registry, [*pixels.values(), *map(scene, range(8))])
    yield from _value_checks(extractor, registry, pixels)


def fitted(extractor: Extractor, registry: Registry, sample: Iterable[Array]) -> Extractor:
    """Return `extractor` with a model learnt from the pictures in `sample`, or as it is if it has no `fit`.

    A copy does the learning, since a catalog keeps only what `fit` returns.
    """
    if not extractor.can("fit"):
        return extractor
    twin = copy.copy(extractor)
    return extractor.with_model(fit_model(twin, [training_data(twin, Picture(rgb, registry)) for rgb in sample]))


def _value_checks(extractor: Extractor, registry: Registry, pixels: dict[str, Array]) -> Checks:
    def values(name: str) -> Array:
        """(1, width), or (any number, width) if ragged."""
        return extract_images(extractor, [[Picture(pixels[name].copy(), registry)]])[0]

    def fixed_length() -> str:
        lengths = {values(name).shape[1] for name in pixels}
        expect(len(lengths) == 1, f"the lengths are {sorted(lengths)}")
        return f"{lengths.pop()} values of {np.dtype(extractor.stored_as)}" + " a row" * extractor.ragged

    def deterministic() -> None:
        first, _, again = map(values, ("ordinary", "noisy", "ordinary"))
        expect(close(first, again, 1e-6), "one picture gave two results")

    def input_untouched() -> None:
        picture, twin = (Picture(pixels["ordinary"].copy(), registry) for _ in range(2))
        extract_images(extractor, [[picture]])
        same_planes = all(np.array_equal(picture.to(name), twin.to(name)) for name in list(picture.spaces_used))
        expect(np.array_equal(picture.rgb, twin.rgb) and same_planes, "the picture was changed")

    def batch_equals_single() -> None:
        pictures = [Picture(rgb, registry) for rgb in pixels.values()]
        singles = map(extractor.extract, pictures) if extractor.can("extract") else map(values, pixels)
        batch = extract_images(extractor, [[each] for each in pictures])
        ours, theirs = (np.concatenate([np.ravel(each) for each in results]) for results in (batch, singles))
        expect(close(ours, theirs, 1e-3), "a batch gave other values")

    for name in pixels:
        yield f"finite: {name} picture", functools.partial(values, name)
    yield "fixed length", fixed_length
    yield "deterministic", deterministic
    yield "input untouched", input_untouched
    yield "batch equals single", batch_equals_single
    if not extractor.ragged:
        yield "default metric", lambda: try_metric(Metric.installed(registry, extractor.metric), values("ordinary")[0])
    height, width = pixels["noisy"].shape[:2]
    yield "speed", lambda: speed(lambda: values("noisy"), f"a {width}×{height} picture")


def color_space_checks(space: ColorSpace, registry: Registry) -> Checks:
    def planes(rgb: Array) -> Array:
        return np.atleast_3d(np.asarray(space.convert(Picture(rgb, registry)), np.float32))

    def in_range() -> None:
        for name, rgb in awkward().items():
            values = planes(rgb)
            expect(values.shape == (*rgb.shape[:2], len(space.channels)), f"the {name} picture gave {values.shape}")
            for plane, channel in zip(np.moveaxis(values, 2, 0), space.channels, strict=True):
                slack = 1e-3 * (channel.high - channel.low)
                inside = (plane >= channel.low - slack) & (plane <= channel.high + slack)
                expect(inside.all(), f"{channel.name} leaves its range on the {name} picture")

    noisy = awkward()["noisy"]
    yield "shape and range", in_range
    yield "deterministic", lambda: expect(np.array_equal(planes(noisy), planes(noisy)), "two results differ")
    yield "speed", lambda: speed(lambda: planes(noisy), "a 384×256 picture")
