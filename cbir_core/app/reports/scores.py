"""An evaluation as tables, as CSV and as a page with plots."""

import csv
import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from cbir_core.app.reports import page
from cbir_core.app.reports.text import for_spreadsheet, printable
from cbir_core.evaluation import CUTOFFS, RECALL_LEVELS, Evaluation, Illustration, Result
from cbir_core.outputs import Kind, output_file

Table = tuple[list[str], Sequence[Sequence[object]]]
TABLE = Kind("a table of scores that cbir wrote", b"scheme,strategy,class,map,")
_HEADLINE = {
    "MAP": "map", "duaimi_map": "duaimi_map", "R-prec": "r_precision", "nDCG": "ndcg", "P@10": "precision_at_10",
    "R@10": "recall_at_10", "F@10": "f_at_10", "M P@100": "mansoori_precision_at_100", "mean rank": "mean_rank",
    "rank σ": "rank_deviation",
}  # fmt: skip
_RECALL = {f"of exact's top {n}": f"exact_recall_at_{n}" for n in CUTOFFS}
_CONFIRMED = {
    "confirmed rightly": "confirmed_rightly", "wrongly": "confirmed_wrongly",
    "with no right answer": "confirmed_without_answer", "rightly as same": "confirmed_rightly_as_same",
    "wrongly as same": "confirmed_wrongly_as_same", "no answer, as same": "confirmed_without_answer_as_same",
}  # fmt: skip
_MOST_BARS = 40


def label(result: Result) -> str:
    return f"{result.scheme} / {result.strategy}"


def overall(evaluation: Evaluation) -> Iterator[Table]:
    results = evaluation.results
    rows = [(label(each), each.measures) for each in results]
    missed = any(each.measures.get(key, 1) < 1 for each in results for key in _RECALL.values())
    yield from _tables("scheme", rows, [_HEADLINE, _RECALL if missed else {}, _CONFIRMED])
    header = ["scheme", "MAP, 95%", "MAP − first, 95%", "clusters", "compared", "extract ms", "query ms"]
    yield header, [_costs(each, is_first=not at) for at, each in enumerate(results)]


def by_class(evaluation: Evaluation) -> Iterator[Table]:
    for each in evaluation.results:
        yield from _tables(label(each), list(each.classes.items()), [_HEADLINE, _CONFIRMED])


def _tables(title: str, rows: list[tuple[str, dict[str, float]]], kinds: list[Mapping[str, str]]) -> Iterator[Table]:
    """One for each kind of measure, without the rows and columns that it would leave empty."""
    for kind in kinds:
        columns = {heading: key for heading, key in kind.items() if any(key in measures for _, measures in rows)}
        filled = [(name, measures) for name, measures in rows if not measures.keys().isdisjoint(columns.values())]
        if filled:
            cells = [[name, *(measures.get(key, "") for key in columns.values())] for name, measures in filled]
            yield [title, *columns], cells


def _costs(result: Result, is_first: bool) -> list[object]:
    interval = difference = ""
    if result.map_interval:
        interval = "{:.3f} to {:.3f}".format(*result.map_interval)
    if result.difference_interval and not is_first:
        difference = f"{result.difference:+.3f} " + "({:+.3f} to {:+.3f})".format(*result.difference_interval)
    clusters = result.tree["clusters"] if result.tree else 0
    return [label(result), interval, difference, clusters, result.compared, result.extraction_ms, result.query_ms]


