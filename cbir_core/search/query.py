"""What a strategy is asked, and what it answers."""

from typing import NamedTuple

from cbir_core.arrays import Array


class Query(NamedTuple):
    """An image, a region, feedback, a palette and text all become one of these."""

    vectors: dict[str, Array]
    """Prepared, by feature. A matrix holds alternatives, of which the nearest counts."""
    weights: dict[str, float]
    """Of the same features, summing to 1."""
    k: int
    """The most rows that are wanted. For a pure range query, all there are."""
    least: int
    """The fewest rows that must come back: k, or 0 for a pure range query."""
    within: float
    allowed: Array | None = None
    """For each image, whether it may be returned."""


class Found(NamedTuple):
    rows: Array
    compared: int
    """How many rows had their full distance computed."""
    distances: Array | None = None
    """Left out, the core computes them."""
