"""What an evaluation returns."""

from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

from cbir_core.version import __version__


class Illustration(NamedTuple):
    name: str
    note: str
    relevant: bool
    thumbnail: bytes


@dataclass
class Result:
    """One scheme under one strategy. A measure that applies to none of the queries is absent, and its interval None."""

    scheme: str
    strategy: str
    measures: dict[str, float]
    classes: dict[str, dict[str, float]]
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


@dataclass
class Evaluation:
    relevance: str
    images: int
    queries: int
    outside: int
    """How many of the queries are not among the images."""
    without_answer: int
    """How many of those have no relevant image."""
    size: int
    seed: int
    beta: float
    expand: bool
    photo: bool | None
    tree_options: dict[str, Any]
    """The options that the trees were built with, if any."""
    results: list[Result]
    version: str = __version__

    @property
    def summary(self) -> str:
        queries = f"{self.queries:,} as queries"
        if self.outside:
            queries = f"{self.queries:,} queries ({self.outside:,} from outside, {self.without_answer:,} of them with "
            queries += "no right answer)"
        tree = "".join(f", {key} {value}" for key, value in self.tree_options.items())
        return (
            f"{self.images:,} images, {queries}, relevance from {self.relevance}. "
            f"Pictures of at most {self.size} px, seed {self.seed}{tree}."
        )

    def to_json(self) -> dict[str, Any]:
        document = asdict(self)
        for record in document["results"]:
            record |= record.pop("measures")
            record |= {key: [query.name for query, *_ in record[key]] for key in ("worst", "mistaken")}
        return document
