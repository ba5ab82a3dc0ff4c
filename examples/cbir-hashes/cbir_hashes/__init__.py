"""A binary hash, a re-ranker that reads it, and an HNSW graph that lives in the catalog."""

from cbir_core import Extractor, Index, Preset, Reranker, Strategy, hookimpl
from cbir_hashes.dct_hash import DctHash
from cbir_hashes.hnsw import Hnsw, HnswSearch
from cbir_hashes.same_hash import SameHash


@hookimpl
def cbir_extractors() -> list[type[Extractor]]:
    return [DctHash]


@hookimpl
def cbir_rerankers() -> list[type[Reranker]]:
    return [SameHash]


@hookimpl
def cbir_indexes() -> list[type[Index]]:
    return [Hnsw]


@hookimpl
def cbir_strategies() -> list[type[Strategy]]:
    return [HnswSearch]


@hookimpl
def cbir_schemes() -> list[Preset]:
    spec = "color+texture+dct-hash:weight=0+hnsw+same-hash"
    return [Preset("hashed", spec, "Colour and texture through an HNSW graph, with copies first.", strategy="hnsw")]
