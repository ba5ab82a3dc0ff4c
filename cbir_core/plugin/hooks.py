"""The hooks. Each takes no arguments and returns a list."""

from collections.abc import Sequence

import pluggy

hookspec = pluggy.HookspecMarker("cbir")
hookimpl = pluggy.HookimplMarker("cbir")
"""The decorator that marks a hook, such as `cbir_extractors`, in a module of plugins."""

KINDS = {
    "decoders": ("decoder", "subclass of Decoder"),
    "extractors": ("extractor", "subclass of Extractor"),
    "color_spaces": ("colour space", "subclass of ColorSpace"),
    "metrics": ("metric", "subclass of Metric"),
    "indexes": ("index", "subclass of Index"),
    "strategies": ("strategy", "subclass of Strategy"),
    "variants": ("query variant", "subclass of Variant"),
    "rerankers": ("re-ranker", "subclass of Reranker"),
    "schemes": ("scheme", "Preset"),
}
"""For each hook: what one of its plugins is called, and what it must be."""


@hookspec
def cbir_decoders() -> Sequence[object]:
    """Return subclasses of `Decoder`, each of which reads a file format."""
    return []


@hookspec
def cbir_extractors() -> Sequence[object]:
    """Return subclasses of `Extractor`, each of which turns a picture into values."""
    return []


@hookspec
def cbir_color_spaces() -> Sequence[object]:
    """Return subclasses of `ColorSpace`, each of which turns a picture into planes."""
    return []


@hookspec
def cbir_metrics() -> Sequence[object]:
    """Return subclasses of `Metric`, each of which measures the distance between vectors."""
    return []


@hookspec
def cbir_indexes() -> Sequence[object]:
    """Return subclasses of `Index`, each of which keeps arrays that make searching fast."""
    return []


@hookspec
def cbir_strategies() -> Sequence[object]:
    """Return subclasses of `Strategy`, each of which chooses the rows to compare with a query."""
    return []


@hookspec
def cbir_variants() -> Sequence[object]:
    """Return subclasses of `Variant`, each of which changes what is searched for."""
    return []


@hookspec
def cbir_rerankers() -> Sequence[object]:
    """Return subclasses of `Reranker`, each of which reorders the candidates of a search."""
    return []


@hookspec
def cbir_schemes() -> Sequence[object]:
    """Return instances of `Preset`, each of which gives a name to a scheme."""
    return []
