"""list."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Annotated

import typer
from typer import Option

from cbir_core import Entry, with_page
from cbir_core.app.cli.options import Null, Show, Where
from cbir_core.app.cli.session import Session, command
from cbir_core.app.cli.terminal import count, say, say_json_list, say_paths, say_table
from cbir_core.app.reports import sheets
from cbir_core.app.reports.fields import Shown
from cbir_core.errors import UsageError
from cbir_core.outputs import PAGE, check_output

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
    for output, kind in ((csv, sheets.LIST), (html, PAGE)):
        if output:
            check_output(output, kind)
    catalog = session.open()
    shown, pages = Shown(catalog, show), _Counted(catalog.pages(missing=missing, where=where))
    if html or (csv and (session.json or paths or null)):
        pages.keep()
    entries = itertools.chain.from_iterable(pages)
    if html:
        sheets.write_sheet(html, catalog, [*itertools.chain(*pages)], shown, title or "Selection", session.progress)
    if csv:
        sheets.write_list(csv, pages, shown if shown.names else sheets.all_but_facts(catalog))
    session.progress.stop()
    if session.json:
        return say_json_list("images", (entry.to_json() | {"fields": entry.fields} for entry in entries))
    if paths or null or not (shown.names or csv or html):
        say_paths((path for path, _ in itertools.groupby(entry.path for entry in entries)), null)
    elif not (csv or html):
        cells = (zip(shown.cells(entry.id for entry in page), page, strict=True) for page in pages)
        say_table(
            ((*row, with_page(entry.path, entry.page)) for page in cells for row, entry in page), (*shown.names, "path")
        )
    elif not session.quiet:
        say(f"Wrote {count(pages.total, 'image')} to {' and '.join(filter(None, (csv, html)))}.")
    return session.progress.notice("No image meets the conditions.") if where and not pages.total else None


class _Counted:
    """Pages of entries. They can be gone through once, unless they are kept."""

    def __init__(self, pages: Iterable[list[Entry]]) -> None:
        self._pages, self.total = pages, 0

    def keep(self) -> None:
        self._pages = list(self._pages)

    def __iter__(self) -> Iterator[list[Entry]]:
        self.total = 0
        for page in self._pages:
            self.total += len(page)
            yield page
