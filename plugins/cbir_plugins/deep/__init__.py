"""Neural descriptors. Their libraries come with the `deep` extra, and load on first use."""

from cbir_core import Extractor, Preset, hookimpl
from cbir_plugins.deep.extractors import Dinov2, Siglip


@hookimpl
def cbir_extractors() -> list[type[Extractor]]:
    return [Dinov2, Siglip]


@hookimpl
def cbir_schemes() -> list[Preset]:
    return [
        Preset("dinov2", "dinov2", "What a photo shows, by DINOv2-small (extra `deep`)."),
        Preset("siglip", "siglip", "Search by image or by words, with SigLIP (extra `deep`)."),
    ]
