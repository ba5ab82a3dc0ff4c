"""A drawn room, and a judge that says of it whatever a test asks, so that the test is only of how that is shown."""

import io
import json
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from cbir_core import Catalog
from conftest import artwork, write_plugin

FLOOR = [[90, 330], [400, 330], [470, 580], [10, 580]]
WINDOW = [[600, 0], [880, 0], [880, 280], [600, 280]]
_SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], "f4")
ON_FLOOR = cv2.getPerspectiveTransform(_SQUARE, np.array(FLOOR, "f4"))
RUG = {"outline": FLOOR, "homography": ON_FLOOR.tolist(), "agreement": 0.83, "design_group": 0, "colorway_group": 0}

_JUDGE = """
    import json

    class Scripted(Reranker):
        name, judges, order = "scripted", True, 99

        def volunteers(self, question):
            return True

        def rerank(self, question, shortlist, studied):
            with open(os.path.join(os.path.dirname(__file__), "script.json")) as file:
                script = {int(image): evidence for image, evidence in json.load(file).items()}
            shortlist.judged = True
            shortlist.evidence.clear()
            shortlist.promote(list(script))
            for image, evidence in script.items():
                shortlist.attach(image, **evidence)
"""


def make_room():
    """Write room.png, with picture 0 on its floor, and a catalog of pictures 0 to 11. Return the judge's options."""
    with Catalog.create("catalog.h5", "quick") as catalog:
        for seed in range(12):
            artwork(seed).save(f"{seed}.png")
        catalog.add([f"{seed}.png" for seed in range(12)], jobs=1)
    laid(artwork(0), FLOOR).save("room.png")
    return "--plugin", write_plugin("judge", _JUDGE, "Scripted", "rerankers")


def script(evidence):
    """Have the judge put the pictures with these numbers first, in this order, and attach this evidence to them."""
    Path("script.json").write_text(json.dumps(evidence))


def laid(image, corners):
    """Return a dark 900 × 600 picture with the image's corners at these, clockwise from its top left."""
    warp = cv2.getPerspectiveTransform(_SQUARE * np.array(image.size, "f4"), np.array(corners, "f4"))
    room = cv2.resize(np.random.default_rng(0).integers(0, 60, (20, 30, 3), np.uint8), (900, 600))
    cv2.warpPerspective(np.asarray(image), warp, (900, 600), room, borderMode=cv2.BORDER_TRANSPARENT)
    return Image.fromarray(room)


def looks_like(jpeg, image):
    seen = Image.open(io.BytesIO(jpeg))
    difference = np.asarray(seen.resize(image.size), float) - np.asarray(image)
    return abs(seen.width / seen.height - image.width / image.height) < 0.01 and np.abs(difference).mean() < 12


TWO_FABRICS = {
    0: RUG | {"match": "design"},
    1: RUG | {"match": "colorway", "outline": [[x + 4, y] for x, y in FLOOR], "colorway_group": 1},
    2: {"part": WINDOW},
    3: {"part": FLOOR},
    4: {"part": WINDOW},
}
"""A rug that is found with another colourway, and a curtain that has only look-alikes."""
