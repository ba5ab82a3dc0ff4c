"""The `cbir` command."""

import gc
import importlib
import io
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from cbir_core import __version__, own_the_process, system
from cbir_core.app.cli.help import Group
from cbir_core.app.cli.session import WRONG_USAGE, repeat_lost_interrupt, report_failure

_PARTS = (
    "changing",
    "watching",
    "searching",
    "matching",
    "comparing",
    "listing",
    "fields",
    "history",
    "browsing",
    "serving",
    "admin",
    "evaluating",
    "schemes",
    "plugins",
    "feedback",
)


def make_app(parts: Sequence[str] = _PARTS) -> typer.Typer:
    app = typer.Typer(cls=Group, no_args_is_help=True, context_settings={"help_option_names": ["-h", "--help"]})
    app.callback()(_cbir)
    for part in parts:
        app.add_typer(importlib.import_module(f"{__name__}.{part}").app)
    return app


def _print_version(asked: bool) -> None:
    if asked:
        print(f"cbir {__version__}")
        raise typer.Exit


def _cbir(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Point it at folders of images, show it one, and get the look-alikes."""


def main() -> None:
    gc.freeze()  # the collector need not walk the imported modules again and again
    own_the_process()
    sys.unraisablehook = repeat_lost_interrupt
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=system.STREAM_ENCODING, errors="backslashreplace")
    sys.argv[1:] = map(system.expand_home, sys.argv[1:])
    # Building every command takes longer than a search does.
    app = make_app(
        {"search": ["searching"], "add": ["changing"], "fields": ["fields"]}.get("".join(sys.argv[1:2]), _PARTS)
    )
    try:
        # typer's expansion would turn `--exclude *.tmp` into file names, and a[1].jpg into a1.jpg.
        code = app(prog_name="cbir", standalone_mode=False, windows_expand_args=False)
    except typer.TyperException as error:
        message = error.format_message()  # with no arguments typer has printed the help, and has none
        code = WRONG_USAGE
        if message:
            report_failure(f"{message}\nSee --help.", code, "--json" in sys.argv)
    gc.freeze()  # nor on the way out
    sys.exit(code or 0)
