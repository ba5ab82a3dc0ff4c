"""What `evaluate` returns: the results of several schemes on the same queries."""

from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any

from cbir_core.display import Record, aligned, paragraph, table
from cbir_core.errors import unknown
from cbir_core.evaluation import plots, tables
from cbir_core.evaluation.results import Result
from cbir_core.evaluation.significance import Comparison, compare_all
from cbir_core.evaluation.tables import Table
from cbir_core.version import __version__

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(repr=False)
class Evaluation:
    """What `evaluate` returns: the results of several schemes on the same queries, and the conditions they share.

    The attributes other than `summary` are also keys of `cbir eval --json`.

    Attributes:
        relevance: What the labels came from: "class folders", "variants", "judgments" or "file names".
        images: The number of images that were searched.
        queries: The number of queries.
        outside: How many of the queries are not among the images.
        without_answer: How many of those have no relevant image.
        size: The longest side of the pictures, in pixels.
        seed: The seed of the variants' noise and of the bootstrap intervals.
        beta: The β of the F-measure.
        expand: Whether the searches had the option `expand`.
        photo: The searches' `photo` option.
        tree_options: Those of `linkage`, `clusters` and `threshold` that were given.
        results: A `Result` for each scheme under each strategy, in the order in which they were given.
        version: The version of cbir.
        summary: The conditions, in words.
    """

    relevance: str
    images: int
    queries: int
    outside: int
    without_answer: int
    size: int
    seed: int
    beta: float
    expand: bool
    photo: bool | None
    tree_options: dict[str, Any]
    results: list[Result]
    version: str = __version__

    @property
    def summary(self) -> str:
        """The conditions, in a sentence."""
        queries = f"{self.queries:,} as queries"
        if self.outside:
            queries = f"{self.queries:,} queries ({self.outside:,} from outside, {self.without_answer:,} of them with "
            queries += "no right answer)"
        tree = "".join(f", {key} {value}" for key, value in self.tree_options.items())
        return (
            f"{self.images:,} images, {queries}, relevance from {self.relevance}. "
            f"Pictures of at most {self.size} px, seed {self.seed}{tree}."
        )

    def records(self, by: str = "result") -> list[Record]:
        """Return the measures as flat dicts for a data frame, each with its `scheme` and `strategy`.

        A measure that does not apply to a row is None.

        Args:
            by: "result" for one row for each result, with its costs; or "class" or "query" for one row for each class
                or query of each result.

        Raises:
            UsageError: If `by` is anything else.
        """  # noqa: DOC501
        if by not in (levels := ("result", "class", "query")):
            raise unknown("level", by, levels)
        rows = []
        for each in self.results:
            costs = {"compared": each.compared, "extraction_ms": each.extraction_ms, "query_ms": each.query_ms}
            classes = [{"class": name, **measures} for name, measures in each.classes.items()]
            own: dict[str, list[Record]] = {
                "result": [each.measures | costs],
                "class": classes,
                "query": each.per_query,
            }
            rows += [{"scheme": each.scheme, "strategy": each.strategy, **row} for row in own[by]]
        return aligned(rows)

    def compare(self, measure: str = "map") -> list[Comparison]:
        """Test every pair of results with a two-sided paired t-test over the queries.

        Args:
            measure: The key of a measure in `Result.measures`, or its heading in a table.

        Returns:
            A `Comparison` for each pair, except those that share fewer than two queries with this measure.

        Raises:
            UsageError: If the measure is unknown.
        """
        measure = tables.measure_called(measure)
        scores = [
            (each.label, {at: row[measure] for at, row in enumerate(each.per_query) if measure in row})
            for each in self.results
        ]
        return compare_all(scores, measure)

    def tables(self, *, papers: bool = False, classes: bool = False, test: str = "map") -> list[Table]:
        """Return the tables that `cbir eval` prints, each a `Table`: the scores, the paired tests, and the costs.

        Args:
            papers: Add the measures of Duaimi's and Mansoori's papers to the scores.
            classes: Add the scores of each class, for each result.
            test: The measure on which the pairs of results are tested, as for `compare`.

        Raises:
            UsageError: If the measure `test` is unknown.
        """
        shown = tables.USUAL | (tables.OF_THE_PAPERS if papers else {})
        rows = [(each.label, each.measures) for each in self.results]
        missed = any(measures.get(key, 1) < 1 for _, measures in rows for key in tables.RECALL.values())
        found = [*tables.of_measures("scheme", rows, [shown, tables.RECALL if missed else {}, tables.CONFIRMED])]
        if comparisons := self.compare(test):
            found.append(tables.of_comparisons(comparisons))
        header = ["scheme", "MAP, 95%", "clusters", "compared", "extract ms", "query ms"]
        found.append(Table(header, [*map(_costs, self.results)]))
        for each in self.results if classes else ():
            found += tables.of_measures(each.label, [*each.classes.items()], [shown, tables.CONFIRMED])
        return found

    def plots(self) -> dict[str, "Figure"]:
        """Return a dict of the matplotlib figures "precision-recall", "f-measure" and "map-by-class".

        It is empty if no query has a right answer.

        Raises:
            PluginError: If matplotlib, the `plot` extra, is not installed.
        """
        return plots.draw(self.results, self.beta)

    def to_json(self) -> dict[str, Any]:
        """Return the dict that `cbir eval --json` prints, without its `comparisons`, which `compare` gives."""
        document = asdict(replace(self, results=[replace(each, per_query=[]) for each in self.results]))
        for record in document["results"]:
            del record["per_query"]
            record |= record.pop("measures")
            record |= {key: [query.name for query, *_ in record[key]] for key in ("worst", "mistaken")}
        return document

    def __repr__(self) -> str:
        return f"Evaluation({self.images:,} images, {self.queries:,} queries, {self.results})"

    def _repr_html_(self) -> str:
        return paragraph(self.summary) + "".join(table(*each) for each in self.tables())


def _costs(result: Result) -> list[object]:
    interval = "{:.3f} to {:.3f}".format(*result.map_interval) if result.map_interval else ""
    clusters = result.tree["clusters"] if result.tree else 0
    return [result.label, interval, clusters, result.compared, result.extraction_ms, result.query_ms]
