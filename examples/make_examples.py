"""Draws the example swatches, prints and photos, and builds catalog.h5.example.

python examples/make_examples.py
"""

import itertools
import tempfile
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageColor, ImageDraw

from cbir_core import Catalog

SIDE = 192
Y, X = np.mgrid[: 2 * SIDE, : 2 * SIDE] / 2  # drawn at twice the size, for smooth edges
COLORWAYS = {
    "navy": ("#1f2f56", "#e9e2d0", "#c9a227"),
    "red": ("#a3232b", "#23352b", "#eadfc8"),
    "sage": ("#8fa58a", "#f1ecdd", "#4c6150"),
    "rust": ("#b9602f", "#f0d9b0", "#4a2f26"),
}


def _bands(position, period, sett):
    return np.array(sett)[(position % period / period * len(sett)).astype(int)]


def plaid(rng, size):
    sett = [0, 0, 0, 0, 0, 1, 1, 1, 0, 2, 0, 1, 1, 1, 0, 0, 0, 0]
    period, twill = rng.uniform(60, 68) * size, (X + Y) % 3 < 1.5
    return np.where(twill, _bands(X, period, sett), _bands(Y, period, sett))


def stripes(rng, size):
    return _bands(X, rng.uniform(28, 32) * size, [0, 0, 0, 0, 1, 1, 2, 1, 1])


def dots(rng, size):
    period = rng.uniform(26, 30) * size
    row = Y // period
    radius = np.hypot((X / period + row / 2) % 1 - 0.5, Y / period % 1 - 0.5)
    return np.where(radius < 0.24, 1 + row.astype(int) % 2, 0)


