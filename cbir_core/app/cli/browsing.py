"""The command `clusters`."""

from dataclasses import asdict
from typing import Annotated

import typer
from typer import Argument

from cbir_core.app.cli.options import Html, Scheme
from cbir_core.app.cli.session import Session, command
from cbir_core.app.cli.terminal import say_json, say_table
from cbir_core.app.reports.group_names import group_names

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