def write_csv(path: str, evaluation: Evaluation) -> None:
    """A row for each result as a whole, with an empty class, and one for each of its classes."""
    rows: list[dict[str, Any]] = []
    for each in evaluation.results:
        names = {"scheme": each.scheme, "strategy": each.strategy}
        whole: dict[str, Any] = dict(zip(("map_low", "map_high"), each.map_interval or ("", ""), strict=True)) | {
            "difference": each.difference
        }
        whole |= dict(zip(("difference_low", "difference_high"), each.difference_interval or ("", ""), strict=True))
        whole |= {"compared": each.compared, "extraction_ms": each.extraction_ms, "query_ms": each.query_ms}
        whole |= {"spec": each.spec, "seed": evaluation.seed}
        rows.append(names | {"class": "", "map": ""} | each.measures | whole)
        rows += [names | {"class": name} | measures for name, measures in each.classes.items()]
    text, last = io.StringIO(), {*_RECALL.values(), *_CONFIRMED.values()}
    columns = dict.fromkeys(key for row in rows for key in row)
    writer = csv.DictWriter(text, sorted(columns, key=last.__contains__))
    writer.writeheader()
    writer.writerows(
        {key: for_spreadsheet(cell) if isinstance(cell, str) else cell for key, cell in row.items()} for row in rows
    )
    with output_file(path, TABLE) as file:
        file.write(text.getvalue().encode())


def write_html(path: str, evaluation: Evaluation) -> None:
    parts = [page.paragraph(evaluation.summary), *(page.table(*table) for table in overall(evaluation))]
    if evaluation.queries > evaluation.without_answer:
        parts += _plots(evaluation)
    parts += [page.heading("By class"), *(page.table(*table) for table in by_class(evaluation))]
    for result in evaluation.results:
        for title, rows in (("Worst queries of", result.worst), ("Wrongly confirmed by", result.mistaken)):
            parts += [page.heading(f"{title} {label(result)}"), *_galleries(rows)] if rows else []
    parts += [page.heading("Specs"), *(page.paragraph(f"{each.scheme}: {each.spec}") for each in evaluation.results)]
    page.write_page(path, "Evaluation", parts)


def _galleries(rows: Iterable[list[Illustration]]) -> Iterator[str]:
    for query, *hits in rows:
        first = page.figure(query.thumbnail, query.name, query.note, "query")
        others = (page.figure(hit.thumbnail, hit.name, hit.note, "" if hit.relevant else "wrong") for hit in hits)
        yield page.grid([first, *others], "row")


def _plots(evaluation: Evaluation) -> Iterator[str]:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    results = evaluation.results
    scored = {name: measures["map"] for name, measures in results[0].classes.items() if "map" in measures}
    classes = sorted(scored, key=scored.__getitem__)[:_MOST_BARS]
    with rc_context(
        {"text.parse_math": False, "svg.fonttype": "none", "axes.spines.top": False, "axes.spines.right": False}
    ):
        precision, f_measure, bars = (
            Figure(size, layout="constrained").subplots() for size in ((5.5, 4), (5.5, 4), (11.2, 4))
        )
        for at, result in enumerate(results):
            precision.plot(RECALL_LEVELS, result.precision_recall, marker="o", markersize=3)
            f_measure.plot(range(1, len(result.f_curve) + 1), result.f_curve)
            places = np.arange(len(classes)) + (at - (len(results) - 1) / 2) * 0.8 / len(results)
            bars.bar(places, [result.classes[name]["map"] for name in classes], 0.8 / len(results))
        precision.set(title="Precision and recall", xlabel="recall", ylabel="interpolated precision")
        f_measure.set(title="F-measure", xlabel="images retrieved", ylabel=f"F, β = {evaluation.beta:g}")
        bars.set(title="MAP by class, worst first", ylabel="MAP")
        bars.set_xticks(range(len(classes)), [printable(name)[:24] for name in classes], rotation=40, ha="right")
        for axes in (precision, f_measure, bars):
            axes.set_ylim(0, 1.03)
            axes.legend(
                axes.containers or axes.lines, [f" {printable(label(each))[:60]}" for each in results], fontsize=8
            )
            svg = io.BytesIO()
            axes.figure.figure.savefig(svg, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
            yield f'<img class="plot" alt="{axes.get_title()}" src="{page.embedded(svg.getvalue(), "svg+xml")}">'
