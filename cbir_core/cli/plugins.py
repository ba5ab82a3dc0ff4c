"""plugins list, check and new."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument

from cbir_core.cli.session import FAILURE, Session, command
from cbir_core.cli.terminal import say, say_json, say_table
from cbir_core.errors import describe
from cbir_core.plugin.base import Preset, summary
from cbir_core.plugin.parameters import REQUIRED, parameters_of, spell
from cbir_core.plugin.registry import Failure, Registered, load_registry

app = typer.Typer(name="plugins", help="List, check and start plugins.", no_args_is_help=True)


@command(app, "list")
def list_plugins(session: Session) -> None:
    """List every plugin with its parameters and provider, and those that failed to load."""
    registry = load_registry(session.plugin or ())
    failed = list(registry.failed)
    listing = {
        kind: [_describe(entry, failed) for _, entries in sorted(named.items()) for entry in entries]
        for kind, named in registry.entries.items()
    }
    if session.json:
        return say_json(listing | {"failed": [asdict(failure) for failure in failed]})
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
    return say_table(("", failure.name, failure.provider, failure.error) for failure in failed)


def _describe(entry: Registered, failed: list[Failure]) -> dict[str, Any]:
    plugin = entry.plugin
    record = {"name": plugin.name, "description": summary(plugin), "provider": entry.provider, "parameters": {}}
    if isinstance(plugin, Preset):
        return record | {"spec": plugin.spec}
    try:
        defaults = {key: parameter.default for key, parameter in parameters_of(plugin).items()}
        record["parameters"] = {key: None if value is REQUIRED else spell(value) for key, value in defaults.items()}
    except Exception as error:
        failed.append(Failure(plugin.name, entry.provider, describe(error)))
    return record | {"revision": plugin.revision}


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
    from cbir_core.plugin.scaffold import write_package

    folder = write_package(name, Path.cwd(), load_registry())
    session.conclude(
        {"path": str(folder)}, f"Wrote {folder}. Next:", f"  pip install -e ./{name}", f"  cbir plugins check {name}"
    )
