"""The five hooks. Each takes no arguments and returns a list."""

from collections.abc import Sequence

import pluggy

from cbir_core.plugin.base import ColorSpace, Extractor, Metric, Preset, Strategy

hookspec = pluggy.HookspecMarker("cbir")
hookimpl = pluggy.HookimplMarker("cbir")

KINDS: dict[str, type] = {
    "extractors": Extractor,
    "color_spaces": ColorSpace,
    "metrics": Metric,
    "strategies": Strategy,
    "schemes": Preset,
}


@hookspec
def cbir_extractors() -> Sequence[type[Extractor]]:
    """Classes that turn a picture into a vector."""
    return []


@hookspec
def cbir_color_spaces() -> Sequence[type[ColorSpace]]:
    """Classes that turn a picture into planes."""
    return []


@hookspec
def cbir_metrics() -> Sequence[type[Metric]]:
    """Classes that compare vectors."""
    return []


@hookspec
def cbir_strategies() -> Sequence[type[Strategy]]:
    """Classes that choose which rows to compare."""
    return []


@hookspec
def cbir_schemes() -> Sequence[Preset]:
    """Named scheme specs."""
    return []
