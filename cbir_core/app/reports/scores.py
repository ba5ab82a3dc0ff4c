"""An evaluation as files: CSV, plots, and a page."""

import csv
import io
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from cbir_core.app.reports import page
from cbir_core.app.reports.tables import write_table
from cbir_core.evaluation import Evaluation, Illustration
from cbir_core.outputs import Kind, output_file
from cbir_core.text import for_spreadsheet

TABLE = Kind("a table of scores that cbir wrote", b"scheme,strategy,class,map,")
PER_QUERY = Kind("a table of queries that cbir wrote", b"\xef\xbb\xbfscheme,strategy,query,class")


def write_queries(path: str, evaluation: Evaluation) -> None:
    records = evaluation.records("query")
    write_table(path, PER_QUERY, [*records[0]], ([*each.values()] for each in records))


def write_plots(folder: Path, evaluation: Evaluation) -> None:
    for name, figure in evaluation.plots().items():
        for suffix in ("pdf", "png"):
            figure.savefig(folder / f"{name}.{suffix}", dpi=200)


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
    text = io.StringIO()
    columns = dict.fromkeys(key for row in rows for key in row)
    writer = csv.DictWriter(text, sorted(columns, key=lambda name: name.startswith(("exact_recall", "confirmed"))))
    writer.writeheader()
    writer.writerows(
        {key: for_spreadsheet(cell) if isinstance(cell, str) else cell for key, cell in row.items()} for row in rows
    )
    with output_file(path, TABLE) as file:
        file.write(text.getvalue().encode())


def write_html(path: str, evaluation: Evaluation, papers: bool, test: str) -> None:
    overall, every = (evaluation.tables(papers=papers, test=test, classes=each) for each in (False, True))
    parts = [page.paragraph(evaluation.summary), *(page.table(*table) for table in overall), *_plots(evaluation)]
    parts += [page.heading("By class"), *(page.table(*table) for table in every[len(overall) :])]
    for result in evaluation.results:
        for title, rows in (("Worst queries of", result.worst), ("Wrongly confirmed by", result.mistaken)):
            parts += [page.heading(f"{title} {result.label}"), *_galleries(rows)] if rows else []
    parts += [page.heading("Specs"), *(page.paragraph(f"{each.scheme}: {each.spec}") for each in evaluation.results)]
    page.write_page(path, "Evaluation", parts)


def _galleries(rows: Iterable[list[Illustration]]) -> Iterator[str]:
    for query, *hits in rows:
        first = page.figure(query.thumbnail, query.name, query.note, "query")
        others = (page.figure(hit.thumbnail, hit.name, hit.note, "" if hit.relevant else "wrong") for hit in hits)
        yield page.grid([first, *others], "row")


def _plots(evaluation: Evaluation) -> Iterator[str]:
    from matplotlib import rc_context

    for figure in evaluation.plots().values():
        with rc_context({"svg.fonttype": "none"}):
            figure.savefig(
                svg := io.BytesIO(), format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
            )
        yield f'<img class="plot" alt="{figure.axes[0].get_title()}" src="{page.embedded(svg.getvalue(), "svg+xml")}">'
