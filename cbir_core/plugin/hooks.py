"""The hooks. Each takes no arguments and returns a list."""

from collections.abc import Sequence

import pluggy

hookspec = pluggy.HookspecMarker("cbir")
hookimpl = pluggy.HookimplMarker("cbir")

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
    """Classes that read a file format."""
    return []


@hookspec
def cbir_extractors() -> Sequence[object]:
    """Classes that turn a picture into values."""
    return []


@hookspec
def cbir_color_spaces() -> Sequence[object]:
    """Classes that turn a picture into planes."""
    return []


@hookspec
def cbir_metrics() -> Sequence[object]:
    """Classes that compare vectors."""
    return []


@hookspec
def cbir_indexes() -> Sequence[object]:
    """Classes that build, update and open what makes searching fast."""
    return []


@hookspec
def cbir_strategies() -> Sequence[object]:
    """Classes that choose which rows to compare."""
    return []


@hookspec
def cbir_variants() -> Sequence[object]:
    """Classes that change what is searched for."""
    return []


@hookspec
def cbir_rerankers() -> Sequence[object]:
    """Classes that reorder a search's candidates."""
    return []


@hookspec
def cbir_schemes() -> Sequence[object]:
    """Named scheme specs."""
    return []
