from cbir_core import Extractor, hookimpl
from cbir_plugins.extractors.color import ColorFeature
from cbir_plugins.extractors.cooccurrence import Autocorrelogram, Correlogram, Glcm
from cbir_plugins.extractors.histograms import (
    CumulativeHistogram,
    Histogram,
    HueHistogram,
    Moments,
    SaturationHistogram,
)
from cbir_plugins.extractors.keypoints import Keypoints
from cbir_plugins.extractors.palette import DominantColors
from cbir_plugins.extractors.partition_tree import TreeColor, TreeSurface
from cbir_plugins.extractors.supplied import Vector
from cbir_plugins.extractors.swatch import Swatch
from cbir_plugins.extractors.texture import Pattern, Texture
from cbir_plugins.extractors.visual_words import VisualWords
from cbir_plugins.extractors.wavelets import WaveletDeviation, WaveletMean


@hookimpl
def cbir_extractors() -> list[type[Extractor]]:
    ours = [ColorFeature, Texture, Pattern, DominantColors, Keypoints, Swatch, VisualWords, Vector]
    duaimi = [Histogram, CumulativeHistogram, Glcm, Correlogram, Autocorrelogram, Moments]
    mansoori = [HueHistogram, SaturationHistogram, WaveletMean, WaveletDeviation, TreeColor, TreeSurface]
    return [*ours, *duaimi, *mansoori]
