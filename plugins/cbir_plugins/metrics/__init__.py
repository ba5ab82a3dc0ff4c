from cbir_core import Metric, hookimpl
from cbir_plugins.metrics.norms import L1, L2, Cosine, Hamming, Intersection, Minkowski, Roots
from cbir_plugins.metrics.palette import PaletteDistance
from cbir_plugins.metrics.papers import ShiftL2, TreeL2, VarianceL2
from cbir_plugins.metrics.pca import Pca
from cbir_plugins.metrics.whitened import Principal, Whitened


@hookimpl
def cbir_metrics() -> list[type[Metric]]:
    plain = [L1, L2, Roots, Minkowski, Cosine, Hamming, Intersection]
    return [*plain, VarianceL2, ShiftL2, TreeL2, Whitened, Pca, Principal, PaletteDistance]
