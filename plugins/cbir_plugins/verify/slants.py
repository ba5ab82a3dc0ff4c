"""Straightens a floor or a wall that a photo shows at a slant. ORB points do not survive that foreshortening.

These are a few of the views that ASIFT (Morel and Yu, 2009) would try: those that a level camera gives.
"""

from typing import NamedTuple

import cv2
import numpy as np

from cbir_core import Array


class Slant(NamedTuple):
    """A plane that recedes from one edge of the photo. Distances from that edge are shares of the photo's extent."""

    edge: str
    reach: float
    """How far from the edge the plane is looked at."""
    horizon: float
    """Where it would vanish."""
    squash: float
    """How many times it is foreshortened halfway along its reach."""


SLANTS = (
    Slant("bottom", 0.5, 0.75, 2.3),
    Slant("bottom", 0.55, 0.9, 1.7),
    Slant("left", 0.65, 1.5, 2.2),
    Slant("right", 0.65, 1.5, 2.2),
)
_PIXELS = 0.6
"""A straightened view has this share of the photo's pixels."""


def straightened(gray: Array, slant: Slant) -> tuple[Array, Array, Array]:
    """Return the plane seen head-on, a uint8 mask of where the photo reaches, and the (3, 3) map back to the photo."""
    height, width = gray.shape
    # To a frame in which the plane recedes from y = 0 upwards, and x = 0 is the middle of that edge.
    to_edge, breadth, extent = {
        "bottom": ([[-1, 0, width / 2], [0, -1, height]], width, height),
        "left": ([[0, -1, height / 2], [1, 0, 0]], height, width),
        "right": ([[0, 1, -height / 2], [-1, 0, width]], height, width),
    }[slant.edge]
    stretch = slant.squash * (1 - slant.reach / 2 / slant.horizon)
    flatten = np.array([[1, 0, 0], [0, stretch, 0], [0, -1 / (slant.horizon * extent), 1]])
    far_width, length = np.array([breadth, stretch * slant.reach * extent]) / (1 - slant.reach / slant.horizon)
    scale = (_PIXELS * gray.size / (length * (far_width + breadth) / 2)) ** 0.5
    warp = np.array([[scale, 0, scale * far_width / 2], [0, scale, 0], [0, 0, 1]]) @ flatten @ [*to_edge, [0, 0, 1]]
    size = round(scale * far_width), round(scale * length)
    smooth = cv2.GaussianBlur(gray, (3, 1) if slant.edge == "bottom" else (1, 3), 0)
    view = cv2.warpPerspective(smooth, warp, size, borderMode=cv2.BORDER_REPLICATE)
    mask = np.zeros_like(view)
    corners = np.array([[-breadth, 0], [breadth, 0], [far_width, 2 * length], [-far_width, 2 * length]]) / 2
    cv2.fillConvexPoly(mask, np.rint(np.add(corners, (far_width / 2, 0)) * scale).astype(np.int32), 255)
    return view, mask, np.linalg.inv(warp)
