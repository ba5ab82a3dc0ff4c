"""The queries that verdicts are measured on, by kind, each with the catalogued images that are its design.

Generated pictures and catalogs are made once, and kept in the benchmarks' cache.
"""

import csv
import zlib
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageOps

from benchmarks.alterations import DELIVERED, phone_photo, recompressed
from benchmarks.common import CACHE, DATA, images
from benchmarks.finding import COLLECTIONS, COVERS, FAMILIES, PHOTOS
from cbir_core import Catalog

HOME = CACHE / "verdicts"
MORE_FAMILIES = ("wall-fabric-[bg]*", "brown_waves_combinated_*")
"""Colourways among the cloths of the scenes. They are model-labelled."""
FOLDERS = {
    "rugs": ["in-use/rugs/flat"],
    "books": ["in-use/books/flat"],
    "folded": ["in-use/folded/flat"],
    "covers": [COVERS, *COLLECTIONS],
    "cloths": ["sweethome3d"],
    "colorways": ["colorways"],
    "batik": ["batik300"],
    "edited": ["edited"],
    "dinosaurs": ["corel1k/dinosaurs"],
    "greys": [HOME / "greys"],
    "layouts": [HOME / "layouts"],
}


class Trial(NamedTuple):
    catalog: str
    query: Path
    right: frozenset[Path]
    """The images that have the query's design and colours."""
    siblings: frozenset[Path] = frozenset()
    """Its other colourways."""

    @property
    def half(self):
        """0 or 1, and the same for all of a design's colourways."""
        return zlib.crc32(min(each.name for each in self.right | self.siblings).encode()) % 2


def catalog(name):
    if not (path := HOME / f"{name}.h5").exists():
        HOME.mkdir(parents=True, exist_ok=True)
        with Catalog.create(path) as made:
            made.add([DATA / folder for folder in FOLDERS[name]])
    return Catalog.open(path)


def trial(name, query, source):
    """The trial of a query that shows this catalogued file."""
    family = []
    if name in ("rugs", "colorways"):
        family = source.parent.iterdir()
    elif pattern := next((each for each in (*FAMILIES, *MORE_FAMILIES) if source.match(f"wallpaper/{each}")), None):
        family = source.parent.glob(pattern)
    return Trial(name, query, frozenset([source]), frozenset(family) - {source})


def generated(kind, source, alter):
    """The file of `alter(image, rng)`, which is seeded by its own name."""
    if not (path := HOME / kind / f"{source.parent.name}-{source.stem}.jpg").exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        rng = np.random.default_rng(zlib.crc32(f"{kind}/{path.name}".encode()))
        with Image.open(source) as image:
            Image.fromarray(np.asarray(alter(image.convert("RGB"), rng))).save(path, quality=90)
    return path


def in_use(name):
    folder = DATA / "in-use" / name
    with (folder / "answers.csv").open(encoding="utf-8") as file:
        return [
            trial(name, folder / "photo" / row["query"], folder / "flat" / row["image"]) for row in csv.DictReader(file)
        ]


def flat(name, sources):
    return [each for source in sources if (each := trial(name, source, source)).siblings]


def captures(name):
    """Every other file of its folder is a right answer."""
    files = images(*FOLDERS[name])
    return [Trial(name, each, frozenset(each.parent.iterdir())) for each in files]


def scenes():
    def source(scene):
        return next((DATA / "sweethome3d").glob(scene.stem.replace("--", "/") + ".*"))

    return [trial("cloths", scene, source(scene)) for scene in images("scenes")]


def altered(kind, alter, **sources):
    return [trial(name, generated(kind, each, alter), each) for name, files in sources.items() for each in files]


