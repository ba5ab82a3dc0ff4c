"""Colour and texture vectors of seeded crops of real images, made once and cached.

python -m benchmarks.crops 1000000    # about 1 ms a crop and core
"""

import functools
import sys

import cv2
import numpy as np

from benchmarks.common import CACHE, fresh_processes, images
from cbir_core import Picture
from cbir_core.images.decode import decode
from cbir_plugins.extractors.color import ColorFeature
from cbir_plugins.extractors.texture import Texture

PART = 10_000
QUERIES = 1000
COLOR_WIDTH = 232


@functools.cache
def sources(held_out):
    """Every twentieth image is held out, for queries."""
    paths = images("caltech20", "corel1k", "sweethome3d", "vistex128")
    kept = [path for at, path in enumerate(paths) if (at % 20 == 0) == held_out]
    pictures = []
    for path in kept:
        with path.open("rb") as file:
            pictures.append(Picture(decode(file, 384).rgb))
    return pictures


def crops(count, seed, held_out=False):
    """(source number, picture) for crops of 30–90% of each side. Sources are in class order."""
    rng = np.random.default_rng([seed, held_out])
    pictures = sources(held_out)
    for source in rng.integers(len(pictures), size=count):
        width, height = rng.uniform(0.3, 0.9, 2)
        yield (source, pictures[source].crop((rng.uniform(0, 1 - width), rng.uniform(0, 1 - height), width, height)))


def _part(seed, count=PART, held_out=False):
    file = CACHE / f"crops-{'queries-' * held_out}{seed}.npy"
    if not file.exists():
        cv2.setNumThreads(1)
        color, texture = ColorFeature(), Texture()
        rows = [np.r_[at, color.extract(crop), texture.extract(crop)] for at, crop in crops(count, seed, held_out)]
        CACHE.mkdir(parents=True, exist_ok=True)
        np.save(file, np.array(rows, np.float32))
    return file


def parts(count):
    """Matrices whose rows are a source number, a colour vector and a texture vector."""
    with fresh_processes() as pool:
        files = list(pool.map(_part, range(-(-count // PART))))
    return (np.load(file)[: count - at * PART] for at, file in enumerate(files))


def queries(seed=0):
    return np.load(_part(seed, QUERIES, held_out=True))


def plain(rows):
    """386 values a row: square roots of the colour vector, and of the texture's without its coarsest scale."""
    values = rows[:, 1:387]
    return np.copysign(np.sqrt(np.abs(values)), values)


if __name__ == "__main__":
    parts(int(sys.argv[1]))
