"""Options that several commands share."""

from typing import Annotated

from typer import Option

from cbir_core.app.cli.completion import field_names, scheme_names

Scheme = Annotated[
    str | None,
    Option(
        "--scheme", metavar="NAME", help="The scheme. By default, the catalog's first.", autocompletion=scheme_names
    ),
]
Html = Annotated[str | None, Option("--html", metavar="FILE", help="Also write a self-contained page with pictures.")]
Jobs = Annotated[int | None, Option("--jobs", "-j", min=1, help="Worker processes. By default, one a core.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Extract on this Dask cluster.")]
Searchers = Annotated[
    str | None, Option("--scheduler", metavar="ADDRESS", help="Let this Dask cluster's workers search the catalogs.")
]
Timeout = Annotated[float, Option(metavar="SECONDS", help="Skip a file that takes longer than this.")]
DryRun = Annotated[bool, Option("--dry-run", help="Say what would happen, and change nothing.")]
Null = Annotated[bool, Option("--null", "-0", help="Print bare paths, each ended by a NUL.")]
Where = Annotated[
    list[str] | None,
    Option(
        metavar="CONDITION",
        help="Only images that meet this, such as supplier=acme, 'price<40' or name~tartan. Repeatable.",
        autocompletion=field_names,
    ),
]
Show = Annotated[list[str] | None, Option(metavar="code,price", help="Show these fields.", autocompletion=field_names)]
