"""Neural vectors of real images, made once and cached: DINOv2's patch tokens, 256 to an image and 384 values each."""

import numpy as np

from benchmarks import crops
from benchmarks.common import CACHE
from cbir_plugins.deep.checkpoint import DINOV2
from cbir_plugins.deep.network import load

_PER_IMAGE = 256


def _tokens(count, held_out):
    """All the tokens of images from across the collections, or for queries some of each held-out image's."""
    file = CACHE / f"tokens-{count}.npy"
    if not file.exists():
        network, rng, pictures = load("dinov2", DINOV2), np.random.default_rng(0), crops.sources(held_out)
        chosen = (
            pictures if held_out else [pictures[at] for at in rng.permutation(len(pictures))[: -(-count // _PER_IMAGE)]]
        )
        tokens = np.vstack(network.map(lambda each: network.run("image", network.pixels(each.rgb))[1:], chosen))
        CACHE.mkdir(parents=True, exist_ok=True)
        np.save(file, rng.permutation(tokens)[:count])
    return np.load(file)


def vectors(count):
    return _tokens(count, held_out=False)


def queries(count=2000):
    return _tokens(count, held_out=True)