def edited(image, rng):
    """One or two everyday edits, and sometimes a crop."""

    def gains(image, *factors):
        return Image.fromarray(np.uint8((np.asarray(image) * np.array(factors)).clip(0, 255)))

    warmth, gamma = rng.uniform(0.03, 0.12) * rng.choice([-1, 1, 1]), np.exp(rng.uniform(-0.35, 0.35))
    edits = [
        lambda image: ImageOps.autocontrast(image, 0.5),
        lambda image: ImageOps.autocontrast(image, 0.5, preserve_tone=True),
        lambda image: gains(image, 1 + warmth, 1, 1 - warmth),
        lambda image: gains(image, rng.uniform(0.7, 1.25)),
        lambda image: image.point(lambda level: 255 * (level / 255) ** gamma),
        lambda image: ImageEnhance.Color(image).enhance(rng.uniform(0.75, 1.4)),
        lambda image: ImageEnhance.Contrast(image).enhance(rng.uniform(0.8, 1.3)),
    ]
    for at in rng.choice(len(edits), rng.integers(1, 3), replace=False):
        image = edits[at](image)
    return ImageOps.crop(image, (image.width // 8, image.height // 10)) if rng.random() < 0.25 else image


def reinked(image, rng):
    """Another colourway: in grey, with all hues turned, or with one ink changed. Half of them are then photographed."""
    hsv, way = np.array(image.convert("HSV")), rng.integers(4)
    ink = rng.choice(hsv[..., 0].ravel(), p=(weights := hsv[..., 1].ravel() ** 2.0 + 1e-9) / weights.sum())
    changed = np.abs((hsv[..., 0] - ink).view(np.int8).astype(int)) < (16 if way == 1 else 256)
    hsv[..., 0][changed] += np.uint8(rng.integers(48, 208))
    hsv[..., 1] *= np.uint8(way != 0)
    rgb = np.asarray(Image.fromarray(hsv, "HSV").convert("RGB"))
    return phone_photo(rgb, rng) if rng.random() < 0.5 else rgb


def reinkings():
    def is_colorful(path):
        with Image.open(path) as image:
            return np.mean(np.ptp(np.asarray(image.convert("RGB").resize((32, 32))), axis=2)) > 35

    sources = filter(is_colorful, [*images(COVERS)[::2], *images("corel1k")[7::16], *images("sweethome3d")[1::3]])
    return [Trial("covers", generated("reinked", each, reinked), frozenset(), frozenset([each])) for each in sources]


def greys():
    """Designs in grey, where only the tones can tell a colourway. Each is edited, and printed in other tones."""

    def maybe_photographed(image, rng):
        return phone_photo(np.asarray(image), rng) if rng.random() < 0.5 else image

    def retoned(image, rng):
        tones = rng.permutation(np.linspace(30, 230, 4))
        while (np.diff(tones) > 0).all():
            tones = rng.permutation(tones)
        table = np.interp(np.arange(256), np.quantile(np.asarray(image), [0.05, 0.35, 0.65, 0.95]), tones)
        return maybe_photographed(Image.fromarray(np.uint8(table)[np.asarray(image)]), rng)

    sources = [*images("in-use/folded/flat")[::2], *images("in-use/furnishing/flat")[3::8]]
    sources = [generated("greys", each, lambda image, _: image.convert("L")) for each in sources]
    others = [Trial("greys", generated("retoned", each, retoned), frozenset(), frozenset([each])) for each in sources]
    return [
        *others,
        *altered("grey edits", lambda image, rng: maybe_photographed(edited(image, rng), rng), greys=sources),
    ]


def on_a_wall(image, rng):
    """A room with the picture on its left or right wall, which is seen 55° to 70° from head-on."""
    room = np.array(Image.open(rng.choice(images("corel1k"))).convert("RGB").resize((1000, 750)))
    angle, half = np.radians(rng.uniform(55, 70)), np.array(image.size) / max(image.size) * rng.uniform(0.8, 1)
    side = rng.choice([-1, 1])
    along, down = (np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * half).T
    depth, middle = 2.9 - side * along * np.sin(angle), side * rng.uniform(0.3, 0.7)
    sideways = np.arctan2(middle, 2.9) + np.arctan2(along * np.cos(angle), depth)
    corners = np.column_stack([np.tan(sideways), down / depth]) * 900 + (500, 375)
    own = np.array([[0, 0], [image.width, 0], image.size, [0, image.height]], "f4")
    warp = cv2.getPerspectiveTransform(own, 2 * corners.astype("f4"))
    room = cv2.resize(room, (2000, 1500))
    cv2.warpPerspective(np.asarray(image), warp, (2000, 1500), room, borderMode=cv2.BORDER_TRANSPARENT)
    warmth = rng.uniform(-0.05, 0.15)
    lit = cv2.resize(room, (1000, 750), interpolation=cv2.INTER_AREA) * np.array([1 + warmth, 1, 1 - warmth])
    return recompressed(np.uint8((lit * rng.uniform(0.7, 1) + rng.normal(0, 2, lit.shape)).clip(0, 255)), 85)


def between_bars(image, _):
    return ImageOps.pad(ImageOps.fit(image, (640, 270)), (640, 480), color="black")


def as_a_shirt(image, _):
    half = [(300, 90), (250, 60), (170, 80), (40, 220), (110, 280), (170, 220), (160, 560)]
    shape, page = Image.new("L", (600, 600)), Image.new("RGB", (600, 600), "white")
    ImageDraw.Draw(shape).polygon([*half, *((600 - x, y) for x, y in half[::-1])], 255)
    page.paste(ImageOps.fit(image, page.size).point(lambda level: 0.4 * level), mask=shape)
    return page


def on_a_sheet(image, _):
    page = Image.new("RGB", (600, 800), "white")
    page.paste(ImageOps.fit(image, (300, 300)), (40, 130))
    draw = ImageDraw.Draw(page)
    draw.rectangle((0, 0, 600, 90), "navy")
    draw.text((40, 20), "THE CLOTH HOUSE", "white", font_size=48)
    for row, words in enumerate(["Width 140 cm", "Pure cotton", "Dry clean only", "Made in Wales", "Martindale 20k"]):
        draw.text((365, 140 + 58 * row), words, "black", font_size=30)
        draw.text((40, 470 + 60 * row), f"{words}: ask for a cutting", "black", font_size=32)
    return page


def layouts():
    """Different pictures in one outline or layout. Each is searched for among the others."""
    cloths, photos = images("in-use/furnishing/flat"), images("corel1k")[::50]
    files = [generated("layouts/bars", each, between_bars) for each in photos]
    files += [generated("layouts/shirts", each, as_a_shirt) for each in cloths[::10]]
    files += [generated("layouts/sheets", each, on_a_sheet) for each in cloths[5::10]]
    files += [generated("layouts/screens", each, lambda image, _: image) for each in images("scenes/screenshot")[::2]]
    return [trial("layouts", each, each) for each in files]


def _flats(step):
    return {"rugs": images(*FOLDERS["rugs"])[::step], "colorways": images("colorways")[::step]}


KINDS = {
    "rugs in rooms": lambda: in_use("rugs"),
    "books": lambda: in_use("books"),
    "folded": lambda: in_use("folded"),
    "covers": lambda: [trial("covers", each, DATA / COVERS / each.name) for each in images(*PHOTOS)],
    "scenes": scenes,
    "walls": lambda: altered("walls", on_a_wall, books=images(*FOLDERS["books"])[::2], colorways=images("colorways")),
    "phone": lambda: altered("phone", lambda image, rng: phone_photo(np.asarray(image), rng), **_flats(2)),
    "flat rugs": lambda: flat("rugs", images(*FOLDERS["rugs"])),
    "wallpapers": lambda: flat("colorways", images("colorways")),
    "families": lambda: flat("cloths", images("sweethome3d/wallpaper")),
    "edits": lambda: altered(
        "edits", edited, covers=images("corel1k")[::16], cloths=images("sweethome3d")[::8], **_flats(2)
    ),
    "reinked": reinkings,
    "greys": greys,
    "watermarked": lambda: altered(
        "watermarked", lambda image, _: DELIVERED["watermarked"](image), cloths=images("sweethome3d")[3::12]
    ),
    "edited": lambda: captures("edited"),
    "batik": lambda: captures("batik")[::2],
    "layouts": layouts,
    "silhouettes": lambda: [trial("dinosaurs", each, each) for each in images("corel1k/dinosaurs")[::2]],
}
