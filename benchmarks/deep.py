"""The neural presets. Needs the `reference` extra.

python -m benchmarks.deep [quality colorways adding adding_best searching siglip]
"""

import itertools
import os
import sys

import cv2
import numpy as np
from PIL import Image

from benchmarks.common import CBIR, DATA, images, main, run, table
from cbir_core import Catalog
from cbir_core.evaluation import evaluate
from cbir_plugins.deep.checkpoint import DINOV2, SIGLIP

SCHEMES = ["dinov2", "best"]
HUE_TURNS = (0, 35, 120, 240)
BARE_LOOP = """
import sys, numpy, torch, transformers
from PIL import Image
processor = transformers.BitImageProcessorPil.from_pretrained("facebook/dinov2-small")
model = transformers.AutoModel.from_pretrained("facebook/dinov2-small").eval()
paths, rows = sys.argv[2:], []
for start in range(0, len(paths), 16):
    batch = [Image.open(path).convert("RGB") for path in paths[start : start + 16]]
    with torch.inference_mode():
        rows.append(model(**processor(images=batch, return_tensors="pt")).pooler_output.numpy().copy())
numpy.savez(sys.argv[1], paths=paths, vector=numpy.concatenate(rows))
"""
BARE_LOOP_OF_BOTH = f"""
import sys, torch, transformers
from PIL import Image
kinds = {{
    "{DINOV2}": (transformers.BitImageProcessorPil, transformers.AutoModel),
    "{SIGLIP}": (transformers.SiglipImageProcessorPil, transformers.SiglipVisionModel),
}}
towers = [[each.from_pretrained(name) for each in pair] for name, pair in kinds.items()]
for start in range(2, len(sys.argv), 16):
    batch = [Image.open(path).convert("RGB") for path in sys.argv[start : start + 16]]
    middles = [each.crop([side * share // 4 for share in (1, 3) for side in each.size]) for each in batch]
    passes = [(towers[0], batch), (towers[1], batch), (towers[1], middles)]
    with torch.inference_mode():
        for (processor, model), pictures in passes[: int(sys.argv[1])]:
            model(**processor(images=pictures, return_tensors="pt"))
"""


def cost(*command):
    """Seconds of processor time, its workers' included, and seconds on the clock."""
    before = np.array(os.times())
    run(*command)
    _, _, user, system, elapsed = os.times() - before
    return user + system, elapsed


def maps(folder, schemes, **options):
    return [result.measures["map"] for result in evaluate(folder, schemes, **options).results]


def quality(_):
    """The settings of `best` were chosen on every other class of caltech20, from the first."""
    objects = evaluate(DATA / "caltech20", SCHEMES).results
    held_out = [np.mean([each.classes[name]["map"] for name in sorted(each.classes)[1::2]]) for each in objects]
    rows = [("caltech20", *(each.measures["map"] for each in objects)), ("its held-out classes", *held_out)]
    rows += [(name, *maps(DATA / name, SCHEMES)) for name in ("corel1k", "vistex128")]
    table(["MAP", *SCHEMES], [*rows, ("variants", *maps(DATA / "sweethome3d", SCHEMES, variants=True))])


def colorways(folder):
    """Two parts of each colourful cloth in four hues: the other part in the same hue is to come first.

    The settings of `best` were chosen on every other cloth, from the first. These are the rest.
    """
    for number, path in enumerate(images("sweethome3d")[1::2]):
        image = Image.open(path).convert("RGB")
        lab, side = cv2.cvtColor(np.asarray(image, np.float32) / 255, cv2.COLOR_RGB2Lab), min(image.size)
        if side < 200 or np.hypot(lab[..., 1], lab[..., 2]).mean() < 15:
            continue
        parts = lab[: side * 6 // 10, : side * 6 // 10], lab[side * 3 // 10 : side, side * 3 // 10 : side]
        for degrees, (at, part) in itertools.product(HUE_TURNS, enumerate(parts)):
            chroma = (part[..., 1] + 1j * part[..., 2]) * np.exp(1j * np.radians(degrees))
            turned = np.dstack([part[..., 0], chroma.real, chroma.imag]).astype(np.float32)
            (place := folder / f"{number}-{degrees}").mkdir(exist_ok=True)
            cv2.imwrite(
                str(place / f"{at}.png"), cv2.convertScaleAbs(cv2.cvtColor(turned, cv2.COLOR_Lab2BGR), alpha=255)
            )
    table(["images", "default", *SCHEMES], [(len([*folder.rglob("*.png")]), *maps(folder, ["default", *SCHEMES]))])


def adding(folder):
    """Whole commands on corel1k, once the model is prepared."""
    paths, float32 = images("corel1k"), folder / "float32.npz"
    run(CBIR, "add", paths[0], "--scheme", "best", "-c", folder / "first.h5")
    costs = {"bare float32 loop": cost(sys.executable, "-c", BARE_LOOP, float32, *paths)}
    for scheme in ("default", *SCHEMES):
        costs[scheme] = cost(CBIR, "add", DATA / "corel1k", "--scheme", scheme, "-c", folder / f"{scheme}.h5")
    rows = [(name, *(1000 * each / len(paths) for each in seconds)) for name, seconds in costs.items()]
    table(["ms an image", "processor", "clock"], rows)
    sizes = [(folder / f"{scheme}.h5").stat().st_size / len(paths) / 1000 for scheme in ("default", *SCHEMES)]
    table(["KB an image: default", *SCHEMES], [sizes])
    spec = "vector:dim=384,metric=cosine,centered=true"
    table(["MAP of the bare loop's vectors"], [maps(DATA / "corel1k", [spec], vectors=float32)])


def adding_best(folder):
    """`best` runs DINOv2 once and SigLIP twice on each image. The bare loop is timed with both, and with one."""
    paths = images("corel1k")[::12]
    run(CBIR, "add", paths[0], "--scheme", "best", "-c", folder / "first.h5")
    costs = {f"bare, {n} passes": cost(sys.executable, "-c", BARE_LOOP_OF_BOTH, n, *paths) for n in (2, 3)}
    costs["best"] = cost(CBIR, "add", *paths, "--scheme", "best", "-c", folder / "best.h5")
    table(
        ["ms an image", "processor", "clock"],
        [(k, *(1000 * each / len(paths) for each in v)) for k, v in costs.items()],
    )


def searching(folder):
    """Whole commands, with a file from outside the catalog. Medians of seven, taken in turns."""
    schemes, query = ["default", *SCHEMES], images("caltech20")[0]
    for scheme in schemes:
        run(CBIR, "add", *images("corel1k")[::4], "--scheme", scheme, "-c", folder / f"{scheme}.h5")
    searches = {scheme: ("-c", folder / f"{scheme}.h5") for scheme in schemes}
    searches |= {f"{scheme} --no-confirm": (*searches[scheme], "--no-confirm") for scheme in ("default", "best")}
    rounds = [[cost(CBIR, "search", query, *options) for options in searches.values()] for _ in range(7)]
    table(["search, s", "processor", "clock"], [(k, *v) for k, v in zip(searches, np.median(rounds, 0), strict=True)])


def siglip(folder):
    with Catalog.create(folder / "c.h5", "siglip") as catalog:
        catalog.add(DATA / "corel1k")
        names = sorted({path.parent.name for path in images("corel1k")})
        precisions = [
            float(np.mean([hit.path.parent.name == name for hit in catalog.search(text=name)])) for name in names
        ]
    table(["text", "P@10"], [*zip(names, precisions, strict=True), ("mean", float(np.mean(precisions)))])


if __name__ == "__main__":
    main(quality, colorways, adding, adding_best, searching, siglip)
