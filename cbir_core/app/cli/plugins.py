"""plugins list, check and new."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument

from cbir_core import describe_plugins, load_registry
from cbir_core.app.cli.help import Group
from cbir_core.app.cli.session import FAILURE, Session, command
from cbir_core.app.cli.terminal import say, say_json, say_table

app = typer.Typer(cls=Group, name="plugins", help="List, check and start plugins.", no_args_is_help=True)


@command(app, "list")
def list_plugins(session: Session) -> None:
    """List every plugin with its parameters and provider, and those that failed to load."""
    listing = describe_plugins(load_registry(session.plugin or ()))
    if session.json:
        return say_json(listing)
    failed = listing.pop("failed")
    for kind, plugins in listing.items():
        say(f"{kind.replace('_', ' ').capitalize()}:")
        rows = []
        for plugin in plugins:
            rows.append(("", plugin["name"], plugin["provider"], plugin["description"]))
            settings = [f"{key}={'?' if value is None else value}" for key, value in plugin["parameters"].items()]
            rows += [("", "", "", f"  {','.join(settings)}")] * bool(settings)
        say_table(rows)
    if failed:
        say("Failed:")
    return say_table(("", *failure.values()) for failure in failed)


@command(app)
def check(
    session: Session,
    name: Annotated[str, Argument(help="A plugin, with parameters if it needs any.")],
    samples: Annotated[list[Path] | None, Argument(help="Files for a decoder to read.")] = None,
) -> None:
    """Test a plugin for the properties that cbir relies on, and time it."""
    from cbir_core.testing import run_checks

    results = run_checks(name, session.plugin or (), samples or ())
    ok = all(result.ok for result in results)
    if session.json:
        say_json({"ok": ok, "checks": [asdict(result) for result in results]})
    else:
        say_table(("ok" if each.ok else "FAILED", each.plugin, each.check, each.detail) for each in results)
    if not ok:
        raise typer.Exit(FAILURE)


@command(app)
def new(session: Session, name: Annotated[str, Argument(help="The extractor's name, such as edge-density.")]) -> None:
    """Write an installable extractor package, with a test, to the folder NAME."""
    from cbir_core import write_package

    folder = write_package(name, Path.cwd(), load_registry())
    session.conclude(
        {"path": str(folder)}, f"Wrote {folder}. Next:", f"  pip install -e ./{name}", f"  cbir plugins check {name}"
    )
