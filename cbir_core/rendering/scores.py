"""An evaluation as tables, as CSV and as a page with plots."""

import csv
import io
from collections.abc import Iterator
from typing import Any

import numpy as np

from cbir_core.evaluation import Evaluation, Result
from cbir_core.evaluation.measures import RECALL_LEVELS
from cbir_core.outputs import Kind, output_file
from cbir_core.rendering import page
from cbir_core.rendering.text import for_spreadsheet, printable

Table = tuple[list[str], list[list[object]]]
TABLE = Kind("a table of scores that cbir wrote", b"scheme,strategy,class,map,")
_HEADLINE = {
    "MAP": "map", "duaimi_map": "duaimi_map", "R-prec": "r_precision", "nDCG": "ndcg", "P@10": "precision_at_10",
    "R@10": "recall_at_10", "F@10": "f_at_10", "M P@100": "mansoori_precision_at_100", "mean rank": "mean_rank",
    "rank σ": "rank_deviation",
}  # fmt: skip
_MOST_BARS = 40


def label(result: Result) -> str:
    return f"{result.scheme} / {result.strategy}"


def tables(evaluation: Evaluation, by_class: bool) -> Iterator[Table]:
    results = evaluation.results
    yield ["scheme", *_HEADLINE], [[label(each), *_headline(each.measures)] for each in results]
    yield (
        ["scheme", "MAP, 95%", "MAP − first, 95%", "compared", "extract ms", "query ms"],
        [
            [
                label(each),
                "{:.3f} to {:.3f}".format(*each.map_interval),
                "{:+.3f} ({:+.3f} to {:+.3f})".format(each.difference, *each.difference_interval) if at else "",
                each.compared,
                each.extraction_ms,
                each.query_ms,
            ]
            for at, each in enumerate(results)
        ],
    )
    for each in results if by_class else ():
        yield [label(each), *_HEADLINE], [[name, *_headline(measures)] for name, measures in each.classes.items()]


def _headline(measures: dict[str, float]) -> list[float]:
    return [measures[key] for key in _HEADLINE.values()]


def write_csv(path: str, evaluation: Evaluation) -> None:
    """A row for each result as a whole, with an empty class, and one for each of its classes."""
    rows: list[dict[str, Any]] = []
    for each in evaluation.results:
        names = {"scheme": each.scheme, "strategy": each.strategy}
        whole = dict(zip(("map_low", "map_high"), each.map_interval, strict=True)) | {"difference": each.difference}
        whole |= dict(zip(("difference_low", "difference_high"), each.difference_interval, strict=True))
        whole |= {"compared": each.compared, "extraction_ms": each.extraction_ms, "query_ms": each.query_ms}
        rows.append(names | {"class": ""} | each.measures | whole | {"spec": each.spec, "seed": evaluation.seed})
        rows += [names | {"class": name} | measures for name, measures in each.classes.items()]
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]))
    writer.writeheader()
    writer.writerows(
        {key: for_spreadsheet(cell) if isinstance(cell, str) else cell for key, cell in row.items()} for row in rows
    )
    with output_file(path, TABLE) as file:
        file.write(text.getvalue().encode())


def write_html(path: str, evaluation: Evaluation) -> None:
    overall, timing, *by_class = (page.table(*table) for table in tables(evaluation, by_class=True))
    parts = [
        page.paragraph(evaluation.summary),
        overall,
        timing,
        *_plots(evaluation),
        page.heading("By class"),
        *by_class,
    ]
    for result in evaluation.results:
        parts.append(page.heading(f"Worst queries of {label(result)}"))
        for query, *hits in result.worst:
            first = page.figure(query.thumbnail, query.name, query.note, "query")
            others = (page.figure(hit.thumbnail, hit.name, hit.note, "" if hit.relevant else "wrong") for hit in hits)
            parts.append(page.grid([first, *others], "row"))
    parts += [page.heading("Specs"), *(page.paragraph(f"{each.scheme}: {each.spec}") for each in evaluation.results)]
    page.write_page(path, "Evaluation", parts)


def _plots(evaluation: Evaluation) -> Iterator[str]:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    results = evaluation.results
    classes = sorted(results[0].classes, key=lambda name: results[0].classes[name]["map"])[:_MOST_BARS]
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