def weave(rng, size):
    width = rng.uniform(15, 17) * size
    herringbone = (Y + np.where(X // width % 2, X, -X)) / (6 * size)
    return np.where(herringbone % 1 < 0.55, 0, 1 + (X // width % 4 == 0))


def swatches(seed=7):
    """Each design in four colourways and three sizes, by file name."""
    rng = np.random.default_rng(seed)
    for design in (plaid, stripes, dots, weave):
        for colorway, inks in COLORWAYS.items():
            for number, size in enumerate((0.8, 1.0, 1.25), 1):
                dyes = np.array([ImageColor.getrgb(ink) for ink in inks]) + rng.normal(0, 6, (3, 3))
                cloth = dyes[design(rng, size)].reshape(SIDE, 2, SIDE, 2, 3).mean(axis=(1, 3))
                threads = 1 + rng.normal(0, 0.012, (SIDE, 1, 1)) + rng.normal(0, 0.012, (1, SIDE, 1))
                pixels = (cloth * threads).clip(0, 255).round().astype(np.uint8)
                yield f"{design.__name__}/{colorway}-{number}.jpg", Image.fromarray(pixels)


def meadow(inks, side=384):
    """A print of scattered flowers and leaves, the same in every colourway."""
    rng, image = np.random.default_rng(1), Image.new("RGB", (3 * side, 3 * side), inks[0])
    draw = ImageDraw.Draw(image)
    for x, y in itertools.product(range(7), repeat=2):
        middle = complex(*(np.array([x, y]) + 0.5 + rng.uniform(-0.3, 0.3, 2)) * 3 * side / 7)
        petals, reach, turn = rng.choice([2, 3, 5, 6, 8]), rng.uniform(45, 95), rng.uniform(0, 7)
        along = np.linspace(0, 2 * np.pi, 30)
        petal = (1 - np.cos(along)) / 2 + 1j * np.sin(along) * np.sin(along / 2) * min(0.3, 1.5 / petals)
        for at in range(petals):
            edge = middle + reach * petal * np.exp(1j * (turn + 2 * np.pi * at / petals))
            draw.polygon([(each.real, each.imag) for each in edge], inks[1 + (petals < 5)])
        draw.circle((middle.real, middle.imag), reach / 6, inks[2 - (petals < 5)])
    return image.resize((side, side), Image.Resampling.LANCZOS)


def lay(picture, scene, corners):
    """Paint the picture into the scene, with its corners at these, clockwise from its top left."""
    own = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], "f4") * picture.shape[1::-1]
    warp = cv2.getPerspectiveTransform(own.astype("f4"), np.array(corners, "f4"))
    cv2.warpPerspective(picture, warp, scene.shape[1::-1], scene, borderMode=cv2.BORDER_TRANSPARENT)


def room(rug, curtain, cushion):
    """A drawn sitting room, with a rug on its floor. It is drawn at twice its size, for smooth edges."""
    rng = np.random.default_rng(3)
    scene = np.full((1400, 2000, 3), (226, 219, 206), np.uint8)
    boards = np.repeat(rng.normal(0, 7, (1, 30)), 40, axis=1) + cv2.resize(rng.normal(0, 4, (6, 600)), (1200, 600))
    boards[:, ::40] -= 35
    floor = (np.array([178, 140, 102]) + boards[..., None]).clip(0, 255).astype(np.uint8)
    lay(floor, scene, [[-10, 720], [2010, 720], [3100, 1410], [-1100, 1410]])
    lay(np.asarray(rug), scene, [[590, 840], [1410, 840], [1680, 1340], [320, 1340]])
    folds = 0.88 + 0.12 * np.sin(np.linspace(0, 28, SIDE))[:, None]
    drape = (np.tile(curtain, (3, 1, 1)) * folds).astype(np.uint8)
    image = Image.fromarray(scene)
    draw = ImageDraw.Draw(image)
    draw.rectangle((0, 690, 2000, 722), "#f4f0e8")
    draw.rectangle((130, 110, 420, 520), "#d5e5ee", "#f7f5f0", 16)
    draw.line((275, 110, 275, 520), "#f7f5f0", 10)
    draw.line((30, 70, 520, 70), "#4a3b2e", 10)
    draw.line((1740, 250, 1740, 770), "#4a3b2e", 10)
    draw.ellipse((1680, 758, 1800, 786), "#4a3b2e")
    draw.polygon([(1690, 150), (1790, 150), (1835, 290), (1645, 290)], "#f8eed2")
    for left in (610, 1410):
        draw.rectangle((left, 740, left + 26, 796), "#4a3b2e")
    sofa = {(620, 380, 1430, 680): "#6b7078", (600, 590, 1450, 755): "#7d828a"}
    for box, color in (sofa | {(left, 510, left + 110, 755): "#747981" for left in (550, 1390)}).items():
        draw.rounded_rectangle(box, 36, color, "#5c6168", 3)
    scene = np.array(image)
    lay(drape, scene, [[40, 76], [190, 76], [180, 735], [30, 735]])
    lay(drape, scene, [[360, 76], [510, 76], [520, 735], [370, 735]])
    lay(np.asarray(cushion), scene, [[700, 440], [875, 425], [890, 605], [705, 618]])
    lit = cv2.resize(scene, (1000, 700), interpolation=cv2.INTER_AREA) * np.linspace(1, 0.86, 1000)[:, None]
    return Image.fromarray((lit * (1, 0.98, 0.94) + rng.normal(0, 1.5, lit.shape)).clip(0, 255).astype(np.uint8))


def snapshot(cloth):
    """A simulated photo of a cutting on a wooden table."""
    rng = np.random.default_rng(2)
    grain = cv2.resize(rng.normal(0, 9, (150, 8)), (800, 600), interpolation=cv2.INTER_CUBIC)
    table = (np.array([150, 112, 78]) + grain[..., None]).clip(0, 255).astype(np.uint8)
    lay(np.asarray(cloth), table, [[300, 90], [640, 170], [590, 520], [170, 400]])
    light = np.linspace(1, 0.75, 800)[:, None] * (1, 0.97, 0.9)
    return Image.fromarray((table * light + rng.normal(0, 2, table.shape)).clip(0, 255).astype(np.uint8))


def main():
    examples = Path(__file__).resolve().parent
    for name, image in swatches():
        path = examples / "swatches" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        image.save(path, quality=88)
    (examples / "prints").mkdir(exist_ok=True)
    for colorway, inks in COLORWAYS.items():
        meadow(inks).save(examples / "prints" / f"meadow-{colorway}.jpg", quality=85)
    snapshot(meadow(COLORWAYS["sage"])).save(examples / "snapshot.jpg", quality=80)
    cloths = dict(swatches())
    furnished = room(meadow(COLORWAYS["navy"]), cloths["stripes/sage-2.jpg"], cloths["plaid/rust-2.jpg"])
    furnished.save(examples / "room.jpg", quality=82)
    target = examples.parent / "catalog.h5.example"
    target.unlink(missing_ok=True)
    with tempfile.TemporaryDirectory() as scratch, Catalog.create(Path(scratch, "catalog.h5")) as catalog:
        catalog.add([examples / "swatches", examples / "prints"])
        catalog.backup(target, portable=True)


if __name__ == "__main__":
    main()
