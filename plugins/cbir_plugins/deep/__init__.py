"""Neural descriptors. Their libraries come with the `deep` extra, and load on first use.

`best` keeps DINOv2 beside SigLIP because DINOv2 ranks look-alikes, in a fraction of SigLIP's time. It made the search
by parts worse, so it has no share in that. `color` keeps colourways apart, which DINOv2 barely does.
"""

from cbir_core import Extractor, Preset, hookimpl
from cbir_plugins.deep.extractors import Dinov2, Dinov2Whole, Siglip, SiglipSwatch

_BEST = (
    "dinov2-whole:name=dinov2,weight=3+color+pattern:weight=0+palette:weight=0+keypoints"
    "+swatch:weight=0+siglip-swatch:name=siglip,weight=0"
)


@hookimpl
def cbir_extractors() -> list[type[Extractor]]:
    return [Dinov2, Dinov2Whole, Siglip, SiglipSwatch]


@hookimpl
def cbir_schemes() -> list[Preset]:
    return [
        Preset(
            "best",
            _BEST,
            "SigLIP for things in use and for words, DINOv2 for look-alikes, colour and keypoints (extra `deep`).",
        ),
        Preset("dinov2", "dinov2", "What a photo shows, by DINOv2-small (extra `deep`)."),
        Preset("siglip", "siglip", "Search by image or by words, with SigLIP (extra `deep`)."),
    ]
