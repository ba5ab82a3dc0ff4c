"""The `words` feature of the `fine` scheme.

`dense.py` describes small windows of the picture, and `codebook.py` pools each kind into a Fisher vector. The vectors
are stored whole, and the metric `pca` reduces them, so that the projection can follow a growing collection without
reading an image.

The codebooks are fitted on a seeded sample of `fit_images` images. Once a catalog has had that many they stay, since
they carry over well to other images.
"""

from collections.abc import Sequence

import numpy as np

from cbir_core import Array, Extractor, Model, Picture, sample
from cbir_plugins.extractors import dense
from cbir_plugins.extractors.codebook import Codebook

_KINDS = {dense.shapes: 0.7, dense.textons: 0.7, dense.colors: 0.6}
"""Each kind of descriptor has a codebook of its own, and this weight."""
_SAMPLED = 512
_FITTED_ON = 16_384
_LEVELS = 24  # of int8, for a value of typical size


class VisualWords(Extractor):
    """Local shapes, textons and colours, pooled over codebooks that are fitted on the collection."""

    name = "words"
    metric = "pca"
    stored_as = np.int8
    fit_images = 128
    varies_with = ("pose",)

    def training_data(self, picture: Picture) -> Array:
        """Records with one descriptor of each kind."""
        rng, kinds = np.random.default_rng(0), {kind.__name__: np.vstack(kind(picture)) for kind in _KINDS}
        records = np.empty(_SAMPLED, [(name, np.float32, each.shape[1:]) for name, each in kinds.items()])
        for name, descriptors in kinds.items():
            records[name] = rng.choice(descriptors, _SAMPLED)
        return records

    def fit(self, data: Sequence[Array]) -> Model:
        records = sample(np.concatenate(data), _FITTED_ON)
        return {
            f"{kind.__name__}_{field}": array
            for kind in _KINDS
            for field, array in Codebook.fit(records[kind.__name__])._asdict().items()
        }

    def extract(self, picture: Picture) -> Array:
        parts = []
        for kind, weight in _KINDS.items():
            codebook = Codebook(*(self.fitted[f"{kind.__name__}_{field}"] for field in Codebook._fields))
            scales = kind(picture)
            # A descriptor counts by its width in the picture.
            widths = np.repeat(2 ** np.arange(len(scales), dtype=np.float32), [len(each) for each in scales])
            parts.append(weight * codebook.encode(np.vstack(scales), widths))
        vector = np.concatenate(parts)
        return (vector * (_LEVELS * len(vector) ** 0.5)).round().clip(-127, 127)
