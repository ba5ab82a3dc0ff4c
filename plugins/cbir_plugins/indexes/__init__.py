from cbir_core import Index, hookimpl
from cbir_plugins.indexes.bounds.index import LowerBounds
from cbir_plugins.indexes.inverted.index import InvertedFile
from cbir_plugins.indexes.tree.index import ClusterTree


@hookimpl
def cbir_indexes() -> list[type[Index]]:
    return [ClusterTree, LowerBounds, InvertedFile]
