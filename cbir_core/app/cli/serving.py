"""The commands `serve` and `share`."""

import os
from typing import Annotated, Any
from urllib.parse import urlsplit

import typer
from typer import Argument, Option

from cbir_core import Catalog
from cbir_core.app.cli.options import Show
from cbir_core.app.cli.session import Session, command
from cbir_core.app.cli.terminal import count, say, say_json, say_table
from cbir_core.app.cli.watching import Every, Settle, Unrepeated, follower
from cbir_core.app.reports.fields import Shown
from cbir_core.errors import CbirError, UsageError

app = typer.Typer()


@command(app)
def serve(
    session: Session,
    folders: Annotated[
        list[str] | None, Argument(metavar="[FOLDER]...", help="Add these, creating the catalog if need be, and watch.")
    ] = None,
    port: Annotated[int, Option(min=0, max=65535, help="The port, or 0 for any free one.")] = 8765,
    host: Annotated[str, Option(help="The address to bind: 0.0.0.0 or :: for all.")] = "127.0.0.1",
    browser: Annotated[
        bool | None, Option("--open/--no-open", help="Open the page in a browser. By default, unless --json is given.")
    ] = None,
    watch: Annotated[bool, Option("--watch", help="Also keep the catalog in step, as `cbir watch` does.")] = False,
    every: Every = None,
    settle: Settle = None,
) -> None:
    """Browse and search your images in a web page."""
    from cbir_core import Catalogs
    from cbir_core.app.web.library import Library
    from cbir_core.app.web.server import run

    def announce(url: str) -> None:
        if session.json:
            say_json({"url": url})
        else:
            say(f"Serving at {url}  (Ctrl-C stops it)", flush=True)

    watch = watch or bool(folders)
    if not watch and (every, settle) != (None, None):
        raise UsageError("--every and --settle go with --watch.")
    if watch and len(session.paths) > 1:
        raise UsageError(
            "Folders and --watch go with one catalog.\nRun `cbir watch` for each: the page follows them all."
        )
    for folder in (each for each in folders or () if not os.path.isdir(each)):
        raise CbirError(f"There is no folder at {folder}." + "\nName a catalog with -c." * folder.endswith(".h5"))
    if folders and not os.path.exists(session.catalog):
        Catalog.create(session.catalog, exist_ok=True, **session.options).close()
        session.progress.notice(f"The new catalog is {session.catalog}.")
    options: dict[str, Any] = session.options | {"observer": Unrepeated(session.progress)}
    library = Library(session.cleanup.enter_context(Catalogs(session.paths, **options)))
    observer = library.work.reporting(session.progress)
    meanwhile = follower(session, every, settle, observer, folders or ()) if watch else None
    run(library, host, port, announce, not session.json if browser is None else browser, meanwhile)


@command(app)
def share(
    session: Session,
    show: Show = None,
    listing: Annotated[bool, Option("--list", help="List this catalog's links.")] = False,
    withdraw: Annotated[
        str | None, Option(metavar="LINK|all", help="Make a link, or all to this catalog, stop working.")
    ] = None,
) -> None:
    """Make a link to the page that only reads, hides paths, and shows only the fields that you name."""
    from cbir_core import Catalogs
    from cbir_core.app.web import shares
    from cbir_core.app.web.guard import is_loopback

    if bool(show) + listing + bool(withdraw) > 1:
        raise UsageError("Give only one of --show, --list and --withdraw.")
    paths = {*map(os.path.realpath, session.paths)}
    own = [each for each in shares.all_shares() if not paths.isdisjoint(each.catalogs)]
    if withdraw:
        if withdraw != "all":
            own = [*filter(None, [shares.find_share(shares.link_key(withdraw.rpartition("token=")[2]))])]
            if not own:
                raise CbirError("There is no such link.\n`cbir share --list` lists them.")
        for each in own:
            each.withdraw()
        return session.conclude({"withdrawn": len(own)}, f"Withdrew {count(len(own), 'link')}.")
    if listing:
        if session.json:
            return say_json({"shares": [each._asdict() | {"url": each.url} for each in own]})
        say_table(((each.created[:10], ",".join(each.show), each.url) for each in own), ("made", "shows", "link"))
        return None if own else session.progress.notice("There are no links. `cbir share` makes one.")
    catalogs = session.cleanup.enter_context(Catalogs(session.paths, **session.options))
    made = shares.make_share(catalogs.paths, Shown(catalogs, show).names)
    if session.json:
        return say_json(made._asdict() | {"url": made.url})
    say(made.url)
    fields = f"the fields {', '.join(made.show)}" if made.show else "no field"
    session.progress.notice(f"It shows every picture and {fields}. To end it, run `cbir share --withdraw LINK`.")
    if is_loopback(urlsplit(made.url).hostname or ""):
        session.progress.notice("For other computers, run `cbir serve --host 0.0.0.0`, and then `cbir share --list`.")
    return None
