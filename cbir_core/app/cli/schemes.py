"""scheme list, add, drop and refresh."""

from typing import Annotated

import typer
from typer import Argument, Option

from cbir_core import DEFAULT_TIMEOUT
from cbir_core.app.cli.changing import counts_in_words, show_report
from cbir_core.app.cli.completion import scheme_names
from cbir_core.app.cli.help import Group
from cbir_core.app.cli.options import Jobs, Scheduler, Timeout
from cbir_core.app.cli.session import Session, command
from cbir_core.app.cli.terminal import say, say_json, say_table

app = typer.Typer(
    cls=Group,
    name="scheme",
    help="List, add and drop schemes: the ways in which images are compared.",
    no_args_is_help=True,
)


@command(app, "list")
def list_schemes(session: Session) -> None:
    """List the schemes. The first is used by default."""
    schemes = session.open().schemes()
    if session.json:
        say_json({"schemes": schemes})
    else:
        rows = (
            (each["name"], each["images"], each["uncovered"], _shares(each["weights"]), each["strategy"], each["spec"])
            for each in schemes
        )
        say_table(rows, ("name", "images", "not yet analysed", "compares", "strategy", "spec"))


def _shares(weights: dict[str, float]) -> str:
    return ", ".join(f"{name} {weight:.0%}" for name, weight in weights.items() if weight)


@command(app)
def add(
    session: Session,
    name: Annotated[str, Argument(help="A preset, such as quick; or your own name for the SPEC.")],
    spec: Annotated[str | None, Argument(help="A preset or a spec. By default, the preset called NAME.")] = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    timeout: Timeout = DEFAULT_TIMEOUT,
) -> None:
    """Add a scheme, and analyse the images for the features that it needs. If interrupted, run it again."""
    report = session.open().add_scheme(name, spec, jobs=jobs, scheduler=scheduler, timeout=timeout)
    if session.json or counts_in_words(report):
        show_report(session, report)
    if not (session.json or session.quiet):
        say(f"You can search with --scheme {name}.")


@command(app)
def drop(
    session: Session,
    name: Annotated[str, Argument(help="As `cbir scheme list` shows it.", autocompletion=scheme_names)],
) -> None:
    """Drop a scheme, and the features that no other uses."""
    session.open().drop_scheme(name)
    session.conclude({"dropped": name}, f"Dropped '{name}'.")


@command(app)
def refresh(
    session: Session,
    force: Annotated[bool, Option("--force", help="Analyse every image again, and fit any model again.")] = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    timeout: Timeout = DEFAULT_TIMEOUT,
) -> None:
    """Bring the schemes up to date, after cbir or a plugin has changed."""
    show_report(session, session.open().refresh(force=force, jobs=jobs, scheduler=scheduler, timeout=timeout))
