"""fields set and list."""

import os
import re
from typing import Annotated

import typer
from typer import Argument

from cbir_core.cli import importing
from cbir_core.cli.options import DryRun
from cbir_core.cli.session import Session, command
from cbir_core.cli.terminal import count, required_paths, say_json, say_table
from cbir_core.errors import UsageError

app = typer.Typer(name="fields", help="Enter, import and list fields, such as product codes.", no_args_is_help=True)
app.add_typer(importing.app)
_ASSIGNMENT = re.compile(r"([^=/\\]+?)([+-]?=)(.*)", re.DOTALL)
_WIDEST_VALUE = 24


@command(app, "set")
def set_fields(
    session: Session,
    words: Annotated[
        list[str], Argument(metavar="IMAGE... NAME=VALUE...", help="Also NAME+=VALUE, NAME-=VALUE, and NAME= to clear.")
    ],
    dry_run: DryRun = False,
) -> None:
    """Set fields, such as code=A17, on the images that are named or piped in."""
    paths: list[str] = []
    given: dict[str, dict[str, list[str]]] = {"=": {}, "+=": {}, "-=": {}}
    for word in words:
        if (parts := _ASSIGNMENT.fullmatch(word)) and not os.path.lexists(word):
            given[parts[2]].setdefault(parts[1], []).append(parts[3])
        else:
            paths.append(word)
    if not any(given.values()):
        raise UsageError("Say what to set, such as code=A17 or board+=Smith.")
    values = {name: texts if len(texts) > 1 else texts[0] for name, texts in given["="].items()}
    changed = session.open().set_fields(
        required_paths(paths), values, add=given["+="], remove=given["-="], dry_run=dry_run
    )
    session.conclude(
        {"changed": changed}, f"{'Would change' if dry_run else 'Changed'} the fields of {count(changed, 'image')}."
    )


@command(app, "list")
def list_fields(session: Session) -> None:
    """Show the fields' names, kinds and commonest values."""
    fields = session.open().describe_fields()
    if session.json:
        return say_json({"fields": fields})
    rows = (
        (
            each["name"],
            each["kind"] + " list" * each["multiple"],
            " and ".join(each["sources"]),
            each["images"],
            ", ".join(f"{_shortened(common['value'])} ({common['images']:,})" for common in each["commonest"][:3]),
        )
        for each in fields
    )
    return say_table(rows, ("field", "kind", "source", "images", "commonest values (images with each)"))


def _shortened(text: str) -> str:
    return text if len(text) <= _WIDEST_VALUE else text[: _WIDEST_VALUE - 1] + "…"
