"""eval."""

from typing import Annotated, Literal

import typer
from typer import Argument, Option

from cbir_core import DEFAULT_SIZE
from cbir_core.app.cli.admin import Clusters, Linkage, Threshold
from cbir_core.app.cli.options import Html, Jobs
from cbir_core.app.cli.session import Session, command
from cbir_core.app.cli.terminal import say, say_json, say_table
from cbir_core.errors import CbirError, UsageError, require
from cbir_core.outputs import PAGE, check_output, output_folder

app = typer.Typer()


@command(app, "eval")
def evaluate_command(
    session: Session,
    folder: Annotated[str, Argument(metavar="DIR", help="Images, by default in one subfolder a class.")],
    scheme: Annotated[list[str] | None, Option(metavar="NAME|SPEC", help="A scheme to score. Repeatable.")] = None,
    strategy: Annotated[list[str] | None, Option(metavar="SPEC", help="A strategy to score. Repeatable.")] = None,
    variants: Annotated[
        bool, Option("--variants", help="Need no labels: look for altered copies of each image.")
    ] = False,
    judgments: Annotated[str | None, Option(metavar="FILE.csv", help="Rows of query, image and grade.")] = None,
    queries: Annotated[
        list[str] | None,
        Option(metavar="DIR", help="Search with these images, labelled by class folder or by name. Repeatable."),
    ] = None,
    vectors: Annotated[
        str | None, Option(metavar="FILE.npz", help="Embeddings made elsewhere, with their paths.")
    ] = None,
    expand: Annotated[bool, Option("--expand", help="Search with --expand.")] = False,
    photo: Annotated[bool | None, Option("--photo/--no-photo", help="Search with this option.")] = None,
    linkage: Linkage = None,
    clusters: Clusters = None,
    threshold: Threshold = None,
    size: Annotated[int, Option(help="The longest side of the pictures.")] = DEFAULT_SIZE,
    seed: Annotated[int, Option(min=0, help="For the variants' noise and the bootstrap.")] = 0,
    beta: Annotated[float, Option(min=0, help="The F-measure's β: above 1 favours recall.")] = 1.0,
    classes: Annotated[bool, Option("--classes", help="Also print each class.")] = False,
    papers: Annotated[bool, Option("--papers", help="Also print the measures of Duaimi and of Mansoori.")] = False,
    test: Annotated[str, Option(metavar="MEASURE", help="The measure for the paired t-tests between results.")] = "map",
    tables: Annotated[
        Literal["text", "markdown", "latex"], Option(help="How to print the tables. LaTeX needs booktabs.")
    ] = "text",
    per_query: Annotated[
        str | None, Option(metavar="FILE.csv", help="Also write every measure for each query and result.")
    ] = None,
    plots: Annotated[
        str | None,
        Option(
            metavar="FOLDER",
            help="Also plot precision against recall, the F-measure and MAP by class, as PDF and PNG. "
            "The folder must be new or empty.",
        ),
    ] = None,
    trec: Annotated[
        str | None,
        Option(metavar="FOLDER", help="Also write qrels.txt and a TREC run for each result, to a new or empty folder."),
    ] = None,
    csv: Annotated[str | None, Option(metavar="FILE", help="Also write every measure, overall and by class.")] = None,
    html: Html = None,
    jobs: Jobs = None,
) -> None:
    """Measure how well searches work on labelled images. No catalog of yours is touched."""
    from cbir_core.app.reports import scores
    from cbir_core.evaluation import evaluate, measure_called

    test, outputs = measure_called(test), [*filter(None, (csv, per_query, html))]
    if len(set(outputs)) < len(outputs):
        raise UsageError("Give each output a file of its own.")
    if judgments in outputs:
        raise CbirError(f"{judgments} is an input of this command, and will not be overwritten.")
    for path, kind in ((csv, scores.TABLE), (per_query, scores.PER_QUERY), (html, PAGE)):
        if path:
            check_output(path, kind)
    if html or plots:
        require("matplotlib", "plot")
    plot_folder = plots and output_folder(plots)
    evaluation = evaluate(
        folder, scheme or ["default"], strategy or (), variants=variants, judgments=judgments, queries=queries or (),
        expand=expand, photo=photo, linkage=linkage, clusters=clusters, threshold=threshold,
        size=size, seed=seed, beta=beta, jobs=jobs, vectors=vectors, trec=trec,
        plugins=session.plugin or (), observer=session.progress,
    )  # fmt: skip
    if csv:
        scores.write_csv(csv, evaluation)
    if per_query:
        scores.write_queries(per_query, evaluation)
    if plot_folder:
        scores.write_plots(plot_folder, evaluation)
    if html:
        scores.write_html(html, evaluation, papers, test)
    if session.json:
        return say_json(evaluation.to_json() | {"comparisons": [each._asdict() for each in evaluation.compare(test)]})
    say("% " * (tables == "latex") + evaluation.summary)
    for table in evaluation.tables(papers=papers, classes=classes, test=test):
        say()
        if tables == "text":
            say_table(table.rows, table.header)
        else:
            for line in (table.to_latex() if tables == "latex" else table.to_markdown()).splitlines():
                say(line)
    return None
