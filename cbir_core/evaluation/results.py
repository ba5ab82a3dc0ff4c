"""The scores of one scheme under one strategy."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple


class Illustration(NamedTuple):
    """A query or one of its hits, as the HTML report of an evaluation shows it.

    Attributes:
        name: The image's name.
        note: A caption, such as "query, AP 0.42" or "not relevant".
        relevant: Whether the hit is relevant to the query. It is true for the query itself.
        thumbnail: JPEG bytes.
    """

    name: str
    note: str
    relevant: bool
    thumbnail: bytes

    def __repr__(self) -> str:
        return f"Illustration({self.name!r}, {self.note!r})"


@dataclass(repr=False)
class Result:
    """The scores of one scheme under one strategy.

    Each of the `measures` is a mean over the queries that it applies to, and is absent if it applies to none. N is each
    of the `CUTOFFS`: 1, 5, 10, 20 and 100. The standard measures leave the query itself out of its ranking:

        map: Mean average precision over the full ranking.
        ndcg: Normalised discounted cumulative gain, with the grade as gain and 1 / log2(rank + 1) as discount.
        r_precision: Precision at R, the number of relevant images.
        precision_at_N, recall_at_N, f_at_N: Precision, recall and F-measure of the first N hits. A `beta` above 1
            favours recall.
        exact_recall_at_N: The share of the `exact` strategy's first N hits that this one returned. The tables show it
            if any is below 1. `reciprocal` ranks by another formula, so for it this is agreement, and not loss.

    The measures of Duaimi's and Mansoori's papers count the query as relevant to itself:

        duaimi_map: The mean of the precisions at ranks 1 to R.
        mansoori_precision_at_100: Precision of the first 100 hits.
        mean_rank, rank_deviation: The mean and the standard deviation of the relevant images' ranks.

    Three more are shares of the queries from outside, by what a plain search for 10 hits confirms. They are absent for
    a scheme that cannot confirm. Each also has a form ending in `_as_same`, which does not count a hit that is only
    called a "design" or a "colorway":

        confirmed_rightly: Of the queries with a right answer, the share for which a relevant image was confirmed.
        confirmed_wrongly: Of the same queries, the share for which another image was confirmed, whether or not the
            right one was too.
        confirmed_without_answer: Of the queries with no right answer, the share for which any image was confirmed.

    An approximate strategy looks further when it is asked for more hits, so the start of a long ranking would flatter
    it. A measure at N therefore comes from a search for N hits, and one more if the query has to be left out.
    `r_precision` and `duaimi_map` come from a search for as many hits as are relevant. So do `compared` and `query_ms`,
    except that for a query from outside they come from the search for 10. `map`, `ndcg`, the ranks and the curves come
    from the ranking of someone who asks for more and more: those searches, smallest first, each fill the ranks up to
    their size with their best new hits, and a search for everything fills the rest. That takes up to eight searches a
    query. Under a strategy that is `complete`, as `exact`, `exhaustive` and plain `reciprocal` are, one ranking serves
    every cut-off and two searches suffice, unless the scheme's spec names a stage.

    A result in `cbir eval --json` has the measures as keys, beside the other attributes but for `per_query` and
    `label`. Its `worst` and `mistaken` hold only the queries' names.

    Attributes:
        scheme: The preset or spec, as it was given.
        strategy: The strategy's spec.
        measures: The measures above, by key.
        classes: The measures of each class's queries, by the name of the class.
        per_query: A dict for each query, with its name as `query`, its `class`, and its measures.
        precision_recall: The mean interpolated precision at each of the 11 `RECALL_LEVELS`, without the query itself.
        f_curve: The mean F-measure after 1, 2, … hits, up to at most 200, without the query itself.
        compared: The mean share of the images whose full distance was computed.
        query_ms: The milliseconds of a `search_many` batch, divided by its number of queries. For a query from outside
            this includes decoding and confirming.
        worst: The four queries with the lowest average precision. Each is a list of `Illustration`: the query, and then
            its first seven hits.
        mistaken: The first four queries for which a wrong image was confirmed, in the same form.
        spec: The scheme's full spec.
        revisions: For the spec of each extractor that has a weight, the revisions of the plugins behind it.
        extraction_ms: The milliseconds that extracting those features took for one image, without decoding. A colour
            conversion that several schemes share is billed to the first.
        tree: The settings and cluster sizes of the scheme's tree, as in `Catalog.schemes`, or None.
        map_interval: The 95% bootstrap interval of MAP over the queries. This and the next two are None if no query has
            a right answer.
        difference: Its MAP less that of the first result.
        difference_interval: The 95% bootstrap interval of that paired difference.
        label: Its scheme and strategy, as the tables name it.
    """

    scheme: str
    strategy: str
    measures: dict[str, float]
    classes: dict[str, dict[str, float]]
    per_query: list[dict[str, Any]]
    precision_recall: list[float]
    f_curve: list[float]
    compared: float
    query_ms: float
    worst: list[list[Illustration]]
    mistaken: list[list[Illustration]]
    spec: str = ""
    revisions: dict[str, dict[str, int]] = field(default_factory=dict)
    extraction_ms: float = 0.0
    tree: dict[str, Any] | None = None
    map_interval: tuple[float, float] | None = None
    difference: float | None = None
    difference_interval: tuple[float, float] | None = None

    @property
    def label(self) -> str:
        """Its scheme and strategy, as the tables name it."""
        return f"{self.scheme} / {self.strategy}"

    def __repr__(self) -> str:
        scores = "".join(f", {key}={self.measures[key]:.3f}" for key in ("map", "ndcg") if key in self.measures)
        return f"Result({self.label!r}{scores})"
