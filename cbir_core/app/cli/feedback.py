"""feedback list and clear."""

from typing import Annotated

import typer
from typer import Argument

from cbir_core.app.cli.help import Group
from cbir_core.app.cli.session import Session, command
from cbir_core.app.cli.terminal import count, say, say_json, say_table

app = typer.Typer(cls=Group, name="feedback", help="Show or undo remembered marks.", no_args_is_help=True)


@command(app, "list")
def list_feedback(session: Session) -> None:
    """List the remembered marks."""
    saved = session.open().feedback()
    if session.json:
        return say_json({"feedback": saved})
    for marks in saved:
        say(marks["query"] or "(no first image)")
        say_table(("", verdict, path) for verdict in ("like", "unlike") for path in marks[verdict])
    return None if saved else session.progress.notice("No marks are remembered.")


@command(app)
def clear(
    session: Session, image: Annotated[str | None, Argument(help="Only the searches with this image.")] = None
) -> None:
    """Forget remembered marks."""
    cleared = session.open().clear_feedback(image)
    session.conclude({"cleared": cleared}, f"Forgot {count(cleared, 'set')} of marks.")
