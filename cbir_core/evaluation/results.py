"""The scores of one scheme under one strategy."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple


class Illustration(NamedTuple):
    """A query or one of its hits, as the report shows it. The thumbnail is a JPEG."""

    name: str
    note: str
    relevant: bool
    thumbnail: bytes

    def __repr__(self) -> str:
        return f"Illustration({self.name!r}, {self.note!r})"


@dataclass(repr=False)
class Result:
    """One scheme under one strategy. A measure that applies to none of the queries is absent, and its interval None."""

    scheme: str
    strategy: str
    measures: dict[str, float]
    classes: dict[str, dict[str, float]]
    per_query: list[dict[str, Any]]
    """For each query its name as `query`, its `class`, and its measures."""
    precision_recall: list[float]
    f_curve: list[float]
    compared: float
    """The mean share of the images whose full distance was computed."""
    query_ms: float
    worst: list[list[Illustration]]
    mistaken: list[list[Illustration]]
    """Queries for which a wrong image was confirmed, each with its first hits."""
    spec: str = ""
    revisions: dict[str, dict[str, int]] = field(default_factory=dict)
    extraction_ms: float = 0.0
    tree: dict[str, Any] | None = None
    """The scheme's, as `Catalog.schemes` describes it."""
    map_interval: tuple[float, float] | None = None
    difference: float | None = None
    """Of MAP, from the first result's."""
    difference_interval: tuple[float, float] | None = None

    @property
    def label(self) -> str:
        """Its scheme and strategy, as the tables name it."""
        return f"{self.scheme} / {self.strategy}"

    def __repr__(self) -> str:
        scores = "".join(f", {key}={self.measures[key]:.3f}" for key in ("map", "ndcg") if key in self.measures)
        return f"Result({self.label!r}{scores})"
