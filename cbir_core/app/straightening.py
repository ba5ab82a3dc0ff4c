"""Shows a part of a photo head-on, as the stored picture of it is."""

from typing import NamedTuple

import cv2
import numpy as np

from cbir_core import PREVIEW_QUALITY, Array, Decoded, Picture

SIDE = 640
_UNSEEN = 128  # grey, which suits both a light and a dark page


class Straightened(NamedTuple):
    rgb: Array
    in_view: Array
    """A (height, width) mask of the pixels that the photo shows."""

    def jpeg(self) -> bytes:
        return Picture(self.rgb).jpeg(SIDE, PREVIEW_QUALITY)


def straighten(photo: Decoded, homography: Array, aspect: float) -> Straightened:
    """Return what the photo shows of the unit square, as a picture whose width is `aspect` times its height.

    The (3, 3) homography maps that square to the pixels of the photo's upright original.
    """
    width, height = (max(round(SIDE * min(share, 1)), 1) for share in (aspect, 1 / aspect))
    across, down = np.meshgrid((np.arange(width) + 0.5) / width, (np.arange(height) + 0.5) / height)
    x, y, depth = np.tensordot(homography, [across, down, np.ones_like(down)], 1)
    with np.errstate(all="ignore"):  # the horizon may cross the square
        shares = np.dstack([x / depth / photo.width, y / depth / photo.height])
    in_view = (depth > 0) & ((shares >= 0) & (shares <= 1)).all(axis=2)
    places = (np.where(in_view[..., None], shares, 0) * photo.rgb.shape[1::-1] - 0.5).astype(np.float32)
    rgb = cv2.remap(photo.rgb, places, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    rgb[~in_view] = _UNSEEN
    return Straightened(rgb, in_view)
