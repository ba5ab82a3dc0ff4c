"""clusters and serve."""

from dataclasses import asdict
from typing import Annotated, Any

import typer
from typer import Argument, Option

from cbir_core.app.cli.options import Html, Scheme
from cbir_core.app.cli.session import Session, command
from cbir_core.app.cli.terminal import say, say_json, say_table
from cbir_core.app.cli.watching import Every, Settle, Unrepeated, follower
from cbir_core.app.reports.group_names import group_names
from cbir_core.errors import UsageError

app = typer.Typer()


@command(app)
def clusters(
    session: Session,
    id: Annotated[str | None, Argument(help="A cluster to open. By default, list the top ones.")] = None,
    scheme: Scheme = None,
    html: Html = None,
) -> None:
    """Show clusters' sizes and representative images, down to any node."""
    catalog = session.open()
    node, children = catalog.clusters(id, scheme=scheme, images=8)
    shown = [node, *children] if node else children
    names = group_names(catalog, shown)
    if html:
        from cbir_core.app.reports import sheets

        sheets.write_clusters(html, catalog, shown, names)
    if session.json:
        records = [asdict(each) | {"name": name} for each, name in zip(shown, names, strict=True)]
        say_json({"cluster": node and records[0], "clusters": records[bool(node) :]})
    elif shown:
        rows = zip(shown, names, strict=True)
        say_table(
            ((each.id, each.size, name, "".join(map(str, each.paths[:1]))) for each, name in rows),
            ("id", "size", "name", "most central"),
        )
    else:
        session.progress.notice("There are no clusters yet.")


@command(app)
def serve(
    session: Session,
    port: Annotated[int, Option(min=0, max=65535, help="The port, or 0 for any free one.")] = 8765,
    host: Annotated[str, Option(help="The address to bind: 0.0.0.0 or :: for all.")] = "127.0.0.1",
    browser: Annotated[
        bool | None, Option("--open/--no-open", help="Open the page in a browser. By default, unless --json is given.")
    ] = None,
    watch: Annotated[bool, Option("--watch", help="Also keep the catalog in step, as `cbir watch` does.")] = False,
    every: Every = None,
    settle: Settle = None,
) -> None:
    """Browse and search one or more catalogs in a web page."""
    from cbir_core import Catalogs
    from cbir_core.app.web.library import Library
    from cbir_core.app.web.server import run

    def announce(url: str) -> None:
        if session.json:
            say_json({"url": url})
        else:
            say(f"Serving at {url}  (Ctrl-C stops it)", flush=True)

    if not watch and (every, settle) != (None, None):
        raise UsageError("--every and --settle go with --watch.")
    if watch and len(session.paths) > 1:
        raise UsageError("--watch goes with one catalog.\nRun `cbir watch` for each: the page follows them all.")
    options: dict[str, Any] = session.options | {"observer": Unrepeated(session.progress)}
    library = Library(session.cleanup.enter_context(Catalogs(session.paths, **options)))
    meanwhile = follower(session, every, settle) if watch else None
    run(library, host, port, announce, not session.json if browser is None else browser, meanwhile)
