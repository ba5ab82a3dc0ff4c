"""One image, at whichever sizes it is wanted in."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from cbir_core.images.decode import Decoded
from cbir_core.plugin.picture import WHOLE, Box, Picture
from cbir_core.plugin.registry import Registry


class Source:
    """Stored images and queries both come through here, so that an image is at distance 0 from itself."""

    def __init__(self, decode: Callable[[int], Decoded], size: int, registry: Registry) -> None:
        """`decode` gives the image at a long side of at most that many pixels. `size` is the catalog's."""
        self._decode, self._size = decode, size
        self.decoded = decode(size)
        self._pictures = {size: Picture(self.decoded.rgb, registry)}

    def picture(self, size: int | None = None) -> Picture:
        size, usual = size or self._size, self._pictures[self._size]
        if size <= self._size or (usual.width, usual.height) == (self.decoded.width, self.decoded.height):
            return usual.shrunk(size)
        if size not in self._pictures:
            self._pictures[size] = usual.derive(self._decode(size).rgb)
        return self._pictures[size]

    def tiles(self, boxes: Sequence[Box], size: int | None) -> list[Picture]:
        """Each tile has the detail that a query with just that part would have."""
        size = size or self._size
        detail = self.picture(math.ceil(size / np.array(boxes)[:, 2:].min()))
        return [self.picture(size) if box == WHOLE else detail.crop(box).shrunk(size) for box in boxes]
