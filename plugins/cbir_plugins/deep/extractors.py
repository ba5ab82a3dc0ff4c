"""The extractors that run a vision transformer."""

import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from cbir_core import Array, Extractor, Picture
from cbir_plugins.cutouts import trimmed
from cbir_plugins.deep.checkpoint import DINOV2, PINNED, SIGLIP

if TYPE_CHECKING:
    from cbir_plugins.deep.network import Network

_MIDDLE, _MIDDLE_WEIGHT = (0.25, 0.25, 0.5, 0.5), 0.5
_PATCH_WEIGHT = 0.25  # patches help with scenes and textures, but make an object's background count


class _Neural(Extractor):
    heavy = True
    varies_with = ()
    _model_type: ClassVar[str]

    model: str = ""
    """A folder, or a Hugging Face name. Only the default is ever downloaded."""

    def check(self) -> None:
        if self.model not in PINNED and os.path.isdir(self.model):
            self.model = os.path.abspath(self.model)

    def extract(self, picture: Picture) -> Array:
        return self._pooled(self._network.run("image", self._pixels(picture)))

    def extract_batch(self, pictures: Sequence[Picture]) -> list[Array]:
        return self._network.map(self.extract, pictures)

    def extract_exactly(self, picture: Picture) -> Array:
        return self._pooled(self._network.run_exactly("image", self._pixels(picture)))

    def _pixels(self, picture: Picture) -> Array:
        return self._network.pixels(picture.rgb)

    def _pooled(self, tokens: Array) -> Array:
        return tokens[0].copy()

    @property
    def _network(self) -> "Network":
        from cbir_plugins.deep.network import load

        return load(self._model_type, self.model)


class Dinov2(_Neural):
    """DINOv2's image embedding (extra `deep`)."""

    name = "dinov2"
    metric = "cosine:centered=true"
    _model_type = "dinov2"

    model: str = DINOV2


class Dinov2Whole(Dinov2):
    """DINOv2 on the uncropped picture: its class token, with some of its mean patch token (extra `deep`)."""

    name = "dinov2-whole"
    metric = "principal"

    def _pixels(self, picture: Picture) -> Array:
        return self._network.pixels(picture.rgb, whole=True)

    def _pooled(self, tokens: Array) -> Array:
        subject, patches = (each / np.linalg.norm(each) for each in (tokens[0], tokens[1:].mean(axis=0)))
        return subject + _PATCH_WEIGHT * patches


class Siglip(_Neural):
    """SigLIP's image embedding, which words can be compared with too (extra `deep`)."""

    name = "siglip"
    metric = "cosine"
    _model_type = "siglip"

    model: str = SIGLIP

    def from_text(self, text: str) -> Array:
        return self._network.run("text", self._network.tokens(f"a photo of {text}."))[0]


class SiglipSwatch(Siglip):
    """SigLIP on the picture without any plain surround, and on its middle, where a fine design shows (extra `deep`)."""

    name = "siglip-swatch"

    def extract(self, picture: Picture) -> Array:
        return _near_and_far(super().extract, picture)

    def extract_exactly(self, picture: Picture) -> Array:
        return _near_and_far(super().extract_exactly, picture)

    def extract_parts(self, pictures: Sequence[Picture]) -> list[Array]:
        return self._network.map(super().extract, pictures)  # parts come in every size already


def _near_and_far(extract: Callable[[Picture], Array], picture: Picture) -> Array:
    whole = trimmed(picture)
    far, near = (each / np.linalg.norm(each) for each in map(extract, (whole, whole.crop(_MIDDLE))))
    return far + _MIDDLE_WEIGHT * near
