"""history, undo and redo."""

from typing import Annotated

import typer
from typer import Argument, Option

from cbir_core.app.cli.session import Session, command
from cbir_core.app.cli.terminal import count, say_json, say_table
from cbir_core.app.reports.changes import in_words

app = typer.Typer()


@command(app)
def history(
    session: Session,
    number: Annotated[int | None, Argument(help="Show this change, image by image.")] = None,
    latest: Annotated[int, Option("-n", min=0, metavar="N", help="List so many, or with 0 all.")] = 20,
) -> None:
    """List the changes to fields, marks and removals, the latest first."""
    catalog = session.open()
    if number is not None:
        differences = catalog.differences(number)
        if session.json:
            return say_json({"differences": [each._asdict() for each in differences]})
        rows = ((each.field or "", "; ".join(each.before), "; ".join(each.after), each.path) for each in differences)
        return say_table(rows, ("field", "before", "after", "image"))
    changes = catalog.history()
    if session.json:
        return say_json({"history": [each._asdict() for each in changes]})
    shown = changes[: latest or None]
    lines = [
        (each.number, each.time[:19].replace("T", " "), in_words(each) + " (undone)" * each.undone) for each in shown
    ]
    say_table(lines, ("change", "when", "what"))
    if len(shown) < len(changes):
        session.progress.notice(f"And {count(len(changes) - len(shown), 'earlier change')}: -n 0 lists them all.")
    return None if changes else session.progress.notice("Nothing has been changed yet.")


@command(app)
def undo(
    session: Session, number: Annotated[int | None, Argument(help="The change, as `cbir history` numbers it.")] = None
) -> None:
    """Take back the latest change to fields, marks or removals. Run it again to go further back."""
    change = session.open().undo(number)
    session.conclude({"undone": change._asdict()}, f"Undid change {change.number}, which {in_words(change)}.")


@command(app)
def redo(session: Session) -> None:
    """Take back the latest undo."""
    change = session.open().redo()
    session.conclude({"undone": change._asdict()}, f"Change {change.undoes} stands again.")
