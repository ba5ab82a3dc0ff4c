from cbir_core import Reranker, Variant, hookimpl
from cbir_plugins.stages.alike import Alike
from cbir_plugins.stages.confirm import Confirm
from cbir_plugins.stages.neighbors import Expansion, Feedback
from cbir_plugins.stages.pattern import PatternOnly
from cbir_plugins.stages.photo import Photo


@hookimpl
def cbir_variants() -> list[type[Variant]]:
    return [PatternOnly]


@hookimpl
def cbir_rerankers() -> list[type[Reranker]]:
    return [Photo, Feedback, Expansion, Confirm, Alike]
