"""Checks of a colour space."""

import numpy as np

from cbir_core.arrays import Array
from cbir_core.plugin.picture import ColorSpace, Picture
from cbir_core.plugin.registry import Registry
from cbir_core.testing.checks import Checks, expect, speed
from cbir_core.testing.pictures import awkward


def checks(space: ColorSpace, registry: Registry) -> Checks:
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
