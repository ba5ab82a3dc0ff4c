"""info, verify, reindex, compact, backup, restore and export."""

from typing import Annotated, Any

import typer
from typer import Argument, Option

from cbir_core import Catalog
from cbir_core.app.cli.completion import scheme_names
from cbir_core.app.cli.options import Scheme
from cbir_core.app.cli.session import FAILURE, Session, command
from cbir_core.app.cli.terminal import count, say, say_json, say_table
from cbir_core.app.reports.sheets import all_but_facts
from cbir_core.errors import DamagedError, describe

app = typer.Typer()
_UNREADABLE_SHOWN = 20
Linkage = Annotated[
    str | None, Option(metavar="NAME", help="Cluster by ward, single, complete, average, centroid or median.")
]
Clusters = Annotated[int | None, Option(metavar="N", help="Stop merging at this many clusters.")]
Threshold = Annotated[
    float | None, Option(metavar="PCT", help="Stop merging at this percentage of the largest distance.")
]


@command(app)
def info(session: Session) -> None:
    """Show what the catalog holds, and what needs doing.

    It shows the folders and schemes, the last sync, backup and verify, and the files that could not be read.
    """
    summary = session.open().info()
    if session.json:
        return say_json(summary)
    say(f"{summary['path']}: {count(summary['images'], 'image')}, {summary['bytes'] / 1e6:,.1f} MB")
    for title, rows in {
        "Images by folder": [(root["images"], _root_notes(root)) for root in summary["roots"]],
        "Images by scheme": [
            (scheme["images"], f"{scheme['name']}: {tree_summary(scheme)}") for scheme in summary["schemes"]
        ],
    }.items():
        say(f"{title}:" if rows else f"{title}: none")
        say_table(("", *row) for row in rows)
    say("Last:")
    say_table(("", event, _occasion(summary[f"last_{event}"])) for event in ("sync", "backup", "verify"))
    if unreadable := summary["unreadable_files"]:
        say("Files that could not be read:")
        say_table(("", f"{each['path']}: {each['reason']}") for each in unreadable[:_UNREADABLE_SHOWN])
        if len(unreadable) > _UNREADABLE_SHOWN:
            say(f"  And {len(unreadable) - _UNREADABLE_SHOWN:,} more: --json lists them all.")
    say("To do:" if summary["todo"] else "Nothing needs doing.")
    return say_table(("", item) for item in summary["todo"])


def _occasion(noted: dict[str, Any] | None) -> str:
    if not noted:
        return "none known"
    found = f", which found {count(noted['problems'], 'problem')}" if noted.get("problems") else ""
    return noted["time"][:16].replace("T", " ") + (f", to {noted['path']}" if "path" in noted else found)


def _root_notes(root: dict[str, Any]) -> str:
    notes = ["offline"] * (not root["online"]) + ["only files added one by one"] * (not root["scanned"])
    notes += [f"without {glob}" for glob in root["exclude"]]
    return f"{root['path']} ({', '.join(notes)})" if notes else root["path"]


def tree_summary(scheme: dict[str, Any]) -> str:
    if not (tree := scheme["tree"]):
        return "not in clusters yet"
    clusters = f"in {count(tree['clusters'], 'cluster')} of {tree['smallest']:,} to {tree['largest']:,} similar images"
    linkage = "" if tree.get("linkage", "ward") == "ward" else f", by {tree['linkage']} linkage"
    return f"{clusters}{linkage}; the largest is {tree['balance']:.1f} times the mean"


@command(app)
def verify(
    session: Session,
    files: Annotated[bool, Option("--files", help="Also check that no image file has changed.")] = False,
) -> None:
    """Check every checksum and index of the catalog for damage."""
    try:
        problems = session.open().verify(files=files)
    except DamagedError as error:
        problems = [describe(error)]
    session.progress.stop()
    if session.json:
        say_json({"ok": not problems, "problems": problems})
    else:
        for line in problems or ["No problems found."] * (not session.quiet):
            say(line)
    if problems:
        raise typer.Exit(FAILURE)


@command(app)
def reindex(
    session: Session,
    scheme: Annotated[str | None, Option(metavar="NAME", help="Only this scheme.", autocompletion=scheme_names)] = None,
    linkage: Linkage = None,
    clusters: Clusters = None,
    threshold: Threshold = None,
) -> None:
    """Rebuild the clusters and indexes that make searches fast. You never have to."""
    catalog = session.open()
    catalog.reindex(scheme, linkage=linkage, clusters=clusters, threshold=threshold)
    schemes = catalog.schemes()
    session.conclude({"schemes": schemes}, *(f"{each['name']}: {tree_summary(each)}" for each in schemes))


@command(app)
def compact(
    session: Session,
    erase_history: Annotated[
        bool, Option("--erase-history", help="Also erase the history, and the fields of removed images.")
    ] = False,
) -> None:
    """Shrink the catalog, by erasing what it still holds of removed images.

    A removed file's path and checksums stay, to keep it out. A removed image with entered fields stays whole.
    """
    catalog = session.open()
    before = catalog.path.stat().st_size
    catalog.compact(erase_history=erase_history)
    after = catalog.path.stat().st_size
    session.conclude(
        {"before": before, "after": after}, f"The catalog was {before / 1e6:,.1f} MB, and is now {after / 1e6:,.1f} MB."
    )


@command(app)
def backup(
    session: Session,
    file: Annotated[str, Argument(help="The copy, which must not exist yet; or a folder for dated copies.")],
    keep: Annotated[int | None, Option(min=1, metavar="N", help="Keep only the latest N copies in the folder.")] = None,
    portable: Annotated[
        bool,
        Option(
            "--portable",
            help="To hand over: no absolute paths, and no history, and nothing of removed or deleted images.",
        ),
    ] = False,
) -> None:
    """Copy the catalog safely, even while it is in use. Your image files are not copied."""
    path = session.open().backup(file, portable=portable, keep=keep)
    fields = []
    if portable:
        with Catalog.open(path, **session.options) as copy:
            fields = all_but_facts(copy).names
    said = [f"Whoever gets it can read these fields: {', '.join(fields)}."] if fields else []
    session.conclude({"path": str(path)} | ({"fields": fields} if portable else {}), f"Wrote {path}", *said)


@command(app)
def restore(session: Session, backup: Annotated[str, Argument(help="The backup, which stays as it is.")]) -> None:
    """Check a backup and put it in the catalog's place. The file that was there is kept beside it."""
    kept = Catalog.restore(session.catalog, backup, **session.options)
    said = [f"The file that was there is kept as {kept}"] if kept else []
    session.conclude(
        {"kept": kept}, f"Restored {session.catalog} from {backup}. `cbir sync` brings it up to date.", *said
    )


@command(app)
def export(
    session: Session, file: Annotated[str, Argument(help="The .npz file to write.")], scheme: Scheme = None
) -> None:
    """Write each image's path and feature vectors, for use with NumPy.

    The file holds `paths`, `ids`, and a matrix of raw vectors for each feature.
    """
    images = session.open().export(file, scheme=scheme)
    session.conclude({"images": images}, f"Wrote the vectors of {count(images, 'image')} to {file}.")
