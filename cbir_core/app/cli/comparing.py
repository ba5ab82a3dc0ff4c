"""compare."""

from typing import Annotated

import typer
from typer import Argument

from cbir_core import DEFAULT_TIMEOUT, query_timeout
from cbir_core.app import comparing
from cbir_core.app.cli.options import Html, Timeout
from cbir_core.app.cli.session import Session, command
from cbir_core.app.cli.terminal import say, say_json, say_table
from cbir_core.app.reports.comparison import names_of, sentences, write_comparison
from cbir_core.outputs import PAGE, check_output

app = typer.Typer()


@command(app)
def compare(
    session: Session,
    first: Annotated[str, Argument(metavar="A", help="An image file.")],
    second: Annotated[str, Argument(metavar="B", help="Another. Either may be a photo that has the other in it.")],
    html: Html = None,
    timeout: Timeout = DEFAULT_TIMEOUT,
) -> None:
    """Say whether two files show the same design, and how they differ. It needs no catalog."""
    if html:
        check_output(html, PAGE)
    with query_timeout(timeout):
        comparison = comparing.compare(first, second, session.plugin or (), timeout)
    if html:
        write_comparison(html, comparison)
    if session.json:
        return say_json(comparison.to_json())
    for line in sentences(comparison):
        say(line)
    palettes = ("  ".join(f"{hex} {share:>3.0%}" for hex, share in colors) for colors in comparison.palettes)
    return say_table(zip((f"Colours of {name}:" for name in names_of(comparison)), palettes, strict=True))
