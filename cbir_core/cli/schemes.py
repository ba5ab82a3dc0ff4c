"""scheme list, add, drop and refresh."""

from typing import Annotated

import typer
from typer import Argument, Option

from cbir_core.cli.changing import show_report
from cbir_core.cli.options import Jobs, Scheduler, Timeout
from cbir_core.cli.session import Session, command
from cbir_core.cli.terminal import say_json, say_table
from cbir_core.extraction.workforce import DEFAULT_TIMEOUT

app = typer.Typer(name="scheme", help="Manage the catalog's schemes.", no_args_is_help=True)


@command(app, "list")
def list_schemes(session: Session) -> None:
    """List the schemes. The first is used by default."""
    schemes = session.open().schemes()
    if session.json:
        say_json({"schemes": schemes})
    else:
        keys = ("name", "images", "uncovered", "strategy", "spec")
        say_table(([scheme[key] for key in keys] for scheme in schemes), keys)


@command(app)
def add(
    session: Session,
    name: str,
    spec: Annotated[str | None, Argument(help="A preset or a spec. By default, the preset called NAME.")] = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    timeout: Timeout = DEFAULT_TIMEOUT,
) -> None:
    """Add a scheme, extracting only the features that the catalog lacks. Run again, it resumes."""
    show_report(session, session.open().add_scheme(name, spec, jobs=jobs, scheduler=scheduler, timeout=timeout))


@command(app)
def drop(session: Session, name: str) -> None:
    """Drop a scheme, and the features that no other uses."""
    session.open().drop_scheme(name)
    session.conclude({"dropped": name}, f"Dropped '{name}'.")


@command(app)
def refresh(
    session: Session,
    force: Annotated[bool, Option("--force", help="Extract every feature again, and fit its model again.")] = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    timeout: Timeout = DEFAULT_TIMEOUT,
) -> None:
    """Extract again the features whose plugins have changed."""
    show_report(session, session.open().refresh(force=force, jobs=jobs, scheduler=scheduler, timeout=timeout))
