"""Draws the example swatches, and builds catalog.h5.example from them.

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


def snapshot(cloth):
    """A simulated photo of a cutting on a wooden table."""
    rng = np.random.default_rng(2)
    grain = cv2.resize(rng.normal(0, 9, (150, 8)), (800, 600), interpolation=cv2.INTER_CUBIC)
    table = (np.array([150, 112, 78]) + grain[..., None]).clip(0, 255).astype(np.uint8)
    own = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], "f4") * cloth.width
    warp = cv2.getPerspectiveTransform(own, np.array([[300, 90], [640, 170], [590, 520], [170, 400]], "f4"))
    cv2.warpPerspective(np.asarray(cloth), warp, (800, 600), table, borderMode=cv2.BORDER_TRANSPARENT)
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
    target = examples.parent / "catalog.h5.example"
    target.unlink(missing_ok=True)
    with tempfile.TemporaryDirectory() as scratch, Catalog.create(Path(scratch, "catalog.h5")) as catalog:
        catalog.add([examples / "swatches", examples / "prints"])
        catalog.backup(target, portable=True)


if __name__ == "__main__":
    main()
