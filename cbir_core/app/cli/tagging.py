"""The commands `fields suggest` and `fields refuse`."""

from collections import Counter
from typing import Annotated

from typer import Argument, Option, Typer

from cbir_core import with_page
from cbir_core.app.cli.completion import field_names, scheme_names
from cbir_core.app.cli.options import Html, Where
from cbir_core.app.cli.session import Session, command
from cbir_core.app.cli.terminal import count, required_paths, say_table
from cbir_core.app.reports import sheets
from cbir_core.app.syntax import parse_assignments
from cbir_core.errors import UsageError
from cbir_core.outputs import PAGE, check_output

app = Typer()


@command(app)
def suggest(
    session: Session,
    name: Annotated[str, Argument(help="The field, such as motif.", autocompletion=field_names)],
    values: Annotated[
        list[str] | None, Argument(metavar="[VALUE]...", help="The values to look for. By default, those it has.")
    ] = None,
    accept: Annotated[bool, Option("--accept", help="Enter the sure ones. `cbir undo` takes them back.")] = False,
    where: Where = None,
    scheme: Annotated[
        str | None, Option(metavar="NAME", help="The scheme. By default the most able.", autocompletion=scheme_names)
    ] = None,
    html: Html = None,
) -> None:
    """Suggest a field's values, from the images that have it or from words."""
    if html:
        check_output(html, PAGE)
    catalog = session.open()
    found = catalog.suggest(name, values or (), where=where, scheme=scheme)
    if html:
        sheets.write_suggestions(html, catalog, found)
    sure = found.sure()
    accepted = catalog.accept(name, sure) if accept and sure else 0
    if session.json:
        document = {"field": found.field, "suggestions": [each._asdict() for each in found], "accepted": accepted}
        return session.conclude(document)
    if found and not (accept or html):
        rows = ((each.value, each.confidence, "sure" * each.sure, with_page(each.path, each.page)) for each in found)
        say_table(rows, (found.field, "confidence", "", "path"))
    totals = Counter(each.value for each in found)
    lines = [f"{each}: {totals[each]:,} suggested, {len(sure.get(each, ())):,} sure." for each in found.values]
    if accept:
        lines.append(f"Entered the {found.field} of {count(accepted, 'image')}.")
    elif sure:
        lines.append("--accept enters the sure ones.")
    return session.conclude({}, *lines)


@command(app)
def refuse(
    session: Session,
    words: Annotated[list[str], Argument(metavar="IMAGE... NAME=VALUE...", help="The images, and what they are not.")],
) -> None:
    """Say that a suggestion is wrong for the images that are named or piped in."""
    paths, given = parse_assignments(words)
    if len(given["="]) != 1 or given["+="] or given["-="]:
        raise UsageError("Say which values of one field are wrong, such as motif=floral.")
    ((name, values),) = given["="].items()
    changed = session.open().refuse(name, dict.fromkeys(values, required_paths(paths)))
    session.conclude({"changed": changed}, f"Refused {name}={'; '.join(values)} for {count(changed, 'image')}.")
