"""The `cbir` command."""

import io
import sys
from typing import Annotated

import typer

from cbir_core.cli import admin, browsing, changing, evaluating, plugins, schemes, searching
from cbir_core.cli.session import WRONG_USAGE, report_failure
from cbir_core.version import __version__

app = typer.Typer(no_args_is_help=True, context_settings={"help_option_names": ["-h", "--help"]})
for module in (changing, searching, browsing, admin, evaluating):
    app.add_typer(module.app)
app.add_typer(schemes.app, name="scheme")
app.add_typer(plugins.app, name="plugins")
app.add_typer(browsing.feedback, name="feedback")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"cbir {__version__}")
        raise typer.Exit


@app.callback()
def _cbir(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Point it at folders of images, show it one, and get the look-alikes."""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        code = app(standalone_mode=False)
    except typer.TyperException as error:
        # With no arguments typer has printed the help, and has no message.
        message = error.format_message()
        code = report_failure(f"{message}\nSee --help.", WRONG_USAGE, "--json" in sys.argv) if message else WRONG_USAGE
    sys.exit(code or 0)
