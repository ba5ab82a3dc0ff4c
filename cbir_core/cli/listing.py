"""list."""

from typing import Annotated

import typer
from typer import Option

from cbir_core.cli.options import Null, Show, Where
from cbir_core.cli.session import Session, command
from cbir_core.cli.terminal import count, say, say_json, say_paths, say_table
from cbir_core.errors import UsageError
from cbir_core.outputs import PAGE, check_output
from cbir_core.rendering import lists
from cbir_core.rendering.fields import Shown

app = typer.Typer()


@command(app, "list")
def list_images(
    session: Session,
    where: Where = None,
    show: Show = None,
    csv: Annotated[str | None, Option(metavar="FILE", help="Write a table: of all fields, or those shown.")] = None,
    html: Annotated[
        str | None, Option(metavar="FILE", help="Write a sheet to send: pictures and shown fields.")
    ] = None,
    title: Annotated[str | None, Option(help="The sheet's heading.")] = None,
    missing: Annotated[bool, Option("--missing", help="List the files that have gone missing instead.")] = False,
    paths: Annotated[bool, Option("--paths", help="Print bare paths, as it does by default.")] = False,
    null: Null = False,
) -> None:
    """Print the path of every image, or of those that meet the conditions."""
    if title and not html:
        raise UsageError("--title goes with --html.")
    for output, kind in ((csv, lists.LIST), (html, PAGE)):
        if output:
            check_output(output, kind)
    catalog = session.open()
    shown, entries = Shown(catalog, show), catalog.entries(missing=missing, where=where)
    if html:
        lists.write_sheet(html, catalog, entries, shown, title or "Selection", session.progress)
    if csv:
        lists.write_list(csv, entries, shown if shown.names else lists.all_but_facts(catalog))
    session.progress.stop()
    if where and not entries and not session.json:
        session.progress.notice("No image meets the conditions.")
    if session.json:
        say_json({"images": [entry._asdict() | {"fields": entry.fields} for entry in entries]})
    elif paths or null or not (shown.names or csv or html):
        say_paths((entry.path for entry in entries), null)
    elif not (csv or html):
        cells = shown.cells(entry.id for entry in entries)
        say_table(((*row, entry.path) for row, entry in zip(cells, entries, strict=True)), (*shown.names, "path"))
    elif not session.quiet:
        say(f"Wrote {count(len(entries), 'image')} to {' and '.join(filter(None, (csv, html)))}.")
